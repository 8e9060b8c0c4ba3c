"""Laying out DOT in this process, with the Graphviz that pygraphviz carries."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import graphviz

from foppl.compiler.drawing.output.effort import CannotDraw
from foppl.compiler.drawing.output.plate_labels import move_labels_clear, plates_of
from foppl.grammar.errors import OptionError

# Dots an inch, and the most inches a side, so that a huge picture can't take all the memory.
_BITMAP = {"dpi": "144", "size": "100,100"}
_LOADING_HINT = (
    "install the libraries that pygraphviz needs (on Debian or Ubuntu, `apt install libglib2.0-0"
    " libx11-6 libxext6 libxrender1 libexpat1`), or write a .dot file, which needs none"
)
_DOT_OR_EMPTY = re.compile(rb"(//.*\s+)*(strict )?digraph\b|\Z")
_WIDER_MARGINS = (24, 48, 96)  # points
_STDERR = 2
_GRAPHVIZ_IN_USE = threading.Lock()  # it keeps its state in globals


class Drawing(graphviz.Digraph):  # type: ignore[misc]
    """A `Digraph` whose `pipe`, `render`, `view` and notebook display need no `dot` program."""

    def laid_out(self, format: str, engine: str | None = None) -> bytes:
        try:
            import pygraphviz
        except (ImportError, OSError) as error:
            message = f"Graphviz, which lays out pictures, could not be loaded: {error}"
            raise CannotDraw(message, hint=_LOADING_HINT) from None

        with _GRAPHVIZ_IN_USE, _silence():
            graph = pygraphviz.AGraph(string=self.source)
            if format == "png":
                graph.graph_attr.update({k: self.graph_attr.get(k, v) for k, v in _BITMAP.items()})
            return bytes(_with_positions(graph, engine or self.engine).draw(format=format))

    def pipe(
        self,
        format: str | None = None,
        *_: Any,
        engine: str | None = None,
        encoding: str | None = None,
        **__: Any,
    ) -> bytes | str:
        picture = self.laid_out(format or self.format, engine)
        return picture.decode(encoding) if encoding else picture

    def save(self, filename: Any = None, directory: Any = None, **options: Any) -> Any:
        """`render("model.foppl")` writes the source under that name, and may then delete it."""
        path = Path(self.directory if directory is None else directory, filename or self.filename)
        if path.is_file() and not _DOT_OR_EMPTY.match(path.read_bytes()):
            message = f"{path} exists, and is not DOT source"
            raise OptionError(message, hint="use another name; `render` adds the picture's ending")
        return super().save(filename, directory=directory, **options)

    def _render(
        self, engine: str, format: str, source: str, outfile: str | None = None, **_: Any
    ) -> str:
        """What `render` calls once it has saved the source."""
        target = Path(outfile or f"{source}.{format}")
        target.write_bytes(self.laid_out(format, engine))
        return str(target)


def _with_positions(graph: Any, engine: str) -> Any:
    """Plates get wider margins until each label has a place that no arrow crosses, unless the
    picture is so large that it is laid out in haste."""
    source = graph.string()
    margins = iter(() if graph.graph_attr.get("nslimit") else _WIDER_MARGINS)
    graph.layout(engine)
    while not move_labels_clear(graph) and (margin := next(margins, None)):
        graph = type(graph)(string=source)
        for plate in plates_of(graph):
            plate.graph_attr["margin"] = margin
        graph.layout(engine)
    return graph


@contextmanager
def _silence() -> Iterator[None]:
    """Graphviz and fontconfig write their warnings to the descriptor, past `sys.stderr`."""
    with open(os.devnull, "wb") as sink:
        saved = os.dup(_STDERR)
        os.dup2(sink.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
