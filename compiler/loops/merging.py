"""Fewer rows for the same sum of terms: sufficient statistics, and equal rows counted once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.ir.columns import Column, bits_of, users_of
from foppl.compiler.ir.nodes import (
    ADD,
    DATA,
    MULTIPLY,
    NEGATE,
    SUBTRACT,
    Node,
    Scalar,
    divide,
    total,
    walk,
)
from foppl.compiler.loops.plates import Plate
from foppl.compiler.loops.templates import SLOTS, Templates

MIN_ROWS = 12
MAX_SHARE_LEFT = 0.6  # of the rows; merging that leaves more is not worth while
MAX_PARTS = 80
CHUNK = 65_536  # rows, which fit in a processor's cache


class _Part(NamedTuple):
    """`factor`, which holds no data, times the square of a linear form if there is one."""

    factor: Scalar
    squared: Node | None = None


# A node as a sum of parts, each with a coefficient for every row.
_Form = dict[_Part, Any]


def merged(plate: Plate) -> list[Plate]:
    [body] = plate.bodies
    nodes = walk([body])
    if plate.rows < MIN_ROWS or any(node.op.random for node in nodes):
        return [plate]
    columns = [node for node in nodes if isinstance(node, Column) and node.stride != 0]
    by_slots = _groups([column for column in columns if column.op is SLOTS], plate.rows)
    if by_slots is None:
        return [plate]
    with np.errstate(all="ignore"):
        forms = _forms(nodes)
    if forms and isinstance(body, Node):
        plates = list(_SufficientStatistics(forms, *by_slots).plates(forms[body]))
        if sum(part.rows for part in plates) <= MAX_SHARE_LEFT * plate.rows:
            return plates
    by_all = _groups(columns, plate.rows)
    if by_all is None:
        return [plate]
    firsts, group_of = by_all
    templates = Templates()
    [kept] = templates.on_rows([body], firsts)
    [counted] = templates.adopt([kept * templates.data(np.bincount(group_of).astype(float))])
    return [Plate.unnumbered(counted, len(firsts))]


def _groups(columns: list[Column], rows: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Group the rows that agree in all these columns. Gives each group's first row and each row's
    group, or None if there are too many groups for merging to pay.
    """
    if any(column.stride or _seldom_repeats(column) for column in columns):
        return None
    count, group_of = 1, np.zeros(rows, int)
    for column in columns:
        is_data = column.op is DATA
        values, codes = _numbered(bits_of(column.entries) if is_data else column.entries)
        count, group_of = _numbered(group_of * values + codes) if count > 1 else (values, codes)
        if count > MAX_SHARE_LEFT * rows:
            return None
    firsts = np.empty(count, int)
    firsts[group_of[::-1]] = np.arange(rows)[::-1]  # of repeated indexes, the last counts
    return firsts, group_of


