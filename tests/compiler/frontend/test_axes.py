"""Rows that are evaluated at once, over an axis, mean what they mean one at a time."""

import pickle
import re
from unittest.mock import patch

import numpy as np
import pytest
import random_models
from axis_checks import arrays_of, assert_rolling_agrees, rolling_from
from density_checks import assert_densities_agree
from scipy import stats

import foppl
from foppl.compiler.graph.vertex_arrays import MIN_ROWS
from foppl.grammar import limits

ROWS = MIN_ROWS + 37
ROLLED = [
    "(observe (normal a s) x)",
    "(observe (normal a s) 1)",
    "(observe (normal (+ a (* b x)) (* s sd)) x)",
    "(observe (normal (+ (get us g) (* x (get us bit))) (exp (get us g))) sd)",
    "(observe (normal (+ a (* s (get zs g))) sd) x)",
    "(observe (student-t 4 (dot [a b] [x sd]) s) x)",
    "(let [d (- x a)] (observe (normal b (sqrt (+ s (* d d)))) x))",
    "(observe (bernoulli (sigmoid (+ (get us g) (* b x)))) bit)",
    "(observe (flip (/ 1 (+ 1 (exp (- (* b x)))))) (= bit 1))",
    "(observe (flip (get ps g)) bit)",
    "(observe (binomial (+ g 1) (get ps g)) bit)",
    "(observe (poisson (* sd (exp (+ a (* 0.1 b x))))) g)",
    "(observe (poisson (* bit s)) (* bit g))",
    "(observe (gamma s (* sd (exp b))) sd)",
    "(observe (normal (if (> x a) b s) 1) x)",
    "(observe (normal (* b x) s) (if (= g 3) nil x))",
    "(observe (normal (* b x) s) (get gaps i))",
    "(observe (normal a (+ 9 (* b x))) x)",
    "(observe (uniform -9 (+ 9 s)) x)",
    "(when (> a 0) (observe (normal a s) x))",
    "(observe (normal a 1) (* b x))",
    "(observe (stepped s) sd)",
    "(observe (discrete (softmax [a (* b x) 0])) (mod g 3))",
    "(observe (normal (dot [a b s] (get table i)) (get [s 1] (if (> a x) 0 1))) x)",
    "(factor (log-prob (normal (get us g) s) x))",
    "(observe (normal (get us (sample (discrete [s 1 sd]))) s) x)",
    "(observe (normal (+ (sample (flip 0.5)) (sample (flip 0.5))) s) x)",
    "(let [z (sample (flip (sigmoid (* b x))))] (observe (normal (* z a) s) x) (factor (* z b)))",
    "(if (sample (flip 0.3)) (observe (normal a s) x) (observe (cauchy b 1) x))",
]
UNROLLED = [
    "(observe (normal (get [0 a b] (mod g 3)) s) x)",
    "(observe (normal (sample (normal a 1)) s) x)",
    "(observe (normal (* coin x) s) x)",
    "(observe (normal (if (= bit 1) (* a x) (+ b x)) s) x)",
    "(observe (normal (sum (sample (repeat 7 (flip 0.5)))) s) x)",
    "(observe (normal (sample (flip 0.5)) s) (get gaps i))",
    "(if (sample (flip 0.3)) (observe (normal a s) g) (observe (poisson s) g))",
    "(let [y (observe (normal a s) (* 2 x))] y)",
    "(observe (get likes bit) x)",
]
WHOLE_VECTORS = [
    "(observe (normal (+ (get us groups) (* b xs)) (* s sds)) xs)",
    "(observe (normal (mat-mul table [a b s]) s) gaps)",
    "(observe (poisson (exp (* b (/ (- xs (mean xs)) (sd xs))))) groups)",
    "(observe (normal (get us (codes labels)) s) xs)",
    "(observe (normal (* a (drop 1 xs)) s) (take (dec (count xs)) sds))",
    "(factor (sum (log-prob (student-t 4 (* b xs) s) sds)))",
    "(let [mu (foreach [x xs] (* b x))] (foreach [m mu, y sds] (observe (normal m s) y)))",
    "(for [i (range (count xs))] (observe (normal a s) (get xs i)))",
    "(let [z (foreach [_ xs] (sample (discrete [s 1])))] (observe (normal (get us z) s) xs))",
    "(loop (count xs) nil unheeding a s)",
    "(loop (count xs) 1 garch a s)",
    "(loop (count xs) (flip 0.5) markov [(flip (first ps)) (flip (last ps))] us)",
    "(loop (count xs) (sample (discrete [1 s])) switching [[1 s] [0 1]] us)",
    "(foreach [w (mat-mul table [[a 0] [b s] [1 a]]), k bits] (observe (discrete (exp w)) k))",
    "(loop (count xs) {:last 0 :before 0 :s s} moving a b)",
    "(observe (normal (loop (count xs) 1 garch a s) 1) 0)",
]
NEEDING_ROWS = [
    "(observe (normal (loop (count xs) coin switching [[1 s] [2 1]] us) 1) 0)",
    "(let [z (sample (flip 0.5))] (loop 200 z switching [[1 s] [2 1]] us) (factor (* z coin)))",
    "(let [z (foreach [_ xs] (sample (flip 0.5)))] (observe (normal (get z 7) s) 0))",
    "(let [z (foreach [_ xs] (sample (flip 0.5)))] (observe (normal (reverse z) s) xs))",
]
REFUSED = [
    "(observe (normal a (- 1.97 sd)) x)",
    "(observe (normal (log (+ 2 x)) s) x)",
    "(observe (poisson s) (- g (* 20 (= i 77))))",
    "(observe (binomial 13 (get ps g)) g)",
    "(observe (normal (get us (+ g (= i 150) (= i 150))) s) (get xs (inc i)))",
    "(observe (normal (* b (get gaps i)) s) x)",
    "(observe (truncated (normal a s) -9 (- sd 9.51)) -9)",
    "(observe (discrete [s (- sd 0.51)]) 0)",
    '(observe (normal (* b (= (get (codes labels) i) "c")) s) x)',
]


