"""A Python model as something to build again: its function is called with other arguments."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.forward import CallHook, ForwardBuilder, Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Statistic, Value, Vector
from foppl.grammar.errors import FopplError
from foppl.predicting.columns import Values
from foppl.predicting.python.arguments import argument_like
from foppl.predicting.python.numpy_statistics import (
    ARITHMETIC,
    Arithmetic,
    changed_operands,
    has_changed_constant,
)
from foppl.predicting.statistics import RecordedCall, over_all_rows
from foppl.python.calls import PythonCall, as_data
from foppl.python.places import calls, origin
from foppl.python.recording import Recorder
from foppl.runtime.storage.data_paths import by_path


class PythonModel:
    hint = (
        "work out what comes from a whole column with foppl.math, which keeps it as in the fit:"
        " mean, sd, min, max, count, levels, codes and the rest, in place of `len`, NumPy or pandas"
    )

    def __init__(self, call: PythonCall, replaced: Mapping[str, Any] | None = None) -> None:
        """The new data are the `replaced` arguments, or else all those of the call."""
        self._call, self._arguments = call, {**call.arguments, **(replaced or {})}
        self.data = by_path(call.data if replaced is None else as_data(replaced))
        self.uses_observed_values = False
        self._arithmetic: WeakKeyDictionary[Graph, Arithmetic] = WeakKeyDictionary()

    def build(self, data: Values, hook: CallHook) -> Graph:
        assert self._call.run
        try:
            arguments = {
                k: argument_like(x, k, data, self.data) for k, x in self._arguments.items()
            }
            recorder = _HookedRecorder(arguments, hook)
            graph = self._call.run(self._call.bound(arguments), recorder).rolled
        except FopplError:
            raise
        except Exception as error:
            message = f"the model fails on the fit's rows followed by the new ones: {error}"
            raise FopplError(message, origin(error), self.hint) from error
        self.uses_observed_values = recorder.uses_observed_values
        self._arithmetic[graph] = recorder.arithmetic
        return graph

    def check_numpy_statistics(self, fitted: Graph, longer: Graph) -> None:
        message = "a number here comes from the fit's rows and the new ones together"
        for place in changed_operands(self._arithmetic[fitted], self._arithmetic[longer], longer):
            raise FopplError(message, place.spans[0], self.hint)
        if has_changed_constant(fitted.value, longer.value):
            raise FopplError(message, longer.result_span, self.hint)


class _HookedRecorder(ForwardBuilder, Recorder):
    """Calls built-ins through a hook. The number of calls at a place stands for a loop's index."""

    def __init__(self, arguments: Mapping[str, Any], hook: CallHook) -> None:
        super().__init__(arguments)
        self.arithmetic: Arithmetic = defaultdict(list)
        self._hook, self._times = hook, Counter[Place]()

    def drops_observed_values(self) -> bool:
        return not self.uses_observed_values

    def apply(self, name: str, *args: Value) -> Value:
        function = BUILTINS[name].apply
        if Vector in map(type, args):
            place = Place(name, None, tuple(calls()))
            self._times[place] += 1
            value = self._hook.call(place, (self._times[place],), function, args)
        else:
            value = self._hook.call_on_numbers(name, function, args)
        if name in ARITHMETIC and any(isinstance(x, float | Vector) for x in args):
            self.arithmetic[Place(name, None, tuple(calls()))].append(RecordedCall(args, value))
        if isinstance(value, Statistic):
            return _PythonStatistic(value, value.afresh, value.added)
        return value


def _on_both_values(function: Callable[[float, float], float], is_reflected: bool = False) -> Any:
    def method(self: Statistic, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        pairs = (float(self), float(other)), (self.afresh, over_all_rows(other))
        return _PythonStatistic(
            *(function(b, a) if is_reflected else function(a, b) for a, b in pairs)
        )

    return method


class _PythonStatistic(Statistic):
    """A statistic that `int` turns into a size, as in `shape=int(foppl.math.max(t) + 1)`."""

    __slots__ = ()

    def __int__(self) -> int:
        return int(self.afresh)

    __add__, __radd__ = _on_both_values(operator.add), _on_both_values(operator.add, True)
    __sub__, __rsub__ = _on_both_values(operator.sub), _on_both_values(operator.sub, True)
    __mul__, __rmul__ = _on_both_values(operator.mul), _on_both_values(operator.mul, True)
    __floordiv__ = _on_both_values(operator.floordiv)
