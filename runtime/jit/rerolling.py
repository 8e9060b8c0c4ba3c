"""The re-roller's second step: partitioning the DAG into statements, and collecting by shape.

The compiler's plan takes this as an argument, since its inner loops are native routines.
"""

from collections.abc import Sequence

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import Node, Op
from foppl.compiler.loops.statements import Rows, Shape, Statements
from foppl.runtime.jit.flatten import flatten
from foppl.runtime.jit.partition import Repeats, find_owners, find_repeats, write_statements

WORTH_DROPPING_REPEATS = 0.5  # of the rows are left, at most


def partition(inputs: Sequence[Node], terms: Sequence[Node], outputs: Sequence[Node]) -> Statements:
    dag, ops, values, root_nodes = flatten(inputs, [*terms, *outputs])
    dag.owners, dag.numbers = np.full(dag.nodes, -1), np.zeros(dag.nodes, np.int64)
    count = find_owners(dag)
    dag.ends = np.zeros((count, 3), np.int64)
    dag.shapes, dag.levels = np.zeros(count, np.int64), np.zeros(count, np.int64)
    dag.keys = np.empty(dag.nodes + len(dag.arguments), np.int64)
    dag.constants, dag.reads = np.empty(len(values), np.int64), np.empty_like(dag.arguments)
    table = np.full(2 << count.bit_length(), -1)
    dag.table, dag.last_place = table, len(table) - 1
    write_statements(dag)

    starts, constants = np.vstack([[0, 0, 0], dag.ends]), values[dag.constants]
    by_shape = len(inputs) + np.argsort(dag.shapes[len(inputs) :], kind="stable")
    shapes = np.split(by_shape, np.flatnonzero(np.diff(dag.shapes[by_shape])) + 1)
    groups = []
    for numbers in sorted(filter(len, shapes), key=lambda numbers: numbers[0]):
        first, after = starts[numbers[0]], starts[numbers[0] + 1]
        key = [ops.get(entry, entry) for entry in dag.keys[first[0] : after[0]].tolist()]
        shape = Shape(key, next(entry for entry in reversed(key) if isinstance(entry, Op)))
        held, read = (starts[numbers, i, None] + np.arange(after[i] - first[i]) for i in (1, 2))
        groups.append(Rows(shape, numbers, constants[held], dag.reads[read]))
    roots = dag.numbers[root_nodes]

    firsts = np.arange(count)
    for group in groups:
        if not group.shape.draws:
            firsts[group.numbers] = -1
    firsts[roots[: len(terms)]] = roots[: len(terms)]
    table.fill(-1)
    found = Repeats(
        starts=starts,
        shapes=dag.shapes,
        bits=constants.view(np.int64),
        reads=dag.reads,
        table=table,
        last_place=len(table) - 1,
        firsts=firsts,
    )
    find_repeats(found, count)
    return Statements(_without_repeats(groups, firsts), dag.levels, firsts[roots].tolist())


def _without_repeats(groups: list[Rows], firsts: np.ndarray) -> list[Rows]:
    """A few repeats are left in, since their readers would have to gather; `firsts` says so.

    Equal blocks all stay, since each element has its place in one. A call is never repeated.
    """
    kept = []
    for group in groups:
        is_first = firsts[group.numbers] == group.numbers
        is_worth_it = is_first.mean() <= WORTH_DROPPING_REPEATS and not group.shape.fills_block
        if is_worth_it or isinstance(group.shape.op, Routine):
            group = group.subset(is_first)
        else:
            firsts[group.numbers] = group.numbers
        kept.append(group)
    for group in kept:
        group.reads = firsts[group.reads]
    return kept
