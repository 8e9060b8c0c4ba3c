"""Cutting expressions into statements, and collecting the statements by their shape."""

from collections.abc import Sequence

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import Node, Op
from foppl.compiler.loops.statements import Shape, StatementGroup, Statements
from foppl.runtime.jit.rerolling.flatten import flatten
from foppl.runtime.jit.rerolling.partition import Dag, find_owners, write_statements
from foppl.runtime.jit.rerolling.value_numbering import ValueNumbering, find_common_statements

# Duplicates are dropped from a group only if that leaves at most this share of its statements.
MAX_SHARE_DISTINCT = 0.5


def partition(inputs: Sequence[Node], terms: Sequence[Node], outputs: Sequence[Node]) -> Statements:
    dag, ops, values, root_nodes = flatten(inputs, [*terms, *outputs])
    _cut(dag, len(values))
    starts, constants = np.vstack([[0, 0, 0], dag.ends]), values[dag.constants]
    groups, roots = _by_shape(dag, ops, starts, constants), dag.numbers[root_nodes]
    firsts = np.arange(len(dag.levels))
    for group in groups:
        if not group.shape.draws:
            firsts[group.numbers] = -1
    firsts[roots[: len(terms)]] = roots[: len(terms)]  # equal terms must each be counted
    numbering = ValueNumbering(
        starts=starts,
        shapes=dag.shapes,
        bits=constants.view(np.int64),
        reads=dag.reads,
        table=np.full(len(dag.table), -1),
        last_place=dag.last_place,
        firsts=firsts,
    )
    find_common_statements(numbering, len(firsts))
    return Statements(_without_duplicates(groups, firsts), dag.levels, firsts[roots].tolist())


def _cut(dag: Dag, constants: int) -> None:
    """Fills in the fields of the `Dag` that describe its statements."""
    dag.owners, dag.numbers = np.full(dag.nodes, -1), np.zeros(dag.nodes, np.int64)
    count = find_owners(dag)
    dag.ends = np.zeros((count, 3), np.int64)
    dag.shapes, dag.levels = np.zeros(count, np.int64), np.zeros(count, np.int64)
    dag.keys = np.empty(dag.nodes + len(dag.arguments), np.int64)
    dag.constants, dag.reads = np.empty(constants, np.int64), np.empty_like(dag.arguments)
    table = np.full(2 << count.bit_length(), -1)
    dag.table, dag.last_place = table, len(table) - 1
    write_statements(dag)


def _by_shape(
    dag: Dag, ops: dict[int, Op], starts: np.ndarray, constants: np.ndarray
) -> list[StatementGroup]:
    by_shape = dag.inputs + np.argsort(dag.shapes[dag.inputs :], kind="stable")
    shapes = np.split(by_shape, np.flatnonzero(np.diff(dag.shapes[by_shape])) + 1)
    groups = []
    for numbers in sorted(filter(len, shapes), key=lambda numbers: numbers[0]):
        first, after = starts[numbers[0]], starts[numbers[0] + 1]
        key = [ops.get(entry, entry) for entry in dag.keys[first[0] : after[0]].tolist()]
        shape = Shape(key, next(entry for entry in reversed(key) if isinstance(entry, Op)))
        held, read = (starts[numbers, i, None] + np.arange(after[i] - first[i]) for i in (1, 2))
        groups.append(StatementGroup(shape, numbers, constants[held], dag.reads[read]))
    return groups


def _without_duplicates(groups: list[StatementGroup], firsts: np.ndarray) -> list[StatementGroup]:
    """A few duplicates stay, since their readers would otherwise have to gather. `firsts` is
    changed to say so.

    Equal blocks all stay, since each element has its place in one. Equal calls never do.
    """
    kept = []
    for group in groups:
        is_first = firsts[group.numbers] == group.numbers
        is_worth_it = is_first.mean() <= MAX_SHARE_DISTINCT and not group.shape.fills_block
        if is_worth_it or isinstance(group.shape.op, Routine):
            group = group.subset(is_first)
        else:
            firsts[group.numbers] = group.numbers
        kept.append(group)
    for group in kept:
        group.reads = firsts[group.reads]
    return kept
