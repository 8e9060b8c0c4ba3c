"""A value that is observed under discrete and continuous alternatives."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import foppl
from foppl import dist
from foppl.compiler.export.flat import as_program

Y = np.array([0, 0, 0, 0.3, 1.2, 0.1, 0.7])
SHARE = stats.beta(1 + 3, 1 + 4)
HURDLES = [
    "(observe (if (sample (flip dry)) (dirac 0) (exponential rate)) y)",
    "(if (sample (flip dry)) (observe (dirac 0) y) (observe (exponential rate) y))",
    "(if (not (sample (flip dry))) (observe (exponential rate) y) (observe (dirac 0) y))",
    "(observe (get [(exponential rate) (dirac 0)] (sample (bernoulli dry))) y)",
    "(let [z (sample (flip dry))] (when z (zero y)) (when (not z) (observe (exponential rate) y)))",
]


def hurdle(row, unit):
    source = f"""(defn zero [v] (observe (dirac 0) v))
                 (let [dry (sample (beta 1 1)) rate {1 / unit}] (foreach [y y] {row}) dry)"""
    return foppl.compile(source, {"y": Y * unit})


def assert_share(graph, engine="auto"):
    row = foppl.infer(graph, engine, seed=1).summary()["dry"]
    assert row["mean"] == pytest.approx(SHARE.mean(), abs=5 * row["mcse"])
    assert row["mcse"] < 0.03


@pytest.mark.parametrize("row", HURDLES)
@pytest.mark.parametrize("unit", [0.001, 1000])
def test_a_hurdle_does_not_depend_on_units(row, unit):
    assert_share(hurdle(row, unit))


@pytest.mark.parametrize("engine", ["lw", "gibbs", "trace-lw"])
@pytest.mark.parametrize("row", HURDLES[:2])
def test_each_engine(engine, row):
    assert_share(hurdle(row, 0.001), engine)


@pytest.mark.parametrize("row", HURDLES[:2])
def test_exports_keep_the_rule(row, tmp_path):
    graph = hurdle(row, 0.001)
    (tmp_path / "g.json").write_text(json.dumps(graph.to_dict()))
    assert_share(foppl.load(tmp_path / "g.json"))
    assert_share(foppl.compile(as_program(graph)))
    assert_share(pickle.loads(pickle.dumps(graph)))


@foppl.model
def in_python(y):
    dry = foppl.sample("dry", dist.beta(1, 1))
    z = foppl.sample("z", dist.flip(dry), shape=len(y))
    foppl.observe("y", foppl.where(z, dist.dirac(0), dist.exponential(1000)), y)


def test_in_python():
    assert_share(in_python(Y / 1000))


def test_a_prediction_draws_from_both_alternatives():
    for graph in (in_python(Y / 1000), *(hurdle(row, 0.001) for row in HURDLES[:2])):
        first = foppl.simulate(graph, set={"dry": 0.25}, seed=1, draws=4000)["y"][..., 0]
        assert (first == 0).mean() == pytest.approx(0.25, abs=0.03)
        assert first[first > 0].mean() == pytest.approx(0.001, rel=0.1)


@pytest.mark.parametrize("row", HURDLES[:2])
def test_the_log_likelihood_of_a_zero_is_its_probability(row):
    posterior = foppl.infer(hurdle(row, 0.001), seed=1, draws=50)
    found = posterior.to_arviz(log_likelihood=True).log_likelihood["y"].values
    assert found[..., 0] == pytest.approx(np.log(posterior["dry"]))


def odds(a, b):
    return a / (a + b)


PHI, POISSON = stats.norm.pdf, stats.poisson(2).pmf


@pytest.mark.parametrize(
    ("body", "chance"),
    [
        ("(observe (if c (poisson 2) (normal 0 1)) 1)", 1),
        ("(observe (if c (poisson 2) (normal 0 1)) -1)", 0),
        ("(observe (if c (poisson 2) (normal 0 1)) [1 2.5])", 0),
        ("(if c (observe (poisson 2) [1 2.5]) (observe (normal 0 1) [1 2.5]))", 0),
        ("(observe (if c (discrete [1 0]) (normal 0 1)) 1)", 0),
        ("(observe (if c (dirac (* 2 k)) (normal 0 1)) 1)", 0),
        ("(observe (if c (dirac (* 2 k)) (normal 0 1)) 2)", 1),
        ("(observe (if c (poisson 2) (normal 0 1)) k)", 1),
        ("(if c (observe (dirac [0 0]) [0 0]) (observe (mvn [0 0] [[1 0] [0 1]]) [0 0]))", 1),
        ("(if c (observe (dirac 0) [0 0]) (observe (mvn [0 0] [[1 0] [0 1]]) [0 0]))", 1),
        ("(observe (if (sample (flip 0)) (dirac 0) (normal c 1)) 0)", odds(PHI(1), PHI(0))),
        ("(when c (observe (normal 0 1) 1))", odds(PHI(1), 1)),
        ("(if c (observe (normal 0 1) 1) (observe (poisson 2) 3))", odds(PHI(1), POISSON(3))),
        ("(if c (observe (normal 0 1) 1) (observe (dirac k) true))", odds(PHI(1), 0.5)),
        (
            "(when c (observe (normal 0 1) 1)) (if c (observe (poisson 2) 1) (observe (flip 1) 1))",
            odds(PHI(1) * POISSON(1), 1),
        ),
    ],
)
def test_only_a_density_that_rivals_an_atom_loses_its_weight(body, chance):
    graph = foppl.compile(f"(let [c (sample (flip 0.5)) k (sample (bernoulli 0.5))] {body} c)")
    assert foppl.infer(graph, "exact").summary()["c"]["mean"] == pytest.approx(chance)


def test_two_columns_that_are_equal_by_chance_are_not_one_value():
    source = """(let [z (sample (flip 0.5))]
                  (foreach [a a b b] (if z (observe (poisson 2) a) (observe (normal 2 1) b))) z)"""
    with pytest.raises(foppl.FopplError, match=r"`b` a density.* equal value of `a`"):
        foppl.compile(source, {"a": [2], "b": [2]})
    mass, density = stats.poisson(2).pmf(2), stats.norm(2, 1).pdf(2)
    weighted = source.replace("(observe (normal 2 1) b)", "(factor (log-prob (normal 2 1) b))")
    posterior = foppl.infer(foppl.compile(weighted, {"a": [2], "b": [2]}), "exact")
    assert posterior.summary()["z"]["mean"] == pytest.approx(mass / (mass + density))
