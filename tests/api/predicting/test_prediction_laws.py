"""The two laws of prediction, over generated models and splits of their data.

Each model returns `mu`, the mean of each row, so that draws can be compared exactly.
"""

import numpy as np
import pandas as pd
import pytest

import foppl

fm = foppl.math

# A predictor in FOPPL, in Python, and by NumPy from some rows and the fit's.
PREDICTORS = [
    ("x", lambda x: x, lambda x, _: x),
    (
        "(/ (- x (mean x)) (sd x))",
        lambda x: (x - fm.mean(x)) / fm.sd(x),
        lambda x, old: (x - old.mean()) / old.std(ddof=1),
    ),
    (
        "(/ x (sqrt (dot x x)))",
        lambda x: x / np.sqrt(fm.dot(x, x)),
        lambda x, old: x / np.linalg.norm(old),
    ),
    (
        "(/ (- x (min x)) (- (max x) (min x)))",
        lambda x: (x - fm.min(x)) / (fm.max(x) - fm.min(x)),
        lambda x, old: (x - old.min()) / np.ptp(old),
    ),
    (
        "(- x (/ (loop (count x) 0 add x) (count x)))",
        lambda x: x - fm.sum(x) / fm.count(x),
        lambda x, old: x - old.mean(),
    ),
    (
        "(foreach [v x] (- v (mean (abs x))))",
        lambda x: np.array([v - fm.mean(abs(x)) for v in x]),
        lambda x, old: x - abs(old).mean(),
    ),
    (
        "(- x (get (sort x) (quot (count x) 2)))",
        lambda x: x - fm.get(fm.sort(x), fm.count(x) // 2),
        lambda x, old: x - np.sort(old)[len(old) // 2],
    ),
    (
        "(let [[lo hi] (quantile x [0.25 0.75])] (/ (- x (median x)) (- hi lo)))",
        lambda x: (x - fm.median(x)) / (fm.quantile(x, 0.75) - fm.quantile(x, 0.25)),
        lambda x, old: (x - np.median(old)) / np.ptp(np.quantile(old, [0.25, 0.75])),
    ),
    ("(- x (last x))", lambda x: x - fm.last(x), lambda x, old: x - old[-1]),
    (
        "(- x (mean (rest x)))",
        lambda x: x - fm.mean(x[1:]),
        lambda x, old: x - old[1:].mean(),
    ),
    (
        "(- x (first (mat-mul (mat-transpose (foreach [v x] [v 1])) (* 0.01 x))))",
        lambda x: x - fm.mat_mul(np.array([x, x * 0 + 1]), 0.01 * x)[0],
        lambda x, old: x - 0.01 * old @ old,
    ),
    (
        "(where (> x (mean x)) 1 0)",
        lambda x: 1.0 * (x > fm.mean(x)),
        lambda x, old: 1.0 * (x > old.mean()),
    ),
]
# What each row adds to its mean. The first three leave the rows independent.
EFFECTS = [
    "(repeat (count x) 0)",
    "(get a (codes g))",
    "(get (- a (mean a)) (codes g))",
    "(foreach (count x) [] (sample (normal 0 1)))",
    "(foreach [w w] (if (nil? w) (sample (normal 0 1)) w))",
    "(observe (normal (* 0 x) 1) w)",
    "(cumsum (sample (repeat (count x) (normal 0 1))))",
    "(get (cumsum (sample (repeat (inc (max t)) (normal 0 1)))) t)",
    "(rest (loop (count x) [0] walk))",
]
LIKELIHOODS = [
    "(observe (normal mu 1) y)",
    "(foreach [m mu y y] (observe (student-t 4 m 1) y))",
    "(loop (count x) nil row mu)",
    "(foreach [m mu y y] (observe (normal (if (sample (flip 0.5)) m 0) 1) y))",
]
PROGRAM = """(defn add [i total x] (+ total (get x i)))
(defn walk [i path] (conj path (sample (normal (last path) 1))))
(defn row [i _ mu] (observe (normal (get mu i) 1) (get y i)))
(let [b (sample (normal 0 1))
      a (foreach [_ (levels g)] (sample (normal 0 1)))
      u %s
      mu (+ (* b %s) u)]
  %s
  {:mu mu})"""


def split(rng):
    """Some sizes are those at which a loop becomes an array, or a length is that of another."""
    old, new = rng.choice([3, 4, 9, 30, 210]), rng.choice([1, 2, 3, 7, 205], p=[0.24] * 4 + [0.04])
    frame = pd.DataFrame(rng.normal(1, 2, (old + new, 3)), columns=list("xyw"))
    frame["t"], frame["g"] = frame.index, rng.choice(list("abcd"), old + new)
    frame.loc[rng.random(old + new) < 0.2, "w"] = np.nan
    frame.loc[:2, "g"] = ["d", "b", "c"]
    return frame[:old], frame[old:], frame


def fit(graph, rng, tmp_path):
    """The draws need only be draws of some kind. Half of the fits go through a file."""
    posterior = foppl.infer(graph, "hmc", seed=1, **QUICK)
    foppl.save(posterior, tmp_path / "fit.nc")
    return posterior, tmp_path / "fit.nc" if rng.random() < 0.5 else posterior


QUICK = {"chains": 1, "warmup": 0, "draws": 4, "step_size": 1e-3, "leapfrog_steps": 2}


def check_laws(posterior, predict, old, new, whole, oracle, effect, rng):
    longer, alone = predict(whole), predict(new)
    assert not (longer.warnings or alone.warnings)
    assert longer["mu"][..., : len(old)] == pytest.approx(posterior["mu"], abs=1e-9)
    assert alone["y"].shape[2:] == alone["mu"].shape[2:] == (len(new),)
    assert longer["y"].shape[2:] == (len(whole),)
    rest = alone["mu"] - posterior["b"][..., None] * oracle(new.x.values, old.x.values)
    if effect < 3:
        is_known = new.g.isin(old.g).values | (effect == 0)
        a = np.stack([posterior[f"a[{g}]"] for g in sorted(set(old.g))], axis=-1)
        a = [0 * a, a, a - a.mean(axis=-1, keepdims=True)][effect]
        codes = np.searchsorted(sorted(set(old.g)), new.g.values[is_known])
        assert rest[..., is_known] == pytest.approx(a[..., codes], abs=1e-9)
        some = rng.permutation(len(new))[:2]
        found = predict(new.iloc[some])["mu"][..., is_known[some]]
        assert found == pytest.approx(alone["mu"][..., some[is_known[some]]], abs=1e-9)
    elif effect in (4, 5):
        is_given = new.w.notna().values
        assert (rest - new.w.values)[..., is_given] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("seed", range(36))
def test_programs(seed, tmp_path):
    rng = np.random.default_rng(seed)
    (predictor, _, oracle), effect = PREDICTORS[seed % len(PREDICTORS)], seed // 2 % len(EFFECTS)
    old, new, whole = split(rng)
    graph = foppl.compile(PROGRAM % (EFFECTS[effect], predictor, rng.choice(LIKELIHOODS)), old)
    posterior, source = fit(graph, rng, tmp_path)

    def predict(frame):
        data = frame.drop(columns="y") if rng.random() < 0.7 else frame
        return foppl.simulate(graph, posterior=source, data=data, seed=1)

    check_laws(posterior, predict, old, new, whole, oracle, effect, rng)


@pytest.mark.parametrize("seed", range(12))
def test_python_models(seed, tmp_path):
    rng = np.random.default_rng(seed)
    (_, predictor, oracle), effect = PREDICTORS[seed % len(PREDICTORS)], rng.choice([0, 1, 2, 3, 7])

    @foppl.model
    def model(frame):
        b = foppl.sample("b", foppl.dist.normal(0, 1))
        a = foppl.sample("a", foppl.dist.normal(0, 1), len(fm.levels(frame.g)))
        mu = b * predictor(frame.x.to_numpy())
        if effect in (1, 2):
            mu = mu + (a - fm.mean(a) if effect == 2 else a)[fm.codes(frame.g)]
        elif effect == 3:
            mu = mu + foppl.sample("u", foppl.dist.normal(0, 1), len(frame))
        elif effect == 7:
            steps = foppl.sample("u", foppl.dist.normal(0, 1), int(fm.max(frame.t) + 1))
            mu = mu + steps.cumsum()[frame.t]
        foppl.observe("y", foppl.dist.normal(mu, 1), frame.y)
        return {"mu": mu, "a": a[fm.codes(fm.levels(frame.g), fm.levels(frame.g))]}

    old, new, whole = split(rng)
    graph = model(old)
    posterior, source = fit(graph, rng, tmp_path)

    def predict(frame):
        if len(frame) > 3 and rng.random() < 0.7:
            return foppl.simulate(model(frame.assign(y=np.nan)), posterior=source, seed=1)
        return foppl.simulate(graph, posterior=source, data={"frame": frame.drop(columns="y")})

    check_laws(posterior, predict, old, new, whole, oracle, effect, rng)


@pytest.mark.parametrize(
    "predictor",
    [
        "(softmax x)",
        "(reverse x)",
        "(sort x)",
        "(foreach [i (range (count x))] (get x (inc i) 0))",
        "(foreach [v x] (sum (< x v)))",
    ],
)
def test_new_rows_that_would_change_the_fitted_ones_are_refused(predictor):
    data = {"x": [3, 1, 2], "y": [1, 2, 3], "g": list("abc")}
    graph = foppl.compile(PROGRAM % (EFFECTS[0], predictor, LIKELIHOODS[0]), data)
    posterior = foppl.infer(graph, "hmc", seed=1, **QUICK)
    with pytest.raises(foppl.FopplError, match=r"change the distribution|from a whole column"):
        foppl.simulate(graph, posterior=posterior, data={"x": [1.5], "g": ["a"]})
