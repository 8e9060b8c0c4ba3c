"""A log weight of +Inf is an error at its place, unless only rounding gives it."""

import math

import numpy as np
import pytest
from monte_carlo import fit

import foppl
from foppl import FopplError
from foppl.runtime.inference import ENGINE_NAMES

COIN = "(let [z (sample (flip 0.5))]\n  (factor (if z ##Inf 0)) z)"
NORMAL = "(let [x (sample (normal 0 1))]\n  {} x)"
POSITIVE = "(let [x (sample (uniform 0.1 3))]\n  {} x)"


def assert_refused(attempt):
    with pytest.raises(FopplError, match=r"weight of .* is infinite") as refusal:
        attempt()
    assert refusal.value.line == 2


@pytest.mark.parametrize("engine", ENGINE_NAMES)
def test_every_engine_refuses_it(engine):
    source = COIN if engine == "exact" else NORMAL.format("(factor (+ x ##Inf))")
    assert_refused(lambda: fit(source, engine))


@pytest.mark.parametrize(
    "source",
    [
        COIN,
        COIN.replace("0.5", "1e-7"),
        NORMAL.format("(factor (if (> x 5) ##Inf 0))"),
        NORMAL.format("(when (> x 1) (factor ##Inf))"),
        NORMAL.format("(factor (get [0 ##Inf] (sample (discrete [9 1]))))"),
        NORMAL.format("(factor (- (log (max x 0))))"),
        NORMAL.format("(factor (/ 1 (sample (poisson 2))))"),
        NORMAL.format("(factor (exp (* 1000 x)))"),
        NORMAL.format("(observe (gamma 0.5 1) (max x 0))"),
        POSITIVE.format("(observe (gamma x 1) [0.5 0 2])"),
        POSITIVE.format("(observe (gamma 0.5 x) 0)"),
        POSITIVE.format("(observe (beta 2 x) 1)"),
        POSITIVE.format("(observe (dirichlet [x x]) [0 1])"),
        POSITIVE.format("(factor (log-prob (weibull x 1) 0))"),
        "(defdist pole [m] v :support [0 1] :log-prob (+ (log m) (* (dec m) (log v))))"
        + POSITIVE.format("(observe (pole x) 0)"),
    ],
)
def test_each_way_to_an_infinite_weight_is_refused(source):
    assert_refused(lambda: fit(source))


def test_one_row_of_many_is_named():
    y = np.where(np.arange(1000) == 700, 0.0, 1.5)
    with pytest.raises(FopplError, match=r"`y\[700\]` is infinite"):
        fit(POSITIVE.format("(observe (gamma x 1) y)"), data={"y": y})


@pytest.mark.parametrize(
    ("source", "mean"),
    [
        (POSITIVE.format("(factor (if (> x 5) ##Inf 0))"), 1.55),
        (NORMAL.format("(factor (if (> x 0) 0 ##-Inf))"), math.sqrt(2 / math.pi)),
        ("(let [x (sample (exponential 1))] (observe (exponential x) [0 1]) x)", 1.5),
        (
            "(let [x (sample (normal 0 1000))] (observe (normal x 0.01) 1)"
            " (factor (- (log (+ (exp x) (exp (* 2 x)) (* (exp x) (+ 2 (sin x))))))) x)",
            1.0,
        ),
    ],
)
def test_a_weight_that_is_finite_wherever_the_prior_goes_is_fitted(source, mean):
    row = fit(source).summary()["x"]
    assert row["mean"] == pytest.approx(mean, abs=0.2 * row["sd"])


def test_one_run_and_one_density_are_refused_only_where_it_is_infinite():
    graph = foppl.compile(COIN)
    assert foppl.log_prob(graph, {"z": False}) == pytest.approx(math.log(0.5))
    assert_refused(lambda: foppl.log_prob(graph, {"z": True}))
    assert_refused(lambda: foppl.run(COIN.replace("0.5", "1")))
    assert foppl.run(COIN.replace("0.5", "0")).log_weight == 0


def test_the_density_of_a_prior_may_be_infinite_at_its_edge():
    assert (
        foppl.log_prob(foppl.compile("(let [p (sample (beta 0.5 0.5))] p)"), {"p": 0}) == math.inf
    )
