"""Whether two expressions are the same, so that a choice between them is no choice."""

from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import Rounded

_MAX_NODES = 100  # a bound keeps the cost constant where two long chains differ only at the end


def structurally_equal(first: Scalar, second: Scalar) -> bool:
    """Whether they are spelt alike. Identity would not do: it depends on how a loop is written."""
    pending = [(first, second)]
    seen: set[tuple[Node, Node]] = set()
    while pending:
        a, b = pending.pop()
        if not (isinstance(a, Node) and isinstance(b, Node)):
            if not _same_constant(a, b):
                return False
        elif a is not b and (a, b) not in seen:
            if not (a.op is b.op and 0 < len(a.args) == len(b.args) and len(seen) < _MAX_NODES):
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
