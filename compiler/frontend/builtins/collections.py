"""Making vectors and maps, and taking their parts. A size must be constant."""

import math

import numpy as np

from foppl.compiler.frontend.axes.elementwise import concatenated
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    FIRST,
    NONE,
    OMITTED,
    Faulty,
    builtin,
    constant,
    size,
    vector,
)
from foppl.compiler.frontend.builtins.indexing import constant_key, not_a_collection
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.items import vector_of_numbers
from foppl.compiler.graph.values import (
    Map,
    Value,
    Vector,
    describe,
    from_key,
)
from foppl.grammar import limits


@builtin("vector", inspects=NONE)
def _vector(*items: Value) -> Value:
    return Vector(list(items))


@builtin("hash-map", inspects=NONE, in_pairs=True)
def _hash_map(*entries: Value) -> Value:
    return Map(dict(zip(map(constant_key, entries[::2]), entries[1::2], strict=True)))


@builtin("vec")
def _vec(collection: Value) -> Value:
    if isinstance(collection, Map):
        return Vector([Vector([from_key(k), v]) for k, v in collection.to_dict().items()])
    return Vector([]) if isinstance(collection, Nil) else vector(collection, "vec")


def _map(value: Value, name: str) -> Map:
    if not isinstance(value, Map):
        raise Faulty(f"`{name}` needs a map, but is given {describe(value)}")
    return value


@builtin("keys")
def _keys(map: Value) -> Value:
    return _map(map, "keys").key_vector()


@builtin("vals")
def _vals(map: Value) -> Value:
    return _map(map, "vals").value_vector()


@builtin("count")
def _count(collection: Value) -> Value:
    if isinstance(collection, Vector | str):
        return float(len(collection))
    if isinstance(collection, Map):
        return float(len(collection.value_vector()))
    if isinstance(collection, Nil):
        return 0.0
    raise not_a_collection("count", collection)


def _element(value: Value, index: int, name: str) -> Value:
    items = vector(value, name)
    length = len(items)
    if not -length <= index < length:
        raise Faulty(f"{describe(items)} has no `{name}`", "test its `count` beforehand")
    return items[index % length]


@builtin("first")
def _first(items: Value) -> Value:
    return _element(items, 0, "first")


@builtin("second")
def _second(items: Value) -> Value:
    return _element(items, 1, "second")


@builtin("last")
def _last(items: Value) -> Value:
    return _element(items, -1, "last")


@builtin("rest", "tail")
def _rest(items: Value) -> Value:
    return _drop(1.0, vector(items, "rest"))


@builtin("butlast")
def _butlast(items: Value) -> Value:
    whole = vector(items, "butlast")
    return whole.window(0, max(len(whole) - 1, 0))


@builtin("take")
def _take(count: Value, items: Value) -> Value:
    whole = vector(items, "take")
    return whole.window(0, min(size(count, "the count of `take`"), len(whole)))


@builtin("drop")
def _drop(count: Value, items: Value) -> Value:
    whole = vector(items, "drop")
    return whole.window(min(size(count, "the count of `drop`"), len(whole)), len(whole))


@builtin("subvec")
def _subvec(items: Value, start: Value, end: Value = OMITTED) -> Value:
    whole = vector(items, "subvec")
    first = size(start, "the start of `subvec`")
    stop = len(whole) if end is OMITTED else size(end, "the end of `subvec`")
    if not first <= stop <= len(whole):
        raise Faulty(f"{describe(whole)} has no part from {first} to {stop}")
    return whole.window(first, stop)


@builtin("append", "conj", inspects=FIRST)
def _append(items: Value, *values: Value) -> Value:
    if not isinstance(items, Map):
        return vector(items, "append").extended(values)
    entries = [vector(entry, "conj") for entry in values]
    if any(len(entry) != 2 for entry in entries):
        raise Faulty("`conj` needs a [key value] pair to add to a map")
    pairs = [part for entry in entries for part in entry]
    return BUILTINS["put"](items, *pairs) if pairs else items


@builtin("cons", inspects=slice(1, 2))
def _cons(value: Value, items: Value) -> Value:
    return Vector([value, *vector(items, "cons")])


@builtin("concat")
def _concat(*vectors: Value) -> Value:
    parts = [vector(part, "concat") for part in vectors if not isinstance(part, Nil)]
    limits.ELEMENTS.check(sum(map(len, parts)))
    return parts[0].extended([item for part in parts[1:] for item in part]) if parts else Vector([])


@builtin("concat-all")
def _concat_all(vectors: Value) -> Value:
    rows = vector(vectors, "concat-all")
    if rolled := concatenated(rows):
        return rolled
    return BUILTINS["concat"](*rows)


@builtin("reverse")
def _reverse(items: Value) -> Value:
    return Vector(vector(items, "reverse").to_list()[::-1])


@builtin("repeat", inspects=FIRST)
def _repeat(count: Value, value: Value) -> Value:
    times = size(count, "the count of `repeat`")
    limits.ELEMENTS.check(times)
    limits.spend_on_copying(times)
    return Vector([value] * times)


@builtin("range")
def _range(start: Value, end: Value = OMITTED, step: Value = 1.0) -> Value:
    ends = (0.0, start) if end is OMITTED else (start, end)
    first, stop, stride = (constant(arg, "each argument of `range`") for arg in (*ends, step))
    if not (stride and math.isfinite(first) and math.isfinite(stride)):
        raise Faulty("`range` needs a finite start, and a finite step that is not zero")
    steps = max((stop - first) / stride, 0.0)
    limits.ELEMENTS.check(steps)
    limits.spend_on_copying(steps)
    return vector_of_numbers(first + np.arange(math.ceil(steps), dtype=float) * stride)
