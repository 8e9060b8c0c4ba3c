"""From text or a file to a graph."""

import re
import time
from collections.abc import Mapping
from functools import partial
from os import PathLike

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.roll import roll
from foppl.compiler.frontend.static_analysis import uses_observed_values
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Value
from foppl.data import Data, bind_data, tables_in
from foppl.data.json_text import read_object
from foppl.files.reading import paths_in, read_source
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import OptionError, Source, did_you_mean
from foppl.grammar.limits import room_to_work

_JSON_OBJECT = re.compile(r'\s*\{\s*"\w+"\s*:[\s\d\[{"]')  # no FOPPL map starts so


def compile(source: str, data: Data = None, *, filename: str = "<string>") -> Graph:
    """Compile FOPPL text. `data` is a CSV or JSON file, a mapping, a frame, or a list of them."""
    return compile_source(as_source(source, filename), data)


def load(path: str | PathLike[str], data: Data = None) -> Graph:
    """Compile a `.foppl` file, or open the JSON of a graph."""
    model = read_model(path, data)
    graph = model if isinstance(model, Graph) else compile_source(model, data)
    graph.inputs += paths_in(path)
    return graph


def load_program(
    path: str | PathLike[str], data: Data, is_for_a_reader: bool = False
) -> tuple[core.Program, dict[str, Value]]:
    """A program and the values that it takes from the data. A graph gives its flat program.

    The reader of an export may define functions of its own, so for one an unknown function is no
    error.
    """
    from foppl.compiler.export.flat import foppl_source

    model = read_model(path, data)
    with room_to_work():
        program = parse(foppl_source(model) if isinstance(model, Graph) else model)
        if is_for_a_reader:
            calls = (form for form in core.forms_of(program) if isinstance(form, core.Primitive))
            names = frozenset(call.name for call in calls)
            program.foreign = names.difference(BUILTINS, program.families)
        return program, bind_data(data, program)


def read_model(path: str | PathLike[str], data: Data) -> Source | Graph:
    """A program's text, or a saved graph, which can be given no `data`."""
    source = read_source(path)
    is_graph = source.name.lower().endswith(".json") or _JSON_OBJECT.match(source.text)
    return _restore(source, data) if is_graph else source


def _restore(source: Source, data: Data) -> Graph:
    from foppl.compiler.export.restoring import AGAIN, from_dict

    if tables_in(data):
        message = f"{source.name} is a compiled graph, whose data cannot be changed"
        raise OptionError(message, hint="give the data with the .foppl file instead")
    with room_to_work():
        start = time.perf_counter()
        graph = from_dict(read_object(source, AGAIN), source.name)
    graph.compile_seconds = time.perf_counter() - start
    return graph


def as_source(text: str, filename: str = "<string>") -> Source:
    if not isinstance(text, str):
        message = f"a program must be a string of FOPPL, but is of type {type(text).__name__}"
        raise OptionError(message, hint="compile a file with foppl.load(path)")
    return Source(filename, text)


def check_graph(graph: object, function: str) -> None:
    if not isinstance(graph, Graph):
        message = f"`{function}` needs a graph, but is given a {type(graph).__name__}"
        raise OptionError(message, hint="make one with foppl.compile(source) or foppl.load(path)")


def compile_source(
    source: Source, data: Data, is_draft: bool = False, kept: Mapping[str, Value] | None = None
) -> Graph:
    """`kept` has values for the names that the data lack. `is_draft` is as for `bind_data`."""
    with room_to_work():
        start = time.perf_counter()
        program = parse(source)
        parsed = time.perf_counter()
        values = bind_data(data, program, (lambda _: None) if kept else None, is_draft=is_draft)
        values = {**(kept or {}), **values}
        start += time.perf_counter() - parsed  # reading the data does not count as compiling
        graph = roll(program, values)
        if uses_observed_values(program):
            graph.find_symbolic = _symbolic
    graph.data, graph.compile_seconds = values, time.perf_counter() - start
    graph.inputs, graph.recompile = paths_in(data), partial(_with_data, source, values)
    return graph


def _symbolic(graph: Graph) -> Graph:
    from foppl.compiler.frontend.symbolic import from_source

    return from_source(graph)


def _with_data(source: Source, old: Mapping[str, Value], data: Data) -> Graph:
    if not isinstance(data, Mapping) or old.keys() <= data.keys():
        return compile_source(source, data)
    for name in data.keys() - old.keys():  # a slip of the pen must not keep the old values
        hint = did_you_mean(str(name), old) or f"its data are {', '.join(old)}"
        raise OptionError(f"the program takes no `{name}` from the data", hint=hint)
    return compile_source(source, data, kept=old)
