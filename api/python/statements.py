"""`@model`, and the statements that add vertices inside one."""

import functools
import inspect
import time
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from foppl.compiler.frontend.builtins.broadcasting import from_grid
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import check_result
from foppl.compiler.graph.values import Value
from foppl.grammar import core
from foppl.grammar.errors import FopplError
from foppl.grammar.limits import room_to_work
from foppl.python.calls import PythonCall, Unbuilt
from foppl.python.expressions import Expression, exposed, lifted
from foppl.python.namespaces import in_python
from foppl.python.places import caller, definition, is_result_dropped, origin
from foppl.python.recording import RECORDER, Recorder, refusal

_Arguments = ParamSpec("_Arguments")


def model(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Graph]:
    """Make a function give its `Graph`. Inside another model it is an ordinary function."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def build(*args: _Arguments.args, **named: _Arguments.kwargs) -> Any:
        if RECORDER.get():
            return function(*args, **named)
        bound = signature.bind(*args, **named)
        recorder, call = Recorder(bound.arguments), PythonCall(bound, run, build)
        try:
            graph = run(bound, recorder)
        except FopplError as error:
            if not recorder.lacked_rows:
                raise
            graph = Unbuilt(error, definition(function))
        call.share(recorder.data)
        graph.call, graph.recompile = call, call.with_arguments
        if recorder.uses_observed_values:
            from foppl.python.rerunning import Rerun

            graph.find_symbolic = Rerun(functools.partial(again, call), graph)
        return graph

    def again(call: PythonCall) -> Any:
        bound = call.bound(call.arguments)
        return function(*bound.args, **bound.kwargs)

    def run(bound: inspect.BoundArguments, recorder: Recorder) -> Graph:
        start, span = time.perf_counter(), definition(function)
        token = RECORDER.set(recorder)
        try:
            with room_to_work(), recorder.rolling():
                result = lifted(function(*bound.args, **bound.kwargs), "the result")
                check_result(result, span)
        except FopplError as error:
            error.span = error.span or origin(error) or span
            error.hint = error.hint and in_python(error.hint)
            raise
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            if _is_from_polars(error):
                message = "Polars cannot compute with a random value"
                hint = "write column.to_numpy() * a, or put the random value first: a * column"
                raise FopplError(message, origin(error) or span, hint) from None
            if recorder.last_refusal and recorder.last_refusal.span == origin(error):
                raise recorder.last_refusal from None
            raise
        finally:
            RECORDER.reset(token)
        with room_to_work():
            graph = recorder.graph(result, span)
        graph.compile_seconds = time.perf_counter() - start
        return graph

    return build


def _is_from_polars(error: Exception) -> bool:
    """Polars raises on an unknown operand, where Python expects it to defer to that operand."""
    return any(
        frame.f_globals.get("__name__", "").startswith("polars.")
        and Expression in map(type, frame.f_locals.values())
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _recorder(statement: str) -> Recorder:
    if recorder := RECORDER.get():
        return recorder
    message = f"`foppl.{statement}` works only inside a model"
    raise refusal(message, "put it in a function under @foppl.model, and call that")


def sample(name: str, distribution: Any, shape: int | tuple[int, ...] | None = None) -> Any:
    """A latent, or one for each element of an array of distributions or of `shape`."""
    recorder = _recorder("sample")
    form, link = recorder.step_to(core.Sample, name), lifted(distribution)
    if shape is not None:
        link = _spread(recorder, link, shape)
    first, value = len(recorder.unclaimed), recorder.sample(form, link)
    recorder.note_binding(form, [str(form.holder.name)], [value], first)
    return exposed(value)


def _spread(recorder: Recorder, link: Value, shape: Any) -> Value:
    expression = Expression(link)
    if expression.ndim and expression.shape in (shape, (shape,)):
        return link
    grid = expression.grid
    try:
        spread = np.broadcast_to(grid, shape)
    except (TypeError, ValueError):
        message = f"distributions in the shape {grid.shape} cannot fill the shape {shape!r}"
        raise refusal(message, "give whole numbers that the parameters broadcast to") from None
    recorder.reserve(spread.size, caller())
    return from_grid(spread[()])


def observe(name: str, distribution: Any, value: Any) -> Any:
    """Condition on a value, or on each element of an array. None and NaN are missing data."""
    recorder = _recorder("observe")
    form = recorder.step_to(core.Observe, name)
    recorder.uses_observed_values |= not is_result_dropped()
    return exposed(recorder.observe(form, lifted(distribution), lifted(value, name), None))


def factor(name: str, log_weight: Any) -> None:
    """Add a number to the log density."""
    recorder = _recorder("factor")
    recorder.factor(recorder.step_to(core.Factor, name), lifted(log_weight))
