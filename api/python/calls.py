"""A call of a Python model, which a prediction makes again with other arguments."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from foppl.compiler.graph.cells import DataColumn
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import plain_numbers
from foppl.compiler.graph.values import Map, Value
from foppl.data.values import as_value
from foppl.grammar.errors import FopplError, OptionError, Span, did_you_mean
from foppl.python.recording import Recorder

Run = Callable[[inspect.BoundArguments, Recorder], Graph]


class PythonCall:
    """It keeps copies of the arguments, since the function or its caller may change them."""

    def __init__(
        self, bound: inspect.BoundArguments, run: Run, model: Callable[..., Graph]
    ) -> None:
        self.signature = bound.signature
        bound.apply_defaults()
        self._arguments = {name: _copy(x) for name, x in bound.arguments.items()}
        self.run: Run | None = run
        self._model = model

    @property
    def arguments(self) -> dict[str, Any]:
        """New copies, for another call."""
        return {name: _copy(x) for name, x in self._arguments.items()}

    def share(self, data: Mapping[str, Value]) -> None:
        """Save memory, by keeping the graph's own array for an argument that equals it."""
        for name, value in data.items():
            own, numbers = self._arguments[name], plain_numbers(value)
            is_array = type(own) is np.ndarray and own.dtype == float
            if is_array and numbers is not None and np.array_equal(own, numbers):
                self._arguments[name] = numbers

    @cached_property
    def data(self) -> Mapping[str, Value]:
        """The arguments that are data, as the language's values. A frame is a map."""
        return as_data(self._arguments)

    def unread(self, graph: Graph) -> list[str]:
        from foppl.predicting.python.unused_columns import unread_columns

        return unread_columns(self, graph)

    def bound(self, arguments: dict[str, Any]) -> inspect.BoundArguments:
        return inspect.BoundArguments(self.signature, arguments)

    def with_arguments(self, replaced: Any) -> Graph:
        if self.run is None:
            raise OptionError("a pickled graph has lost its function", hint="call the model again")
        bound = self.bound({**self.arguments, **self.checked(replaced)})
        return self._model(*bound.args, **bound.kwargs)

    def checked(self, replaced: Any) -> Mapping[str, Any]:
        if not isinstance(replaced, Mapping):
            message = "the data for a Python model must map names of its arguments to their values"
            raise OptionError(message, hint="or call the model with the new data")
        for name in replaced.keys() - self.signature.parameters.keys():
            hint = did_you_mean(str(name), self.signature.parameters)
            raise OptionError(f"the model has no argument `{name}`", hint=hint)
        return replaced

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "run": None}


class Unbuilt(Graph):
    """The graph of a call that failed for lack of rows, as when `sd` is given one new row.

    It can still predict, since a prediction has the fit's rows too. Any other use raises the error.
    """

    def __init__(self, error: FopplError, span: Span) -> None:
        self.result_span, self.inputs, self._error = span, [], error

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else self._error


def _copy(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {key: _copy(item) for key, item in argument.items()}
    return argument.copy() if callable(getattr(type(argument), "copy", None)) else argument


def parts_of(argument: Any) -> dict[Any, Any] | None:
    """The columns of a frame, or what a mapping, a dataclass or a tuple of arrays holds."""
    if isinstance(argument, Mapping):
        return dict(argument) if all(isinstance(key, str) for key in argument) else None
    if isinstance(argument, tuple) and any(
        hasattr(part, "shape") and part.shape for part in argument
    ):
        return dict(enumerate(argument))
    if dataclasses.is_dataclass(argument) and not isinstance(argument, type):
        return {f.name: getattr(argument, f.name) for f in dataclasses.fields(argument) if f.init}
    names = getattr(
        argument, "column_names" if hasattr(type(argument), "column_names") else "columns", None
    )
    return None if names is None else {name: argument[name] for name in names}


def as_data(entries: Mapping[Any, Any], prefix: str = "") -> dict[str, Value]:
    data: dict[str, Value] = {}
    for key, entry in entries.items():
        if (columns := parts_of(entry)) is not None:
            data[str(key)] = Map(dict(as_data(columns, f"{prefix}{key}.").items()))
        else:
            with suppress(FopplError):  # it is a function, say
                data[str(key)] = as_value(entry, DataColumn(f"{prefix}{key}"))
    return data
