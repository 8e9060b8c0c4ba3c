"""The command that runs a model forward."""

import click

from foppl.cli import options
from foppl.cli.options import Texts, assignments, destination
from foppl.cli.printing import show_and_save


@click.command(
    epilog=options.ABOUT_MODEL, short_help="Check the prior, or predict from a saved fit."
)
@options.model
@options.data
@click.option("--posterior", metavar="FILE", help="Take the latents from the .nc file of a fit.")
@options.repeatable("--fit-data", "FILE", "The data of a fit that 0.1.0 saved.")
@options.repeatable("--set", "NAME=VALUE", "Fix a latent.")
@options.whole_number("--draws", "Draws (1000, or one for each of the posterior's).")
@options.seed
@options.draws_file
@options.force
@options.as_json
@options.whole
@click.option("--plot", is_flag=True, help="Draw histograms.")
def simulate(
    model: str,
    data: Texts,
    posterior: str | None,
    fit_data: Texts,
    set: Texts,
    draws: int | None,
    seed: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    whole: bool,
    plot: bool,
) -> None:
    """Run the model forward, drawing each observe afresh: a prior check, or a prediction."""
    from foppl.compiling import read_model
    from foppl.simulating import simulate_model

    values = assignments(set, "--set")
    save = destination(output, "simulation", [model, *data, *fit_data, posterior], force)
    source = read_model(model, data) if isinstance(model, str) else model  # the REPL gives a graph
    simulated = simulate_model(
        source, data or None, posterior, fit_data or None, values, draws, seed
    )
    show_and_save(simulated, save, as_json=as_json, whole=whole, plot=plot)
