"""The command that sets the engines side by side."""

import json
from typing import TYPE_CHECKING, Any

import click

from foppl.cli import options
from foppl.cli.options import Texts, load_model
from foppl.cli.printing import emit, warn

if TYPE_CHECKING:
    from foppl.comparing.comparison import Comparison


@click.command(epilog=options.ABOUT_MODEL, short_help="Compare the answers of the engines.")
@options.model
@options.data
@options.given
@options.do
@click.option("--engine", metavar="E", multiple=True, help="Only this engine. Repeatable.")
@options.draws
@options.warmup
@options.chains
@options.jobs
@options.seed
@click.option(
    "--limit",
    type=float,
    metavar="SECONDS",
    help="Leave out an engine that needs longer (10, or more if auto does).",
)
@options.as_json
@options.whole
def compare(
    model: str,
    data: Texts,
    given: Texts,
    do: Texts,
    engine: Texts,
    as_json: bool,
    whole: bool,
    **settings: Any,
) -> None:
    """Fit with every engine that applies, and mark the answers that differ."""
    from foppl import comparing

    comparison = comparing.compare(load_model(model, data, given, do), engine or None, **settings)
    emit(json.dumps(comparison.to_dict()) if as_json else highlighted(comparison, whole))
    warn(comparison.warnings)


def highlighted(comparison: "Comparison", whole: bool = False) -> str:
    """The table, with what differs in red on a terminal."""
    from rich.console import Console
    from rich.text import Text

    from foppl.comparing.comparison import MARK

    text, console = Text(comparison.text(whole)), Console()
    text.highlight_regex(rf"(?m)(?<= )[-+.e\d]+{MARK}|^{MARK} .*", "bold red")
    with console.capture() as captured:
        console.print(text, soft_wrap=True)
    return captured.get()
