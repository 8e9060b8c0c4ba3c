"""The language's values as Python sees them: operators and indexes call the built-ins."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.axes.elementwise import is_flat
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.broadcasting import broadcast, from_grid, to_grid
from foppl.compiler.frontend.builtins.builtin import Faulty
from foppl.compiler.frontend.lints import is_vector_of_tests
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.cells import DataColumn, Missing
from foppl.compiler.graph.items import vector_of_numbers
from foppl.compiler.graph.values import Choice, Fault, Keyed, Map, Value, Vector, describe
from foppl.compiler.ir.nodes import Node
from foppl.data.values import as_value
from foppl.python.places import caller
from foppl.python.recording import RECORDER, builtin_named, refusal


def lifted(thing: Any, name: str | None = None) -> Value:
    """A Python object as a value of the language. Messages about its cells call it `name`."""
    if type(thing) is Expression:
        if thing.recorder not in (None, RECORDER.get()):
            message = "this value belongs to a model that has already been built"
            raise refusal(
                message, "make it anew inside the function, or read it from the posterior"
            )
        return thing.value
    if isinstance(thing, float) and thing == thing:
        return float(thing) if isinstance(thing, np.generic) else thing  # a code keeps its levels
    if _is_of_objects(thing):
        items = np.asarray(thing).tolist()
        thing = items if _holds_expressions(items) else thing
    if _holds_expressions(thing):
        if isinstance(thing, Mapping):
            return BUILTINS["hash-map"](*(lifted(x) for entry in thing.items() for x in entry))
        return (
            Vector(list(map(lifted, thing))) if isinstance(thing, list | tuple) else lifted(thing)
        )
    recorder = RECORDER.get()
    argument = recorder.argument_names.get(id(thing)) if recorder else None
    value = as_value(thing, DataColumn(argument or name or "a value"))
    if recorder and argument:
        recorder.data[argument] = value
    return value


def _is_of_objects(thing: Any) -> bool:
    if hasattr(thing, "iloc"):  # pandas, which gives `frame @ b` as a series of objects
        thing = np.asarray(thing.iloc[:1])
    return isinstance(thing, np.ndarray) and thing.dtype == object


def _holds_expressions(thing: Any) -> bool:
    if isinstance(thing, Mapping):
        thing = list(thing.values())
    if not isinstance(thing, list | tuple):
        return type(thing) is Expression
    return not set(map(type, thing)) <= {float, int} and any(map(_holds_expressions, thing))


def is_long_and_flat(value: Value) -> bool:
    """Whether a vector may be kept as one expression, and so should not be taken apart."""
    return type(value) is Vector and len(value) >= vertex_arrays.MIN_ROWS and is_flat(value)


def exposed(value: Value) -> Any:
    """A value as a Python object. A fault is raised at once, as Python's own are."""
    if type(value) is Keyed:
        hint = "sample an index from dist.discrete(weights), then use foppl.math.get(values, index)"
        raise refusal("in a Python model `categorical` takes weights, and no mapping", hint)
    if isinstance(value, Node | Vector | Choice):
        if type(value) is Distribution and value.fault and not value.fault.span:
            value.fault.span = caller()
        return Expression(value)
    if isinstance(value, Fault):
        raise refusal(value.message, value.hint)
    if isinstance(value, Map):
        return {key: exposed(item) for key, item in value.to_dict().items()}
    return None if isinstance(value, Missing) else value


def applied(function: Callable[..., Value], *args: Any) -> Any:
    try:
        return exposed(function(*map(lifted, args)))
    except Faulty as faulty:
        return exposed(faulty.fault)


def call(name: str, *args: Any) -> Any:
    return applied(builtin_named(name), *args)


def each(name: str, *args: Any) -> Any:
    """Call a built-in on each element, where by itself it would take a vector whole."""
    return applied(lambda *values: broadcast(name, BUILTINS[name].apply, values), *args)


def where(test: Any, then: Any, otherwise: Any) -> Any:
    """The `if` of random values: element by element, between numbers or distributions."""
    return call("where", test, then, otherwise)


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _method(function), lambda self, other: function(other, self)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


