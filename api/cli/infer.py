"""The command that fits a model."""

from pathlib import Path
from typing import Annotated

from foppl.cli.shared import (
    DataFiles,
    Do,
    DrawsFile,
    Force,
    Given,
    Model,
    assignments,
    destination,
    load_model,
    option,
    remark,
    show_and_save,
)
from foppl.grammar.errors import OptionError, printable


def infer(
    model: Model,
    data: DataFiles = None,
    given: Given = None,
    do: Do = None,
    engine: Annotated[
        str,
        option(
            "auto (default), nuts, hmc, gibbs, metropolis, lw, smc, vi, laplace, exact, trace-lw"
            " or trace-mh.",
            metavar="E",
        ),
    ] = "auto",
    draws: Annotated[
        int | None,
        option("Draws a chain (1000), or in all under an engine without chains.", metavar="N"),
    ] = None,
    warmup: Annotated[
        int | None, option("Warm-up draws a chain (at most 1000).", metavar="N")
    ] = None,
    chains: Annotated[int | None, option("Chains (4).", metavar="N")] = None,
    jobs: Annotated[int | None, option("Threads (one a core).", metavar="N")] = None,
    seed: Annotated[int | None, option("One seed gives the same draws.", metavar="N")] = None,
    as_json: Annotated[bool, option("Print the summary as JSON.", "--json")] = False,
    explain: Annotated[bool, option("List the rewrites that were applied.", "--explain")] = False,
    whole: Annotated[bool, option("Print every row of a long summary.", "--all")] = False,
    output: DrawsFile = None,
    log_likelihood: Annotated[
        bool, option("Also save what LOO needs in the .nc file.", "--log-likelihood")
    ] = False,
    plot: Annotated[bool, option("Draw histograms and autocorrelations.", "--plot")] = False,
    report: Annotated[
        Path | None, option("Write an HTML page about the fit.", metavar="FILE")
    ] = None,
    force: Force = False,
    init: Annotated[
        list[str] | None, option("Where a latent starts. Repeatable.", metavar="NAME=VALUE")
    ] = None,
    target_accept: Annotated[
        float | None, option("The acceptance rate to tune for (nuts, hmc: 0.8).", metavar="P")
    ] = None,
    max_depth: Annotated[
        int | None, option("Doublings of a trajectory (nuts: 10).", metavar="N")
    ] = None,
    step_size: Annotated[
        float | None, option("A fixed step, with no adaptation (nuts, hmc).", metavar="X")
    ] = None,
    leapfrog_steps: Annotated[
        int | None, option("Steps of an average path (hmc).", metavar="N")
    ] = None,
    proposal: Annotated[
        str | None, option("tuned, or prior for Metropolis within Gibbs (gibbs).", metavar="KIND")
    ] = None,
    proposal_scale: Annotated[
        float | None, option("A fixed size of move (gibbs, metropolis).", metavar="X")
    ] = None,
) -> object:
    """Fit the model, and print a summary of its posterior."""
    from foppl import fitting
    from foppl.runtime.inference import Interrupted

    inputs = [model, *(data or ())]
    if report:
        from foppl import reporting

        reporting.check_report_path(report, inputs, force)
        if output and Path(output).resolve() == report.resolve():
            raise OptionError(f"-o and --report both name {report}", hint="give each its own file")
    save = destination(output, "posterior", inputs, force, log_likelihood)
    starts = assignments(init)
    try:
        graph = load_model(model, data, given, do)
        posterior = fitting.infer(
            graph,
            engine,
            draws=draws,
            warmup=warmup,
            chains=chains,
            jobs=jobs,
            seed=seed,
            init=starts,
            target_accept=target_accept,
            max_depth=max_depth,
            step_size=step_size,
            leapfrog_steps=leapfrog_steps,
            proposal=proposal,
            proposal_scale=proposal_scale,
        )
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
