"""Merging the values that a random `if` or a random index chooses between."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import ne
from typing import Any

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.graph.cells import Missing, Nil, Text
from foppl.compiler.graph.structures import check_walkable
from foppl.compiler.graph.values import (
    Choice,
    Fault,
    Keyed,
    Map,
    PointMass,
    Value,
    Vector,
    describe,
    is_number,
)
from foppl.compiler.graph.vertex import Vertex, is_plain
from foppl.compiler.ir.arrays import Array, Element, Selection, elements, pick, select, table
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import is_index, range_of
from foppl.grammar.reader import as_symbol

_ABSENT = Fault("this value does not exist on this run")
_CATEGORY_HINT = 'text is a category: number it with (codes {}), or test it with (= x "text")'
_MAX_INDEX_DEPTH = 3


@dataclass(slots=True)
class _Selector:
    """An index among options, or a test that takes option 0 when it holds and else option 1."""

    node: Node
    is_test: bool

    def take(self, options: Array) -> Scalar:
        if self.is_test:
            return select(self.node, *options.args)
        return by_index(options, self.node)

    def never_faults(self, size: int) -> bool:
        return not range_of(self.node).doubtful if self.is_test else is_index(self.node, size)


_Merge = Callable[[_Selector], Value]


def by_index(options: Array, index: Scalar) -> Scalar:
    """An index that is itself a small `if` reads better as that `if`."""
    if not (isinstance(index, Selection) and _nests_within(index, _MAX_INDEX_DEPTH)):
        return pick(options, index)
    test, then, otherwise = index.args
    assert isinstance(test, Node)
    merge = _numbers([_in_an_arm(options, then), _in_an_arm(options, otherwise)])
    return merge(_Selector(test, is_test=True))


def _in_an_arm(options: Array, index: Scalar) -> Scalar:
    first = options.args[0]
    always_fetches = isinstance(index, Node) and is_index(index, len(options.args))
    is_same = always_fetches and all(structurally_equal(first, option) for option in options.args)
    return first if is_same else by_index(options, index)


def _nests_within(x: Scalar, depth: int) -> bool:
    if not isinstance(x, Selection):
        return True
    return depth > 0 and all(_nests_within(arm, depth - 1) for arm in x.args[1:])


def merge_arms(test: Node, then: Value, otherwise: Value) -> Value:
    return _checked_merger([then, otherwise])(_Selector(test, is_test=True))


def merge_at(options: Vector, index: Node) -> Value:
    """`options[index]`. The tables that this takes are made once for each vector of options."""
    merge: _Merge = remembered(options, "merge", _checked_merger)
    return merge(_Selector(index, False))


def for_each_case(choice: Choice, function: Callable[[Value], Value]) -> Value:
    return merge_at(Vector(list(map(function, choice.cases))), choice.tag)


def truth(value: Value) -> Scalar | Fault:
    """What `if` makes of a value: a number that is zero for false."""
    if isinstance(value, Choice):
        return as_number(for_each_case(value, truth), "a test")
    if type(value) is Missing and value.column.is_binary:
        return unusable_cell(value, "a test", "true or false")
    if type(value) is Text and value.column.mostly_numbers:
        return unusable_cell(value, "a test", "true or false")
    if isinstance(value, str):
        subject = value.place if isinstance(value, Text) else "this"
        message = f"{subject} is the text {describe(value)}, and any text counts as true"
        hint = f"compare it, as in (= x {describe(value)}); to ask whether it is there, use `nil?`"
        return Fault(message, hint, refusal=True)
    return value if is_number(value) or isinstance(value, Fault) else not isinstance(value, Nil)


def unless_missing(value: Value, answer: bool, depth: int = _MAX_INDEX_DEPTH) -> Scalar:
    """An answer about the value's kind, but a fault where a random fetch of it found nothing."""
    if isinstance(value, Selection) and depth:
        arms = [unless_missing(arm, answer, depth - 1) for arm in value.args[1:]]
        return answer if arms == [answer, answer] else select(value.args[0], *arms)
    if fetched := _fetched_whole(value):
        return _numbers([answer] * len(fetched.options))(fetched.selector)
    if isinstance(value, Element):
        options, index = value.args
        if isinstance(options, Array) and not is_index(index, options.shape[0]):
            return pick(table([answer] * options.shape[0]), index)
    return answer if value == value else NAN


