"""The values that `condition` and `do` are given, as a number for each row of a variable."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from foppl.compiler.analysis.vertices import finite_values
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import indexed, split_name
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import substitute, walk
from foppl.grammar.errors import OptionError, did_you_mean

Index = tuple[int, ...]


def with_indexes_for_keys(graph: Graph, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The key that a `categorical` of a map is given, as the index that its vertex holds."""
    for name, value in values.items():
        prefix, word = f"{name}=", str(value).removeprefix(":")
        tests = {
            r.name[len(prefix) :]: r.value for r in graph.variables if r.name.startswith(prefix)
        }
        draws = [node for node in walk(tests.values()) if isinstance(node, Vertex)]
        if len(draws) != 1 or not (finite := finite_values(draws[0])):
            yield name, value
            continue
        test = tests.get(word, False)
        indexes = [x for x in finite.listed() if substitute([test], {draws[0]: x})[0] == 1]
        if len(indexes) != 1:
            message = f"no one value of `{draws[0].name}` makes `{name}` {value!r}"
            raise OptionError(message, hint=f"`{name}` can be {', '.join(tests)}")
        yield draws[0].name, indexes[0]


def numbers_by_row(graph: Graph, values: Mapping[str, Any]) -> dict[str, dict[Index, float]]:
    """NaN and None leave a row as it is."""
    rows = _indexes(graph, wanted={str(name).partition("[")[0] for name in values})
    numbers: dict[str, dict[Index, float]] = {}
    for name, value in values.items():
        stem, prefix = split_name(str(name), graph.site_labels)
        candidates = [prefix] if prefix in rows.get(stem, ()) else sorted(rows.get(stem, ()))
        under = [i[len(prefix) :] for i in candidates if i[: len(prefix)] == prefix]
        if not under:
            hint = None if stem in rows else did_you_mean(stem, rows)
            names = f"its draws and computed variables are {', '.join(list(rows)[:12]) or 'none'}"
            raise OptionError(f"the graph has no variable `{name}`", hint=hint or names)
        shape = tuple(max(axis) + 1 for axis in zip(*under, strict=False))
        array = _array(name, value, shape)
        for index in under:
            if (x := array[index].item()) != x:
                continue
            if numbers.setdefault(stem, {}).setdefault(prefix + index, x) != x:
                raise OptionError(f"`{indexed(stem, prefix + index)}` is given two values")
    return numbers


def _indexes(graph: Graph, wanted: set[str]) -> dict[str, set[Index]]:
    """Of each site and computed variable. To save time, a site not `wanted` gets none."""
    rows: dict[str, set[Index]] = {}
    for vertex in graph.nodes:
        if vertex.kind != "factor":
            own = rows.setdefault(vertex.site.name, set())
            own.update(vertex.row_indexes() if vertex.site.name in wanted else ())
    for row in graph.variables:
        stem, index = split_name(row.name)
        rows.setdefault(stem, set()).add(index)
    return rows


def _array(name: str, value: Any, shape: Index) -> np.ndarray:
    try:
        given = np.asarray(value)
        if given.dtype.kind in "US" or given.shape not in (shape, ()):
            raise ValueError
        return np.broadcast_to(given if given.dtype == bool else given.astype(float), shape)
    except (TypeError, ValueError):
        wanted = f"numbers in the shape {'×'.join(map(str, shape))}" if shape else "one number"
        raise OptionError(f"the value for `{name}` must be {wanted}") from None
