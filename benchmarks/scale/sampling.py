"""How sampling scales with the length of a model, with cores, and with rows."""

import os
import sys
from argparse import Namespace
from statistics import median
from typing import Any

import foppl
from classic.simulators import CLASSIC
from harness.jobs import Job
from harness.processes import installed, run_job
from harness.tables import Table
from large_cases.simulators import LARGE
from scale.simulators import SCALED

SWEEPS = 500
SIZE_FOR_CORES = 60  # times the usual rows, so that a fit takes over a second


def _sampling_seconds(graph: foppl.Graph, seeds: list[int], **settings: Any) -> float:
    fits = (foppl.infer(graph, seed=seed, progress=False, **settings) for seed in seeds)
    return median(posterior.seconds["sample"] for posterior in fits)


def sweeps(options: Namespace) -> None:
    title = "A Gibbs sweep of a three-state HMM"
    table, case = Table(title, "steps", "µs a sweep", "ns a step"), SCALED["known_hmm"]
    for steps in (10**2, 10**3, 10**4, 10**5):
        if steps <= options.largest:
            graph = foppl.load(case.model, case.simulate_arrays(steps))
            settings = {"engine": "gibbs", "chains": 1, "warmup": 0, "draws": SWEEPS}
            seconds = _sampling_seconds(graph, options.seeds, **settings) / SWEEPS
            table.row(f"{steps:,}", 1e6 * seconds, 1e9 * seconds / steps)


def cores(options: Namespace) -> None:
    title = f"Seconds for four chains, with {os.cpu_count()} cores in the machine"
    table = Table(title, "model", "one job", "two jobs", "speed-up")
    for name in ("radon", "wells", "garch", "mixture", "hmm"):
        graph = foppl.load(CLASSIC[name].model, CLASSIC[name].simulate(SIZE_FOR_CORES))
        one, two = (_sampling_seconds(graph, options.seeds, jobs=jobs) for jobs in (1, 2))
        table.row(name, one, two, one / two)
    title = "Seconds for one chain on a logistic regression of a million rows by 20"
    table, case = Table(title, "engine", "one job", "two jobs", "speed-up"), LARGE["clicks"]
    graph = foppl.load(case.model, case.simulate_arrays(100))
    for engine in ("auto", "nuts"):
        settings = {"engine": engine, "chains": 1, "draws": 300}
        one, two = (_sampling_seconds(graph, options.seeds, jobs=n, **settings) for n in (1, 2))
        table.row(engine, one, two, one / two)


def rows(options: Namespace) -> None:
    case, count = SCALED["logistic"], min(10**6, options.largest)
    data = case.simulate_arrays(count)
    pythons = {"foppl": sys.executable}
    pythons |= dict.fromkeys(installed(["numpyro"], options.python), options.python)
    title = (
        f"A logistic regression of {count:,} rows on 10 predictors: one chain of 200 + 200 draws"
    )
    table = Table(title, "sampler", "whole process s", "sampling s", "ms a gradient")
    for sampler, python in pythons.items():
        job = Job(sampler, case, data, options.seeds[:1], chains=1, warmup=200, draws=200)
        [fit], process_seconds, _ = run_job(job, python)
        gradient = fit.seconds_a_gradient and 1e3 * fit.seconds_a_gradient
        table.row(sampler, process_seconds, fit.seconds, gradient)
