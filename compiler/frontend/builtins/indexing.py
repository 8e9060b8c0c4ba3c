"""Reading and replacing elements by an index, a key or a test, any of which may be random."""

from collections.abc import Hashable
from itertools import chain, pairwise

from foppl.compiler.frontend.axes.gaps import fetched_with_gaps
from foppl.compiler.frontend.builtins.broadcasting import broadcast
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    FIRST,
    OMITTED,
    Faulty,
    builtin,
    number,
    refusal,
)
from foppl.compiler.frontend.builtins.predicates import all_true, equal
from foppl.compiler.graph.alternatives import as_number, merge_arms, merge_at, unusable_cell
from foppl.compiler.graph.cells import Missing, Nil, Text
from foppl.compiler.graph.labels import label
from foppl.compiler.graph.structures import check_walkable, structures
from foppl.compiler.graph.values import (
    Choice,
    Code,
    Fault,
    Map,
    NotAKey,
    Value,
    Vector,
    as_key,
    describe,
    is_number,
)
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import pick, select, table
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.ranges import is_index
from foppl.grammar.errors import did_you_mean

_COLLECTION_AND_KEY = slice(2)


def constant_key(key: Value) -> Hashable:
    if isinstance(key, Fault):
        raise Faulty(key)
    check_walkable(key)
    try:
        return as_key(key)
    except NotAKey:
        message = f"a map's keys must be constant at compile time, but one is {describe(key)}"
        raise refusal(message, "keep the random part in the value") from None


def _is_random(key: Value) -> bool:
    check_walkable(key)
    parts = chain([key], *structures(key).values()) if isinstance(key, Vector) else [key]
    return any(isinstance(part, Node | Choice | Fault) for part in parts)


def _position(items: Vector, index: Value) -> int | None:
    if isinstance(index, (float, bool)) and 0 <= index < items.stop - items.start and not index % 1:
        return int(index)
    return None


def not_a_collection(name: str, value: Value) -> Faulty:
    return Faulty(f"`{name}` needs a vector or a map, but is given {describe(value)}")


def _missing(collection: Vector | Map, key: Value) -> Faulty:
    if isinstance(key, Missing) or (isinstance(key, Text) and isinstance(collection, Vector)):
        return Faulty(unusable_cell(key, "an index"))
    if isinstance(collection, Vector):
        hint = f"its indexes are the whole numbers from 0 to {len(collection) - 1}"
        message = f"{describe(collection)} has no index {describe(key)}"
        return Faulty(message, hint if len(collection) else None)
    keys = [describe(known) for known in collection.key_vector()]
    hint = did_you_mean(describe(key), keys) or f"its keys include {' '.join(keys[:8])}"
    return Faulty(f"{describe(collection)} has no key {describe(key)}", hint if keys else None)


def position_among(keys: Vector, key: Value) -> Scalar:
    """The index of a key that may be random among `keys`, or -1 if it is not there."""
    position: Scalar = -1.0
    for index, known in enumerate(keys):
        position = select(equal(key, known), float(index), position)
    return position


def _key_position(collection: Map, key: Value) -> Scalar:
    return position_among(collection.key_vector(), key)


def _values(collection: Vector | Map) -> Vector:
    return collection if isinstance(collection, Vector) else collection.value_vector()


def _is_position(position: Scalar, length: int) -> Scalar:
    if is_index(position, length):
        return True
    inside = ops.IS_AT_MOST(0.0, position, length - 1.0)
    return all_true([inside, ops.IS_EQUAL(position, ops.floor(position))])


def _index_or_fault(position: Scalar, length: int) -> Scalar:
    if is_index(position, length):
        return position
    return pick(table(map(float, range(length))), position)


def choose(test: Scalar, then: Value, otherwise: Value) -> Value:
    return (
        merge_arms(test, then, otherwise) if isinstance(test, Node) else then if test else otherwise
    )


@builtin("where", inspects=FIRST, broadcasts=True)
def _where(test: Value, then: Value, otherwise: Value) -> Value:
    def one(condition: Value, a: Value, b: Value) -> Value:
        holds = as_number(condition, "the test of `where`")
        return holds if isinstance(holds, Fault) else choose(holds, a, b)

    return broadcast("where", one, (test, then, otherwise))


@builtin("get", "nth", inspects=_COLLECTION_AND_KEY)
def get(collection: Value, key: Value, default: Value = OMITTED) -> Value:
    if isinstance(collection, Vector):
        if default is not OMITTED:
            _check_default(collection, key, default)
        if type(key) is Vector:
            _check_not_mask(collection, key)
            fetch = BUILTINS["get"].apply
            return broadcast("get", lambda index: fetch(collection, index, default), [key])
        if type(key) is Column:
            return fetched_with_gaps(collection, key)
        random = isinstance(key, Node) and is_number(key)
        if not random and (index := _position(collection, key)) is not None:
            if type(key) is Code and collection.levels is None:
                label(collection, key.levels)
            return collection[index]
    elif isinstance(collection, Map):
        random = _is_random(key)
        if not random and constant_key(key) in collection:
            return collection[as_key(key)]
    elif isinstance(collection, Nil) and default is not OMITTED:
        return default
    else:
        raise not_a_collection("get", collection)
    position = key if isinstance(collection, Vector) else random and _key_position(collection, key)
    if random and isinstance(position, Node):
        options = _values(collection)
        found = merge_at(options, position)
        if default is OMITTED:
            return found
        return choose(_is_position(position, len(options)), found, default)
    if default is OMITTED:
        raise _missing(collection, key)
    return default


