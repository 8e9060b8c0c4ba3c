"""A model for each rewrite. NumPy draws its truth and its data, without foppl.

A sampler that ignored the data would rank every latent uniformly, so each model also has a `gap`
between its data and what the latents predict (Modrák and others, arXiv:2211.02383).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

Simulation = tuple[dict[str, Any], dict[str, Any]]  # the truth, and the data
Simulator = Callable[[Generator], Simulation]


class Model(NamedTuple):
    name: str
    source: str
    simulate: Simulator
    samplers: list[str]  # the first is the one that its rewrite is for


MODELS: dict[str, Model] = {}


def model(samplers: str, source: str) -> Callable[[Simulator], Simulator]:
    def register(simulate: Simulator) -> Simulator:
        MODELS[simulate.__name__] = Model(simulate.__name__, source, simulate, samplers.split())
        return simulate

    return register


@model(
    "nuts hmc metropolis gibbs gibbs-prior lw trace-lw trace-mh",
    """(let [rate (sample (gamma 2 1)) p (sample (beta 2 2))]
         (observe (poisson (* rate p)) y)
         {:gap (abs (- y (* rate p)))})""",
)
def transforms(rng: Generator) -> Simulation:
    rate, p = rng.gamma(2), rng.beta(2, 2)
    y = rng.poisson(rate * p)
    return {"rate": rate, "p": p, "gap": abs(y - rate * p)}, {"y": y}


@model(
    "nuts metropolis gibbs gibbs-prior lw",
    """(let [lo (sample (normal 0 1)) width (sample (gamma 2 1))
             x (sample (uniform lo (+ lo width)))]
         (observe (normal x 0.5) y)
         {:gap (abs (- y x))})""",
)
def random_bounds(rng: Generator) -> Simulation:
    lo, width = rng.normal(), rng.gamma(2)
    x = rng.uniform(lo, lo + width)
    y = rng.normal(x, 0.5)
    return {"lo": lo, "width": width, "x": x, "gap": abs(y - x)}, {"y": y}


@model(
    "nuts hmc gibbs gibbs-prior lw",
    """(let [size (sample (gamma 6 4)) w (sample (dirichlet [size 1 2 (* 2 size)]))]
         (observe (multinomial 8 w) y)
         {:gap (abs (- (get y 0) (* 8 (get w 0))))})""",
)
def simplex(rng: Generator) -> Simulation:
    size = rng.gamma(6, 1 / 4)
    w = rng.dirichlet([size, 1, 2, 2 * size])
    y = rng.multinomial(8, w)
    return {"size": size, "w[0]": w[0], "w[3]": w[3], "gap": abs(y[0] - 8 * w[0])}, {"y": y}


@model(
    "nuts hmc metropolis gibbs",
    """(let [mu (sample (normal 0 2)) tau (sample (half-normal 1.5))
             theta (foreach 4 [] (sample (normal mu tau)))]
         (foreach [t theta sd [0.1 0.5 2 8] yi y] (observe (normal t sd) yi))
         {:gap (abs (- (get y 1) (get theta 1)))})""",
)
def centring(rng: Generator) -> Simulation:
    mu, tau = rng.normal(0, 2), abs(rng.normal(0, 1.5))
    theta = rng.normal(mu, tau, 4)
    y = rng.normal(theta, [0.1, 0.5, 2, 8])
    truth = {"mu": mu, "tau": tau, "theta[0]": theta[0], "theta[3]": theta[3]}
    return truth | {"gap": abs(y[1] - theta[1])}, {"y": y}


@model(
    "nuts",
    """(let [s (sample (gamma 3 3)) a (sample (student-t 5 1 s)) b (sample (laplace a s))
             c (sample (log-normal (* 0.3 b) s))]
         (observe (normal b 1) (get y 0))
         (observe (normal (log c) 0.5) (get y 1))
         {:gap (abs (- (get y 0) b))})""",
)
def centring_by_family(rng: Generator) -> Simulation:
    s = rng.gamma(3, 1 / 3)
    a = 1 + s * rng.standard_t(5)
    b = rng.laplace(a, s)
    c = rng.lognormal(0.3 * b, s)
    y = rng.normal([b, np.log(c)], [1, 0.5])
    return {"s": s, "a": a, "b": b, "c": c, "gap": abs(y[0] - b)}, {"y": y}


@model(
    "nuts hmc",
    """(let [mu (sample (normal 0 2)) tau (sample (half-normal 1.5))
             z (foreach 4 [] (sample (normal 0 1)))
             theta (foreach [zi z] (+ mu (* tau zi)))]
         (foreach [t theta yi y] (observe (normal t 0.3) yi))
         {:gap (abs (- (get y 0) (get theta 0)))})""",
)
def centring_by_hand(rng: Generator) -> Simulation:
    mu, tau, z = rng.normal(0, 2), abs(rng.normal(0, 1.5)), rng.normal(size=4)
    y = rng.normal(mu + tau * z, 0.3)
    return {"mu": mu, "tau": tau, "z[0]": z[0], "gap": abs(y[0] - mu - tau * z[0])}, {"y": y}


@model(
    "nuts gibbs",
    """(let [v (sample (gamma 3 2)) r (sample (uniform -0.8 0.8))
             f (sample (mvn [0 1] [[v (* r v)] [(* r v) v]]))]
         (foreach [fi f sd [0.3 2] yi y] (observe (normal fi sd) yi))
         {:gap (abs (- (get y 0) (get f 0)))})""",
)
def centring_of_a_vector(rng: Generator) -> Simulation:
    v, r = rng.gamma(3, 1 / 2), rng.uniform(-0.8, 0.8)
    f = rng.multivariate_normal([0, 1], [[v, r * v], [r * v, v]])
    y = rng.normal(f, [0.3, 2])
    return {"v": v, "r": r, "f[0]": f[0], "f[1]": f[1], "gap": abs(y[0] - f[0])}, {"y": y}


@model(
    "nuts metropolis gibbs",
    """(let [p (sample (beta 2 2)) mu (foreach [m [-1 1]] (sample (normal m 1)))
             z (foreach 8 [] (sample (bernoulli p)))]
         (foreach [zi z yi y] (observe (normal (get mu zi) 1) yi))
         {:gap (abs (- (get y 0) (get mu (get z 0))))})""",
)
def mixture(rng: Generator) -> Simulation:
    p, mu = rng.beta(2, 2), rng.normal([-1, 1])
    z = rng.binomial(1, p, 8)
    y = rng.normal(mu[z])
    return {"p": p, "mu[0]": mu[0], "z[0]": z[0], "gap": abs(y[0] - mu[z[0]])}, {"y": y}


def _markov_chain(rng: Generator, stay: float, length: int) -> np.ndarray:
    return np.cumsum(rng.random(length) > stay) % 2


@model(
    "nuts gibbs",
    """(defn advance [t path stay level]
         (let [z (sample (bernoulli (if (last path) stay (- 1 stay))))]
           (observe (normal (* level z) 1) (get y t))
           (append path z)))
       (let [stay (sample (beta 4 2)) level (sample (gamma 4 2))
             path (loop 10 [0] advance stay level)]
         {:total (sum path) :gap (abs (- (last y) (* level (last path))))})""",
)
def hidden_chain(rng: Generator) -> Simulation:
    stay, level = rng.beta(4, 2), rng.gamma(4, 1 / 2)
    z = _markov_chain(rng, stay, 10)
    y = rng.normal(level * z)
    truth = {"stay": stay, "level": level, "z[4]": z[4], "total": z.sum()}
    return truth | {"gap": abs(y[-1] - level * z[-1])}, {"y": y}


@model(
    "exact gibbs gibbs-prior lw",
    """(defn advance [t path]
         (let [z (sample (bernoulli (if (last path) 0.8 0.2)))]
           (observe (normal z 0.7) (get y t))
           (append path z)))
       (let [path (loop 6 [0] advance)]
         {:total (sum path) :gap (abs (- (last y) (last path)))})""",
)
def finite_chain(rng: Generator) -> Simulation:
    z = _markov_chain(rng, 0.8, 6)
    y = rng.normal(z, 0.7)
    return {"z[2]": z[2], "total": z.sum(), "gap": abs(y[-1] - z[-1])}, {"y": y}


@model(
    "nuts gibbs",
    """(let [day (sample (uniform-discrete 1 20))
             early (sample (gamma 3 1)) late (sample (gamma 3 1))]
         (foreach [t (range 20) yi y] (observe (poisson (if (< t day) early late)) yi))
         {:gap (abs (- (first y) early))})""",
)
def change_point(rng: Generator) -> Simulation:
    day, (early, late) = rng.integers(1, 20), rng.gamma(3, size=2)
    y = rng.poisson(np.where(np.arange(20) < day, early, late))
    return {"day": day, "early": early, "late": late, "gap": abs(y[0] - early)}, {"y": y}


@model(
    "nuts hmc metropolis gibbs",
    """(let [rate (sample (gamma 6 1)) p (sample (beta 4 4)) n (sample (geometric (/ (+ 1 rate))))]
         (foreach [yi y] (observe (binomial (inc n) p) yi))
         {:gap (abs (- (first y) (* n p)))})""",
)
def gibbs_alternation(rng: Generator) -> Simulation:
    rate, p = rng.gamma(6), rng.beta(4, 4)
    n = rng.geometric(1 / (1 + rate)) - 1
    y = rng.binomial(n + 1, p, 2)
    return {"rate": rate, "p": p, "n": n, "gap": abs(y[0] - n * p)}, {"y": y}


@model(
    "auto",
    """(let [rate (sample (gamma 6 1)) p (sample (beta 4 4)) n (sample (poisson [rate rate]))]
         (foreach [n n, y y] (observe (binomial n p) y))
         {:total (sum n) :gap (abs (- (first (first y)) (* (first n) p)))})""",
)
def summed_counts(rng: Generator) -> Simulation:
    rate, p = rng.gamma(6), rng.beta(4, 4)
    n = rng.poisson(rate, 2)
    y = rng.binomial(n[:, None], p, (2, 3))
    return {"rate": rate, "p": p, "total": n.sum(), "gap": abs(y[0, 0] - n[0] * p)}, {"y": y}


@model(
    "auto",
    """(let [a (sample (gamma 3 1)) b (sample (gamma 3 1))
             p (sample (repeat 10 (beta a b))) rate (sample (repeat 10 (gamma a b)))]
         (observe (binomial 6 p) y)
         (observe (poisson (* 2 rate)) z)
         {:p0 (first p) :rate0 (first rate) :gap (sum (abs (- y (* 6 p))))})""",
)
def conjugate_pairs(rng: Generator) -> Simulation:
    a, b = rng.gamma(3, size=2)
    p, rate = rng.beta(a, b, 10), rng.gamma(a, 1 / b, 10)
    y, z = rng.binomial(6, p), rng.poisson(2 * rate)
    truth = {"a": a, "b": b, "p0": p[0], "rate0": rate[0], "gap": abs(y - 6 * p).sum()}
    return truth, {"y": y, "z": z}


@model(
    "auto",
    """(let [sd (sample (half-normal 1)) noise (sample (half-normal 1)) start (sample (normal 0 2))
             level (+ start (cumsum (sample (repeat 25 (normal 0 sd)))))]
         (observe (normal level noise) y)
         {:end (last level) :gap (sum (abs (- y level)))})""",
)
def linear_gaussian(rng: Generator) -> Simulation:
    (sd, noise), start = abs(rng.normal(size=2)), rng.normal(0, 2)
    level = start + np.cumsum(rng.normal(0, sd, 25))
    y = rng.normal(level, noise)
    truth = {"sd": sd, "noise": noise, "start": start, "end": level[-1]}
    return truth | {"gap": abs(y - level).sum()}, {"y": y}


@model(
    "nuts gibbs lw",
    """(let [c (sample (gamma 3 2)) r (sample (normal 0 1)) x (sample (normal 1 1))]
         (observe (dirac (+ (* c x) r)) y)
         {:gap (abs (- y r))})""",
)
def solved_dirac(rng: Generator) -> Simulation:
    c, r, x = rng.gamma(3, 1 / 2), rng.normal(), rng.normal(1)
    return {"c": c, "r": r, "x": x, "gap": abs(c * x)}, {"y": c * x + r}


def _normal_between(rng: Generator, mean: float, lo: float, hi: float) -> float:
    while not lo < (x := rng.normal(mean)) < hi:
        pass
    return x


@model(
    "nuts gibbs gibbs-prior lw",
    """(let [mu (sample (normal 0 0.7)) x (sample (truncated (normal mu 1) 0 ##Inf))]
         (foreach [yi y] (observe (truncated (normal (* 0.5 x) 1) -1 1.5) yi))
         {:gap (abs (- (first y) (* 0.5 x)))})""",
)
def truncation(rng: Generator) -> Simulation:
    mu = rng.normal(0, 0.7)
    x = _normal_between(rng, mu, 0, np.inf)
    y = [_normal_between(rng, 0.5 * x, -1, 1.5) for _ in range(5)]
    return {"mu": mu, "x": x, "gap": abs(y[0] - 0.5 * x)}, {"y": y}


@model(
    "nuts gibbs",
    """(let [a (sample (normal 0 1)) b (sample (normal 0 1)) s (sample (gamma 3 3))]
         (foreach [xi x yi y hit hits]
           (observe (normal (+ a (* b xi)) s) yi)
           (observe (bernoulli (sigmoid (* b xi))) hit))
         {:gap (abs (- (mean y) a (* b (mean x))))})""",
)
def merged_rows(rng: Generator) -> Simulation:
    (a, b), s, x = rng.normal(size=2), rng.gamma(3, 1 / 3), rng.integers(0, 3, 120)
    y, hits = rng.normal(a + b * x, s), rng.binomial(1, 1 / (1 + np.exp(-b * x)))
    truth = {"a": a, "b": b, "s": s, "gap": abs(y.mean() - a - b * x.mean())}
    return truth, {"x": x, "y": y, "hits": hits}


@model(
    "auto",
    """(let [a (sample (normal 0 1)) b (sample (normal 0 1))]
         (observe (bernoulli (sigmoid (+ a (* b x)))) hits)
         {:gap (abs (- (mean hits) (sigmoid a)))})""",
)
def bundle_with_independence_steps(rng: Generator) -> Simulation:
    (a, b), x = rng.normal(size=2), rng.normal(size=220)
    hits = rng.binomial(1, 1 / (1 + np.exp(-a - b * x)))
    return {"a": a, "b": b, "gap": abs(hits.mean() - 1 / (1 + np.exp(-a)))}, {"x": x, "hits": hits}


@model(
    "nuts hmc metropolis",
    """(let [x (sample (normal 0.7 2)) shift (sample (normal 0 0.2))]
         (observe (normal (+ (* x x) shift) 0.2) y)
         {:gap (abs (- y (* x x) shift))})""",
)
def separated_modes(rng: Generator) -> Simulation:
    x, shift = rng.normal(0.7, 2), rng.normal(0, 0.2)
    y = rng.normal(x * x + shift, 0.2)
    return {"x": x, "shift": shift, "gap": abs(y - x * x - shift)}, {"y": y}


@model(
    "gibbs gibbs-prior lw trace-mh",
    """(let [u (sample (normal 0 1))
             level (if (> u 0.3) (sample (gamma 2 1)) (sample (normal u 1)))]
         (observe (normal level 1) y)
         {:taken level :gap (abs (- y level))})""",
)
def guarded_branches(rng: Generator) -> Simulation:
    u = rng.normal()
    level = rng.gamma(2) if u > 0.3 else rng.normal(u)
    y = rng.normal(level)
    return {"u": u, "taken": level, "gap": abs(y - level)}, {"y": y}


@model(
    "nuts hmc metropolis",
    """(let [z (sample (flip 0.5)) b (sample (normal 0 (if z 30 0.01)))]
         (observe (normal b 1) y)
         {:gap (abs (- y b))})""",
)
def switch(rng: Generator) -> Simulation:
    z = rng.integers(2)
    b = rng.normal(0, 30 if z else 0.01)
    y = rng.normal(b)
    return {"z": z, "b": b, "gap": abs(y - b)}, {"y": y}


@model(
    "nuts",
    """(let [z (foreach 5 [] (sample (flip 0.5)))
             b (foreach [on z] (sample (normal 0 (if on 3 0.01))))]
         (observe (normal b 1) y)
         {:gap (abs (- (first y) (first b))) :first (first b) :on (sum z)})""",
)
def spikes_and_slabs(rng: Generator) -> Simulation:
    z = rng.integers(2, size=5)
    b = rng.normal(0, np.where(z, 3, 0.01))
    y = rng.normal(b)
    return {"gap": abs(y[0] - b[0]), "first": b[0], "on": z.sum()}, {"y": y}
