"""Expressions as affine functions of some latents, with coefficients that depend on the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from foppl.compiler.analysis.products import products_in
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, elements
from foppl.compiler.ir.nodes import Node, Scalar, divide

# Σ constant · source · variable, by (variable, source). The offset's variable is None, and a
# source is 1.0 or an expression of the other latents.
Form = dict[tuple[Node | None, Scalar], float]


def _only_moves_numbers(node: Node) -> bool:
    """Whether it puts a vector together, or takes one apart."""
    return node.op in (TABLE, COMPONENTS) or (
        node.op is PICK and not isinstance(node.args[1], Node)
    )


def outside_affine_use(node: Node, preference: Mapping[Scalar, int]) -> Iterator[Scalar]:
    """The arguments that the node is not to be affine in. Of a product's factors, it can be in
    only one, which is the one with the greatest preference.
    """
    if (products := products_in(node)) is None and not _only_moves_numbers(node):
        yield from node.args
    for _, factors, divisor in products or ():
        yield divisor
        if len(factors) > 1:
            yield from sorted(factors, key=lambda x: preference.get(x, 0))[:-1]


class TooDense(Exception):
    pass


class AffineForms:
    """The form of each number that depends on the variables, and the numbers of each such vector.

    Equal sources are one node, so the steps of a series share them.
    """

    def __init__(self, max_entries: int) -> None:
        self.of: dict[Scalar, Form] = {}
        self.vectors: dict[Scalar, Sequence[Scalar]] = {}
        self._entries_left = max_entries
        self._products: dict[tuple[Scalar, Scalar], Scalar] = {}
        self._inverses: dict[Scalar, Scalar] = {}

    def __contains__(self, x: Scalar) -> bool:
        return x in self.of or x in self.vectors

    def add_variable(self, variable: Node) -> None:
        self.of[variable] = {(variable, 1.0): 1.0}

    def numbers(self, x: Scalar, size: int | None) -> Sequence[Any]:
        """Those of a vector of that size, or else the number itself."""
        return (self.vectors.get(x) or elements(x, size)) if size else [x]

    def form(self, x: Scalar) -> Form:
        if x in self.of:
            return self.of[x]
        return {(None, x): 1.0} if isinstance(x, Node) else {(None, 1.0): float(x)}

    def times(self, a: Scalar, b: Scalar) -> Scalar:
        """The product of two sources."""
        if not (isinstance(a, Node) and isinstance(b, Node)):
            return a if isinstance(a, Node) else b
        if (a, b) not in self._products:
            self._products[a, b] = a * b
        return self._products[a, b]

    def inverse(self, x: Scalar) -> Scalar:
        if x not in self._inverses:
            self._inverses[x] = divide(1.0, x)
        return self._inverses[x]

    def split(self, factors: Iterable[Scalar]) -> tuple[float, Scalar]:
        """Their product, as a constant and a source."""
        constant: float = 1.0
        source: Scalar = 1.0
        for factor in factors:
            if isinstance(factor, Node):
                source = self.times(source, factor)
            else:
                constant *= factor
        return constant, source

    def add(self, total: Form, form: Form, constant: float = 1.0, source: Scalar = 1.0) -> Form:
        self._entries_left -= len(form)
        if self._entries_left < 0:
            raise TooDense
        for (variable, own), coefficient in form.items():
            key = variable, self.times(own, source)
            total[key] = total.get(key, 0.0) + constant * coefficient
            if not (total[key] or isinstance(key[1], Node)):  # zero times a fault is still one
                del total[key]
        return total

    def extend(self, node: Node) -> None:
        """Adds a node that is affine in those of its arguments that are here already."""
        if node.op is TABLE:
            self.vectors[node] = node.args
        elif node.op is COMPONENTS:
            self.vectors[node] = self.vectors[node.args[0]]
        elif node.op is PICK:
            vector, index = node.args
            self.of[node] = self.form(self.vectors[vector][int(index)])  # type: ignore[arg-type]
        else:
            total: Form = {}
            for sign, factors, divisor in products_in(node) or ():
                *others, last = sorted(factors, key=self.of.__contains__)
                self.add(
                    total, self.form(last), *self.split([sign, *others, self.inverse(divisor)])
                )
            self.of[node] = total
