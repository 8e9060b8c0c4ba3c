"""A FOPPL program or a Python model as something to build again, on other data."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.forward import ForwardBuilder, build_forward
from foppl.compiler.frontend.statistics import Place, Statistics, afresh, of_statistics
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import plain_numbers
from foppl.compiler.graph.values import Map, Statistic, Value, Vector
from foppl.grammar import core
from foppl.grammar.errors import FopplError
from foppl.predicting.tables import Values
from foppl.python.calls import Call, as_data, columns_of
from foppl.python.places import calls, origin
from foppl.python.recording import Recorder
from foppl.runtime.runs import to_python
from foppl.runtime.storage.constant_data import by_path


class Model(Protocol):
    data: Values  # the new data, with a name such as `frame.x` for each entry of a map
    remedy: str  # for rows that do not keep their distributions

    def build(self, data: Values, statistics: Statistics) -> Graph: ...


class Program:
    remedy = (
        "let a row depend on a whole column only through numbers such as its `mean`, and index by"
        " `codes` without arithmetic; or fit again, with the new rows added and their"
        " outcomes empty"
    )

    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self._program, self._given, self.data = program, data, by_path(data)

    def build(self, data: Values, statistics: Statistics) -> Graph:
        values = {name: _from_paths(x, name, data) for name, x in self._given.items()}
        graph = build_forward(self._program, values, statistics)
        graph.data = values
        return graph


def _entries_under(path: str, data: Values) -> list[str]:
    return [name.removeprefix(f"{path}.") for name in data if name.startswith(f"{path}.")]


def _from_paths(like: Value, path: str, data: Values) -> Value:
    if path in data or not isinstance(like, Map):
        return data.get(path, like)
    entries = {key: _from_paths(x, f"{path}.{key}", data) for key, x in like.to_dict().items()}
    lacking = (key for key in _entries_under(path, data) if key.partition(".")[0] not in like)
    return Map({**entries, **{key: data[f"{path}.{key}"] for key in lacking}})


class Function:
    remedy = (
        "work out what comes from a whole column with foppl.math, which keeps it as in the fit:"
        " mean, sd, min, max, count, levels, codes and the rest, in place of NumPy's or pandas's"
    )

    def __init__(self, call: Call, replaced: Mapping[str, Any] | None = None) -> None:
        """`replaced` has arguments in place of the call's own. Then the others are the fit's."""
        self._call, self._arguments = call, {**call.arguments, **(replaced or {})}
        self.data = by_path(call.data if replaced is None else as_data(replaced))

    def build(self, data: Values, statistics: Statistics) -> Graph:
        arguments = {name: self._like(x, name, data) for name, x in self._arguments.items()}
        bound = self._call.bound(arguments)
        run = self._call.run
        assert run
        try:
            return statistics.run(lambda: run(bound, _Recorder(arguments, statistics)))
        except FopplError:
            raise
        except Exception as error:
            message = f"the model fails on the fit's rows followed by the new ones: {error}"
            raise FopplError(message, origin(error), self.remedy) from error

    def _like(self, argument: Any, path: str, data: Values) -> Any:
        """Its value in the data, in the type that it has."""
        if (columns := columns_of(argument)) is not None:
            known = set(map(str, columns))
            columns |= {
                key: None
                for key in _entries_under(path, data)
                if key.partition(".")[0] not in known
            }
            return _frame_like(
                argument,
                {
                    key: self._like(column, f"{path}.{key}", data)
                    for key, column in columns.items()
                    if isinstance(argument, Mapping) or f"{path}.{key}" in data
                },
            )
        if path not in data or (
            data[path] is self.data.get(path) and not hasattr(argument, "iloc")
        ):
            return argument
        value = data[path]
        return (
            _column_like(argument, value) if isinstance(value, Vector) else to_python(afresh(value))
        )


def _frame_like(frame: Any, columns: dict[Any, Any]) -> Any:
    if isinstance(frame, Mapping):
        return columns
    return getattr(frame, "from_pydict", type(frame))(columns)


def _column_like(column: Any, value: Vector) -> Any:
    if isinstance(column, list | tuple | range):
        return to_python(value)
    array = _as_array(value, getattr(getattr(column, "dtype", None), "kind", "f"))
    if hasattr(column, "iloc"):
        return _pandas_like(column, array)
    if hasattr(column, "to_list"):  # Polars
        return (
            type(column)(column.name, array if array.dtype != object else array.tolist()).cast(
                column.dtype, strict=False
            )
            if array.dtype == object
            else type(column)(column.name, array)
        )
    is_time = isinstance(column, np.ndarray) and column.dtype.kind == "M"
    return array.astype(column.dtype) if is_time else array


def _as_array(value: Vector, kind: str) -> np.ndarray:
    """Whole numbers are integers unless the argument has floats, so that they can index."""
    numbers = plain_numbers(value)
    if numbers is None:
        cells = np.array(to_python(value), object)
        kinds = set(map(type, cells.flat))
        if kinds == {bool}:
            return cells.astype(bool)
        if not kinds <= {int, float, bool, type(None)}:
            return cells
        numbers = cells.astype(float)
    is_whole = kind in "iu" and np.isfinite(numbers).all() and not (numbers % 1).any()
    return numbers.astype(int) if is_whole else numbers.copy()


def _pandas_like(column: Any, array: np.ndarray) -> Any:
    series = type(column)(array, name=column.name)
    if hasattr(column.dtype, "categories"):
        has_all = series.dropna().isin(column.dtype.categories).all()
        return series.astype(column.dtype if has_all else "category")
    if array.dtype == object:
        with suppress(TypeError, ValueError):
            return series.astype(column.dtype) if column.notna().any() else series
    return series


class _Recorder(ForwardBuilder, Recorder):
    def __init__(self, arguments: Mapping[str, Any], statistics: Statistics) -> None:
        super().__init__(arguments)
        self._statistics, self._times = statistics, Counter[Place]()

    def drops_observed_values(self) -> bool:
        return not self.uses_observed_values

    def apply(self, name: str, *args: Value) -> Value:
        function = BUILTINS[name].apply
        if Vector in map(type, args):
            place = Place(name, None, tuple(calls()))
            self._times[place] += 1
            value = self._statistics.call(place, (self._times[place],), function, args)
        elif any(isinstance(x, Statistic) for x in args) and all(
            isinstance(x, float) for x in args
        ):
            value = of_statistics(function, args)
        else:
            value = function(*args)
        return _Number(value, value.afresh) if isinstance(value, Statistic) else value


def _on_both(function: Callable[[float, float], float], is_reflected: bool = False) -> Any:
    def method(self: Statistic, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        pairs = (float(self), float(other)), (self.afresh, afresh(other))
        return _Number(*(function(*pair[:: -1 if is_reflected else 1]) for pair in pairs))

    return method


class _Number(Statistic):
    """A statistic in Python, where `int` is what makes a number a size."""

    __slots__ = ()

    def __int__(self) -> int:
        return int(self.afresh)

    __add__, __radd__ = _on_both(operator.add), _on_both(operator.add, True)
    __sub__, __rsub__ = _on_both(operator.sub), _on_both(operator.sub, True)
    __mul__, __rmul__ = _on_both(operator.mul), _on_both(operator.mul, True)
    __floordiv__ = _on_both(operator.floordiv)
