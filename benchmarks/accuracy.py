"""Fit the applied models at default settings, and compare them with their stored references.

Each row gives the worst figures over the monitored values and the seeds, and the median seconds.
A model passes when every mean is within 0.15 posterior sd and every sd within 15%.
"""

import json
import sys
import time
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import foppl
from applied.simulators import APPLIED
from harness.cases import Case, Data, digest
from harness.options import add_choice, add_seeds, script_parser
from harness.tables import Table

MEAN_TOLERANCE = 0.15
SD_TOLERANCE = 0.15
COLUMNS = (
    "engine",
    "mean error",
    "sd ratio",
    "R-hat",
    "least ESS",
    "warnings",
    "seconds",
    "passed",
)

Reference = dict[str, dict[str, float]]


class Trial(NamedTuple):
    engine: str
    rows: list[dict[str, Any]]
    warnings: list[str]
    seconds: float

    def column(self, field: str) -> np.ndarray:
        return np.array([row[field] for row in self.rows], dtype=float)


def fit(case: Case, data: Data, engine: str, seed: int) -> Trial:
    start = time.perf_counter()
    posterior = foppl.infer(foppl.load(case.model, data), engine, seed=seed, progress=False)
    summary = posterior.to_dict()
    seconds = time.perf_counter() - start
    return Trial(summary["engine"], summary["result"], summary["warnings"], seconds)


def stored_reference(case: Case, data: Data) -> Reference | None:
    """None unless there is one that was built from these very data."""
    if not case.reference.exists():
        return None
    stored = json.loads(case.reference.read_text())
    return stored["values"] if stored["data"] == digest(data) else None


def errors(trials: list[Trial], reference: Reference) -> tuple[np.ndarray, np.ndarray]:
    """The errors of the means in posterior sds, and the ratios of the sds, by seed and value."""
    expected = [reference[row["name"]] for row in trials[0].rows]
    mean, sd = np.array([(value["mean"], value["sd"]) for value in expected]).T
    means, sds = (np.array([trial.column(field) for trial in trials]) for field in ("mean", "sd"))
    return abs(means - mean) / sd, sds / sd


def report(table: Table, name: str, trials: list[Trial], reference: Reference | None) -> bool:
    worst_mean = worst_sd = None
    passes, verdict = 0, "no reference"
    if reference:
        mean_errors, sd_ratios = errors(trials, reference)
        close = (mean_errors <= MEAN_TOLERANCE) & (abs(sd_ratios - 1) <= SD_TOLERANCE)
        passes = int(close.all(axis=1).sum())
        verdict = f"{passes}/{len(trials)}"
        worst_mean = f"{mean_errors.max():.3f}"
        worst_sd = f"{sd_ratios.flat[abs(sd_ratios - 1).argmax()]:.3f}"
    table.row(
        name,
        trials[0].engine,
        worst_mean,
        worst_sd,
        f"{np.max([trial.column('r_hat') for trial in trials]):.3f}",
        np.min([trial.column("ess_bulk") for trial in trials]),
        sum(len(trial.warnings) for trial in trials),
        median(trial.seconds for trial in trials),
        verdict,
    )
    return passes == len(trials)


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", APPLIED)
    add_seeds(parser, [1])
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--warnings", action="store_true", help="print each warning's text")
    options = parser.parse_args()

    table = Table("Default settings against the references", "model", *COLUMNS)
    passed = 0
    for name in options.models:
        case = APPLIED[name]
        data = case.simulate()
        try:
            trials = [fit(case, data, options.engine, seed) for seed in options.seeds]
        except foppl.FopplError as error:
            print(f"{name} is refused: {error}", flush=True)
            continue
        passed += report(table, name, trials, stored_reference(case, data))
        if options.warnings:
            for seed, trial in zip(options.seeds, trials, strict=True):
                for warning in trial.warnings:
                    print(f"    seed {seed}: {warning}")
    print(f"\n{passed} of {len(options.models)} pass on every seed")
    sys.exit(passed < len(options.models))


if __name__ == "__main__":
    main()
