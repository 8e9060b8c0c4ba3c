"""Time foppl on applied models, as a user writes them, against an expert's NumPyro, on one core.

ESS a second counts warm-up and sampling but no compiling, and is the median over the seeds.
A whole process runs from a fresh interpreter to the first draws.
"""

from argparse import Namespace

from applied.simulators import APPLIED, TIMING_ONLY
from harness import race
from harness.cases import Case
from harness.options import add_choice, add_race_options, script_parser
from harness.processes import compile_samplers, installed, pin_to_one_core

CASES = APPLIED | TIMING_ONLY
# These have too many parameters for a dense metric to be learnt in warm-up.
DIAGONAL_ONLY = ("volatility", "item_response", "network")


def measure_all(
    case: Case, size: int, peers: list[str], options: Namespace
) -> dict[str, race.Speed]:
    job = race.foppl_job(case, case.simulate(size), options)
    try_dense = not options.no_dense and case.name not in DIAGONAL_ONLY
    speeds = {"foppl": race.measure_foppl(job, options)}
    return speeds | {peer: race.measure_peer(job, peer, options, try_dense) for peer in peers}


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", CASES)
    help_text = "factors on the number of observations (1 10)"
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[1, 10], metavar="N", help=help_text
    )
    add_race_options(parser)
    options = parser.parse_args()

    compile_samplers()
    pin_to_one_core()
    peers = installed(["numpyro"], options.python)
    for size in options.sizes:
        speeds = {name: measure_all(CASES[name], size, peers, options) for name in options.models}
        race.print_ess_rates(speeds, peers, f"Size {size}")
        race.print_process_seconds(speeds, peers, f"Size {size}")


if __name__ == "__main__":
    main()