def _check_not_mask(items: Vector, key: Vector) -> None:
    """Refuse a boolean mask, by which NumPy and R would select. For a vector of two elements,
    booleans are allowed as indexes.
    """
    tests = map(key.__getitem__, range(len(key)))
    if len(key) == len(items) > 2 and all(isinstance(test, bool) for test in tests):
        message = "`get` does not select by tests, and would take these for the indexes 0 and 1"
        hint = "to select, write (for [i (range (count v)) :when (get tests i)] (get v i))"
        raise refusal(message, hint)


def _check_default(rows: Vector, key: Value, default: Value) -> None:
    """Refuse a second index that would be taken for a default."""
    index = 0 if isinstance(key, Node | Vector) and len(rows) else _position(rows, key)
    if index is None or not isinstance(row := rows[index], Vector):
        return
    are_indexes = isinstance(key, Vector) and isinstance(default, Vector)
    if is_number(default) or (are_indexes and len(key) == len(default) != len(row)):  # type: ignore[arg-type]
        message = "the third argument of `get` is a default, so this would give a whole row"
        raise refusal(message, "for one element write (get-in matrix [i j])")


@builtin("get-in", inspects=_COLLECTION_AND_KEY)
def _get_in(collection: Value, keys: Value, default: Value = OMITTED) -> Value:
    if not isinstance(keys, Vector):
        raise Faulty(f"`get-in` needs a vector of indexes or keys, but is given {describe(keys)}")
    path, deeper = keys.to_list(), BUILTINS["get-in"].apply
    if isinstance(collection, Vector) and Vector in map(type, path):
        return broadcast("get-in", lambda *at: deeper(collection, Vector(list(at)), default), path)
    if not path:
        return collection
    is_there: Scalar = True
    if default is not OMITTED:
        if not isinstance(collection, Vector | Map):
            return default
        is_there = number(BUILTINS["contains?"](collection, path[0]), "an index")
    found = deeper(BUILTINS["get"](collection, path[0]), Vector(path[1:]), default)
    return choose(is_there, found, default)


@builtin("contains?")
def _contains(collection: Value, key: Value) -> Value:
    if isinstance(collection, Vector):
        return is_number(key) and _is_position(key, len(collection))
    if not isinstance(collection, Map):
        raise not_a_collection("contains?", collection)
    if _is_random(key):
        return ops.IS_AT_LEAST(_key_position(collection, key), 0.0)
    return constant_key(key) in collection


def _put_one(collection: Value, key: Value, value: Value) -> Value:
    if not isinstance(collection, Vector | Map):
        raise not_a_collection("put", collection)
    if _is_random(key):
        items = _values(collection)
        position = (
            _key_position(collection, key)
            if isinstance(collection, Map)
            else number(key, "an index")
        )
        if not (isinstance(position, Node) and len(items)):
            raise _missing(collection, key)
        position = _index_or_fault(position, len(items))
        updated = [choose(equal(position, float(i)), value, old) for i, old in enumerate(items)]
        if isinstance(collection, Vector):
            return Vector(updated)
        return Map(dict(zip(collection.to_dict(), updated, strict=True)))
    if isinstance(collection, Map):
        return collection.with_item(constant_key(key), value)
    if (index := _position(collection, key)) is None:
        raise _missing(collection, key)
    return collection.with_item(index, value)


@builtin("put", "assoc", inspects=_COLLECTION_AND_KEY, in_pairs=True)
def _put(collection: Value, key: Value, value: Value, *more: Value) -> Value:
    if isinstance(collection, Vector) and key == len(collection):
        updated: Value = collection.extended([value])
    else:
        updated = _put_one(collection, key, value)
    for pair in zip(more[::2], more[1::2], strict=True):
        updated = BUILTINS["put"](updated, *pair)
    return updated


@builtin("remove", "dissoc")
def _remove(collection: Value, key: Value, *more: Value) -> Value:
    if isinstance(collection, Map):
        gone = set(map(constant_key, (key, *more)))
        return Map({k: value for k, value in collection.to_dict().items() if k not in gone})
    if not isinstance(collection, Vector):
        raise not_a_collection("remove", collection)
    if more:
        raise Faulty("`remove` takes one index of a vector at a time")
    items = collection.to_list()
    if isinstance(key, Node) and is_number(key) and items:
        index = _index_or_fault(key, len(items))
        pairs = enumerate(pairwise(items))
        return Vector([choose(ops.IS_LESS(float(i), index), *pair) for i, pair in pairs])
    if (position := _position(collection, key)) is None:
        raise _missing(collection, key)
    return Vector(items[:position] + items[position + 1 :])
