"""`ode` for a right-hand side that is a Python function."""

from collections.abc import Callable
from typing import Any

from foppl.compiler.frontend.odes import solution
from foppl.compiler.graph.values import Value
from foppl.python.expressions import exposed, lifted
from foppl.python.recording import RECORDER, refusal


def ode(function: Callable[..., Any], start: Any, times: Any, *args: Any) -> Any:
    """The state at each time, from `start` at the first, where dy/dt = `function(t, y, *args)`.

    The function is called once, on values that stand for any time and state.
    """
    if not callable(function):
        raise refusal("`foppl.ode` needs a function first", "write foppl.ode(f, start, times)")
    vertices = recorder.vertices if (recorder := RECORDER.get()) else []

    def slope(t: Value, state: Value) -> Value:
        before, slopes = len(vertices), function(exposed(t), exposed(state), *args)
        if len(vertices) > before:
            message = "the function of an `ode` cannot sample or weigh a run"
            raise refusal(message, "sample outside it, and pass the value in")
        if slopes is None:
            raise refusal("the function of this `ode` returns nothing", "return the slopes")
        return lifted(slopes, "slopes")

    return exposed(solution(slope, lifted(start, "start"), lifted(times, "times")))