def as_number(value: Value, role: str) -> Scalar | Fault:
    if isinstance(value, Choice):
        value = next(filter(is_number, value.cases), value)
    if is_number(value) or isinstance(value, Fault):
        return value
    if isinstance(value, Missing | Text):
        return unusable_cell(value, role)
    hint = None
    if value is None:
        hint = "nil is the value of an `if` with no else"
    elif isinstance(value, str):
        hint = _CATEGORY_HINT.format("column")
    elif isinstance(value, Distribution):
        hint = "draw from it with (sample …)"
    return Fault(f"{role} must be a number, but is {describe(value)}", hint)


def unusable_cell(cell: Missing | Text, role: str, wanted: str = "a number") -> Fault:
    """A refusal, since under a random `if` a fault would quietly rule that arm out."""
    if isinstance(cell, Missing):
        message = f"{cell.place} is missing, but {role} must be {wanted}"
        hint = "only observed values may be missing: fill it in, drop the row, or test it with nil?"
        return Fault(message, hint, refusal=True)
    message = f"{cell.place} is the text {describe(cell)}, but {role} must be {wanted}"
    if cell.column.mostly_numbers:
        hint = "correct the cell, or empty it if the value is missing"
    elif any(map(str.isdigit, cell[:2])):
        hint = "write plain numbers, with no units or quotes; for a category use `codes`"
    else:
        hint = _CATEGORY_HINT.format(as_symbol(cell.column.name))
    return Fault(message, hint, refusal=True)


def vector_case(value: Value) -> Value:
    """A vector that is nil on some runs holds faults on those."""
    if isinstance(value, Choice):
        return next((case for case in value.cases if isinstance(case, Vector)), value)
    return value


def as_array(value: Value, rank: int, role: str) -> Scalar | Fault:
    """The node for a number, a vector of numbers or a matrix."""
    if rank == 0:
        return as_number(value, role)
    value = vector_case(value)
    if isinstance(value, Fault):
        return value
    if not (isinstance(value, Vector) and len(value)):
        wanted = "a vector of numbers" if rank == 1 else "a vector of rows"
        return Fault(f"{role} must be {wanted}, but is {describe(value)}")
    array: Scalar | Fault = remembered(value, rank, _array_of, rank, role)
    return array


def vector_of(array: Array) -> Vector:
    if array.shape[1:]:
        rows = elements(array, array.shape[0])
        return Vector([Vector(list(elements(row, array.shape[1]))) for row in rows])
    vector = Vector([pick(array, float(index)) for index in range(array.shape[0])])
    vector.memo = {1: array}
    return vector


def _array_of(vector: Vector, rank: int, role: str) -> Scalar | Fault:
    if fetched := _fetched_whole(vector):
        options = fetched.options
        merge = remembered(options, ("rows", rank), _merger_of_rows, rank, role)
        if isinstance(row := merge(fetched.selector), Node):
            return row
    items: list[Any] = [as_array(item, rank - 1, f"each element of {role}") for item in vector]
    fault = next((item for item in items if isinstance(item, Fault)), None)
    if fault is None and rank > 1 and len({item.shape for item in items}) > 1:
        fault = Fault(f"the rows of {role} differ in length")
    return fault or table(items)


def _fetched_whole(value: Value) -> "_FetchedItems | None":
    if isinstance(value, Vector) and isinstance(value.items, _FetchedItems) and not value.edits:
        return value.items if len(value) == len(value.items) else None
    return None


def _options_to_merge(options: Vector, rank: int) -> list[Vector]:
    """Those that the options were themselves fetched from, whose rows have no merger yet."""
    sources = [fetched.options for fetched in map(_fetched_whole, options) if fetched]
    return [source for source in sources if ("rows", rank) not in (source.memo or ())]


