"""The value of one run of a program, written as FOPPL."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Choice, Fault, Map, Value, Vector, describe, from_key
from foppl.compiler.ir.nodes import Node
from foppl.grammar.desugar import parse
from foppl.grammar.limits import room_to_work
from foppl.grammar.reader import write_atom
from foppl.runtime.reference.evaluator import Address, Evaluator
from foppl.runtime.reference.values import draw_value

MAX_ITEMS = 20  # of one vector or map
MAX_PIECES = 1000


def one_run(graph: Graph) -> str:
    """Each `sample` draws from its prior, and is a fault if that has no draws."""
    noise = Noise(np.random.default_rng())

    def choose(_: Address, prior: Distribution) -> Value:
        return draw_value(prior, noise) if prior.family.drawable else np.nan

    with room_to_work():
        program = parse(graph.result_span.source)
        run = Evaluator(program, graph.data, choose)
        return _formatted(run.value)


def _formatted(value: Value) -> str:
    pieces = _pieces(value)
    return "".join(islice(pieces, MAX_PIECES)) + "…" * any(pieces)


def _pieces(value: Value) -> Iterator[str]:
    match value:
        case Vector():
            first = [value[i] for i in range(min(len(value), MAX_ITEMS))]
            yield from _bracketed("[]", first, len(value) - len(first))
        case Map():
            entries = value.to_dict()
            pairs = islice(entries.items(), MAX_ITEMS)
            first = [part for key, item in pairs for part in (from_key(key), item)]
            yield from _bracketed("{}", first, len(entries) - len(first) // 2)
        case Fault():
            yield "##NaN"
        case float() if np.isfinite(value) and not value.is_integer():
            yield f"{value:.6g}"
        case Missing():
            yield "nil"
        case Node() | Choice():
            yield f"<{describe(value).replace('`', '')}>"
        case _:
            yield write_atom(value)


def _bracketed(brackets: str, items: list[Value], more: int) -> Iterator[str]:
    yield brackets[0]
    for number, item in enumerate(items):
        if number:
            yield " "
        yield from _pieces(item)
    yield f" … {more:,} more" * bool(more) + brackets[1]
