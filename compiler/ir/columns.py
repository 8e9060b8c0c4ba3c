"""Expressions over an axis: one expression that stands for many rows, with columns as leaves."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeGuard

import numpy as np

from foppl.compiler.ir import nodes
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.nodes import DATA, INPUT, Node, Op, Scalar, walk
from foppl.compiler.ir.ranges import Range

# (EACH_ROW x rows). As a term it is the sum of x over the rows, and as an output it is them all.
EACH_ROW = Op("each-row")
AFTER_ROWS = Op("after-rows")  # the same, but x once, with the state that its scans end in

_SAMPLE = 1024  # entries, which are enough to tell most columns apart
_CHUNK = 65_536  # rows at a time as Python's floats


class Column(Node):
    """A constant for each row (DATA), or in a loop the slot that each row reads."""

    __slots__ = ("entries", "kind", "stride")

    def __init__(self, op: Op, entries: np.ndarray, kind: Callable[[Any], float] = float) -> None:
        super().__init__(op)
        self.entries = entries
        self.kind = kind  # makes an entry a value of the language
        self.stride: int | None = None  # between slots, if it is always the same
        if op is not DATA:
            step = int(entries[1] - entries[0]) if len(entries) > 1 else 0
            if len(entries) <= 2 or is_repeated(entries) or _has_stride(entries, step):
                self.stride = step


class Inputs(Node):
    """So many inputs in consecutive slots. `positions` picks the one for each row of an axis."""

    __slots__ = ("positions", "rows")

    def __init__(self, rows: int, positions: np.ndarray | slice = slice(None)) -> None:
        super().__init__(INPUT)
        self.rows, self.positions = rows, positions


def width_of(inputs: Iterable[Node]) -> int:
    return sum(node.rows if type(node) is Inputs else 1 for node in inputs)


def slots_among(inputs: Sequence[Node], chosen: Sequence[Node]) -> np.ndarray:
    """Those of the chosen inputs, in turn."""
    widths = np.array([x.rows if type(x) is Inputs else 1 for x in inputs], np.int64)
    position_of = {node: position for position, node in enumerate(inputs)}
    positions = np.array([position_of[node] for node in chosen], np.int64)
    counts, ends = widths[positions], np.cumsum(widths)[positions]
    return np.asarray(np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum()))


def _has_stride(entries: np.ndarray, step: int) -> bool:
    spans_it = entries[-1] - entries[0] == step * (len(entries) - 1)
    return bool(spans_it and (entries[1:] - entries[:-1] == step).all())


def repeated(entry: float, rows: int) -> np.ndarray:
    """It takes the memory of one entry."""
    return np.broadcast_to(entry, rows)


def is_repeated(entries: np.ndarray) -> bool:
    return entries.strides == (0,)


def bits_of(entries: np.ndarray) -> np.ndarray:
    """To compare by: 0 and -0 are equal, but dividing by them is not."""
    return entries.view(f"i{entries.itemsize}")


def are_all_same(entries: np.ndarray) -> bool:
    bits = bits_of(entries)
    return bool(bits[0] == bits[-1] and (is_repeated(entries) or (bits == bits[0]).all()))


class _LongKey:
    def __init__(self, entries: np.ndarray) -> None:
        self.entries = entries

    def __hash__(self) -> int:
        return hash(self.entries[:: len(self.entries) // _SAMPLE].tobytes())

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, _LongKey):
            return False
        a, b = self.entries, other.entries
        if is_repeated(a) and is_repeated(b) and len(a) == len(b):
            a, b = a[:1], b[:1]
        return a is b or np.array_equal(bits_of(a), bits_of(b))


def key_of(entries: np.ndarray) -> Hashable:
    """Equal for equal entries. A long column is not copied for it."""
    return entries.tobytes() if len(entries) <= 8 * _SAMPLE else _LongKey(entries)


def data_column(entries: np.ndarray, kind: Callable[[Any], float] = float) -> Scalar:
    """Of finite numbers. Rows that all agree give a constant."""
    if are_all_same(entries):
        return kind(entries[0])
    column = Column(DATA, entries, kind)
    whole = all((part == np.floor(part)).all() for part in (entries[:_SAMPLE], entries))
    column.range = Range(float(entries.min()), float(entries.max()), whole)
    return column


def is_loop(x: Scalar) -> TypeGuard[Node]:
    return isinstance(x, Node) and x.op in (EACH_ROW, AFTER_ROWS)


def rows_of(x: Scalar) -> int:
    """How many terms or outputs it stands for."""
    return int(x.args[1]) if is_loop(x) and x.op is EACH_ROW else 1  # type: ignore[arg-type]


def by_row(function: Callable[[Scalar], Scalar], x: Scalar) -> Scalar:
    """A function of each of the terms or outputs that `x` stands for."""
    return Node(x.op, (function(x.args[0]), x.args[1])) if is_loop(x) else function(x)


def is_data(x: Scalar) -> bool:
    return not isinstance(x, Node) or x.op is DATA


def _pairwise(function: np.ufunc) -> Callable[..., Any]:
    return lambda *args: reduce(function, args)


# Only those that give the very bits of `Op.fold`. NumPy's `log` may differ in the last, which the
# `floor` of it would turn into another number.
ON_ARRAYS: dict[Op, Callable[..., Any]] = {
    nodes.ADD: _pairwise(np.add),
    nodes.MULTIPLY: _pairwise(np.multiply),
    nodes.SUBTRACT: np.subtract,
    nodes.NEGATE: np.negative,
    nodes.divide: np.divide,
    nodes.BELOW: np.less,
    nodes.AT_MOST: np.less_equal,
    nodes.same: np.equal,
    nodes.differs: np.not_equal,
    nodes.BOTH: _pairwise(np.logical_and),
    nodes.EITHER: _pairwise(np.logical_or),
    nodes.WHERE: np.where,
    nodes.USUALLY: np.where,
    ops.absolute: np.fabs,
    ops.sqrt: np.sqrt,
    ops.remainder: np.fmod,
    ops.floor: lambda x: np.floor(x) + 0.0,  # the sum makes a zero positive, as `math` does
    ops.ceil: lambda x: np.ceil(x) + 0.0,
    ops.truncate: lambda x: np.trunc(x) + 0.0,
}


def fold_rows(op: Op, args: Sequence[Scalar]) -> Any:
    """The entries of an operation on columns and constants."""
    fold = op.fold
    assert fold
    if op in ON_ARRAYS:
        with np.errstate(all="ignore"):
            given = (x.entries if isinstance(x, Column) else float(x) for x in args)  # type: ignore[arg-type]
            return np.asarray(ON_ARRAYS[op](*given), float)
    is_defined = op.fold is op.expand  # by other operations, which may be quick on arrays
    if not is_defined:
        return map_rows(fold, args)
    value = folded(fold(*args))
    rows = next(len(x.entries) for x in args if isinstance(x, Column))
    return value.entries if isinstance(value, Column) else np.full(rows, value, float)


def map_rows(function: Callable[..., float], args: Sequence[Scalar]) -> np.ndarray:
    """A function of floats on each row, or on each value of one column that has few."""
    columns = [x for x in args if isinstance(x, Column)]
    entries, sample = columns[0].entries, columns[0].entries[:_SAMPLE]
    if len(columns) == 1 and 2 * len(np.unique(sample)) <= len(sample):
        values, rows = np.unique(bits_of(entries), return_inverse=True)
        calls = (
            [x if arg in columns else arg for arg in args] for x in values.view(float).tolist()
        )
        return np.array([function(*call) for call in calls], float)[rows]
    given: list[Any] = [x.entries if isinstance(x, Column) else x for x in args]
    whole, results = np.broadcast_arrays(*given), np.empty(len(entries))
    for start in range(0, len(entries), _CHUNK):
        part = slice(start, start + _CHUNK)
        results[part] = list(map(function, *(column[part].tolist() for column in whole)))
    return results


def folded(x: Scalar) -> Scalar:
    """With a column in place of each operation on data alone. Its entries may be NaN."""
    known: dict[Scalar, Scalar] = {}
    for node in walk([x]):
        args = tuple(map(known.get, node.args, node.args))
        if node.op.fold and all(map(is_data, args)) and Column in map(type, args):
            known[node] = Column(DATA, fold_rows(node.op, args))
        elif args != node.args:
            known[node] = node.with_args(args)
    return known.get(x, x)


def users_of(leaves: Callable[[Node], bool], candidates: Iterable[Node]) -> list[Node]:
    """The leaves among some nodes in topological order, and those that depend on one."""
    found: dict[Node, None] = {}
    for node in candidates:
        if leaves(node) or not found.keys().isdisjoint(node.args):
            found[node] = None
    return list(found)
