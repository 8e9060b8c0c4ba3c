"""Measure how foppl scales. Each part runs in a fresh process, and all but `cores` on one core.

compile   vertices a second and bytes a vertex, from a thousand to a million observations
first-draw  from arrays in memory to a first draw, for up to ten million rows
sweeps    a Gibbs sweep of an HMM against its length
prepare   time and peak memory for an HMM and a mixture of 100,000
cores     two cores against one, for four chains and for one chain on a million rows
lw        particles a second against NumPy vectorised by hand
rows      a logistic regression of a million rows against NumPyro, on the first seed
start-up  whole commands on a small model
"""

from argparse import Namespace

from harness.options import (
    add_choice,
    add_data,
    add_largest,
    add_peer_python,
    add_seeds,
    script_parser,
)
from harness.processes import compile_samplers, in_fresh_process, pin_to_one_core
from scale import commands, first_draw, graphs, sampling, weighting

PARTS = {
    "compile": graphs.compiling,
    "first-draw": first_draw.first_draws,
    "sweeps": sampling.sweeps,
    "prepare": graphs.preparing,
    "cores": sampling.cores,
    "lw": weighting.particles,
    "rows": sampling.rows,
    "start-up": commands.start_up,
}


def run_part(name: str, options: Namespace) -> None:
    if name != "cores":
        pin_to_one_core()
    PARTS[name](options)


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--parts", PARTS)
    add_largest(parser)
    add_seeds(parser, [1, 2, 3, 4, 5])
    add_data(parser)
    add_peer_python(parser)
    options = parser.parse_args()
    compile_samplers()
    for name in options.parts:
        in_fresh_process(run_part, name, options)


if __name__ == "__main__":
    main()
