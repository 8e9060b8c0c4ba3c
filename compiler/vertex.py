"""A vertex of the graph. In an expression, a latent vertex stands for its own value."""

from typing import Any, Literal

from foppl.compiler.families import Distribution
from foppl.compiler.sites import Chain, Site
from foppl.compiler.symbolic.arrays import COMPONENTS, PICK, TABLE, is_constant
from foppl.compiler.symbolic.nodes import Node, Op, Scalar
from foppl.compiler.symbolic.ranges import hull
from foppl.grammar.errors import FopplError

VERTEX = Op("vertex")

Kind = Literal["sample", "observe", "factor"]


class Vertex(Node):
    """`link` is a distribution, a fetch from a table of them, or the log weight of a factor.

    `guard` is the φ of the book: the conjunction of the random tests around the form. Two `if`s
    with one test give one guard, so `arm` numbers the outermost random arm that holds the form.
    """

    __slots__ = ("arm", "guard", "index", "kind", "link", "site", "value")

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
        if kind == "sample":
            distribution = self.distribution
            self.range = distribution.value_range()
            if guard and not self.is_plainly_valid():
                self.range = hull(self.range, distribution.default().value_range())

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.kind, self.link, self.value, self.guard, self.site, self.index, self.arm)
        return Vertex, fields

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def name(self) -> str:
        if not self.index:
            return self.site.name
        return f"{self.site.name}[{','.join(map(str, self.index))}]"

    @property
    def distribution(self) -> Distribution:
        """The link of a `sample`."""
        assert isinstance(self.link, Distribution)
        return self.link

    @property
    def size(self) -> int | None:
        """The length of a latent vector, or None for a number."""
        return self.distribution.size if self.distribution.family.support.rank else None

    def row_names(self) -> list[str]:
        """A name for each number of a latent."""
        if self.size is None:
            return [self.name]
        indexes = [",".join(map(str, (*self.index, i))) for i in range(self.size)]
        return [f"{self.site.name}[{index}]" for index in indexes]

    def is_plainly_valid(self) -> bool:
        """Whether each parameter is a valid constant, or a vertex whose values are all valid."""
        return all(map(is_plain, self.distribution.args)) and self.distribution.surely_valid()

    def expressions(self) -> list[Scalar]:
        return [part for part in (self.guard, self.link, self.value) if part is not None]

    def dependencies(self) -> list[Scalar]:
        """The expressions whose variables are the vertex's parents."""
        if self.guard and self.kind == "sample" and self.is_plainly_valid():
            return [self.link]
        return self.expressions()

    def error(self, message: str, hint: str | None = None) -> FopplError:
        return FopplError(message, self.site.span, hint, list(Chain(self.site.context, self.index)))


def is_plain(x: Scalar) -> bool:
    """Whether it is made of constants and vertices, with nothing computed."""
    if not isinstance(x, Node) or x.op is VERTEX or x.op is COMPONENTS:
        return True
    if x.op is PICK:
        return is_plain(x.args[0]) and is_constant(x.args[1])
    return x.op is TABLE and all(map(is_plain, x.args))