def _seldom_repeats(column: Column) -> bool:
    """Judged from a sample, for data so long that sorting them would take seconds."""
    if column.op is not DATA or len(column.entries) <= CHUNK:
        return False
    sample = column.entries[:: len(column.entries) // CHUNK + 1]
    return len(np.unique(sample)) > 0.99 * len(sample)


def _numbered(integers: np.ndarray) -> tuple[int, np.ndarray]:
    """How many values there are, and the rank of each entry's among them."""
    if not (integers.min() >= 0 and integers.max() < 4 * len(integers)):
        values, ranks = np.unique(integers, return_inverse=True)
        return len(values), ranks
    totals = np.cumsum(np.bincount(integers) > 0)
    return int(totals[-1]), (totals - 1)[integers]


def _forms(nodes: list[Node]) -> dict[Scalar, _Form] | None:
    """Each node as a `_Form`. That is None unless the data enter only as coefficients, or inside
    the square of a linear form.
    """
    holding_data = set(users_of(lambda node: node.op is DATA, nodes))
    if any(x.op not in (DATA, ADD, SUBTRACT, NEGATE, MULTIPLY, divide) for x in holding_data):
        return None
    templates = Templates()
    forms: dict[Scalar, _Form] = {}

    def times(a: _Form, b: _Form) -> _Form | None:
        if len(a) > 1:
            a, b = b, a
        (part, coefficient), *others = a.items()
        if others or (part.squared and any(other.squared for other in b)):
            return None
        product: _Form = {}
        for other, value in b.items():
            [factor] = templates.adopt([MULTIPLY(part.factor, other.factor)])
            _add(
                product, _Part(factor, part.squared or other.squared), _product(coefficient, value)
            )
        return product

    for node in nodes:
        form: _Form | None = None
        args = [forms[arg] if isinstance(arg, Node) else {_Part(1.0): arg} for arg in node.args]
        if isinstance(node, Column) and node.op is DATA:
            form = {_Part(1.0): node.entries}
        elif node not in holding_data:
            forms[node] = {_Part(node): 1.0}
            continue
        elif node.op in (ADD, SUBTRACT, NEGATE):
            form = dict(args[0]) if node.op is not NEGATE else {}
            for part, value in args[-1].items():
                _add(form, part, value if node.op is ADD else -value)
        elif node.op is MULTIPLY and node.args[0] is node.args[1]:
            linear = not any(part.squared for part in args[0])
            form = {_Part(1.0, node.args[0]): 1.0} if linear else None  # type: ignore[arg-type]
        elif node.op is MULTIPLY:
            form = times(*args)
        elif node.op is divide and len(args[1]) == 1:
            [((factor, squared), value)] = args[1].items()
            inverse = {_Part(divide(1.0, factor)): np.divide(1.0, value)}
            form = None if squared else times(inverse, args[0])
        if (
            form is None
            or len(form) > MAX_PARTS
            or not all(np.isfinite(c).all() for c in form.values())
        ):
            return None
        forms[node] = form
    squares = [value for part, value in forms[nodes[-1]].items() if part.squared] if nodes else []
    return forms if all(np.all(value <= 0) for value in squares) else None


def _product(a: Any, b: Any) -> Any:
    """A column is not copied to be multiplied by 1."""
    return b if np.ndim(a) == 0 and a == 1 else a if np.ndim(b) == 0 and b == 1 else a * b


def _triangular_factor(columns: list[np.ndarray]) -> np.ndarray:
    """The R of a QR factorisation, a chunk of rows at a time (Demmel et al. 2012)."""
    r = np.empty((0, len(columns)))
    for start in range(0, len(columns[0]), CHUNK):
        chunk = np.column_stack([column[start : start + CHUNK] for column in columns])
        r = np.asarray(np.linalg.qr(np.vstack([r, chunk]), mode="r"))
    return r


def _add(form: _Form, part: _Part, value: Any) -> None:
    form[part] = form[part] + value if part in form else value


def _varying(x: Scalar) -> list[Column]:
    return [node for node in walk([x]) if isinstance(node, Column) and node.stride != 0]


class _SufficientStatistics:
    """Sums over the rows of each group, which all read the same slots."""

    def __init__(
        self, forms: dict[Scalar, _Form], firsts: np.ndarray, group_of: np.ndarray
    ) -> None:
        self.forms, self.firsts, self.group_of = forms, firsts, group_of

    def _by_group(self, values: Any) -> np.ndarray:
        return np.bincount(self.group_of, np.broadcast_to(values, self.group_of.shape))

    def plates(self, form: _Form) -> Iterator[Plate]:
        plain = {part.factor: self._by_group(c) for part, c in form.items() if not part.squared}
        shared = {
            factor: sums.sum(keepdims=True)
            for factor, sums in plain.items()
            if not _varying(factor)
        }
        grouped = {factor: sums for factor, sums in plain.items() if factor not in shared}
        for sums, rows in ((shared, self.firsts[:1]), (grouped, self.firsts)):
            if sums:
                yield self._plate(sums, rows)
        for (factor, squared), coefficient in form.items():
            if squared:
                yield from self._squares(-factor, self.forms[squared], np.sqrt(-coefficient))

    def _squares(self, factor: Scalar, linear: _Form, weights: Any) -> Iterator[Plate]:
        """‖Xθ‖² = ‖Rθ‖², with R from X = QR. Unlike θᵀXᵀXθ, that loses no digits to cancellation.

        Gram-Schmidt takes out each group's own θ; what is left of X is pooled over the groups.
        """
        rows = len(self.group_of)
        x = {part.factor: np.broadcast_to(c, rows) * weights for part, c in linear.items()}
        own = [theta for theta in x if _varying(theta) or _varying(factor)]
        r: dict[Scalar, list[np.ndarray]] = {theta: [] for theta in x}
        for theta in own:
            norms = np.sqrt(self._by_group(x[theta] ** 2))
            direction = x.pop(theta)
            direction /= np.where(norms > 0, norms, 1.0)[self.group_of]
            for other in r:
                along = norms if other is theta else np.zeros(len(norms))
                if other in x:
                    along = self._by_group(direction * x[other])
                    x[other] -= along[self.group_of] * direction
                r[other].append(along)
        if own:
            columns = {theta: np.concatenate(parts) for theta, parts in r.items()}
            yield self._plate(columns, np.tile(self.firsts, len(own)), factor)
        if x:
            pooled = _triangular_factor(list(x.values()))
            yield self._plate(
                dict(zip(x, pooled.T, strict=True)), np.zeros(len(pooled), int), factor
            )

    def _plate(
        self,
        coefficients: dict[Scalar, np.ndarray],
        rows: np.ndarray,
        square_by: Scalar | None = None,
    ) -> Plate:
        templates = Templates()
        multiplier, *factors = templates.on_rows([square_by or 1.0, *coefficients], rows)
        body = total(map(MULTIPLY, map(templates.data, coefficients.values()), factors))
        body = body if square_by is None else multiplier * (body * body)
        return Plate.unnumbered(templates.adopt([body])[0], len(rows))
