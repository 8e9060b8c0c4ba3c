"""Samplers timed one after another on one job, and the tables that compare them."""

import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import geometric_mean, median
from typing import NamedTuple

from harness.cases import Case, Data
from harness.diagnostics import least_ess
from harness.jobs import Job
from harness.processes import Outcome, ProcessFailed, run_job
from harness.tables import Table


class Speed(NamedTuple):
    """Medians over the seeds. None stands for what does not apply, or did not finish."""

    ess_a_second: float | None = None
    microseconds_a_gradient: float | None = None
    process_seconds: float | None = None


Speeds = Mapping[str, Mapping[str, Speed]]  # by model, then by sampler


def foppl_job(case: Case, data: Data, options: Namespace) -> Job:
    return Job("foppl", case, data, options.seeds, warmup=options.warmup, draws=options.draws)


def _note(job: Job, text: str) -> None:
    variant = job.engine if job.sampler == "foppl" else "dense" if job.dense else "default"
    print(f"{job.case.name}, {job.sampler} ({variant}): {text}", file=sys.stderr, flush=True)


def finished_fits(job: Job, python: str, limit: float) -> Outcome:
    """Run the job, and print a note if it fails or runs out of time."""
    try:
        outcome = run_job(job, python, limit)
    except ProcessFailed as failure:
        _note(job, f"failed with {failure}")
        return Outcome([])
    if len(outcome.fits) < len(job.seeds):
        _note(job, f"finished {len(outcome.fits)} of {len(job.seeds)} seeds within {limit:g} s")
    return outcome


def _measure(job: Job, python: str, limit: float) -> Speed:
    fits, process_seconds, _ = finished_fits(job, python, limit)
    if not fits:
        return Speed()
    sizes = [least_ess(fit) for fit in fits]
    _note(job, f"ESS {median(sizes):,.0f} in {median(fit.seconds for fit in fits):.3g} s")
    costs = [1e6 * fit.seconds_a_gradient for fit in fits if fit.seconds_a_gradient]
    return Speed(
        median(size / fit.seconds for size, fit in zip(sizes, fits, strict=True)),
        median(costs) if costs else None,
        process_seconds,
    )


def measure_foppl(job: Job, options: Namespace) -> Speed:
    return _measure(job, sys.executable, options.limit)


def measure_peer(job: Job, peer: str, options: Namespace, try_dense: bool) -> Speed:
    """Each figure is the better of those under a diagonal and a dense metric."""
    speeds = [
        _measure(replace(job, sampler=peer, dense=dense), options.python, options.limit)
        for dense in ([False, True] if try_dense else [False])
    ]
    rates, costs, seconds = (list(filter(None, column)) for column in zip(*speeds, strict=True))
    return Speed(max(rates, default=None), min(costs, default=None), min(seconds, default=None))


def _compare(
    title: str, speeds: Speeds, peers: Sequence[str], field: str, best_of: Callable[..., float]
) -> None:
    table, ratios = Table(title, "model", "foppl", *peers, "foppl / best"), []
    for model, by_sampler in speeds.items():
        own, *others = (getattr(by_sampler[name], field) for name in ("foppl", *peers))
        best = best_of(filter(None, others), default=None)
        ratio = own / best if own and best else None
        table.row(model, own, *others, ratio)
        if ratio:
            ratios.append(ratio)
    if ratios:
        label = f"geometric mean of {len(ratios)}"
        table.row(label, *[""] * (1 + len(peers)), geometric_mean(ratios))


def print_ess_rates(speeds: Speeds, peers: Sequence[str], subject: str) -> None:
    _compare(f"{subject}: smallest bulk ESS a second", speeds, peers, "ess_a_second", max)


def print_gradient_costs(speeds: Speeds, peers: Sequence[str], subject: str) -> None:
    title = f"{subject}: microseconds a leapfrog step"
    _compare(title, speeds, peers, "microseconds_a_gradient", min)


def print_process_seconds(speeds: Speeds, peers: Sequence[str], subject: str) -> None:
    _compare(f"{subject}: seconds for the whole process", speeds, peers, "process_seconds", min)
