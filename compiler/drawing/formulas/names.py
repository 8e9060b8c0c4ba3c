"""How names and indexes are written in a picture."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from itertools import count

from foppl.compiler.graph.labels import Axes, format_level
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.grammar.errors import printable

ELLIPSIS = "…"
_MAX_NAME_LENGTH = 40
_MAX_LEVEL_LENGTH = 100  # levels often differ only in the middle


def short(name: str, limit: int = _MAX_NAME_LENGTH) -> str:
    name, half = printable(name), limit // 2
    return name if len(name) <= limit else name[:half] + ELLIPSIS + name[-half:]


def indexed(name: str, index: Sequence[str]) -> str:
    return short(name) + (f"[{','.join(index)}]" if index else "")


def shifted(letter: str, by: int) -> str:
    return f"{letter}{by:+}".replace("-", "−") if by else letter


def free_letter(letters: str, taken: Container[str]) -> str:
    names = (f"{letter}{lap if lap > 1 else ''}" for lap in count(1) for letter in letters)
    return next(name for name in names if name not in taken)


class Symbols:
    """The names in one picture, each of which means one thing."""

    def __init__(self, taken: Iterable[str], labels: Mapping[str, Axes]) -> None:
        self.taken, self._labels = set(taken), labels
        self._constants: dict[Hashable, str] = {}
        self._unused = (f"c{n if n > 1 else ''}" for n in count(1))

    def of_constant(self, value: Hashable) -> str:
        """A letter for a table or a column that has no name of its own."""
        if value not in self._constants:
            self._constants[value] = next(name for name in self._unused if name not in self.taken)
        return self._constants[value]

    def level(self, site: Site | None, axis: int, position: int) -> str:
        axes = self._labels.get(site.name, []) if site else []
        return short(
            format_level(axes[axis] if axis < len(axes) else None, position), _MAX_LEVEL_LENGTH
        )

    def of_vertex(self, vertex: Vertex) -> str:
        levels = [self.level(vertex.site, *place) for place in enumerate(vertex.index)]
        return indexed(vertex.site.name, levels)
