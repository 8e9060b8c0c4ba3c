"""Time whole fits of eight large models against an expert's NumPyro, on one core.

The measure is the smallest bulk ESS of four chains, for each second from the model's text to its
draws, compiling included. If NumPyro runs fewer chains, its ESS and its sampling time are scaled
up to four, and its compiling counts once.

The two posteriors agree if every mean and variance is within Monte Carlo error of the other's. The
script fails unless every model's do.
"""

import sys
from argparse import Namespace
from dataclasses import replace
from statistics import NormalDist, geometric_mean
from typing import NamedTuple

from harness.diagnostics import least_ess, z_scores
from harness.jobs import Fit, Job
from harness.options import add_choice, add_lengths, add_peer_python, script_parser
from harness.processes import compile_samplers, installed, pin_to_one_core
from harness.race import finished_fits
from harness.tables import Table
from large_cases.simulators import LARGE

CHAINS = 4
DENSE = ("clicks", "surface", "trend", "counts")  # few parameters, which are correlated
FALSE_ALARM_RATE = 1e-4  # for one model, over all of its means and variances
COLUMNS = ("foppl s", "NumPyro s", "foppl ESS/s", "NumPyro ESS/s", "ratio", "largest z", "agree")


class WholeFit(NamedTuple):
    """None stands for a fit that failed, or did not finish."""

    fit: Fit | None = None
    seconds: float | None = None
    ess_a_second: float | None = None


def measure(job: Job, python: str, limit: float) -> WholeFit:
    outcome = finished_fits(job, python, limit)
    if not outcome.fits:
        return WholeFit()
    [fit], scale = outcome.fits, CHAINS / job.chains
    seconds = outcome.seconds_after_imports + (scale - 1) * fit.seconds
    return WholeFit(fit, seconds, scale * least_ess(fit) / seconds)


def measure_both(name: str, options: Namespace) -> tuple[WholeFit, WholeFit]:
    case = LARGE[name]
    data = case.simulate_arrays(max(1, round(100 * options.size)))
    job = Job("foppl", case, data, [options.seed], CHAINS, options.warmup, options.draws)
    twin = replace(job, sampler="numpyro", chains=options.peer_chains, dense=name in DENSE)
    return measure(job, sys.executable, options.limit), measure(twin, options.python, options.limit)


def agreement(first: Fit, second: Fit) -> tuple[float, bool]:
    """The largest z-score, and whether it passes a two-sided test with Bonferroni's correction."""
    scores = abs(z_scores(first, second))
    return scores.max(), scores.max() < -NormalDist().inv_cdf(FALSE_ALARM_RATE / (2 * len(scores)))


def parse_options() -> Namespace:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", LARGE)
    parser.add_argument("--size", type=float, default=1, help="a factor on the data's size (1)")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of each fit (1)")
    add_peer_python(parser)
    help_text = f"how many chains NumPyro runs ({CHAINS})"
    parser.add_argument(
        "--peer-chains", type=int, choices=range(1, CHAINS + 1), default=CHAINS, help=help_text
    )
    add_lengths(parser)
    help_text = "for one fit (3600)"
    parser.add_argument("--limit", type=float, default=3600, metavar="SECONDS", help=help_text)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not installed(["numpyro"], options.python):
        sys.exit(1)
    compile_samplers()
    pin_to_one_core()

    table = Table(f"Whole fits at size {options.size:g}", "model", *COLUMNS)
    ratios, agreed = [], 0
    for name in options.models:
        own, peer = measure_both(name, options)
        comparison = [None] * 3
        if own.fit and peer.fit:
            ratios.append(own.ess_a_second / peer.ess_a_second)
            largest_z, agree = agreement(own.fit, peer.fit)
            comparison = [ratios[-1], largest_z, "yes" if agree else "no"]
            agreed += agree
        table.row(name, own.seconds, peer.seconds, own.ess_a_second, peer.ess_a_second, *comparison)
    if ratios:
        table.row(f"geometric mean of {len(ratios)}", *[""] * 4, geometric_mean(ratios), "", "")
    sys.exit(int(agreed < len(options.models)))


if __name__ == "__main__":
    main()
