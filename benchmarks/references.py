"""Rebuild the stored references of the applied models, from long CmdStan runs of their twins.

A run is stored only if every R-hat is under 1.01, every bulk ESS is over 4,000, and it has at
most five divergences.
"""

import json
import sys
from argparse import Namespace

import numpy as np

from applied.simulators import APPLIED
from harness.cases import Case, digest
from harness.diagnostics import error_of_mean, largest_r_hat, least_ess
from harness.jobs import Job
from harness.options import add_choice, add_peer_python, script_parser
from harness.processes import ProcessFailed, installed, run_job
from harness.tables import Table

MAX_R_HAT = 1.01
MIN_ESS = 4000
MAX_DIVERGENCES = 5
TARGET_ACCEPTS = (0.95, 0.995)  # the second is for a model that fails at the first


def describe(draws: np.ndarray) -> dict[str, float]:
    figures = {"mean": draws.mean(), "sd": draws.std(ddof=1), "mcse": error_of_mean(draws)}
    return {name: float(f"{figure:.6g}") for name, figure in figures.items()}


def rebuild(case: Case, target_accept: float, options: Namespace, table: Table) -> bool:
    job = Job("stan", case, case.simulate(), [1], draws=options.draws, target_accept=target_accept)
    [fit] = run_job(job, options.python).fits
    r_hat, ess = largest_r_hat(fit), int(least_ess(fit))
    sound = r_hat < MAX_R_HAT and ess > MIN_ESS and fit.divergences <= MAX_DIVERGENCES
    table.row(
        case.name, f"{r_hat:.4f}", ess, fit.divergences, fit.seconds, "yes" if sound else "no"
    )
    if sound:
        reference = {
            "data": digest(job.data),
            "draws": job.chains * job.draws,
            "largest_r_hat": round(r_hat, 4),
            "least_ess": ess,
            "divergences": fit.divergences,
            "values": {name: describe(x) for name, x in fit.scalars().items()},
        }
        case.reference.write_text(json.dumps(reference, indent=1) + "\n")
    return sound


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", APPLIED)
    add_peer_python(parser)
    parser.add_argument("--draws", type=int, default=6000, help="in each of four chains (6000)")
    options = parser.parse_args()
    if not installed(["stan"], options.python):
        sys.exit(1)

    table = Table("References", "model", "R-hat", "least ESS", "divergences", "seconds", "stored")
    stored = 0
    for name in options.models:
        try:
            stored += any(rebuild(APPLIED[name], rate, options, table) for rate in TARGET_ACCEPTS)
        except ProcessFailed as failure:
            print(f"{name} failed: {failure}", flush=True)
    sys.exit(stored < len(options.models))


if __name__ == "__main__":
    main()
