"""Running a program once."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from foppl.compiler.export.flat import foppl_source
from foppl.compiler.frontend.unroll import unroll
from foppl.compiler.graph.graph import Graph
from foppl.compiling import as_source
from foppl.data import Data, bind_data
from foppl.grammar.desugar import parse
from foppl.grammar.errors import OptionError
from foppl.grammar.limits import room_to_work
from foppl.runtime.reference.replaying import Replayer, Run
from foppl.runtime.settings import Settings

_replayers: WeakKeyDictionary[Graph, Replayer] = WeakKeyDictionary()


def run(
    source: str | Graph,
    data: Data = None,
    *,
    seed: int | np.random.Generator | None = None,
    choices: Mapping[str, Any] | None = None,
) -> Run:
    """Run a program once, in the reference evaluator.

    A `sample` takes its value from `choices` if that has one, and is otherwise drawn from its
    distribution. For many runs, give a graph as `source` and a generator as `seed`.
    """
    if not isinstance(seed, np.random.Generator):
        seed = np.random.default_rng(Settings.given({"seed": seed}).seed)
    if not isinstance(choices, Mapping | None):
        message = f"`choices` must be a mapping from names, but is a {type(choices).__name__}"
        raise OptionError(message, hint="give the `choices` of another run")
    with room_to_work():
        return _replayer(source, data).run(choices or {}, seed)


def _replayer(source: str | Graph, data: Data) -> Replayer:
    if not isinstance(source, Graph):
        program = parse(as_source(source))
        values = bind_data(data, program)
        return Replayer(program, values, unroll(program, values))
    if data is not None:
        raise OptionError("a graph has its own data", hint="run graph.with_data(data)")
    if source not in _replayers:
        _replayers[source] = Replayer(parse(foppl_source(source)), source.data, source)
    return _replayers[source]