def _merger_of_rows(options: Vector, rank: int, role: str) -> Callable[[_Selector], Scalar]:
    pending = _options_to_merge(options, rank)
    while pending:  # from the far end of a chain of fetches, which may be too long to recurse down
        if earlier := _options_to_merge(pending[-1], rank):
            pending += earlier
        else:
            remembered(pending.pop(), ("rows", rank), _merger_of_rows, rank, role)
    rows = (as_array(option, rank, role) for option in options)
    return _numbers([NAN if isinstance(row, Fault) else row for row in rows])


def remembered(vector: Vector, key: Hashable, compute: Callable[..., Any], *args: Any) -> Any:
    """`compute(vector, *args)`, worked out once."""
    if vector.memo is None:
        vector.memo = {}
    if key not in vector.memo:
        vector.memo[key] = compute(vector, *args)
    return vector.memo[key]


def _kind(value: Value) -> Hashable:
    """Values of one kind merge into one value of that kind."""
    if isinstance(value, Vector):
        return Vector, len(value)
    if isinstance(value, Map):
        return Map, frozenset(value.to_dict())
    if isinstance(value, PointMass):
        return PointMass
    if isinstance(value, Distribution):
        return Distribution, value.family, value.size
    return (float,) if is_number(value) else (str, value)


def _cases(value: Value) -> list[Value]:
    if isinstance(value, Choice):
        return value.cases.to_list()
    return [] if isinstance(value, Fault) else [value]


def _checked_merger(options: Iterable[Value]) -> _Merge:
    options = list(options)
    for option in options:
        check_walkable(option)
    return _merger(options)


def _merger(options: list[Value]) -> _Merge:
    kinds: dict[Hashable, dict[int, Value]] = {}
    for position, option in enumerate(options):
        if isinstance(option, Fault) and option.refusal:
            return _always(option)
        for case in _cases(option):
            kinds.setdefault(_kind(case), {})[position] = case
    if not kinds:
        faults = (option for option in options if option is not _ABSENT)
        return _always(next(faults, Fault("an empty vector has no elements")))
    examples = [next(iter(found.values())) for found in kinds.values()]
    if clash := _shape_clash(examples):
        return _always(clash)
    rivals = sum(isinstance(example, Distribution) for example in examples) > 1
    merges = [_merger_of_kind(found, len(options), rivals) for found in kinds.values()]
    if len(kinds) == 1 and _shows_its_absence(examples[0]):
        return merges[0]
    tags = {kind: float(tag) for tag, kind in enumerate(kinds)}
    merge_tags = _numbers([_tag(option, tags) for option in options])

    def merge(selector: _Selector) -> Value:
        tag, cases = merge_tags(selector), Vector([merge(selector) for merge in merges])
        if not isinstance(tag, Node):
            return cases[int(tag)] if tag == tag else _never_fetched()
        has_fault = any(isinstance(case, Fault) for case in cases)
        return merge_at(cases, tag) if has_fault else Choice(tag, cases)

    return merge


def _never_fetched() -> Fault:
    return Fault("no value that this index can take fetches an element", "indexes count from 0")


def _always(value: Value) -> _Merge:
    return lambda _: value


def _is_structure(value: Value) -> bool:
    return isinstance(value, Vector | Map | Distribution)


def _shows_its_absence(value: Value) -> bool:
    """By the faults in it, without a tag. A fault in a `dirac` is only the value that it gives."""
    if isinstance(value, Distribution):
        return value.family is not DIRAC and bool(value.args)
    return is_number(value) or _is_structure(value)


def _shape_clash(examples: list[Value]) -> Fault | None:
    present = [example for example in examples if not isinstance(example, Nil)]
    shaped = next((example for example in present if isinstance(example, Vector | Map)), None)
    other = next((example for example in present if example is not shaped), None)
    if shaped is None or other is None:
        return None
    message = (
        "random alternatives must have one shape, but one is"
        f" {describe(shaped)} and another is {describe(other)}"
    )
    hint = "give them the same length or keys, or use each inside its own arm of an `if`"
    return Fault(message, hint, refusal=True)


