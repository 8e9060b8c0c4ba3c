"""The command that fits a model."""

from pathlib import Path
from typing import Any

import click

from foppl.cli import options
from foppl.cli.options import Texts, assignments, destination, load_model
from foppl.cli.printing import remark, show_and_save
from foppl.grammar.errors import OptionError, printable

_ENGINES = "nuts, hmc, gibbs, metropolis, lw, smc, vi, laplace, exact, trace-lw or trace-mh"


@click.command(epilog=options.ABOUT_MODEL)
@options.model
@options.data
@options.given
@options.do
@click.option("--engine", metavar="E", help=f"auto (default), {_ENGINES}.")
@options.draws
@options.warmup
@options.chains
@options.jobs
@options.seed
@options.as_json
@click.option("--explain", is_flag=True, help="List the rewrites that were applied.")
@options.whole
@options.draws_file
@click.option("--log-likelihood", is_flag=True, help="Also save what LOO needs in the .nc file.")
@click.option("--plot", is_flag=True, help="Draw histograms and autocorrelations.")
@click.option("--report", type=Path, metavar="FILE", help="Write an HTML page about the fit.")
@options.force
@options.repeatable("--init", "NAME=VALUE", "Where a latent starts.")
@click.option(
    "--target-accept",
    type=float,
    metavar="P",
    help="The acceptance rate to tune for (nuts, hmc: 0.8, or 0.87 from 20 dimensions).",
)
@options.whole_number("--max-depth", "Doublings of a trajectory (nuts: 10).")
@click.option(
    "--step-size", type=float, metavar="X", help="A fixed step, with no adaptation (nuts, hmc)."
)
@options.whole_number("--leapfrog-steps", "Steps of an average path (hmc).")
@click.option(
    "--proposal", metavar="KIND", help="tuned, or prior for Metropolis within Gibbs (gibbs)."
)
@click.option(
    "--proposal-scale", type=float, metavar="X", help="A fixed size of move (gibbs, metropolis)."
)
def infer(
    model: str,
    data: Texts,
    given: Texts,
    do: Texts,
    as_json: bool,
    explain: bool,
    whole: bool,
    output: str | None,
    log_likelihood: bool,
    plot: bool,
    report: Path | None,
    force: bool,
    init: Texts,
    **settings: Any,
) -> object:
    """Fit the model, and print a summary of its posterior."""
    from foppl import fitting
    from foppl.runtime.inference import Interrupted

    inputs = [model, *data]
    if report:
        from foppl import reporting

        reporting.check_report_path(report, inputs, force)
        if output and Path(output).resolve() == report.resolve():
            raise OptionError(f"-o and --report both name {report}", hint="give each its own file")
    save = destination(output, "posterior", inputs, force, log_likelihood)
    starts = assignments(init) or None
    try:
        posterior = fitting.infer(load_model(model, data, given, do), init=starts, **settings)
    except Interrupted as interrupt:
        if output:
            written = save(interrupt.posterior)
            size = f"{interrupt.posterior.chains} × {interrupt.posterior.draws:,} draws"
            kept = "" if written == Path(output) else f"; {output} is as it was"
            remark(printable(f"interrupted: {size} saved in {written}{kept}"))
        raise KeyboardInterrupt from None
    except KeyboardInterrupt:
        if output:
            remark("interrupted before there were draws to save")
        raise
    remarks = [f"auto chose {posterior.engine}: {posterior.reason}"] if posterior.reason else []
    remarks += [f"- {step}" for step in posterior.explanation] if explain else []
    show_and_save(posterior, save, remarks, as_json=as_json, whole=whole, plot=plot)
    if report:
        reporting.report(posterior, report, force=force)
    return posterior  # for the REPL
