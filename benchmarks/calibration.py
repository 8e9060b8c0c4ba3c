"""Simulation-based calibration of each rewrite, under each engine that should pass it.

A row gives the quantity whose ranks are least uniform, and a p-value that allows for that choice.
The run fails when a p-value is below 0.01 divided by the number of rows.
"""

import sys
import time

from calibrated.models import MODELS
from calibrated.ranks import SAMPLERS, calibration
from harness.options import add_choice, script_parser
from harness.tables import Table

FALSE_ALARMS = 0.01


def main() -> None:
    parser = script_parser(__doc__)
    add_choice(parser, "--models", MODELS)
    add_choice(parser, "--samplers", SAMPLERS)
    parser.add_argument("--fits", type=int, default=500, help="simulated data sets for each row")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rows = [
        (MODELS[name], sampler)
        for name in options.models
        for sampler in MODELS[name].samplers
        if sampler in options.samplers
    ]
    table = Table(
        f"{options.fits:,} fits a row", "model", "    sampler", "quantity", "p", "seconds"
    )
    failed = 0
    for model, sampler in rows:
        start = time.perf_counter()
        quantity, p_value = calibration(model, sampler, options.fits, options.seed)
        table.row(model.name, sampler, quantity, p_value, time.perf_counter() - start)
        failed += p_value < FALSE_ALARMS / len(rows)
    print(f"\n{len(rows) - failed} of {len(rows)} rows are calibrated")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
