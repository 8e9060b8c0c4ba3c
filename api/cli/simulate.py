"""The command that runs a model forward."""

from typing import Annotated

from foppl.cli.shared import (
    DataFiles,
    DrawsFile,
    Force,
    Model,
    assignments,
    destination,
    option,
    show_and_save,
)


def simulate(
    model: Model,
    data: DataFiles = None,
    posterior: Annotated[
        str | None, option("Take the latents from the .nc file of a fit.", metavar="FILE")
    ] = None,
    fit_data: Annotated[
        list[str] | None, option("The data of a fit that 0.1.0 saved. Repeatable.", metavar="FILE")
    ] = None,
    values: Annotated[
        list[str] | None, option("Fix a latent. Repeatable.", "--set", metavar="NAME=VALUE")
    ] = None,
    draws: Annotated[
        int | None, option("Draws (1000, or one for each of the posterior's).", metavar="N")
    ] = None,
    seed: Annotated[int | None, option("One seed gives the same draws.", metavar="N")] = None,
    output: DrawsFile = None,
    force: Force = False,
    as_json: Annotated[bool, option("Print the summary as JSON.", "--json")] = False,
    whole: Annotated[bool, option("Print every row of a long summary.", "--all")] = False,
    plot: Annotated[bool, option("Draw histograms.", "--plot")] = False,
) -> None:
    """Run the model forward, drawing each observe afresh: a prior check, or a prediction."""
    from foppl.compiling import read_model
    from foppl.simulating import simulate_model

    fixed = assignments(values, "--set")
    save = destination(
        output, "simulation", [model, *(data or ()), *(fit_data or ()), posterior], force
    )
    source = read_model(model, data) if isinstance(model, str) else model  # the REPL gives a graph
    simulation = simulate_model(source, data, posterior, fit_data or None, fixed, draws, seed)
    show_and_save(simulation, save, as_json=as_json, whole=whole, plot=plot)
