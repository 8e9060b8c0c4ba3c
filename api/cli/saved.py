"""The commands that start from saved fits."""

import json

import click

from foppl.cli import options
from foppl.cli.options import Texts
from foppl.cli.printing import emit, warn


@click.command(short_help="Compare saved fits by cross-validation.")
@click.argument("fits", metavar="FIT...", nargs=-1, required=True)
@options.as_json
def loo(fits: Texts, as_json: bool) -> None:
    """Compare fits of the same data, saved as .nc files, by leave-one-out cross-validation."""
    from foppl import cross_validating

    comparison = cross_validating.loo(*fits)
    emit(json.dumps(comparison.to_dict()) if as_json else comparison.text())
    warn(comparison.warnings)


@click.command()
@click.argument("fit")
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
@options.force
def report(fit: str, output: str, force: bool) -> None:
    """Write the HTML report of a fit that is saved as a .nc file."""
    from foppl import reporting

    reporting.report(fit, output, force=force)
