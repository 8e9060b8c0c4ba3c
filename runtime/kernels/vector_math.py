"""`exp`, `log` and their kin in plain arithmetic, so that a loop can take several rows at once.

Each is within a few units in the last place, and exact at ±Inf, NaN and the subnormals' edges.
"""

import math
import struct
from collections.abc import Callable, Sequence

from foppl.compiler.symbolic import operations as ops
from foppl.compiler.symbolic.nodes import Node, Op, Scalar, all_of, divide, same, where

FUSED = Op("multiply-add", lambda a, b, c: a * b + c, "@llvm.fmuladd")
# These work on a double's bits. A constant argument is the double that has the wanted bits.
BITS_ADD = Op("bits-add", llvm="bits add")
BITS_AND = Op("bits-and", llvm="bits and")
BITS_OR = Op("bits-or", llvm="bits or")
BITS_LEFT = Op("bits-left", llvm="bits shl")
BITS_RIGHT = Op("bits-right", llvm="bits lshr")

_LOG_2_HIGH, _LOG_2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number, and leaves that in the low bits
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def _with_bits(bits: int) -> float:
    return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


def _bitwise(op: Op, x: Scalar, bits: int) -> Node:
    return Node(op, (x, _with_bits(bits)))


def _estrin(x: Scalar, coefficients: Sequence[Scalar]) -> Scalar:
    """A polynomial, constant term first, with short chains of dependent steps."""
    while len(coefficients) > 1:
        low, high = coefficients[::2], coefficients[1::2]
        paired = [FUSED(b, x, a) for a, b in zip(low, high, strict=False)]
        coefficients, x = [*paired, *low[len(high) :]], x * x
    return coefficients[0]


def _power_of_two(whole: Scalar) -> Scalar:
    return _bitwise(BITS_LEFT, whole + (_ROUNDER + 1023), 52)


def _reduced(x: Scalar, least: float) -> tuple[Scalar, Scalar, Scalar]:
    """exp(x) as (1 + small) × a × b. Two powers of two reach both the subnormals and Inf."""
    x = where(x < least, least, where(x > 710.0, 710.0, x))
    k = FUSED(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    r = FUSED(k, -_LOG_2_LOW, FUSED(k, -_LOG_2_HIGH, x))
    small = FUSED(r * r, _estrin(r, [1 / math.factorial(n) for n in range(2, 14)]), r)
    half = FUSED(k, 0.5, _ROUNDER) - _ROUNDER
    return small, _power_of_two(half), _power_of_two(k - half)


def _exp(x: Scalar) -> Scalar:
    small, a, b = _reduced(x, -746.0)
    return FUSED(small, a, a) * b


def _expm1(x: Scalar) -> Scalar:
    small, a, b = _reduced(x, -40.0)
    return where(x > 40.0, FUSED(small, a, a) * b, FUSED(small, a * b, a * b - 1.0))


def _log(x: Scalar) -> Scalar:
    subnormal = x < 2.0**-1022
    # The offset moves the mantissa's range from [1, 2) to [√½, √2).
    offset = _bitwise(BITS_ADD, where(subnormal, x * 2.0**54, x), (1023 << 52) - _ROOT_HALF_BITS)
    biased = Node(BITS_OR, (_bitwise(BITS_RIGHT, offset, 52), 2.0**52))
    k = biased - where(subnormal, 2.0**52 + 1023 + 54, 2.0**52 + 1023)
    f = _bitwise(BITS_ADD, _bitwise(BITS_AND, offset, (1 << 52) - 1), _ROOT_HALF_BITS) - 1.0
    s = divide(f, 2.0 + f)  # log(1 + f) = 2 atanh(s), and 2s = f - sf
    series = (s * s) * _estrin(s * s, [2 / n for n in range(3, 23, 2)])
    value = FUSED(k, _LOG_2_HIGH, FUSED(s, series - f, FUSED(k, _LOG_2_LOW, f)))
    special = where(same(x, 0.0), -ops.INF, where(x > 0, x, ops.NAN))
    return where(all_of(x > 0, x < ops.INF), value, special)


def _log1p(x: Scalar) -> Scalar:
    rounded = 1.0 + x
    lost = divide(x - (rounded - 1.0), rounded)
    return _log(rounded) + where(same(lost, lost), lost, 0.0)


def _tanh(x: Scalar) -> Scalar:
    grown = _expm1(-2.0 * ops.absolute(x))
    magnitude = divide(-grown, grown + 2.0)
    return where(x < 0, -magnitude, magnitude)


VECTOR_FORMS: dict[Op, Callable[[Scalar], Scalar]] = {
    ops.exp: _exp,
    ops.expm1: _expm1,
    ops.LOG: _log,
    ops.log1p: _log1p,
    ops.tanh: _tanh,
}