def model_of(statement):
    source = f"""(defdist stepped [s] x :support [0 2] :log-prob (get [s 1 2 3 4] (floor x)))
                 (defn unheeding [t _ a s] (observe (normal a s) (get xs t)))
                 (defn garch [t v a s]
                   (let [e (- (observe (normal a (sqrt v)) (get xs t)) a)]
                     (+ s (* 0.2 e e) (* 0.5 v))))
                 (defn markov [t move moves us]
                   (let [z (sample move)] (observe (normal (get us z) 1) (get xs t)) (get moves z)))
                 (defn switching [t before rows us]
                   (let [z (sample (discrete (get rows before)))]
                     (observe (normal (get us z) (inc before)) (get xs t)) z))
                 (defn moving [t state a b]
                   (let [mean (+ (* 0.3 a (get state :last)) (* 0.2 b (get state :before)) a)
                         y (observe (normal mean (get state :s)) (get xs t))]
                     {{:last (- y mean) :before (get state :last) :s (get state :s)}}))
                 (let [a (sample (normal 0 1)) b (sample (normal 0 1)) s (sample (gamma 9 9))
                       coin (sample (flip 0.5))
                       us (foreach 15 [] (sample (normal a s)))
                       zs (foreach 15 [] (sample (normal 0 1)))
                       ps (foreach 15 [] (sample (beta 2 2)))
                       likes [(normal a s) (normal b 2)]]
                   {statement} a)"""
    rng = np.random.default_rng(1)
    data = {
        "xs": rng.normal(size=ROWS),
        "sds": rng.uniform(0.5, 2, ROWS),
        "groups": rng.integers(15, size=ROWS),
        "bits": rng.integers(2, size=ROWS),
        "gaps": np.where(np.arange(ROWS) % 50, rng.normal(size=ROWS), np.nan),
        "table": rng.normal(size=(ROWS, 3)),
        "labels": rng.choice(list("abcdefghijklmno"), ROWS),
    }
    return source, data


def by_row(row):
    return model_of(f"(foreach [x xs, sd sds, g groups, bit bits, i (range (count xs))] {row})")


