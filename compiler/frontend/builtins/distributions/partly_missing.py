"""A value of a multivariate normal or t in which some cells are missing.

The cells that are there are observed under their marginal distribution. Each missing cell is then
drawn given those before it, so one that nothing uses costs a fit nothing.
"""

from collections.abc import Callable
from typing import Any

from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.frontend.builtins.builtin import BUILTINS
from foppl.compiler.graph.alternatives import vector_of
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.ir.arrays import Array

_MVN, _BY_FACTOR, _T = map(FAMILIES.__getitem__, ("mvn", "mvn-cholesky", "multivariate-t"))


def is_incomplete(link: Value, value: Value) -> bool:
    if type(link) is not Distribution or type(value) is not Vector or link.fault:
        return False
    fits = link.family in (_MVN, _BY_FACTOR, _T) and len(value) == link.size
    return fits and 0 < sum(isinstance(cell, Nil) for cell in value) < link.size


def completed(
    link: Any,
    value: Any,
    observe: Callable[[Value, Vector], object],
    sample: Callable[[Value, int], Value],
) -> Vector:
    """The value with a draw in each gap. `sample` takes a cell's distribution and its index."""
    *df, mean, _ = link.args
    cells, means = value.to_list(), vector_of(mean)
    known = [i for i, cell in enumerate(cells) if not isinstance(cell, Nil)]
    gaps = [i for i, cell in enumerate(cells) if isinstance(cell, Nil)]
    block, factor = _arranged(link, known, gaps)
    seen, centre = (Vector([items[i] for i in known]) for items in (cells, means))
    observe(_call(_T.name if df else _MVN.name, *df, centre, block), seen)
    z = _call("mat-solve", _corner(factor, len(known)), _call("-", seen, centre))
    for k, i in enumerate(gaps, len(known)):
        row = _call("get", factor, float(k))
        loc = _call("+", means[i], _call("dot", _call("take", float(k), row), z))
        scale = _call("get", row, float(k))
        if df:
            degrees = _call("+", *df, float(k))
            spread = _call("sqrt", _call("/", _call("+", *df, _call("dot", z, z)), degrees))
            cells[i] = sample(_call("student-t", degrees, loc, _call("*", scale, spread)), i)
        else:
            cells[i] = sample(_call("normal", loc, scale), i)
        z = _call("concat", z, Vector([_call("/", _call("-", cells[i], loc), scale)]))
    return Vector(cells)


def _arranged(link: Distribution, known: list[int], gaps: list[int]) -> tuple[Value, Value]:
    """The covariance of the known cells, and the Cholesky factor of the whole with those first.

    All rows with the same gaps share them.
    """
    matrix = link.args[-1]
    assert isinstance(matrix, Array)
    memo: dict[Any, Any] = matrix.derived
    if (key := (link.family, *gaps)) not in memo:
        rows: Any = vector_of(matrix)
        if link.family is _BY_FACTOR:
            rows = _call("mat-mul", rows, _call("mat-transpose", rows))
        whole = Vector([Vector([rows[i][j] for j in known + gaps]) for i in known + gaps])
        memo[key] = _corner(whole, len(known)), _call("mat-cholesky", whole)
    arranged: tuple[Value, Value] = memo[key]
    return arranged


def _corner(matrix: Any, size: int) -> Value:
    if not isinstance(matrix, Vector):
        return matrix  # type: ignore[no-any-return]
    return Vector([_call("take", float(size), row) for row in matrix.window(0, size)])


def _call(name: str, *args: Value) -> Value:
    return BUILTINS[name](*args)
