"""A program's result, or a variable, as named rows of numbers, depth first in source order."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from operator import eq
from typing import NamedTuple, TypeAlias

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.alternatives import for_each_case, remembered
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.sites import Site, indexed, is_inner_draw
from foppl.compiler.graph.structures import check_size, structures
from foppl.compiler.graph.values import (
    Choice,
    Fault,
    Map,
    Structure,
    Value,
    Vector,
    from_key,
    is_number,
)
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import COMPONENTS, PICK, Selection
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.grammar import limits
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.forms import Keyword
from foppl.grammar.reader import write_atom

# The name of the variable that a program returns, or one for each element of a vector.
Returned: TypeAlias = "str | list[Returned] | None"


class Row(NamedTuple):
    name: str
    value: Scalar
    within: tuple[Vector, ...] = ()  # those that the indexes in its name are of


def _leaves(result: Value) -> Iterator[Value]:
    values = chain([result], *structures(result).values())
    return (value for value in values if not isinstance(value, Structure))


def check_result(result: Value, span: Span) -> None:
    """Refuse a result that holds a constant fault, or too many numbers."""
    check_size(result, span, limits.RESULT)
    for value in _leaves(result):
        fault = value.fault if isinstance(value, Distribution) else value
        if isinstance(fault, Fault):
            hint = fault.hint or "correct it, or leave it out of the result"
            raise FopplError(fault.message, fault.span or span, hint, list(fault.chain))


def result_nodes(result: Value) -> Iterator[Node]:
    return (value for value in _leaves(result) if isinstance(value, Node))


def _format_key(key: Value) -> str:
    if isinstance(key, Vector):
        return f"[{' '.join(map(_format_key, key))}]"
    if isinstance(key, Keyword | str):
        return key.name if isinstance(key, Keyword) else key
    assert key is None or isinstance(key, float | bool)
    return write_atom(key)


def latent_place(x: Scalar) -> tuple[Site, tuple[int, ...]] | None:
    """The site and the index of a latent, or of one number of a latent vector or matrix."""
    position: tuple[int, ...] = ()
    while isinstance(x, Node) and x.op is PICK and not isinstance(index := x.args[1], Node):
        x, position = x.args[0], (int(index), *position)
    if isinstance(x, Node) and x.op is COMPONENTS:
        x = x.args[0]
    return (x.site, (*x.index, *position)) if isinstance(x, Vertex) else None


def latent_name(x: Value) -> str | None:
    """The name of a latent, or of one number of a latent vector or matrix."""
    place = latent_place(x) if isinstance(x, Node) else None
    return indexed(place[0].name, place[1]) if place else None


def where_present(value: Value) -> Value:
    """What a value is on the runs where it is neither nil nor a fault, as in `(when c x)`."""
    while isinstance(value, Choice | Selection):
        cases = value.cases if isinstance(value, Choice) else value.args[1:]
        present = [case for case in cases if case == case and not isinstance(case, Nil)]
        if len(present) != 1:
            break
        [value] = present
    return value


def result_rows(result: Value, returned: Returned, variables: list[Row]) -> list[Row]:
    known = {row.value: row.name for row in variables[::-1] if isinstance(row.value, Node)}
    return _rows(result, None, (), returned, known)


def named_rows(value: Value, name: str, index: tuple[int, ...]) -> list[Row]:
    return [Row(indexed(name, index), value)] if is_number(value) else _rows(value, name, index)


def _rows(
    whole: Value,
    stem: str | None,
    start: tuple[int, ...],
    returned: Returned = None,
    variables: Mapping[Node, str] | None = None,
) -> list[Row]:
    rows: list[Row] = []

    def label(key: str | None, index: tuple[int, ...]) -> str:
        return f"result[{len(rows)}]" if key is None else indexed(key, index)

    def own_name(x: Scalar) -> str | None:
        place = latent_place(x)
        if variables and isinstance(x, Node) and (not place or is_inner_draw(place[0].name)):
            return variables.get(x) or latent_name(x)
        return latent_name(x)

    def visit(
        value: Value,
        key: str | None,
        index: tuple[int, ...],
        within: tuple[Vector, ...],
        names: Returned = None,
    ) -> None:
        if isinstance(names, str) and not _has_keys(value):
            key, index, within = names, (), ()
        if is_number(value):
            if key is None and (name := own_name(value)):
                rows.append(Row(name, value))
            else:
                is_indexed = key is not None or index == (len(rows),)
                rows.append(Row(label(key, index), value, within if is_indexed else ()))
        elif isinstance(value, Vector):
            within = (*within, value)
            for position, item in enumerate(value):
                own = names[position] if isinstance(names, list) and position < len(names) else None
                visit(item, key, (*index, position), within, own)
        elif isinstance(value, Map):
            for inner, item in value.to_dict().items():
                name = _format_key(from_key(inner))
                if key is None:
                    visit(item, name, index, within)
                else:
                    visit(item, f"{label(key, index)}.{name}", (), ())
        elif isinstance(value, Choice):
            name = label(key, index)
            for case in value.cases:
                if isinstance(case, Keyword | str):  # its row is the chance of that word
                    visit(_indicator(value, case), f"{name}={_format_key(case)}", (), ())
                else:
                    visit(case, key, index, within)

    visit(whole, stem, start, (), returned)
    return rows


def _indicator(choice: Choice, word: Value) -> Value:
    """Made once, so that a variable and the result that returns it have the same rows."""
    key = "indicator", choice.tag, word
    found: Value = remembered(choice.cases, key, lambda _: for_each_case(choice, partial(eq, word)))
    return found


def _has_keys(value: Value) -> bool:
    """A map's keys name its rows, also in a vector of maps."""
    while isinstance(value, Vector) and len(value):
        value = value[0]
    return isinstance(value, Map)
