"""A FOPPL program or a Python model as something to build again, on other data."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.forward import ROWS_AS_WRITTEN, ForwardBuilder, Place, build_forward
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Statistic, Value, Vector
from foppl.grammar import core
from foppl.grammar.errors import FopplError
from foppl.predicting.arguments import argument_like
from foppl.predicting.operands import (
    ARITHMETIC,
    Operation,
    Operations,
    changed_operands,
    has_changed_constant,
)
from foppl.predicting.statistics import Kept, Noted, Statistics, afresh
from foppl.predicting.tables import Values, at_path
from foppl.python.calls import Call, as_data
from foppl.python.places import calls, origin
from foppl.python.recording import Recorder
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
        values = {name: at_path(name, data, x) for name, x in self._given.items()}
        rows = {name: x for name, x in data.items() if name == ROWS_AS_WRITTEN}
        graph = statistics.run(lambda: build_forward(self._program, values | rows, statistics))
        graph.data = values
        return graph


class Function:
    remedy = (
        "work out what comes from a whole column with foppl.math, which keeps it as in the fit:"
        " mean, sd, min, max, count, levels, codes and the rest, in place of `len`, NumPy or pandas"
    )

    def __init__(self, call: Call, replaced: Mapping[str, Any] | None = None) -> None:
        """`replaced` has arguments in place of the call's own. Then the others are the fit's."""
        self._call, self._arguments = call, {**call.arguments, **(replaced or {})}
        self.data = by_path(call.data if replaced is None else as_data(replaced))
        self.uses_observed_values = False
        self._fitted: Operations = {}  # those of the last run on the fit's data
        self._result: Value = None  # and its result

    def build(self, data: Values, statistics: Statistics) -> Graph:
        run = self._call.run
        assert run
        operations: dict[Place, list[Operation]] = defaultdict(list)

        def attempt() -> Graph:
            own = {k: argument_like(x, k, data, self.data) for k, x in self._arguments.items()}
            operations.clear()
            graph = run(self._call.bound(own), recorder := _Recorder(own, statistics, operations))
            self.uses_observed_values = recorder.uses_observed_values
            return graph

        try:
            graph = statistics.run(attempt)
        except FopplError:
            raise
        except Exception as error:
            message = f"the model fails on the fit's rows followed by the new ones: {error}"
            raise FopplError(message, origin(error), self.remedy) from error
        if isinstance(statistics, Noted) and statistics.is_as_written:
            self._fitted, self._result = operations, graph.rolled.value
        elif isinstance(statistics, Kept) and statistics.is_as_written:
            message = "a number here comes from the fit's rows and the new ones together"
            for place in changed_operands(self._fitted, operations, graph):
                raise FopplError(message, place.spans[0], self.remedy)
            if has_changed_constant(self._result, graph.rolled.value):
                raise FopplError(message, graph.result_span, self.remedy)
        return graph


class _Recorder(ForwardBuilder, Recorder):
    def __init__(
        self, arguments: Mapping[str, Any], statistics: Statistics, operations: Operations
    ) -> None:
        super().__init__(arguments)
        self._operations = operations
        self._statistics, self._times = statistics, Counter[Place]()

    def drops_observed_values(self) -> bool:
        return not self.uses_observed_values

    def apply(self, name: str, *args: Value) -> Value:
        function = BUILTINS[name].apply
        if Vector in map(type, args):
            place = Place(name, None, tuple(calls()))
            self._times[place] += 1
            value = self._statistics.call(place, (self._times[place],), function, args)
        else:
            value = self._statistics.call_on_numbers(name, function, args)
        if name in ARITHMETIC and any(isinstance(x, float | Vector) for x in args):
            self._operations[Place(name, None, tuple(calls()))].append(Operation(args, value))
        return _Number(value, value.afresh, value.added) if isinstance(value, Statistic) else value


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
