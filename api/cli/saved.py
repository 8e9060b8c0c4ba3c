"""The commands that start from saved fits."""

import json
from typing import Annotated

import typer

from foppl.cli.shared import Force, emit, option, warn


def loo(
    fits: Annotated[list[str], typer.Argument(metavar="FIT...", help="The .nc file of each fit.")],
    as_json: Annotated[bool, option("Print the comparison as JSON.", "--json")] = False,
) -> None:
    """Compare saved fits of the same data by leave-one-out cross-validation."""
    from foppl import cross_validating

    comparison = cross_validating.loo(*fits)
    emit(json.dumps(comparison.to_dict()) if as_json else comparison.text())
    warn(comparison.warnings)


def report(
    fit: Annotated[str, typer.Argument(metavar="FIT", help="The .nc file of a fit.")],
    output: Annotated[str, option("The HTML file to write.", "-o", "--output", metavar="FILE")],
    force: Force = False,
) -> None:
    """Write the HTML report of a saved fit."""
    from foppl import reporting

    reporting.report(fit, output, force=force)
