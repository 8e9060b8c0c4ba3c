"""Loops inside loops, matrices, and loops that append, as arrays."""

from unittest.mock import patch

import numpy as np
import pytest
import random_models
from axis_checks import arrays_of, assert_rolling_agrees, rolling_from
from scipy import stats

import foppl
from foppl.grammar import limits

TALL, WIDE = (23, 7), (6, 25)
NESTS = [
    "(foreach [x a, row Y] (foreach [e d, y row] (observe (normal (- x e) s) y)))",
    "(for [i (range (count a)), j (range (count d))]"
    " (observe (normal (- (get a i) (get d j)) s) (get-in Y [i j])))",
    "(foreach [x a, row Y] (observe (normal (- x d) s) row))",
]
MATRICES = [
    "(observe (normal (foreach [x a] (- x d)) s) Y)",
    "(observe (normal (- (foreach [x a] [x]) d) s) Y)",
    "(factor (log-prob (normal (foreach [x a] (- x d)) s) Y))",
]


@pytest.fixture(autouse=True)
def _short_rows_are_rolled():
    with rolling_from(20):
        yield


def model_of(statement, shape):
    source = f"""(let [s (sample (half-normal 1))
                       a (foreach (count Y) [] (sample (normal 0 1)))
                       d (foreach (count (first Y)) [] (sample (normal 0 1)))]
                   {statement} s)"""
    return source, {"Y": np.random.default_rng(1).normal(size=shape)}


def evidence_of(graph):
    return [array.rows for array in arrays_of(graph) if array.kind != "sample"]


@pytest.mark.parametrize(
    ("statement", "shape"), [*((x, TALL) for x in NESTS + MATRICES), *((x, WIDE) for x in NESTS)]
)
def test_every_cell_is_a_row_of_one_array(statement, shape):
    source, data = model_of(statement, shape)
    graph = foppl.compile(source, data)
    assert evidence_of(graph) == [data["Y"].size]
    s, a, d = 0.7, np.linspace(-1, 1, shape[0]), np.linspace(0, 2, shape[1])
    cells = stats.norm.logpdf(data["Y"], a[:, None] - d, s)
    prior = stats.halfnorm.logpdf(s) + stats.norm.logpdf(np.r_[a, d]).sum()
    state = {"s": s, "a": a, "d": d}
    assert foppl.log_prob(graph, state) == pytest.approx(prior + cells.sum())
    assert graph.sites[next(reversed(graph.sites))].log_prob(state) == pytest.approx(cells)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_missing_cells_are_latents_in_their_order(shape):
    source, data = model_of(NESTS[2], shape)
    data["Y"][4, 5] = data["Y"][3, 2] = np.nan
    assert foppl.compile(source, data).latent[-2:] == ["row[3,2]", "row[4,5]"]
    assert assert_rolling_agrees(source, data)


def test_ragged_rows_are_one_array():
    source = "(let [m (sample (normal 0 1))] (foreach [row Y] (observe (normal m 1) row)) m)"
    data = {"Y": [np.linspace(0, 1, size).tolist() for size in (20, 31, 3, 25, 40, 22)]}
    assert evidence_of(foppl.compile(source, data)) == [138]
    assert assert_rolling_agrees(source, data)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_a_fit_and_what_follows_it_keep_the_cells_in_place(shape, tmp_path):
    source, data = model_of(NESTS[0], shape)
    with patch("foppl.compiler.frontend.roll.unroll", side_effect=AssertionError):
        graph = foppl.compile(source, data)
        fit = foppl.infer(graph, "nuts", seed=1, draws=200)
        again = foppl.simulate(graph, posterior=fit, seed=1)["y"]
    means = fit["a"][..., None] - fit["d"][..., None, :]
    assert abs((again - means).mean(axis=(0, 1))).max() < 0.2
    foppl.save(fit, tmp_path / "fit.nc", log_likelihood=True)
    with pytest.importorskip("h5netcdf").File(tmp_path / "fit.nc") as saved:
        expected = stats.norm.logpdf(data["Y"], means, fit["s"][..., None, None])
        assert saved["log_likelihood"]["y"][:] == pytest.approx(expected, rel=1e-5)
        assert np.array_equal(saved["observed_data"]["y"][:], data["Y"])


def test_a_nest_too_large_to_unroll_is_refused_only_if_it_must_be(monkeypatch):
    monkeypatch.setattr(limits, "VERTICES", limits.VERTICES._replace(maximum=4000))
    source = "(let [m (sample (normal 0 1))] (foreach 15 [] (foreach 300 [] {})) m)"
    assert evidence_of(foppl.compile(source.format("(observe (normal m 1) 0)"))) == [4500]
    with pytest.raises(foppl.FopplError, match="limit of 4,000 vertices"):
        foppl.compile(source.format("(observe (normal (sample (normal m 1)) 1) 0)"))


def test_an_observe_gives_back_the_number_that_it_was_given():
    source = "(let [m (sample (normal 0 1))] (observe (normal (* m xs) 1) 2))"
    assert [row.value for row in foppl.compile(source, {"xs": np.arange(30)}).rolled.rows] == [2]


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("[]", "(append v (* m (get ys t)))"),
        ("[0]", "(append v (+ (* 0.5 (last v)) (* m (get ys t))))"),
        ("[m]", "(append v (if (< (get ys t) 0) (* 0.5 (last v)) (+ m (* 0.9 (last v)))))"),
        ("[m]", "(append v (sample (normal (last v) 1)))"),
    ],
)
def test_a_loop_that_appends_is_an_array(start, step):
    source = f"""(defn step [t v m] {step})
                 (let [m (sample (normal 0 1)) all (loop 40 {start} step m)]
                   (observe (student-t 4 (drop (- (count all) 40) all) 1) ys) m)"""
    data = {"ys": np.random.default_rng(1).normal(size=40)}
    assert max(evidence_of(foppl.compile(source, data))) >= 38
    assert assert_rolling_agrees(source, data)


def test_a_latent_that_reaches_the_evidence_only_through_other_rows_is_fitted():
    source = """(defn step [t level m]
                  (observe (normal (if (= 1 (mod t 2)) level 0) 1) 1)
                  (if (= 0 (mod t 2)) m (* 0.5 level)))
                (let [m (sample (normal 0 1))] (loop 48 0 step m) m)"""
    graph = foppl.compile(source)
    assert arrays_of(graph)
    fit = foppl.infer(graph, seed=1)
    assert (fit["m"].mean(), fit["m"].std()) == pytest.approx((24 / 25, 1 / 5), abs=0.02)


@pytest.mark.parametrize("write", [random_models.random_nests, random_models.random_appending])
def test_generated_programs_agree(write):
    with rolling_from(8):
        assert sum(bool(assert_rolling_agrees(write(seed))) for seed in range(14)) >= 6


def test_a_nest_whose_rows_all_have_other_gaps_is_unrolled():
    source = """(let [t (sample (gamma 4 4)) path (cumsum (sample (normal (repeat 7 0) 1)))]
                  (for [i (range 6), k (range 7)]
                    (observe (normal (* (get ws i) (get path k)) t) (get-in table [i k]))) t)"""
    table = np.random.default_rng(0).normal(size=(6, 7))
    table[[0, 1, 3, 4], [3, 2, 6, 5]] = np.nan
    with rolling_from(4):
        graph = foppl.compile(source, {"ws": np.arange(1.0, 7.0), "table": table})
    assert sum(vertex.kind == "observe" for vertex in graph.nodes) == 38
