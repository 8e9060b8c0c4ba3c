"""A call of a Python model, which a prediction makes again with other arguments."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from foppl.compiler.graph.cells import Column
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Map, Value
from foppl.data.values import as_value
from foppl.grammar.errors import FopplError, OptionError, did_you_mean
from foppl.python.recording import Recorder

Run = Callable[[inspect.BoundArguments, Recorder], Graph]


class Call:
    """It has copies of the arguments, since the caller may go on to change its arrays."""

    def __init__(
        self, bound: inspect.BoundArguments, run: Run, model: Callable[..., Graph]
    ) -> None:
        self.signature = bound.signature
        self.arguments = {name: _copy(x) for name, x in bound.arguments.items()}
        self.run: Run | None = run
        self._model = model

    @cached_property
    def data(self) -> Mapping[str, Value]:
        """The arguments that are data, as the language's values. A frame is a map."""
        return as_data(self.arguments)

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


def _copy(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {key: _copy(item) for key, item in argument.items()}
    return argument.copy() if callable(getattr(type(argument), "copy", None)) else argument


def columns_of(argument: Any) -> dict[Any, Any] | None:
    """Those of a frame, or the entries of a mapping whose keys are names."""
    if isinstance(argument, Mapping):
        return dict(argument) if all(isinstance(key, str) for key in argument) else None
    names = getattr(
        argument, "column_names" if hasattr(type(argument), "column_names") else "columns", None
    )
    return None if names is None else {name: argument[name] for name in names}


def as_data(entries: Mapping[Any, Any], prefix: str = "") -> dict[str, Value]:
    data: dict[str, Value] = {}
    for key, entry in entries.items():
        if (columns := columns_of(entry)) is not None:
            data[str(key)] = Map(dict(as_data(columns, f"{prefix}{key}.").items()))
        else:
            with suppress(FopplError):  # it is a function, say
                data[str(key)] = as_value(entry, Column(f"{prefix}{key}"))
    return data
