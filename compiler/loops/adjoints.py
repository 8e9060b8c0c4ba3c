"""Reverse-mode differentiation of a plate's body, done on expressions."""

from collections.abc import Callable, Sequence

from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import (
    ADD,
    DATA,
    MULTIPLY,
    NEGATE,
    SUBTRACT,
    WHERE,
    Node,
    Op,
    Scalar,
    total,
    walk,
    where,
)
from foppl.compiler.ir.operations import finite_part, softplus
from foppl.compiler.loops.legalise import LOAD
from foppl.compiler.loops.plates import Plate
from foppl.compiler.loops.templates import SLOTS, Templates

ADJOINTS = Op("adjoints")  # a column of slots, read from the adjoints and not from the values

# Where a term of these alone is finite, so are all its derivatives.
_HARMLESS = (ADD, SUBTRACT, MULTIPLY, NEGATE, DATA, SLOTS, softplus)


def adjoints(
    plate: Plate,
    is_active: Callable[[Column], bool],
    seeds: Sequence[Scalar],
    unchecked: bool = False,
) -> list[tuple[Node, Scalar]]:
    """The share that one row adds to the adjoint of each column or LOAD that it reads.

    An arm that is not taken has a zero adjoint and perhaps a NaN derivative, and so has a row of
    zero data under a root. Their product must count as zero, so shares that are not finite are
    dropped, unless `unchecked`. Where such a share is real, the density is not finite either.
    """
    nodes = walk(plate.bodies)
    active: set[Node] = set()
    for node in nodes:
        flows = (node.op.partials or node.op is WHERE) and not active.isdisjoint(node.args)
        if flows or node.op is LOAD or (isinstance(node, Column) and is_active(node)):
            active.add(node)
    plain = unchecked or (not plate.targets and all(node.op in _HARMLESS for node in nodes))
    shares: dict[Scalar, list[Scalar]] = {}
    for body, seed in zip(plate.bodies, seeds, strict=True):
        shares.setdefault(body, []).append(seed)
    reads: list[tuple[Node, Scalar]] = []
    for node in reversed(nodes):
        if node not in active or node not in shares:
            continue
        is_read = node.op is LOAD or node.op is SLOTS
        checked = not plain and (is_read or len(shares[node]) > 1)
        adjoint = total(finite_part(s) if checked and s not in seeds else s for s in shares[node])
        if is_read:
            reads.append((node, adjoint))
            continue
        for arg, share in zip(node.args, _shares(node, adjoint), strict=True):
            if arg in active and share is not None:
                shares.setdefault(arg, []).append(share)
    # The forward pass has stored the bodies' values, so they are read and not worked out again.
    stored = {
        b: t
        for b, t in zip(plate.bodies, plate.targets, strict=False)
        if isinstance(b, Node) and b.args
    }
    templates = Templates()
    places = templates.adopt([place for place, _ in reads])
    values = templates.adopt([share for _, share in reads], stored)
    return list(zip(places, values, strict=True))  # type: ignore[arg-type]


def _shares(node: Node, adjoint: Scalar) -> Sequence[Scalar | None]:
    if node.op is WHERE:
        return None, where(node.args[0], adjoint, 0.0), where(node.args[0], 0.0, adjoint)
    assert node.op.partials
    partials = node.op.partials(node, *node.args)
    return [None if partial is None else adjoint * partial for partial in partials]
