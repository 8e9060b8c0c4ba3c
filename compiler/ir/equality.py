"""Structural equality of expressions."""

from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import Rounded

_MAX_NODES = 100  # a bound keeps the cost constant where two long chains differ only at the end


def structurally_equal(first: Scalar, second: Scalar) -> bool:
    """Whether two expressions apply the same operations to the same leaves.

    Nodes are not interned, so identity would depend on how a loop is written. The answer is false
    if over `_MAX_NODES` pairs would have to be compared.
    """
    pending = [(first, second)]
    seen: set[tuple[Node, Node]] = set()
    while pending:
        a, b = pending.pop()
        if not (isinstance(a, Node) and isinstance(b, Node)):
            if not _same_constant(a, b):
                return False
        elif a is not b and (a, b) not in seen:
            is_one_function = a.op is b.op and not a.op.random and 0 < len(a.args) == len(b.args)
            if not is_one_function or len(seen) >= _MAX_NODES:
                return False
            seen.add((a, b))
            pending += zip(a.args, b.args, strict=True)
    return True


def _same_constant(a: Scalar, b: Scalar) -> bool:
    if isinstance(a, Rounded) and isinstance(b, Rounded):
        return a.log == b.log
    if isinstance(a, Rounded) or isinstance(b, Rounded):
        return False
    return a == b or (a != a and b != b)