@pytest.mark.parametrize(
    "model", [*map(by_row, ROLLED), *map(model_of, WHOLE_VECTORS)], ids=[*ROLLED, *WHOLE_VECTORS]
)
def test_an_array_has_the_density_and_gradient_of_its_rows(model):
    assert arrays_of(foppl.compile(*model))
    assert assert_rolling_agrees(*model)


@pytest.mark.parametrize(
    "model", [*map(by_row, UNROLLED), *map(model_of, NEEDING_ROWS)], ids=[*UNROLLED, *NEEDING_ROWS]
)
def test_rows_that_need_their_own_vertices_get_them(model):
    assert not arrays_of(foppl.compile(*model))
    assert_rolling_agrees(*model)


@pytest.mark.parametrize("row", REFUSED)
def test_the_first_row_at_fault_gives_the_error(row):
    with pytest.raises(foppl.FopplError, match="at index"):
        foppl.compile(*by_row(row))
    assert_rolling_agrees(*by_row(row))


@pytest.mark.parametrize("row", [UNROLLED[0], UNROLLED[3]])
def test_rows_that_differ_are_split_into_parts_that_agree(row):
    with rolling_from(20):
        assert len(arrays_of(foppl.compile(*by_row(row)))) == 2
        assert assert_rolling_agrees(*by_row(row))


@pytest.mark.parametrize("row", [ROLLED[3], ROLLED[7], ROLLED[18]])
def test_an_array_has_the_evaluators_weight(row):
    assert assert_densities_agree(*by_row(row)) == 3


@pytest.mark.parametrize(
    "write",
    [
        random_models.random_axes,
        random_models.random_chain,
        random_models.random_regression,
        random_models.random_row_latents,
        random_models.random_series,
        random_models.random_several,
    ],
)
def test_generated_programs_agree(write):
    with rolling_from(8):
        assert sum(bool(assert_rolling_agrees(write(seed))) for seed in range(9)) >= 5


MEAN = "(let [m (sample (normal 0 1))] (foreach [y ys] (observe (normal m 10) y)) m)"
YS = np.linspace(-3, 5, 300)


@pytest.mark.parametrize(
    "options", [{}, {"engine": "gibbs"}, {"engine": "gibbs", "proposal": "prior"}, {"engine": "vi"}]
)
def test_each_engine_counts_the_rows_without_making_them(options):
    with patch("foppl.compiler.frontend.roll.unroll", side_effect=AssertionError):
        posterior = foppl.infer(foppl.compile(MEAN, {"ys": YS}), seed=1, **options)
        assert not posterior.warnings
    assert any("300 observations" in step for step in posterior.explanation)
    assert posterior["m"].mean() == pytest.approx(0.75, abs=0.06)
    assert posterior["m"].std() == pytest.approx(0.5, rel=0.08)


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_labels_that_are_summed_out_by_row_are_drawn_back(engine):
    source = """(let [m (sample (normal 2 0.001))]
                  (foreach [y ys] (let [z (sample (flip 0.3))] (observe (normal (* z m) 1) y)))
                  m)"""
    posterior = foppl.infer(foppl.compile(source, {"ys": YS}), engine, seed=1)
    on, off = 0.3 * stats.norm.pdf(YS, 2), 0.7 * stats.norm.pdf(YS)
    assert posterior["z"].mean(axis=(0, 1)) == pytest.approx(on / (on + off), abs=0.04)
    assert abs(np.corrcoef(posterior["z[160]"].flat, posterior["z[161]"].flat)[0, 1]) < 0.06


