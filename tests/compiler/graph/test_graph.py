import pickle

import networkx
import pytest
from book_programs import HIDDEN_MARKOV
from graph_checks import result_at

import foppl

SPRINKLER = """
(let [cloudy (sample (flip 0.5))
      sprinkler (sample (flip (if cloudy 0.1 0.5)))
      rain (sample (flip (if cloudy 0.8 0.2)))
      wet true]
  (observe (flip (if (or sprinkler rain) 0.9 0)) wet)
  rain)"""


@pytest.fixture
def graph():
    return foppl.compile(SPRINKLER)


def test_the_books_parts(graph):
    assert list(graph.vertices) == ["cloudy", "sprinkler", "rain", "wet"]
    assert graph.latent == ["cloudy", "sprinkler", "rain"]
    assert graph.links["rain"] == "(flip (if cloudy 0.8 0.2))"
    assert (graph.observed, graph.result) == ({"wet": True}, "rain")


def test_arcs_are_a_set(graph):
    into_wet = {("sprinkler", "wet"), ("rain", "wet")}
    assert graph.arcs == {("cloudy", "sprinkler"), ("cloudy", "rain"), *into_wet}
    assert ("rain", "wet") in graph.arcs and ("cloudy", "wet") not in graph.arcs


def test_relatives(graph):
    assert graph.parents("wet") == graph.children("cloudy") == ["sprinkler", "rain"]
    assert graph.parents("cloudy") == graph.children("wet") == []
    assert graph.markov_blanket("rain") == ["cloudy", "sprinkler", "wet"]


def test_an_unknown_vertex_gets_a_suggestion(graph):
    with pytest.raises(foppl.FopplError, match="did you mean `rain`"):
        graph.parents("rian")


def test_relatives_agree_with_networkx():
    graph = foppl.compile(HIDDEN_MARKOV)
    digraph = graph.to_networkx()
    moral = networkx.moral_graph(digraph)
    assert list(digraph) == list(graph.vertices)
    for name in graph.vertices:
        assert set(graph.parents(name)) == set(digraph.predecessors(name))
        assert set(graph.children(name)) == set(digraph.successors(name))
        assert set(graph.markov_blanket(name)) == set(moral[name])


def test_a_running_sum_has_an_arc_from_each_earlier_term():
    source = "(defn f [_ sum] (+ sum (sample (normal sum 1)))) (loop 300 0 f)"
    assert len(foppl.compile(source).arcs) == 300 * 299 // 2


def test_a_graph_pickles():
    source = """(let [c (sample (flip 0.5)) w (when c (sample (dirichlet [1 1])))]
                  (when c (observe (normal 0 -1) 1))
                  {:w w :point (dirac [c]) :word (if c :a :b)})"""
    graph = foppl.compile(source)
    assert pickle.loads(pickle.dumps(graph)).to_dict() == graph.to_dict()


def test_a_graph_100_000_deep_pickles():
    graph = foppl.compile("(defn f [_ x] (inc x)) (loop 100000 (sample (normal 0 1)) f)")
    assert result_at(pickle.loads(pickle.dumps(graph)), 0.5) == [100_000.5]
