"""A form that broadcasts against the loop that it stands for."""

import numpy as np
import pytest
from density_checks import assert_densities_agree
from graph_checks import assert_flat_round_trip, assert_same_graph
from monte_carlo import Moments, assert_moments, fit
from scipy import stats

import foppl

PRELUDE = "(def b (sample (normal 0 2))) (def z (sample (flip 0.3))) (def xs [1 2 3])"

TWINS = {
    "(observe (normal (* b xs) 1) [4 nil 6])": (
        "(foreach [x xs y [4 nil 6]] (observe (normal (* b x) 1) y))"
    ),
    "(observe (poisson (exp b)) xs)": "(foreach [x xs] (observe (poisson (exp b)) x))",
    "(observe (if z (dirac 0) (poisson (exp b))) [0 0 nil])": (
        "(foreach [y [0 0 nil]] (observe (if z (dirac 0) (poisson (exp b))) y))"
    ),
    "(observe (if z (poisson (exp b)) (dirac 0)) [0 0])": (
        "(foreach [y [0 0]] (observe (if z (poisson (exp b)) (dirac 0)) y))"
    ),
    "(observe (normal xs 1) b)": "(foreach [x xs] (observe (normal x 1) b)) b",
    "(observe (normal xs 1) nil)": "(foreach [x xs] (sample (normal x 1)))",
    "(sample (uniform [[-1] [-2]] xs))": (
        "(foreach [lo [-1 -2]] (foreach [x xs] (sample (uniform lo x))))"
    ),
    "(sample (truncated (student-t xs b 1) -1 xs))": (
        "(foreach [x xs] (sample (truncated (student-t x b 1) -1 x)))"
    ),
    "(log-prob (gamma xs (exp b)) xs)": "(foreach [x xs] (log-prob (gamma x (exp b)) x))",
    "(cdf (normal xs 1) b)": "(foreach [x xs] (cdf (normal x 1) b))",
    "(if z (sample (normal xs 1)) xs)": "(if z (foreach [x xs] (sample (normal x 1))) xs)",
    "(observe (if z (normal xs 1) (laplace b xs)) xs)": (
        "(foreach [x xs] (observe (if z (normal x 1) (laplace b x)) x))"
    ),
    "(sample (normal (when z xs) 1))": "(foreach [x xs] (sample (normal (when z x) 1)))",
    "(observe (mvn [b 0] [[1 0] [0 1]]) [nil [1 2]])": (
        "(foreach [y [nil [1 2]]] (observe (mvn [b 0] [[1 0] [0 1]]) y))"
    ),
    "(observe (discrete [[1 (exp b)] [2 1]]) [0 1])": (
        "[(observe (discrete [1 (exp b)]) 0) (observe (discrete [2 1]) 1)]"
    ),
    "(get [b 5] [1 z 0 7] -1)": "[5 (get [b 5] z) b -1]",
    "(observe (normal b 1) [])": "[]",
}


@pytest.mark.parametrize("form", TWINS)
def test_a_broadcast_is_its_loop(form):
    source = PRELUDE + form
    assert_same_graph(foppl.compile(PRELUDE + TWINS[form]), foppl.compile(source))
    assert_densities_agree(source, points=1)
    assert_flat_round_trip(source)


def test_elements_are_named_and_drawn_as_rows_of_a_plate():
    graph = foppl.compile(
        "(let [w (foreach 2 [] (sample (normal [0 0] 1)))] (observe (normal (first w) 1) y))",
        {"y": [1, None]},
    )
    assert graph.latent == ["w[0,0]", "w[0,1]", "w[1,0]", "w[1,1]", "y[1]"]
    assert graph.parents("y[0]") == ["w[0,0]"]
    assert graph.to_graphviz().source.count("subgraph cluster") == 3


@pytest.mark.parametrize("engine", ["nuts", "trace-lw"])
def test_a_missing_element_is_predicted(engine):
    source = "(let [b (sample (normal 0 1))] (observe (normal (* b [1 2]) 1) y))"
    posterior = fit(source, engine, {"y": [1, None]}, draws=1500)
    assert_moments(posterior, {"b": Moments(0.5, 0.5**0.5), "y[1]": Moments(1, 3**0.5)})


def test_log_prob_gives_a_number_for_each_element():
    found = foppl.run("(log-prob (normal [[0] [1]] 2) [1 2 3])").value
    np.testing.assert_allclose(found, stats.norm.logpdf([1, 2, 3], [[0], [1]], 2))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(observe (normal [1 2] 1) [1 2 3])", "cannot match up the shapes 2 and 3"),
        ("(observe (normal [[1] [2]] 1) [1 2])", "every value under every distribution"),
        ("(sample (normal 0 [1 -1]))", r"(?s)sd of `normal` must be.*index 1 of the vector"),
        ("(observe (poisson 1) [1 2.5])", r"(?s)cannot give 2.5.*index 1"),
        ("(sample [1 2])", "needs a distribution, but is given 1"),
        ("(get [1 2] [0 2])", "has no index 2"),
        ("(observe (normal 0 1) [(when (sample (flip 0.5)) 1)])", "nil on some runs only"),
        ("(observe (normal 0 1) (repeat 5000001 nil))", "5,000,000 vertices"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message) as caught:
        foppl.compile(source)
    assert caught.value.line == 1


def test_the_evaluator_samples_a_row_that_is_all_missing():
    run = foppl.run("(let [y [[1 1] [nil nil]]] (observe (mvn [0 0] [[1 0] [0 1]]) y))", seed=1)
    assert run.value == [[1, 1], run.choices["y[1]"]]
    assert run.log_weight == pytest.approx(-2.837877)
