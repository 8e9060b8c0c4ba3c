"""Reverse-mode differentiation of a plate's body, done on expressions."""

from collections.abc import Callable, Sequence

from foppl.compiler.symbolic.nodes import (
    ADD,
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
from foppl.compiler.symbolic.operations import finite_part
from foppl.runtime.kernels.legalise import LOAD
from foppl.runtime.kernels.plan import Plate
from foppl.runtime.kernels.templates import DATA, SLOTS, Column, Templates

ADJOINTS = Op("adjoints")  # a column of slots, read from the adjoints and not from the values

_POLYNOMIAL = (ADD, SUBTRACT, MULTIPLY, NEGATE, DATA, SLOTS)


def adjoints(plate: Plate, is_active: Callable[[Column], bool]) -> list[tuple[Node, Scalar]]:
    """What one row adds to the adjoint of each thing that it reads: a column, or a LOAD.

    An arm that is not taken has a zero adjoint and perhaps a NaN derivative, and so has a row of
    zero data under a root. Their product must count as zero, so shares that are not finite are
    dropped. Where such a share is real, the density is not finite either.
    """
    nodes = walk([plate.body])
    active: set[Node] = set()
    for node in nodes:
        flows = (node.op.partials or node.op is WHERE) and not active.isdisjoint(node.args)
        if flows or node.op is LOAD or (isinstance(node, Column) and is_active(node)):
            active.add(node)
    if not isinstance(plate.body, Node):
        return []
    plain = plate.targets is None and all(node.op in _POLYNOMIAL for node in nodes)
    seed = 1.0 if plate.targets is None else Column(ADJOINTS, plate.targets.entries)
    shares: dict[Scalar, list[Scalar]] = {plate.body: [seed]}
    reads: list[tuple[Node, Scalar]] = []
    for node in reversed(nodes):
        if node not in active or node not in shares:
            continue
        is_read = node.op is LOAD or node.op is SLOTS
        careful = not plain and (is_read or len(shares[node]) > 1)
        adjoint = total(map(finite_part, shares[node]) if careful else shares[node])
        if is_read:
            reads.append((node, adjoint))
            continue
        value = plate.targets if node is plate.body and plate.targets else node
        for arg, share in zip(node.args, _shares(node, value, adjoint), strict=True):
            if arg in active and share is not None:
                shares.setdefault(arg, []).append(share)
    simplified = Templates().adopt([part for pair in reads for part in pair])
    return list(zip(simplified[::2], simplified[1::2], strict=True))  # type: ignore[arg-type]


def _shares(node: Node, value: Node, adjoint: Scalar) -> Sequence[Scalar | None]:
    if node.op is WHERE:
        return None, where(node.args[0], adjoint, 0.0), where(node.args[0], 0.0, adjoint)
    assert node.op.partials
    partials = node.op.partials(value, *node.args)
    return [None if partial is None else adjoint * partial for partial in partials]
