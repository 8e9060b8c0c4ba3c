"""An order for the statements that keeps those of one shape together wherever it can."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np

from foppl.compiler.loops.fills import Fill
from foppl.compiler.loops.legalise import BLOCK, RESULT
from foppl.compiler.loops.statements import StatementGroup, Statements

MIN_ROWS = 16  # for a loop of its own
MAX_PARTS = 12  # that one shape is split into
MAX_PERIOD = 96
REFINEMENTS = 6  # rounds of splitting, since one split can allow another


class Order(Enum):
    ANY_ORDER = auto()  # one group, whose rows do not read one another
    LOCKSTEP = auto()  # a recurrence: row 0 of each group, then row 1 of each, and so on
    BY_NUMBER = auto()  # a recurrence with no pattern


class Batch(NamedTuple):
    groups: list[StatementGroup]
    order: Order


def schedule(statements: Statements) -> Iterator[Batch]:
    count = len(statements.levels)
    groups = _refined(statements.groups, count)
    group_of = _group_numbers(groups, count)
    needs = [set(np.unique(group_of[group.reads]).tolist()) - {-1} for group in groups]
    for component in _components(needs):
        members = [groups[position] for position in component]
        if len(component) == 1 and component[0] not in needs[component[0]]:
            yield Batch(members, Order.ANY_ORDER)
        else:
            yield from _cycle(members, statements.levels)


def _group_numbers(groups: list[StatementGroup], count: int) -> np.ndarray:
    group_of = np.full(count, -1)
    for position, group in enumerate(groups):
        group_of[group.numbers] = position
    return group_of


def _refined(groups: list[StatementGroup], count: int) -> list[StatementGroup]:
    """Split rows that take turns between a few sources, as a mixture's components do.

    Each part then reads one slot throughout, or slots in a row, where the whole had to gather.
    """
    parts = dict.fromkeys(groups, 1)
    for _ in range(REFINEMENTS):
        group_of = _group_numbers(list(parts), count)
        before, parts = parts, {}
        for group, siblings in before.items():
            split = _split(group, group_of, MAX_PARTS // siblings)
            parts |= dict.fromkeys(split, siblings * len(split))
        if len(parts) == len(before):
            break
    return list(parts)


def _split(group: StatementGroup, group_of: np.ndarray, most: int) -> list[StatementGroup]:
    if len(group.numbers) < 2 * MIN_ROWS or group.shape.op in (BLOCK, RESULT):
        return [group]
    for column in group.reads.T:
        for source in (column, group_of[column]):
            if len(set(source[: 4 * MAX_PARTS].tolist())) <= most and (source != source[0]).any():
                _, part_of, sizes = np.unique(source, return_inverse=True, return_counts=True)
                if len(sizes) <= most and (sizes >= MIN_ROWS).sum() > 1:
                    return [group.subset(part_of == part) for part in range(len(sizes))]
    return [group]


def _cycle(groups: list[StatementGroup], levels: np.ndarray) -> Iterable[Batch]:
    """Schedule groups that depend on one another.

    If they are only a few levels deep, as the layers of a network are, each level is a loop.
    Otherwise they are a recurrence, which is one plate if its shapes repeat with a period.
    """
    layers = [(level, g) for g in groups for level in np.unique(levels[g.numbers]).tolist()]
    rows = sum(len(group.numbers) for group in groups)
    if len(layers) <= max(2 * len(groups) + 2, min(rows // MIN_ROWS, 48)):
        layers.sort(key=lambda layer: layer[0])
        return [
            Batch([g.subset(levels[g.numbers] == level)], Order.ANY_ORDER) for level, g in layers
        ]
    if fill := next((group for group in groups if isinstance(group.shape.op, Fill)), None):
        [number] = fill.numbers  # it is a whole loop, so it is no step of a recurrence
        before = _nonempty(group.subset(group.numbers < number) for group in groups)
        after = _nonempty(group.subset(group.numbers > number) for group in groups)
        return [*_cycle(before, levels), Batch([fill], Order.ANY_ORDER), *_cycle(after, levels)]
    numbers = np.concatenate([group.numbers for group in groups])
    order = np.argsort(numbers)
    which = np.repeat(np.arange(len(groups)), [len(group.numbers) for group in groups])[order]
    through_memory = any(group.shape.fills_block for group in groups)
    run = None if through_memory else _periodic_run(np.array([id(g.shape) for g in groups])[which])
    if run is None:
        return [Batch(groups, Order.BY_NUMBER)]
    start, stop, period = run
    numbers = numbers[order]
    lockstep = [_rows_numbered(groups, numbers[start + i : stop : period]) for i in range(period)]
    if not _reads_its_row_evenly(lockstep):
        return [Batch(groups, Order.BY_NUMBER)]
    head, tail = (
        _nonempty(group.subset(np.isin(group.numbers, end)) for group in groups)
        for end in (numbers[:start], numbers[stop:])
    )
    return [*_cycle(head, levels), Batch(lockstep, Order.LOCKSTEP), *_cycle(tail, levels)]


def _nonempty(groups: Iterable[StatementGroup]) -> list[StatementGroup]:
    return [group for group in groups if len(group.numbers)]


def _reads_its_row_evenly(lockstep: list[StatementGroup]) -> bool:
    """A row is stored only at its end, so a read within it must be the same one in every row."""
    row = np.column_stack([group.numbers for group in lockstep])
    for column in chain.from_iterable(group.reads.T for group in lockstep):
        inside = row == column[:, None]
        if inside.any() and not inside.all(axis=0).any():
            return False
    return True


def _periodic_run(shapes: np.ndarray) -> tuple[int, int, int] | None:
    """The start, stop and period of a run of whole periods that covers most of the shapes."""
    middle = len(shapes) // 2
    for period in range(1, min(MAX_PERIOD, len(shapes) // 6) + 1):
        if shapes[middle] == shapes[middle + period]:
            breaks = np.flatnonzero(shapes[period:] != shapes[:-period])
            start = int(breaks[breaks < middle].max(initial=-1)) + 1
            stop = int(breaks[breaks > middle].min(initial=len(shapes) - period)) + period
            if stop - start > max(0.75 * len(shapes), 4 * period):
                return start, stop - (stop - start) % period, period
    return None


def _rows_numbered(groups: list[StatementGroup], numbers: np.ndarray) -> StatementGroup:
    """The statements have one shape, but may have been split into several groups."""
    parts = [g.subset(found) for g in groups if (found := np.isin(g.numbers, numbers)).any()]
    fields = zip(*((part.numbers, part.constants, part.reads) for part in parts), strict=True)
    joined = StatementGroup(parts[0].shape, *map(np.concatenate, fields))
    return joined.subset(np.argsort(joined.numbers))


def _components(needs: list[set[int]]) -> Iterator[list[int]]:
    """The strongly connected components, each after those that it needs (Kosaraju).

    networkx has this, but importing it would take longer than fitting a small model.
    """
    users: list[set[int]] = [set() for _ in needs]
    for user, needed in enumerate(needs):
        for other in needed:
            users[other].add(user)
    seen: set[int] = set()
    finished = [
        node for start in range(len(needs))[::-1] for node in _postorder(start, users, seen)
    ]
    seen.clear()
    for start in reversed(finished):
        if component := sorted(_postorder(start, needs, seen)):
            yield component


def _postorder(start: int, edges: list[set[int]], seen: set[int]) -> Iterator[int]:
    path = [] if start in seen else [(start, iter(edges[start]))]
    seen.add(start)
    while path:
        node, neighbours = path[-1]
        following = next((other for other in neighbours if other not in seen), None)
        if following is None:
            path.pop()
            yield node
        else:
            seen.add(following)
            path.append((following, iter(edges[following])))