def _tag(option: Value, tags: dict[Hashable, float]) -> Scalar:
    if isinstance(option, Choice):
        return by_index(table(tags[_kind(case)] for case in option.cases), option.tag)
    return NAN if isinstance(option, Fault) else tags[_kind(option)]


def _merger_of_kind(found: dict[int, Any], size: int, rivals: bool) -> _Merge:
    example = next(iter(found.values()))
    if is_number(example):
        merge = _numbers([found.get(position, NAN) for position in range(size)])
        return lambda selector: x if (x := merge(selector)) == x else _never_fetched()
    if not _is_structure(example):
        return _always(example)
    options = [found.get(position, _ABSENT) for position in range(size)]
    if isinstance(example, PointMass):
        points = _merger([option if option is _ABSENT else option.point for option in options])
        return lambda selector: PointMass(points(selector))
    if isinstance(example, Distribution):
        return _merger_of_distributions(options, example, rivals)
    if isinstance(example, Map):
        entries = {key: _column(options, key) for key in example.to_dict()}
        return lambda selector: Map({key: merge(selector) for key, merge in entries.items()})
    rows = Vector(options)

    def merge_vectors(selector: _Selector) -> Vector:
        items = _FetchedItems(rows, len(example), selector)
        return Vector(list(items) if selector.is_test else items)

    return merge_vectors


def _merger_of_distributions(options: list[Any], example: Distribution, rivals: bool) -> _Merge:
    """With `rivals`, a tag tells when the family is absent, so its parameters can stay plain."""
    fillers = [arg if rivals and _exists_on_every_run(arg) else NAN for arg in example.args]
    parameters = [
        _numbers([filler if option is _ABSENT else option.args[i] for option in options])
        for i, filler in enumerate(fillers)
    ]
    keys = None
    if Keyed in map(type, options):
        keys = _merger([_keys_of(example if x is _ABSENT else x) for x in options])
    fault = example.fault if all(o is _ABSENT or o.fault for o in options) else None

    def merge(selector: _Selector) -> Value:
        args = tuple([parameter(selector) for parameter in parameters])
        if not fault and any(map(ne, args, args)):
            return _never_fetched()
        merged = Distribution(example.family, args, example.size, fault)
        return Keyed(merged, keys(selector)) if keys else merged  # type: ignore[arg-type]

    return merge


def _keys_of(distribution: Distribution) -> Vector:
    if isinstance(distribution, Keyed):
        return distribution.keys
    return Vector(list(map(float, range(distribution.size))))


def _exists_on_every_run(x: Scalar) -> bool:
    return is_plain(x) and not any(node.guard for node in walk([x]) if isinstance(node, Vertex))


def _column(options: Iterable[Any], key: Any) -> _Merge:
    return _merger([option if option is _ABSENT else option[key] for option in options])


def _numbers(options: list[Scalar]) -> Callable[[_Selector], Scalar]:
    first = options[0]
    all_alike = all(structurally_equal(first, option) for option in options[1:])
    candidates = table(options)

    def merge(selector: _Selector) -> Scalar:
        if all_alike and (first != first or selector.never_faults(len(options))):
            return first
        return selector.take(candidates)

    return merge


class _FetchedItems(Sequence[Value]):
    """The elements of a row that a random index fetched. Each is merged when first asked for."""

    def __init__(self, options: Vector, size: int, selector: _Selector) -> None:
        self.options = options
        self.size = size
        self.selector = selector
        self.merged: dict[int, Value] = {}

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return list(map(self.__getitem__, range(index.start, index.stop)))
        if index >= self.size:
            raise IndexError(index)
        if index not in self.merged:
            merge = remembered(self.options, ("column", index), _column, index)
            self.merged[index] = merge(self.selector)
        return self.merged[index]
