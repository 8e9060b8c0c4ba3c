"""The command that sets the engines side by side."""

import json
from typing import TYPE_CHECKING, Annotated

from foppl.cli.shared import DataFiles, Do, Given, Model, emit, load_model, option, warn

if TYPE_CHECKING:
    from foppl.comparing.comparison import Comparison


def compare(
    model: Model,
    data: DataFiles = None,
    given: Given = None,
    do: Do = None,
    engine: Annotated[
        list[str] | None, option("Only this engine. Repeatable.", metavar="E")
    ] = None,
    draws: Annotated[int | None, option("As for infer.", metavar="N")] = None,
    warmup: Annotated[int | None, option("As for infer.", metavar="N")] = None,
    chains: Annotated[int | None, option("As for infer.", metavar="N")] = None,
    jobs: Annotated[int | None, option("As for infer.", metavar="N")] = None,
    seed: Annotated[int | None, option("As for infer.", metavar="N")] = None,
    limit: Annotated[
        float | None,
        option(
            "Leave out an engine that needs longer (10, or more if auto does).", metavar="SECONDS"
        ),
    ] = None,
    as_json: Annotated[bool, option("Print the comparison as JSON.", "--json")] = False,
    whole: Annotated[bool, option("Print every row of a long table.", "--all")] = False,
) -> None:
    """Fit with every engine that applies, and mark the answers that differ."""
    from foppl import comparing

    comparison = comparing.compare(
        load_model(model, data, given, do),
        engine,
        draws=draws,
        warmup=warmup,
        chains=chains,
        jobs=jobs,
        seed=seed,
        limit=limit,
    )
    emit(json.dumps(comparison.to_dict()) if as_json else highlighted(comparison, whole))
    warn(comparison.warnings)


def highlighted(comparison: "Comparison", whole: bool = False) -> str:
    """On a terminal, what differs is red."""
    from rich.console import Console
    from rich.text import Text

    from foppl.comparing.comparison import MARK

    text, console = Text(comparison.text(whole)), Console()
    text.highlight_regex(rf"(?m)(?<= )[-+.e\d]+{MARK}|^{MARK} .*", "bold red")
    with console.capture() as captured:
        console.print(text, soft_wrap=True)
    return captured.get()
