"""The options that several commands take, and turning them into what they stand for."""

import gc
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import click

from foppl.grammar.errors import FopplError, OptionError
from foppl.grammar.limits import room_to_work

if TYPE_CHECKING:
    from foppl.compiler.graph.graph import Graph
    from foppl.saving import Kind

Texts: TypeAlias = Sequence[str]  # the values of a repeatable option
_Command = TypeVar("_Command", bound=Callable[..., Any])

HELP_OPTIONS = ["-h", "--help"]
ABOUT_MODEL = "MODEL is a .foppl file, a graph's JSON, or - for standard input."


def whole_number(name: str, help: str) -> Callable[[_Command], _Command]:
    return click.option(name, type=int, metavar="N", help=help)


def repeatable(name: str, metavar: str, help: str) -> Callable[[_Command], _Command]:
    return click.option(name, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


model = click.argument("model")
data = repeatable("--data", "FILE", "A CSV table or a JSON object.")
given = repeatable("--given", "NAME=VALUE", "Condition on a value.")
do = repeatable("--do", "NAME=VALUE", "Set a value, whatever its causes.")
draws = whole_number("--draws", "Draws a chain (1000), or in all under an engine without chains.")
warmup = whole_number("--warmup", "Warm-up draws a chain (as needed, seldom over 1000).")
chains = whole_number("--chains", "Chains (4).")
jobs = whole_number("--jobs", "Threads (one a core).")
seed = whole_number("--seed", "One seed gives the same draws.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the table as JSON.")
whole = click.option("--all", "whole", is_flag=True, help="Print every row of a long table.")
draws_file = click.option("-o", "--output", metavar="FILE", help="Save the draws as .nc or .csv.")
force = click.option(
    "--force", is_flag=True, help="Replace a file that is not this kind of output."
)


def load_model(model: "str | Graph", data: Texts, given: Texts, do: Texts) -> "Graph":
    """The graph, after --given and --do. The prompt gives a graph in place of a file."""
    from foppl.compiling import load

    observed, fixed = assignments(given, "--given"), assignments(do, "--do")
    for name in observed.keys() & fixed.keys():
        raise OptionError(f"--given and --do both give `{name}`", hint="keep one of them")
    if isinstance(model, str):
        with room_to_work():
            model = load(model, data)
            gc.freeze()  # it lives as long as the command, so the collector need never scan it
    graph = model.do(fixed) if fixed else model
    return graph.condition(observed) if observed else graph


def destination(
    output: str | None,
    kind: "Kind",
    inputs: Iterable[object],
    force: bool,
    log_likelihood: bool = False,
) -> Callable[[Any], Path | None]:
    """A function that saves draws and gives their path. A bad path is refused before the work."""
    if output is None:
        if log_likelihood:
            raise OptionError("--log-likelihood needs a file to go in", hint="add -o fit.nc")
        return lambda _: None
    from foppl.saving import check_destination, write_draws

    check_destination(Path(output), kind, inputs, log_likelihood, force)
    return partial(write_draws, path=Path(output), log_likelihood=log_likelihood, force=force)


def assignments(texts: Texts, flag: str = "--init") -> dict[str, Any]:
    """NAME=VALUE, where the value is a FOPPL constant such as 2.5, true or [1 2]."""
    values = {}
    for text in texts:
        name, _, value = map(str.strip, text.rpartition("="))
        if name in values:
            raise OptionError(f"{flag} gives `{name}` twice", hint="keep one of them")
        message = f"`{text}` is not of the form NAME=VALUE"
        hint = f'write one {flag} for each of mu=2.5, rain=true, sky=:wet and "z=[0 1 1]"'
        if not name:
            raise OptionError(message, hint=hint)
        try:
            values[name] = _constant(value)
        except FopplError as error:
            raise OptionError(f"{message}: {error.message}", hint=hint) from None
    return values


def _constant(text: str) -> Any:
    from foppl.compiling import as_source, compile
    from foppl.grammar.reader import read
    from foppl.running import run

    if (count := len(read(as_source(text)))) != 1:
        raise FopplError(f"it gives {count} values")
    if compile(text).nodes:
        raise FopplError("the value must be a constant, with no `sample`, `observe` or `factor`")
    return run(text).value
