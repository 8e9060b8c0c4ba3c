"""What saving adds to a fit, and how long a prediction from the saved file takes."""

import time
from argparse import Namespace
from itertools import pairwise
from pathlib import Path
from statistics import median

import foppl
from classic.simulators import CLASSIC
from harness.processes import FOPPL, data_file, in_fresh_process, seconds_to_run
from harness.tables import Table
from scale.simulators import SCALED

_MAX_ROWS = 10**4  # 4,000 draws of each row take 320 MB
_STEPS = ("fit", ".nc", ".csv", "for LOO", "prior", "predict", "predict .csv")


def _commands(model: Path, data: Path, seed: int) -> list[float]:
    fit = data.with_name("fit.nc")
    lines: list[list[str | Path]] = [
        ["infer"],
        ["infer", "-o", fit],
        ["infer", "-o", data.with_name("draws.csv")],
        ["infer", "-o", data.with_name("loo.nc"), "--log-likelihood"],
        ["simulate"],
        ["simulate", "--posterior", fit],
        ["simulate", "--posterior", fit, "-o", data.with_name("predictions.csv")],
    ]
    shared: list[str | Path] = [model, "--data", data, "--seed", str(seed)]
    return [seconds_to_run([*FOPPL, *line, *shared]) for line in lines]


def _calls(model: Path, data: Path, seed: int) -> list[float]:
    """With the imports that each needs."""
    graph, fit, marks = foppl.load(model, data), data.with_name("fit.nc"), [time.perf_counter()]

    def mark() -> None:
        marks.append(time.perf_counter())

    posterior = foppl.infer(graph, seed=seed, progress=False)
    posterior.summary()
    mark()
    for path, for_loo in ((fit, False), (fit.with_suffix(".csv"), False), (fit, True)):
        foppl.save(posterior, path, log_likelihood=for_loo)
        mark()
    foppl.simulate(graph, seed=seed)
    mark()
    predicted = foppl.simulate(graph, posterior=fit, seed=seed)
    mark()
    foppl.save(predicted, fit.with_name("predictions.csv"))
    mark()
    return [after - before for before, after in pairwise(marks)]


def measure(options: Namespace) -> None:
    title = "Seconds to save and to simulate: whole commands, then each call in Python"
    table, rows = Table(title, "model", *_STEPS), min(options.largest, _MAX_ROWS)
    cases = {n: (CLASSIC[n].model, CLASSIC[n].data(options.data)) for n in ("schools", "radon")}
    cases[f"groups, {rows:,} rows"] = SCALED["groups"].model, SCALED["groups"].simulate(rows)
    for label, (model, values) in cases.items():
        seeds = options.seeds[: 3 if label == "radon" else 1]
        with data_file(values) as data:
            commands = [_commands(model, data, seed) for seed in seeds]
            table.row(label, *map(median, zip(*commands, strict=True)))
            calls = [in_fresh_process(_calls, model, data, seed) for seed in seeds]
            table.row("  in Python", *map(median, zip(*calls, strict=True)))
