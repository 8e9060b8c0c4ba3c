"""What `foreach` and `loop` go through. The compiler and the reference evaluator share it."""

from collections.abc import Callable, Iterable, Sequence

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.builtin import Faulty, size
from foppl.compiler.graph.values import Choice, Fault, Map, Value, Vector, describe
from foppl.grammar import core
from foppl.grammar.errors import FopplError, counted


def count_of(loop: core.Foreach | core.Loop, value: Value) -> int:
    assert loop.count
    try:
        return size(value, f"the count of `{type(loop).__name__.lower()}`")
    except Faulty as faulty:
        fault = faulty.fault
        if fault.span:
            raise fault.error() from None
        raise FopplError(fault.message, loop.count.span, fault.hint or "give it a number") from None


def columns_of(
    loop: core.Foreach, count: int | None, values: Sequence[Value], warn: Callable[[str], None]
) -> tuple[int, list[Iterable[Value]]]:
    """The number of rows, and the values that each name takes in turn."""
    collections = [_collection(*pair) for pair in zip(loop.bindings, values, strict=True)]
    lengths = [len(found) for found in collections if isinstance(found, Vector)]
    rows = count if count is not None else max(lengths, default=None)
    if rows is None:
        fault = next((found for found in collections if isinstance(found, Fault)), None)
        if fault and fault.span:
            raise fault.error()
        hint = "go through (keys m) or (vals m)"
        raise FopplError("this loop has no vector to go through", loop.span, hint)
    for (_, expression), found in zip(loop.bindings, collections, strict=True):
        if isinstance(found, Vector) and len(found) != rows:
            has = f"this vector has {counted(len(found), 'element')}"
            if count is None:
                hint = "give them one length, or give `foreach` a count"
                raise FopplError(f"{has}, and another has {rows}", expression.span, hint)
            if len(found) < rows:
                hint = "leave the count out to go through the whole vector"
                raise FopplError(f"{has}, but the count is {rows}", expression.span, hint)
            if found.origin:
                hint = f"leave the count out; to use only the first rows, write (take {rows} …)"
                message = f"{has} from the data, but the count is {rows}"
                raise FopplError(message, expression.span, hint)
            warn(f"{expression.span}: {has}, and `foreach` uses only the first {rows}")
    return rows, [_column(found, rows) for found in collections]


def _collection(binding: tuple[str, core.Expression], value: Value) -> Value:
    if isinstance(value, Choice):
        value = next((case for case in value.cases if isinstance(case, Vector | Map)), value)
    if isinstance(value, Vector | Map | Fault):
        return value
    message = f"this loop needs a vector, but is given {describe(value)}"
    return Fault(
        message, "to go through the numbers below n, write (range n)", span=binding[1].span
    )


def _column(collection: Value, rows: int) -> Iterable[Value]:
    if isinstance(collection, Vector):
        return collection.window(0, rows)
    return (BUILTINS["get"](collection, float(row)) for row in range(rows))
