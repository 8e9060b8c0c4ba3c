"""One self-contained HTML page about a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import htpy as h

from foppl.compiler.graph.graph import Graph
from foppl.files.reading import paths_in
from foppl.files.writing import beginning, check_output, replacing
from foppl.grammar.errors import OptionError
from foppl.grammar.limits import room_to_work
from foppl.reporting.page import page
from foppl.saving import FitOrPath, opened
from foppl.saving.reopening import graph_of

_INPUT_SUFFIXES = (".foppl", ".csv", ".tsv", ".json")


@dataclass(frozen=True, repr=False)
class Report:
    html: str

    def __repr__(self) -> str:
        return f"<foppl.Report: {len(self.html):,} characters of HTML>"

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook."""
        size = "width:100%;height:720px;border:0"
        return str(h.iframe(srcdoc=self.html, title="FOPPL report", style=size))


def check_report_path(path: Path, inputs: Iterable[object], force: bool) -> None:
    if path.suffix.lower() in _INPUT_SUFFIXES:
        message = f"a report is HTML, but {path} is named like a model or its data"
        raise OptionError(message, hint="end its name with .html")
    check_output(path, "a report by foppl", _is_report, inputs, force)


def _is_report(path: Path) -> bool:
    return b": FOPPL report</title>" in beginning(path)


def report(
    posterior: FitOrPath,
    path: str | PathLike[str] | None = None,
    *,
    graph: Graph | None = None,
    force: bool = False,
) -> Report:
    """The fit's warnings, summary, pictures, predictive check and model; saved if given a path.

    `posterior` is a fit or its `.nc` file. The file of a Python model cannot give its `graph`,
    which the check and the model's picture need. Without `force`, it replaces no file but a report.
    """
    fit = opened(posterior, "report")
    with room_to_work():
        graph = graph_of(fit, graph)
        if path is not None:
            inputs = paths_in(getattr(fit, "path", None), graph.inputs if graph else [])
            check_report_path(Path(path), inputs, force)
        made = Report(page(fit, graph))
    if path is not None:
        with replacing(Path(path)) as scratch:
            scratch.write_text(made.html, encoding="utf-8")
    return made
