"""Reading data in each of its forms, and writing and opening a graph's JSON."""

import json
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas

import foppl
from harness.processes import FOPPL, run, seconds_to_run
from harness.tables import Table

_COUNTS = "[(count site) (count treated) (count x) (count y)]"
_GROUPS = """(let [effect (foreach [_ (levels site)] (sample (normal 0 1))) b (sample (normal 0 1))]
               (observe (normal (+ (get effect (codes site)) (* b x)) 1) y)
               effect)"""
_REPEATS = 3


def _frame(rows: int) -> pandas.DataFrame:
    """Text, whole numbers, six decimals, and full precision with gaps."""
    rng = np.random.default_rng(0)
    return pandas.DataFrame(
        {
            "site": rng.choice([f"site {i}" for i in range(85)], rows),
            "treated": rng.integers(0, 2, rows),
            "x": rng.normal(size=rows).round(6),
            "y": np.where(rng.random(rows) < 0.02, np.nan, rng.normal(size=rows)),
        }
    )


def _seconds(function: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times)


def _binding(folder: Path, sizes: list[int]) -> None:
    table = Table("Seconds to read and bind four columns", "data", "rows", "Python", "command")
    (model := folder / "counts.foppl").write_text(_COUNTS)
    for rows in sizes:
        frame = _frame(rows)
        plain, european, named = (folder / name for name in ("a.csv", "b.csv", "c.json"))
        frame.to_csv(plain, index=False)
        frame.to_csv(european, index=False, sep=";", decimal=",")
        named.write_text(json.dumps(frame.to_dict("list")))
        arrays = {name: frame[name].to_numpy() for name in frame}
        forms = {"CSV": plain, "CSV, decimal commas": european, "JSON": named}
        for label, data in (forms | {"pandas": frame, "NumPy": arrays}).items():
            command = [*FOPPL, "compile", model, "--data", data]
            in_python = _seconds(partial(foppl.compile, _COUNTS, data))
            table.row(label, rows, in_python, seconds_to_run(command) if label in forms else None)


def _exports(folder: Path, sizes: list[int]) -> None:
    table = Table("Seconds to write and open a graph", "step", "rows", "seconds")
    model, data, saved = (folder / name for name in ("groups.foppl", "a.csv", "graph.json"))
    model.write_text(_GROUPS)
    for rows in sizes:
        _frame(rows).to_csv(data, index=False)
        for command, format in (("compile", "json"), ("compile", "daphne"), ("desugar", "daphne")):
            arguments = [*FOPPL, command, model, "--data", data, "--format", format]
            table.row(f"{command}, {format}", rows, seconds_to_run(arguments))
        saved.write_text(run([*FOPPL, "compile", model, "--data", data, "--format", "json"]))
        table.row("foppl.load, program", rows, _seconds(partial(foppl.load, model, data)))
        table.row("foppl.load, JSON", rows, _seconds(partial(foppl.load, saved)))


def measure(options: Namespace) -> None:
    with TemporaryDirectory() as folder:
        _binding(Path(folder), [1000, min(options.largest, 10**6)])
        _exports(Path(folder), [1000, min(options.largest, 50_000)])
