"""NumPy's functions on random values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foppl.compiler.frontend.builtins.broadcasting import from_grid, to_grid
from foppl.compiler.graph.values import Value, Vector
from foppl.python.expressions import (
    Expression,
    applied,
    call,
    each,
    exposed,
    is_long_and_flat,
    lifted,
    where,
)
from foppl.python.recording import builtin_named, refusal

_SAME_NAMES = "floor ceil sqrt cbrt exp expm1 log log1p log10 sin cos tan sinh cosh tanh erf logit"
# By the ufunc's name, so that SciPy's are known without importing it.
_BUILTINS = {
    **{name: name for name in _SAME_NAMES.split()},
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "matmul": "mat-mul"},
    **{"negative": "-", "positive": "+", "reciprocal": "/", "power": "pow", "float_power": "pow"},
    **{"remainder": "mod", "fmod": "rem", "absolute": "abs", "fabs": "abs", "sign": "signum"},
    **{"trunc": "int", "minimum": "min", "maximum": "max", "expit": "sigmoid", "gammaln": "lgamma"},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
}
_UFUNCS: dict[str, Callable[..., Any]] = {
    **{ufunc: partial(call, name) for ufunc, name in _BUILTINS.items()},
    **dict.fromkeys(["logical_not", "invert"], partial(each, "not")),
    **dict.fromkeys(["logical_and", "bitwise_and"], lambda a, b: where(a, _holds(b), False)),
    **dict.fromkeys(["logical_or", "bitwise_or"], lambda a, b: where(a, True, _holds(b))),
    **dict.fromkeys(
        ["logical_xor", "bitwise_xor"], lambda a, b: each("not=", _holds(a), _holds(b))
    ),
    "equal": partial(each, "="),
    "not_equal": partial(each, "not="),
    "square": lambda x: x * x,
    "floor_divide": lambda a, b: call("round", (a - call("mod", a, b)) / b),
    "exp2": partial(call, "pow", 2.0),
    "log2": lambda x: np.log(x) / np.log(2),
    "hypot": lambda a, b: np.sqrt(np.square(a) + np.square(b)),
    "logaddexp": lambda a, b: _along("log-sum-exp", np.stack(np.broadcast_arrays(a, b)), 0),
    "ndtr": lambda x: call("cdf", call("normal", 0.0, 1.0), x),
}


def _holds(x: Any) -> Any:
    return each("not=", x, 0.0)


def _unsupported(name: str) -> Exception:
    return refusal(f"{name} does not work on random values", "see what foppl.math has")


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], options: Any) -> Any:
    if "out" in options:
        message = "a NumPy array cannot be changed in place to hold random values"
        raise refusal(message, "write a = a + b for a += b")
    if ufunc.__name__ not in _UFUNCS or (options and method == "__call__"):
        raise _unsupported(f"`{ufunc.__name__}`" + " with options" * bool(options))
    if method == "__call__":
        return _UFUNCS[ufunc.__name__](*args)
    return _on_objects(getattr(ufunc, method), args, options)


def _along(name: str, array: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """Apply a built-in of a vector to all the elements, or to each line along an axis."""

    def apply(value: Value) -> Value:
        if is_long_and_flat(value) and axis in (None, 0, -1) and not keepdims:
            return builtin_named(name)(value)
        grid = to_grid(value, name)
        lines = grid.ravel() if axis is None else np.moveaxis(grid, axis, -1)
        results = np.empty(lines.shape[:-1], object)
        for place in np.ndindex(results.shape):
            results[place] = builtin_named(name)(Vector(lines[place].tolist()))
        if keepdims:
            results = np.expand_dims(results, tuple(range(grid.ndim)) if axis is None else axis)
        return from_grid(results[()])

    return applied(apply, array)


def _cumsum(array: Any, axis: int | None = None) -> Any:
    sums = _along("cumsum", array, axis)
    return np.moveaxis(sums, -1, axis or 0) if sums.ndim > 1 else sums


def _variance(array: Any, axis: int | None = None, *, ddof: float = 0) -> Any:
    """With `ddof` 0 or 1 this uses no count, which in a prediction would include the fit's rows."""
    if ddof == 1:
        return _along("sd", array, axis) ** 2
    deviations = array - _along("mean", array, axis, keepdims=True)
    count = array.size if axis is None else array.shape[axis]
    return _along("mean", deviations * deviations, axis) * (count / (count - ddof))


def _average(array: Any, axis: int | None = None, weights: Any = None) -> Any:
    if weights is None:
        return _along("mean", array, axis)
    if np.ndim(array) > 1:
        return _on_objects(np.average, (array, axis, weights), {})
    return call("dot", array, weights) / call("sum", weights)


def _clip(x: Any, lo: Any, hi: Any) -> Any:
    above = x if lo is None else call("max", x, lo)
    return above if hi is None else call("min", above, hi)


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{getattr(np, name): partial(_along, name) for name in ("sum", "mean", "prod", "min", "max")},
    np.amin: partial(_along, "min"),
    np.amax: partial(_along, "max"),
    np.cumsum: _cumsum,
    np.average: _average,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
    np.where: where,
    np.clip: _clip,
    np.dot: lambda a, b: call("mat-mul" if np.ndim(a) and np.ndim(b) else "*", a, b),
    np.linalg.cholesky: partial(call, "mat-cholesky"),
    np.linalg.solve: partial(call, "mat-solve"),
    np.linalg.inv: lambda a: call("mat-solve", a, np.eye(len(a))),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(a.grid, axis),
}


def call_function(function: Callable[..., Any], args: tuple[Any, ...], options: Any) -> Any:
    try:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*args, **options)
        return _on_objects(function, args, options)
    except TypeError:
        raise _unsupported(f"this use of `np.{function.__name__}`") from None
    except ValueError as error:
        raise refusal(f"`np.{function.__name__}` fails: {error}") from None


def _on_objects(function: Callable[..., Any], args: tuple[Any, ...], options: Any) -> Any:
    """Let NumPy run the function on arrays of objects, which suits any that only moves elements or
    does arithmetic.
    """
    result = function(*_as_objects(args), **{k: _as_objects(x) for k, x in options.items()})
    if isinstance(result, list | tuple):
        return [exposed(lifted(part)) for part in result]
    return exposed(lifted(result))


def _as_objects(thing: Any) -> Any:
    if isinstance(thing, list | tuple):
        return type(thing)(map(_as_objects, thing))
    return np.asarray(thing) if isinstance(thing, Expression) else thing