class Expression:
    """A random number, a distribution, or an array of them. It never changes."""

    __slots__ = ("_grid", "recorder", "value")
    __pandas_priority__ = 5000  # a series leaves its operators to this class

    def __init__(self, value: Value) -> None:
        self.value, self.recorder = value, RECORDER.get()
        self._grid: np.ndarray | None = None

    __add__, __radd__ = _both_ways(partial(call, "+"))
    __sub__, __rsub__ = _both_ways(partial(call, "-"))
    __mul__, __rmul__ = _both_ways(partial(call, "*"))
    __truediv__, __rtruediv__ = _both_ways(partial(call, "/"))
    __mod__, __rmod__ = _both_ways(partial(call, "mod"))
    __pow__, __rpow__ = _both_ways(partial(call, "pow"))
    __matmul__, __rmatmul__ = _both_ways(partial(call, "mat-mul"))
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide)
    __and__, __rand__ = _both_ways(np.logical_and)
    __or__, __ror__ = _both_ways(np.logical_or)
    __xor__, __rxor__ = _both_ways(np.logical_xor)
    __invert__ = _method(np.logical_not)
    __neg__, __pos__, __abs__ = (_method(partial(call, name)) for name in ("-", "+", "abs"))
    __lt__, __le__ = _method(partial(call, "<")), _method(partial(call, "<="))
    __gt__, __ge__ = _method(partial(call, ">")), _method(partial(call, ">="))
    __eq__, __ne__ = _method(partial(each, "=")), _method(partial(each, "not="))
    log_prob, cdf = _method(partial(call, "log-prob")), _method(partial(call, "cdf"))
    sum, mean, prod, cumsum = map(_method, (np.sum, np.mean, np.prod, np.cumsum))
    min, max, std, var = map(_method, (np.min, np.max, np.std, np.var))
    dot, ravel, flatten = map(_method, (np.dot, np.ravel, np.ravel))

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    @property
    def grid(self) -> np.ndarray:
        if self._grid is None:
            try:
                self._grid = to_grid(lifted(self), "an array")
            except Faulty:
                raise refusal("the rows of this array differ in length") from None
        return self._grid

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self),) if is_long_and_flat(lifted(self)) else self.grid.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return exposed(from_grid(self.grid.T)) if self.ndim > 1 else self

    def _vector(self) -> Vector:
        value = lifted(self)
        if not isinstance(value, Vector):
            hint = "for an array of latents, give `foppl.sample` a shape"
            raise refusal(f"{describe(value)} has no elements", hint)
        return value

    def __len__(self) -> int:
        return len(self._vector())

    def __iter__(self) -> Iterator[Any]:
        return map(exposed, self._vector())

    def __getitem__(self, key: Any) -> Any:
        items, keys = self._vector(), key if isinstance(key, tuple) else (key,)
        if type(key) is int or isinstance(key, float | np.integer):
            return call("get", self, key + len(items) if -len(items) <= key < 0 else key)
        if _holds_expressions(keys) or any(isinstance(part, float) for part in keys):
            return applied(partial(_fetched, keys=keys), self)
        try:
            return exposed(self._taken(key))
        except (IndexError, TypeError) as error:
            hint = "indexes are whole numbers from 0; `foppl.math.codes` numbers a category"
            raise refusal(f"this index does not fit: {error}", hint) from None

    def _taken(self, key: Any) -> Value:
        """The elements at a constant index. NumPy finds the positions, and many are one gather."""
        positions = np.arange(self.size).reshape(self.shape)[key]
        is_long = positions.size >= vertex_arrays.MIN_ROWS or is_long_and_flat(self.value)
        if positions.ndim != 1 or not is_long:
            return from_grid(self.grid[key])
        flat = self._vector() if self.ndim == 1 else from_grid(self.grid.ravel())
        return BUILTINS["get"](flat, vector_of_numbers(positions.astype(float)))

    def __setitem__(self, key: Any, item: Any) -> NoReturn:
        raise refusal("an array of random values cannot be changed", "collect them in a list")

    def __bool__(self) -> NoReturn:
        raise refusal(
            "Python cannot branch on a random value, since the function runs only once",
            "use foppl.where(test, a, b); for and, or, not and max use &, |, ~ and np.maximum",
        )

    def __float__(self) -> NoReturn:
        raise refusal(
            "a random value has no number while the model is being built",
            "use NumPy's functions or foppl.math, not `math`; collect random values in a list",
        )

    def __index__(self) -> NoReturn:
        raise refusal(
            "a random value cannot be a count, or index a list or a NumPy array",
            "fetch with foppl.math.get(items, index)",
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """Constants as numbers, so that codes can index NumPy's arrays. The rest are objects."""
        items = list(map(exposed, self.grid.flat))
        if all(isinstance(item, float) for item in items):
            numbers = np.array(items).reshape(self.shape)
            return np.asarray(numbers, dtype or (float if (numbers % 1).any() else int))
        return np.asarray(np.fromiter(items, object, len(items)).reshape(self.shape), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        from foppl.python.numpy_functions import call_ufunc

        return call_ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        from foppl.python.numpy_functions import call_function

        return call_function(function, args, options)

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, `np.exp` calls the method `exp` of each."""
        if isinstance(ufunc := vars(np).get(name), np.ufunc):
            return partial(ufunc, self)
        raise AttributeError(f"a random value has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<foppl: {describe(self.value)}>"


def _fetched(items: Value, keys: tuple[Any, ...]) -> Value:
    """Index as NumPy does, by slices and by one run of indexes that may be random."""
    if not keys or isinstance(items, Fault):
        return items
    if isinstance(keys[0], slice) and isinstance(items, Vector):
        return Vector([_fetched(item, keys[1:]) for item in items.to_list()[keys[0]]])
    count = next((i for i, key in enumerate(keys) if isinstance(key, slice)), len(keys))
    indexes, slices = keys[:count], keys[count:]
    is_plain = all(key is not None and key is not ... for key in indexes)
    if not (count and is_plain and all(isinstance(key, slice) for key in slices)):
        raise refusal("this index is too intricate for a random value", "take one axis at a time")

    def fetch(*positions: Value) -> Value:
        found: Value = items
        for position in positions:
            found = BUILTINS["get"](found, position)
        return _fetched(found, slices)

    positions = list(map(lifted, indexes))
    if any(map(is_vector_of_tests, positions)):
        raise refusal("a mask that is random would give an array of random size", "use foppl.where")
    return broadcast("get", fetch, positions)
