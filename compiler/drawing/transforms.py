"""How some numbers follow from a column of data, if they are centred, scaled, logged or coded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foppl.compiler.drawing.names import short
from foppl.compiler.drawing.terms import Term, call, infix, number
from foppl.grammar.forms import Keyword

Transform = Callable[[Term], Term]

_TOLERANCE = 1e-9
_FUNCTIONS: list[tuple[Callable[[np.ndarray], np.ndarray], Transform]] = [
    (np.positive, lambda x: x),
    (np.log, lambda x: call("log", [x])),
    (np.log1p, lambda x: call("log1p", [x])),
    (np.sqrt, lambda x: call("sqrt", [x])),
    (np.square, lambda x: infix("pow", [x, number(2)])),
]


def is_recoding(cells: Sequence[Any], positions: Sequence[float]) -> bool:
    """Whether each value has a position of its own. Only values that repeat can show it."""
    if not all(isinstance(cell, float | bool | str | Keyword) for cell in cells):
        return False
    return (
        len(set(cells))
        == len(set(positions))
        == len(set(zip(cells, positions, strict=True)))
        < len(cells)
    )


def may_be_transformed(cells: list[Any]) -> bool:
    """Whether some cells, in the order of what they became, rise or fall, or their sizes do."""
    numbers = [cell for cell in cells if isinstance(cell, float | bool)]
    return any(x == sorted(x) or x[::-1] == sorted(x) for x in (numbers, list(map(abs, numbers))))


def transform_of(cells: Sequence[Any], entries: Sequence[float]) -> Transform | None:
    if all(isinstance(cell, str | Keyword) for cell in cells):
        return _indicator(cells, entries)
    if not all(isinstance(cell, float | bool) for cell in cells):
        return None
    x, y = np.array(cells, float), np.array(entries, float)
    with np.errstate(all="ignore"):
        for function, written in _FUNCTIONS:
            if linear := _linear(function(x), y):
                return lambda term: linear(written(term))
    return None


def _indicator(cells: Sequence[str | Keyword], entries: Sequence[float]) -> Transform | None:
    level = next((cell for cell, entry in zip(cells, entries, strict=True) if entry), "")
    if any(entry != (cell == level) for cell, entry in zip(cells, entries, strict=True)):
        return None
    word = Term(short(level.name if isinstance(level, Keyword) else level))
    return lambda term: infix("=", [term, word])


def _linear(x: np.ndarray, y: np.ndarray) -> Transform | None:
    """y = (x − centre)/scale. Each of the two that is not trivial takes a value to fix it, and
    there must be more to check it by."""
    lo, hi = x.argmin(), x.argmax()
    scale = (x[hi] - x[lo]) / (y[hi] - y[lo])
    centre = x[lo] - y[lo] * scale
    rounding = _TOLERANCE * np.abs(x).max()
    if not (
        np.isfinite([scale, centre]).all()
        and scale
        and (abs(y * scale + centre - x) <= rounding).all()
    ):
        return None
    is_centred, is_scaled = abs(centre) > rounding, abs(scale - 1) > _TOLERANCE
    if len(set(x)) < max(2, 2 * (int(is_centred) + int(is_scaled))):
        return None

    def written(term: Term) -> Term:
        if is_centred:
            term = infix("-" if centre > 0 else "+", [term, number(_rounded(abs(centre)))])
        if is_scaled and abs(scale) < 1 and _rounded(1 / scale).is_integer():
            return infix("*", [number(_rounded(1 / scale)), term])
        return infix("/", [term, number(_rounded(scale))]) if is_scaled else term

    return written


def _rounded(x: float) -> float:
    return float(f"{x:.8g}")
