"""Rewriting the few nodes that a loop body cannot hold: tables, and very wide operations."""

from collections.abc import Sequence

from foppl.compiler.symbolic.arrays import CHOLESKY, PICK, TABLE, Array
from foppl.compiler.symbolic.nodes import ADD, Node, Op, Scalar, all_of, same, walk, where
from foppl.compiler.symbolic.operations import DOT, NAN, floor

WIDEST = 32  # arguments of one operation; a `dot` may have twice as many pairs
GROUP = 8  # arguments of each part of a wider one
SHORT_TABLE = 4  # a fetch from a table this short is a chain of selections

# A table is a block of slots, and its value is the number of the first.
BLOCK = Op("block")
STORE = Op("store", expand=lambda x: x)  # into its place in a block
APART = Op("apart", expand=lambda x: x)  # a statement of its own
LOAD = Op("load", llvm="load")
FACTORISE = Op("factorise", llvm="factorise")  # (matrix, factor, order), and gives `factor`


def _fetch(block: Scalar, index: Scalar, size: Scalar) -> Scalar:
    present = all_of(block >= 0, index >= 0, index < size, same(index, floor(index)))
    return where(present, Node(LOAD, (where(present, block + index, 0.0),)), NAN)


def _choose(index: Scalar, *options: Scalar) -> Scalar:
    value: Scalar = NAN
    for position, option in enumerate(options):
        value = where(same(index, float(position)), option, value)
    return value


FETCH = Op("fetch", expand=_fetch)
CHOOSE = Op("choose", expand=_choose)


def legalise(roots: Sequence[Scalar]) -> tuple[list[Scalar], list[Node]]:
    """The rewritten roots, and all the nodes under them in order."""
    nodes = walk(roots)
    if not any(map(_is_illegal, nodes)):
        return list(roots), nodes
    legal: dict[Scalar, Scalar] = {}
    replaced = legal.get
    # The rows of a triangular matrix would each be a shape of their own.
    many_lengths = len({len(node.args) for node in nodes if node.op is DOT}) > GROUP
    widest_dot = 2 * GROUP if many_lengths else 4 * WIDEST
    for node in nodes:
        args = tuple(map(replaced, node.args, node.args))
        if node.op is DOT and len(args) > widest_dot:
            legal[node] = _in_parts(args)
        elif _is_illegal(node):
            legal[node] = _rewritten(node, args)
        elif args != node.args:
            legal[node] = Node(node.op, args)
    rewritten = list(map(replaced, roots, roots))
    return rewritten, walk(rewritten)


def _is_illegal(node: Node) -> bool:
    return len(node.args) > WIDEST or node.op is PICK or type(node) is Array


def _rewritten(node: Node, args: tuple[Scalar, ...]) -> Scalar:
    if node.op is TABLE:
        return Node(BLOCK, tuple(Node(STORE, (x,)) if isinstance(x, Node) else x for x in args))
    if node.op is CHOLESKY:
        [area] = node.shape
        return Node(FACTORISE, (args[0], Node(BLOCK, (0.0,) * area), area**0.5))
    if node.op is PICK:
        array, (block, index) = node.args[0], args
        assert isinstance(array, Array) and isinstance(block, Node)
        if array.op is TABLE and array.shape[0] <= SHORT_TABLE:
            return Node(
                CHOOSE, (index, *(x.args[0] if isinstance(x, Node) else x for x in block.args))
            )
        fetched = Node(FETCH, (block, index, float(array.shape[0])))
        return fetched if isinstance(index, Node) else _apart(fetched)
    return _grouped(node.op, args) if node.op.associative else Node(node.op, args)


def _in_parts(factors: Sequence[Scalar]) -> Scalar:
    left, right = factors[: len(factors) // 2], factors[len(factors) // 2 :]
    starts = range(0, len(left), GROUP)
    return _grouped(ADD, [_apart(DOT(*left[i : i + GROUP], *right[i : i + GROUP])) for i in starts])


def _apart(x: Scalar) -> Scalar:
    return Node(APART, (x,)) if isinstance(x, Node) and x.args and x.op is not APART else x


def _grouped(op: Op, args: Sequence[Scalar]) -> Scalar:
    """A tree of narrow operations. Its levels are statements, so each level is one plate."""
    while len(args) > GROUP:
        apart = list(map(_apart, args))
        groups = (apart[i : i + GROUP] for i in range(0, len(apart), GROUP))
        args = [op(*group) if len(group) > 1 else group[0] for group in groups]
    return op(*args) if len(args) > 1 else args[0]
