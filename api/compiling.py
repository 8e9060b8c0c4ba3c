"""From text or a file to a graph."""

import time
from os import PathLike

from foppl.compiler.graph import Graph
from foppl.compiler.unroll import unroll
from foppl.data import Data, bind_data
from foppl.files import read_source
from foppl.grammar.desugar import parse
from foppl.grammar.errors import OptionError, Source
from foppl.grammar.limits import room_to_work


def compile(source: str, data: Data = None, *, filename: str = "<string>") -> Graph:
    """Compile FOPPL text. `data` is a CSV or JSON file, a mapping, a frame, or a list of them."""
    return compile_source(as_source(source, filename), data)


def load(path: str | PathLike[str], data: Data = None) -> Graph:
    """Compile a `.foppl` file."""
    return compile_source(read_source(path), data)


def as_source(text: str, filename: str = "<string>") -> Source:
    if not isinstance(text, str):
        message = f"a program must be a string of FOPPL, but is of type {type(text).__name__}"
        raise OptionError(message, hint="compile a file with foppl.load(path)")
    return Source(filename, text)


def compile_source(source: Source, data: Data) -> Graph:
    with room_to_work():
        start = time.perf_counter()
        program = parse(source)
        parsed = time.perf_counter()
        values = bind_data(data, program)
        start += time.perf_counter() - parsed  # reading the data does not count as compiling
        graph = unroll(program, values)
    graph.data, graph.compile_seconds = values, time.perf_counter() - start
    return graph
