"""Calls of native routines, whose operands and result are flat arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

from foppl.compiler.ir.arrays import TABLE, Array, derive, elements, is_constant, table
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.ir.operations import NAN

# Up to this size, scalar code runs at least twice as fast as calls do.
MAX_INLINE = 12


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class Routine(Op):
    """An operation that kernels do not see into. Its arguments are arrays, and then their sizes.

    The native routine `name` takes its `context`, the operands, the result and the sizes. Its
    adjoint, `name_adjoint`, also takes the adjoints of the operands and of the result, before the
    sizes. It adds to the operands', of which the first is null if that operand is constant. It may
    overwrite the result's, and is only called for a result that is finite.
    """

    operands: int
    length: Callable[..., Any]  # of the result, from the sizes
    work: Callable[..., Any]  # in operations of a vectorised loop, from the sizes
    inline: Callable[..., list[Scalar]] | None = None  # the result, from the elements and sizes
    max_inline: int = MAX_INLINE
    folds: bool = True  # a native routine can read what `inline` gives
    has_adjoint: bool = True
    context: str | None = "lapack"  # the symbol of a record that the kernel is linked with
    # Rows that differ only in the last operand can be one call. Its last two sizes are then the
    # number of rows, and the distance from one row's operand to the next.
    batches: bool = False

    def __call__(self, *args: Any) -> Scalar:
        """A fault in place of an operand gives one in place of the result."""
        arrays, sizes = args[: self.operands], list(map(int, args[self.operands :]))
        for array in arrays:
            if not isinstance(array, Array):
                return NAN
        if self.inline and (
            max(sizes) <= self.max_inline or (self.folds and all(map(has_constants, arrays[::-1])))
        ):
            return table(self.inline(*map(_numbers, arrays), *sizes))
        return RoutineCall(self, (*arrays, *map(float, sizes)), (self.length(*sizes),))


class RoutineCall(Array):
    __slots__ = ()

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        return self.op(*args)


def is_call(x: Scalar) -> TypeGuard[Node]:
    return isinstance(x, Node) and isinstance(x.op, Routine)


def has_constants(array: Array) -> bool:
    return array.op is TABLE and bool(derive(array, _are_constant))


def _are_constant(items: list[Scalar]) -> bool:
    return all(map(is_constant, items))


def _numbers(array: Array) -> tuple[Scalar, ...]:
    whole: Any = array if array.op is TABLE else array.derived.get(_numbers)
    if whole is None:
        whole = array.derived[_numbers] = table(elements(array, array.shape[0]))
    numbers: tuple[Scalar, ...] = whole.args
    return numbers
