"""From arrays in memory to a first draw: one leapfrog step of a fixed size, with no warm-up."""

import time
from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import foppl
from harness.processes import in_fresh_process, peak_megabytes
from harness.tables import Cell, Table

GROUPS = 1000
ITEMS = 100

Columns = dict[str, np.ndarray | int]


def _grouped(rng: np.random.Generator, rows: int) -> Columns:
    groups, xs = rng.integers(GROUPS, size=rows), rng.normal(size=rows)
    ys = rng.normal(rng.normal(size=GROUPS)[groups] + 0.5 * xs)
    return {"groups": groups, "xs": xs, "ys": ys}


def _many_groups(rng: np.random.Generator, rows: int) -> Columns:
    return {"n": rows // 10, "groups": rng.integers(rows // 10, size=rows), **_returns(rng, rows)}


def _answers(rng: np.random.Generator, rows: int) -> Columns:
    return {"answers": rng.integers(2, size=(rows // ITEMS, ITEMS))}


def _two_peaks(rng: np.random.Generator, rows: int) -> Columns:
    return {"ys": rng.normal(rng.choice([-3.0, 3.0], rows))}


def _returns(rng: np.random.Generator, rows: int) -> Columns:
    return {"ys": rng.standard_t(8, rows)}


def _regression(likelihood: str) -> str:
    return f"""(let [mu (sample (normal 0 1)) tau (sample (half-normal 1))
                     a (foreach {GROUPS} [] (sample (normal mu tau)))
                     b (sample (normal 0 1)) sigma (sample (half-normal 1))]
                 {likelihood}
                 [b sigma])"""


def _with_scales(statement: str, functions: str = "") -> str:
    return f"""{functions}
               (let [mu (sample (normal 0 1)) tau (sample (half-normal 1))
                     sigma (sample (half-normal 1))]
                 {statement}
                 [tau sigma])"""


@foppl.model
def _regression_in_python(groups: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> object:
    normal, half_normal = foppl.dist.normal, foppl.dist.half_normal
    mu, tau = foppl.sample("mu", normal(0, 1)), foppl.sample("tau", half_normal(1))
    a, b = foppl.sample("a", normal(mu, tau), shape=GROUPS), foppl.sample("b", normal(0, 1))
    sigma = foppl.sample("sigma", half_normal(1))
    foppl.observe("y", normal(a[groups] + b * xs, sigma), ys)
    return [b, sigma]


def _hidden_markov(states: int) -> str:
    return f"""(defn step [t moves mu transitions]
                 (let [z (sample moves)]
                   (observe (normal (get mu z) 1) (get ys t))
                   (get transitions z)))
               (let [ones (repeat {states} 1)
                     mu (foreach {states} [] (sample (normal 0 3)))
                     rows (foreach {states} [] (sample (dirichlet ones)))]
                 (loop (count ys) (discrete ones) step mu (foreach [p rows] (discrete p)))
                 mu)"""


class Case(NamedTuple):
    source: str | Callable[..., foppl.Graph]
    simulate: Callable[[np.random.Generator, int], Columns]
    rows: int


_ROW = "(foreach [g groups, x xs, y ys] {})"
CASES = {
    "broadcast": Case(
        _regression("(observe (normal (+ (get a groups) (* b xs)) sigma) ys)"), _grouped, 10**7
    ),
    "foreach": Case(
        _regression(_ROW.format("(observe (normal (+ (get a g) (* b x)) sigma) y)")),
        _grouped,
        10**7,
    ),
    "factor": Case(
        _regression(_ROW.format("(factor (log-prob (normal (+ (get a g) (* b x)) sigma) y))")),
        _grouped,
        10**7,
    ),
    "Python": Case(_regression_in_python, _grouped, 10**7),
    "a group for ten rows": Case(
        _with_scales(
            "(let [a (foreach n [] (sample (normal mu tau)))]"
            " (observe (normal (get a groups) sigma) ys))"
        ),
        _many_groups,
        10**6,
    ),
    "an effect for each row": Case(
        _with_scales("(foreach [y ys] (observe (student-t 4 (sample (normal mu tau)) sigma) y))"),
        _returns,
        10**6,
    ),
    "people by items": Case(
        f"""(let [difficulty (foreach {ITEMS} [] (sample (normal 0 1)))]
              (foreach [row answers]
                (let [ability (sample (normal 0 1))]
                  (foreach [d difficulty, y row] (observe (flip (sigmoid (- ability d))) y))))
              difficulty)""",
        _answers,
        10**7,
    ),
    "walk": Case(
        _with_scales(
            "(loop (count ys) mu step tau sigma)",
            """(defn step [t before tau sigma]
                 (let [level (sample (normal before tau))]
                   (observe (student-t 4 level sigma) (get ys t))
                   level))""",
        ),
        _returns,
        10**6,
    ),
    "mixture": Case(
        """(let [mu (foreach [centre [-3 3]] (sample (normal centre 1)))
                 sigma (foreach 2 [] (sample (half-normal 2))) w (sample (beta 5 5))]
             (foreach [y ys]
               (let [z (sample (discrete [w (- 1 w)]))]
                 (observe (normal (get mu z) (get sigma z)) y)))
             mu)""",
        _two_peaks,
        10**6,
    ),
    "garch": Case(
        """(defn step [t variance mu omega alpha beta]
             (let [shock (- (observe (normal mu (sqrt variance)) (get ys t)) mu)]
               (+ omega (* alpha shock shock) (* beta variance))))
           (let [mu (sample (normal 0 1)) omega (sample (half-normal 1))
                 alpha (sample (beta 1 2)) beta (sample (uniform 0 (- 1 alpha)))]
             (loop (count ys) 1 step mu omega alpha beta)
             [alpha beta])""",
        _returns,
        10**6,
    ),
    "hmm": Case(_hidden_markov(2), _two_peaks, 10**5),
    "hmm of 20 states": Case(_hidden_markov(20), _two_peaks, 10**4),
}


def first_draw(source: str | Callable[..., foppl.Graph], data: Columns | None = None) -> None:
    options = {"step_size": 1e-4, "leapfrog_steps": 1, "warmup": 0, "draws": 1, "chains": 1}
    graph = foppl.compile(source, data) if isinstance(source, str) else source(**data)
    foppl.infer(graph, "hmc", seed=1, progress=False, **options)


def _measure(name: str, rows: int) -> tuple[Cell, ...]:
    first_draw("(sample (normal 0 1))")  # for the imports
    data = CASES[name].simulate(np.random.default_rng(1), rows)
    start = time.process_time()
    first_draw(CASES[name].source, data)
    return rows, time.process_time() - start, peak_megabytes()


def first_draws(_: Namespace) -> None:
    table = Table("To a first draw, with the data in memory", "model", "rows", "CPU s", "peak MB")
    for name, case in CASES.items():
        for rows in (case.rows // 10, case.rows):
            table.row(name, *in_fresh_process(_measure, name, rows))
