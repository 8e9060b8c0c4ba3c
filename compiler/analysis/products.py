"""A node as a sum of products, which shows the arguments that it is affine in."""

from collections.abc import Sequence
from typing import NamedTuple

from foppl.compiler.ir.nodes import ADD, MULTIPLY, NEGATE, SUBTRACT, Node, Scalar, divide
from foppl.compiler.ir.operations import DOT


class Product(NamedTuple):
    sign: float
    factors: Sequence[Scalar]
    divisor: Scalar = 1.0


def products_in(node: Node) -> list[Product] | None:
    """The node as a sum of products of its arguments, if it is one."""
    op, args = node.op, node.args
    if op is ADD:
        return [Product(1.0, (x,)) for x in args]
    if op is SUBTRACT or op is NEGATE:
        return [*(Product(1.0, (x,)) for x in args[:-1]), Product(-1.0, args[-1:])]
    if op is MULTIPLY:
        return [Product(1.0, args)]
    if op is divide:
        return [Product(1.0, args[:1], args[1])]
    if op is DOT:
        half = len(args) // 2
        return [Product(1.0, pair) for pair in zip(args[:half], args[half:], strict=True)]
    return None
