"""A tour: three models, each fitted by the compiled engines and set beside its exact answer."""

import textwrap

import click

import foppl
from foppl.cli.compare import highlighted
from foppl.cli.printing import emit, warn
from foppl.comparing.comparison import Answer, Comparison
from foppl.grammar.errors import OptionError
from foppl.repl.lessons import LESSONS, Lesson
from foppl.runtime.posterior.summary import FIELDS

ENGINES = ("nuts", "hmc", "gibbs", "metropolis", "lw", "vi")
SEED = 1
CLOSING = """\
A `!` marks an answer that is further from the exact one than sampling explains.
Now try your own: paste one of these models, then type `infer`, `plot` or `compare`."""


@click.command(epilog=f"NAME is one of {', '.join(LESSONS)}.")
@click.argument("name", required=False)
def demo(name: str | None) -> None:
    """Fit three small models, and set the engines beside the exact answers."""
    if name and name not in LESSONS:
        raise OptionError(f"there is no demo `{name}`", hint=f"the demos are {', '.join(LESSONS)}")
    for title in [name] if name else LESSONS:
        lesson = LESSONS[title]
        graph = foppl.compile(lesson.source)
        emit(f"\n── {title} {'─' * (76 - len(title))}\n{lesson.question}")
        emit(f"\n{textwrap.indent(lesson.source, '  ')}")
        emit(f"\n{foppl.plot(foppl.infer(graph, seed=SEED))}\n\n{lesson.method}")
        comparison = beside_exact(lesson, graph)
        emit(f"\n{highlighted(comparison)}")
        warn(comparison.warnings)
    emit(f"\n{CLOSING}")


def beside_exact(lesson: Lesson, graph: foppl.Graph) -> Comparison:
    rows = [
        dict.fromkeys(FIELDS) | {"name": name, "mean": mean, "sd": sd}
        for name, (mean, sd) in lesson.solve().items()
    ]
    fits = foppl.compare(graph, ENGINES, seed=SEED)
    return Comparison([Answer("exact", rows), *fits.answers.values()], "exact", fits.left_out, SEED)
