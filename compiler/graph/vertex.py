"""A vertex of the graph. In an expression, a latent vertex stands for its own value."""

import itertools
from collections.abc import Iterable
from typing import Any, Literal

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.sites import CallStack, Site, indexed
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, is_constant
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.ir.ranges import hull
from foppl.grammar.errors import FopplError

VERTEX = Op("vertex")

Kind = Literal["sample", "observe", "factor"]


class Vertex(Node):
    """`link` is a distribution, a fetch from a table of them, or the log weight of a factor.

    `guard` is the φ of the book: the conjunction of the random tests around the form. Two `if`s
    with one test give one guard, so `arm` numbers the outermost random arm that holds the form.
    """

    __slots__ = (
        "arm",
        "guard",
        "index",
        "kind",
        "link",
        "observed_tests",
        "row_of",
        "site",
        "value",
    )
    mask: Column | None = None  # only an array has one

    def __init__(
        self,
        kind: Kind,
        link: Scalar,
        value: Scalar | None,
        guard: Node | None,
        site: Site,
        index: tuple[int, ...],
        arm: int = 0,
    ) -> None:
        Node.__init__(self, VERTEX)
        self.kind = kind
        self.link = link
        self.value = value
        self.guard = guard
        self.site = site
        self.index = index
        self.arm = arm
        self.row_of: tuple[Any, int] | None = None  # a latent `VertexArray`, and a position in it
        # In a symbolic graph: those in its guard, or that a Python model may have branched on.
        self.observed_tests: tuple[Vertex, ...] = ()
        if kind == "sample":
            distribution = self.distribution
            self.range = distribution.value_range()
            if guard and not self.is_plainly_valid():
                self.range = hull(self.range, distribution.default().value_range())

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.kind, self.link, self.value, self.guard, self.site, self.index, self.arm)
        return Vertex, fields, (None, {"observed_tests": self.observed_tests})

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def name(self) -> str:
        return indexed(self.site.name, self.index)

    @property
    def distribution(self) -> Distribution:
        """The link of a `sample`."""
        assert isinstance(self.link, Distribution)
        return self.link

    @property
    def size(self) -> int | None:
        """How many numbers a latent vector or matrix has, or None for a number."""
        rank = self.distribution.family.support.rank
        return int(self.distribution.size**rank) if rank else None

    @property
    def value_shape(self) -> tuple[int, ...]:
        """Of a latent, or of an observed value."""
        if self.kind == "sample":
            return self.distribution.value_shape
        return self.value.shape if isinstance(self.value, Node) else ()

    def row_names(self) -> list[str]:
        """A name for each of its numbers."""
        if not self.value_shape:
            return [self.name]
        return [indexed(self.site.name, index) for index in self.row_indexes()]

    def row_indexes(self) -> list[tuple[int, ...]]:
        """The place of each of its numbers within its site."""
        return [self.index + place for place in itertools.product(*map(range, self.value_shape))]

    def check_drawable(self) -> None:
        """For whatever draws from the prior."""
        if isinstance(self.link, Distribution) and not self.link.family.drawable:
            error = self.link.family.undrawable(f"`{self.name}`")
            raise self.error(error.message, error.hint)

    def is_plainly_valid(self) -> bool:
        """Whether each parameter is a valid constant, or a vertex whose values are all valid."""
        return all(map(is_plain, self.distribution.args)) and self.distribution.surely_valid()

    def expressions(self) -> list[Scalar]:
        return [part for part in (self.guard, self.link, self.value) if part is not None]

    def dependencies(self) -> list[Scalar]:
        """The expressions whose variables are the vertex's parents."""
        if self.guard and self.kind == "sample" and self.is_plainly_valid():
            return [self.link, *self.observed_tests]
        return [*self.expressions(), *self.observed_tests]

    def error(self, message: str, hint: str | None = None) -> FopplError:
        return FopplError(
            message, self.site.span, hint, list(CallStack(self.site.context, self.index))
        )


def is_plain(x: Scalar) -> bool:
    """Whether it is made of constants and vertices, with nothing computed."""
    if not isinstance(x, Node) or x.op is VERTEX or x.op is COMPONENTS:
        return True
    if x.op is PICK:
        return is_plain(x.args[0]) and is_constant(x.args[1])
    return x.op is TABLE and all(map(is_plain, x.args))


def by_site(vertices: Iterable[Vertex]) -> dict[Site, list[Vertex]]:
    sites: dict[Site, list[Vertex]] = {}
    for vertex in vertices:
        sites.setdefault(vertex.site, []).append(vertex)
    return sites


def row_names(vertices: Iterable[Vertex]) -> list[str]:
    return [name for vertex in vertices for name in vertex.row_names()]
