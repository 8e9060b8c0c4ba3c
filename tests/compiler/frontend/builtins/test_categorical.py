"""`categorical` of a map, which draws its keys."""

import math

import pytest

import foppl

COIN = "(sample (flip 0.5))"


def mean(source, name, engine="exact"):
    return foppl.infer(foppl.compile(source), engine, seed=1).summary()[name]["mean"]


@pytest.mark.parametrize(("engine", "error"), [("exact", 1e-9), ("trace-lw", 0.2)])
def test_it_draws_keys(engine, error):
    found = mean("(let [x (sample (categorical {10 1, 20.5 3}))] 0)", "x", engine)
    assert found == pytest.approx(17.875, abs=error)


@pytest.mark.parametrize("other", ["{:b 1 :a 1}", "{:a 2 :c 1 :b 1}"])
def test_a_random_choice_of_maps(other):
    source = f"(let [w (sample (if {COIN} (categorical {{:a 9 :b 1}}) (categorical {other})))] w)"
    assert mean(source, "w=a") == pytest.approx(0.7)


def test_it_observes_keys():
    source = f"""(let [c {COIN}]
                   (observe (categorical (if c {{"u" 9 "v" 1}} {{"u" 1 "v" 1}})) ["u" "u"]) c)"""
    assert mean(source, "c") == pytest.approx(0.81 / (0.81 + 0.25))


def test_its_log_probability():
    run = foppl.run("(log-prob (categorical {5 1, 7 3}) [7 1])")
    assert run.value == pytest.approx([math.log(0.75), -math.inf])


def test_a_simulation_passes_on_the_key():
    graph = foppl.compile("(let [y 5] {:seen (observe (categorical {5 1, 7 3}) y)})")
    draws = foppl.simulate(graph, seed=1)
    assert (draws["seen"] == 5 + 2 * draws["index-y"]).all()
    assert draws["seen"].mean() == pytest.approx(6.5, abs=0.1)


def test_rows_of_weights_still_broadcast():
    assert foppl.run("(sample (categorical [[0 0 1] [1 0 0]]))").value == [2, 0]
