"""Copying a graph with other values in place of some of its nodes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Row
from foppl.compiler.graph.structures import structures
from foppl.compiler.graph.values import Choice, Fault, Map, PointMass, Structure, Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Previous, Read, Series, VertexArray, rebuilt
from foppl.compiler.ir.algebra import MatrixFunction
from foppl.compiler.ir.arrays import COMPONENTS, TABLE, Array, Element, Selection, is_constant
from foppl.compiler.ir.nodes import Node, Scalar, substitute, walk
from foppl.compiler.ir.operations import GUARD, NOT
from foppl.compiler.ir.ranges import ANY_NUMBER, range_of
from foppl.compiler.ir.scans import Scan

_SHARED = ("variable_labels", "returned", "named", "data", "compile_seconds")


class Substitution:
    """`known` says what becomes of each node. What depends on constants alone is folded."""

    def __init__(self) -> None:
        self.known: dict[Any, Any] = {}

    def scalar(self, x: Scalar) -> Scalar:
        return substitute([x], self.known, _rebuilt)[0] if isinstance(x, Node) else x

    def vertices(self, old: Iterable[Vertex]) -> tuple[Vertex, ...]:
        """The images that are still vertices."""
        return tuple(new for new in map(self.known.get, old) if isinstance(new, Vertex))

    def guard(self, guard: Node | None) -> Node | bool:
        x = True if guard is None else self.scalar(guard)
        return x if isinstance(x, Node) else bool(x) if x == x else Node(NOT, (x,))

    def value(self, whole: Value) -> Value:
        made: dict[Structure, Value] = {}

        def image(x: Value) -> Value:
            if isinstance(x, Structure):
                return made[x]
            return self.scalar(x) if isinstance(x, Node) else x

        for structure, members in structures(whole).items():
            images = list(map(image, members))
            is_same = all(new is old for new, old in zip(images, members, strict=True))
            made[structure] = structure if is_same else _with_members(structure, images)
        return image(whole)

    def graph(
        self, like: Graph, nodes: list[Vertex], value: Value, variables: Iterable[Row]
    ) -> Graph:
        """Of new vertices, with the images of a result and of some variables."""
        graph = Graph(nodes, self.value(value), like.result_span, list(like.warnings))
        graph.variables = [row._replace(value=self.scalar(row.value)) for row in variables]
        vars(graph).update({name: getattr(like, name) for name in _SHARED}, inputs=[*like.inputs])
        return graph


class ArraySubstitution(Substitution):
    """For a graph that may have arrays, which other nodes read without having them as arguments."""

    def __init__(self) -> None:
        super().__init__()
        self._lacking_scans: list[VertexArray] = []  # since those take in latents that come later

    def scalar(self, x: Scalar) -> Scalar:
        for node in walk([x], lambda node: node not in self.known):
            if isinstance(node, Vertex) and node.row_of:
                self.known[node] = self.known[node.row_of[0]].at(node.row_of[1])
            elif isinstance(node, Previous):
                self.known[node] = Previous(self.known[node.first])
            elif isinstance(node, Read):
                self.known[node] = Read(self._series(node.source), node.index)
        return super().scalar(x)

    def array(self, old: VertexArray, first: Vertex) -> VertexArray:
        """`first` has the images of its expressions."""
        new = self.known[old] = VertexArray(first, old.indexes, old.mask)
        self._lacking_scans.append(old)
        if all(x in self.known for x in walk(old.scan.parts()) if isinstance(x, VertexArray)):
            for array in self._lacking_scans:
                self.known[array].scan = self._scan(array.scan)
            self._lacking_scans.clear()
        if old.previous:
            new.previous = self.scalar(old.previous)  # type: ignore[assignment]
        return new

    def _scan(self, scan: Scan) -> Scan:
        return Scan.of(list(map(self.scalar, scan.parts())))

    def _series(self, old: Series) -> Series:
        if isinstance(old.value, VertexArray):
            return self.known[old.value].series  # type: ignore[no-any-return]
        if old not in self.known:
            self.known[old] = replace(
                old,
                value=self.scalar(old.value),
                scan=self._scan(old.scan),
                examples=list(map(self.scalar, old.examples)),
                term=old.term and self.scalar(old.term),
            )
        return self.known[old]  # type: ignore[no-any-return]


def _rebuilt(node: Node, args: tuple[Scalar, ...]) -> Scalar:
    if node.op is COMPONENTS and isinstance(args[0], Vertex):
        return Array(COMPONENTS, args, node.shape)
    if node.op is GUARD:
        for test, other in (args, args[::-1]):
            if not isinstance(test, Node) and test == test:
                return other if test else False
    if isinstance(node, MatrixFunction) and not all(map(is_constant, args)):
        return MatrixFunction(node.op, args, node.shape)
    return _settled(rebuilt(node, args))


def _settled(whole: Scalar) -> Scalar:
    """A choice among equal constants is that constant, as it is when a program is compiled."""
    x: Any = whole
    is_fetch = isinstance(x, Element) and getattr(x.args[0], "op", None) is TABLE
    if not (is_fetch or isinstance(x, Selection)):
        return whole
    first, *others = x.args[0].args if is_fetch else x.args[1:]
    are_equal = not isinstance(first, Node) and all(other == first for other in others)
    return first if are_equal and not range_of(x).doubtful else whole


def _with_members(structure: Structure, members: list[Any]) -> Value:
    if isinstance(structure, PointMass):
        return PointMass(*members)
    if isinstance(structure, Map):
        return Map(dict(zip(structure.to_dict(), members, strict=True)))
    if isinstance(structure, Choice):
        *cases, tag = members
        if isinstance(tag, Node):
            return Choice(tag, Vector(cases))
        return cases[int(tag)] if tag == tag else Fault("the test that chooses this is a fault")
    vector = Vector(members)
    vector.name, vector.origin, vector.levels = structure.name, structure.origin, structure.levels
    return vector


def as_variable(observed: Vertex) -> Vertex:
    """An observed vertex, made ready to stand for its value in an expression."""
    link = observed.link
    has_support = isinstance(link, Distribution) and link.family is not DIRAC
    observed.range = observed.distribution.value_range() if has_support else ANY_NUMBER
    return observed