@pytest.mark.parametrize("moves", [[[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [1.0, 0.0]]])
@pytest.mark.parametrize("first_is_outside", [False, True])
def test_a_chain_is_drawn_back_from_its_posterior(moves, first_is_outside):
    step, start = "(let [z (sample state)] OBSERVE (discrete (get moves z)))", "(discrete [1 3])"
    if first_is_outside:
        step, start = (
            "(let [z (sample (discrete (get moves state)))] OBSERVE z)",
            f"(sample {start})",
        )
    step = step.replace("OBSERVE", "(observe (normal (* z m) 1) (get ys t))")
    source = f"""(defn step [t state m] {step})
                 (let [m (sample (normal 2 0.001)) first {start}] (loop 300 first step m) m)"""
    ys, moves = np.random.default_rng(1).normal(1, 1.3, 300), np.array(moves)
    graph = foppl.compile(source, {"ys": ys, "moves": moves})
    assert len(arrays_of(graph)) == 2
    posterior = foppl.infer(graph, seed=1)

    likelihoods = stats.norm.pdf(ys[:, None], [0, 2])
    likelihoods = np.vstack([[1, 1], likelihoods]) if first_is_outside else likelihoods
    forward, backward = [[0.25, 0.75] * likelihoods[0]], [np.ones(2)]
    for ahead, behind in zip(likelihoods[1:], likelihoods[:0:-1], strict=True):
        forward.append(forward[-1] / forward[-1].sum() @ moves * ahead)
        backward.append(moves @ (behind * backward[-1] / backward[-1].sum()))
    forward, backward = np.array(forward), np.array(backward[::-1])
    pairs = forward[:-1, :, None] * moves * (likelihoods * backward)[1:, None]
    pairs /= pairs.sum(axis=(1, 2), keepdims=True)
    z = posterior["z"].reshape(4000, -1)
    z = np.column_stack([posterior["first"].ravel(), z]) if first_is_outside else z
    for i, j in np.ndindex(2, 2):
        found = ((z[:, :-1] == i) & (z[:, 1:] == j)).mean(axis=0)
        assert found == pytest.approx(pairs[:, i, j], abs=0.04)


def test_a_hierarchy_that_is_non_centred_by_hand_is_seen_through_an_array():
    source, data = by_row("(observe (normal (+ (sample (flip 0.5)) (* s (get zs g))) sd) x)")
    data["groups"] = np.where(np.arange(ROWS) == 100, 14, data["groups"] % 14)
    assert arrays_of(foppl.compile(source, data))
    assert "`zs`" in foppl.infer(foppl.compile(source, data), seed=1, draws=10).reason.split(";")[2]


def test_the_books_graph_is_a_view():
    ys = YS.copy()
    graph = foppl.compile(MEAN, {"ys": ys})
    ys[:] = 0
    assert list(graph.vertices) == ["m", *(f"y[{row}]" for row in range(300))]
    assert list(graph.observed.values()) == YS.tolist()
    assert graph.links["y[7]"] == "(normal m 10)" and len(graph.arcs) == 300
    assert pickle.loads(pickle.dumps(graph)).to_dict() == graph.to_dict()


def test_a_model_too_large_to_list_is_still_fitted(monkeypatch):
    for name in ("VERTICES", "LISTED"):
        monkeypatch.setattr(limits, name, getattr(limits, name)._replace(maximum=250))
    graph = foppl.compile(MEAN.replace("foreach", "foreach 300"), {"ys": YS})
    assert repr(graph) == "<foppl.Graph: 301 vertices, 1 latent>"
    assert foppl.infer(graph, seed=1)["m"].mean() == pytest.approx(0.75, abs=0.06)
    with pytest.raises(foppl.FopplError, match="limit of 250 vertices"):
        graph.to_dict()


def test_a_start_is_found_where_every_row_is_a_constraint():
    source = """(let [m (sample (normal 0 1))]
                  (foreach [y ys] (observe (exponential 1) (- m 40 y))) m)"""
    posterior = foppl.infer(foppl.compile(source, {"ys": YS}), seed=1)
    assert posterior["m"].mean() == pytest.approx(45 + 1 / 345, abs=0.001)


def test_a_fault_in_a_few_rows_is_warned_of():
    source = "(let [b (sample (normal 0 1))] (observe (normal 0 (+ 1 (* b xs))) ys) b)"
    xs = np.where(np.arange(300) == 123, 1.0, np.linspace(0, 0.01, 300))
    [warning] = foppl.infer(foppl.compile(source, {"xs": xs, "ys": YS / 2}), seed=1).warnings[:1]
    share = re.search(r"a fault.* in (\d+)% of the draws", warning)[1]
    assert int(share) / 100 == pytest.approx(stats.norm.cdf(-1), abs=0.025)
