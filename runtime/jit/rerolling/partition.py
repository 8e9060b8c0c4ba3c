"""Cutting a flattened DAG into statements. A million rows would take Python a minute."""

from foppl.compiler.loops.statements import CONSTANT, READ
from foppl.runtime.jit.structs import Bytes, Integers, Struct, native, routine

MAX_STATEMENT_SIZE = 200  # arguments in all; a long chain is cut each time that it reaches this


class Dag(Struct):
    """Nodes are numbered so that each comes after its arguments, and the inputs first."""

    nodes: int
    inputs: int
    codes: Integers
    first_argument: Integers
    arities: Integers
    arguments: Integers  # a node, or -1 - i for constant i
    alone: Bytes  # whether the node must be the root of a statement
    # What is worked out. A statement's key, constants and reads end at its entries in `ends`.
    owners: Integers
    numbers: Integers  # of a root: its statement; of another node: its position in the key
    ends: Integers
    keys: Integers
    constants: Integers
    reads: Integers
    shapes: Integers  # for each statement: the first that has the same key
    levels: Integers  # the longest path from an input
    table: Integers  # a hash table of statements, where -1 is an empty place
    last_place: int  # one less than a power of two


@routine
def find_owners(dag: Dag) -> int:
    """Give each node the root of its statement, and count the statements.

    A node that two statements use is a statement itself.
    """
    owners, sizes, count = dag.owners, dag.numbers, 0
    for node in range(dag.nodes - 1, -1, -1):
        if dag.alone[node] or owners[node] == node or sizes[owners[node]] > MAX_STATEMENT_SIZE:
            owners[node], sizes[node] = node, 0
            count += 1
        owner = owners[node]
        sizes[owner] += dag.arities[node]
        for i in range(dag.first_argument[node], dag.first_argument[node] + dag.arities[node]):
            argument = dag.arguments[i]
            if argument >= 0:
                owners[argument] = owner if owners[argument] in (-1, owner) else argument
    return count


@native
def _lay_out(dag: Dag) -> int:
    """Number the statements, and set `ends` to where each one's entries will start."""
    count = 0
    for node in range(dag.nodes):
        if dag.owners[node] == node:
            dag.numbers[node] = count
            count += 1
    for node in range(dag.inputs, dag.nodes):
        at = 3 * dag.numbers[dag.owners[node]]
        dag.ends[at] += 1 + dag.arities[node]
        for i in range(dag.first_argument[node], dag.first_argument[node] + dag.arities[node]):
            argument = dag.arguments[i]
            dag.ends[at + 1] += argument < 0
            dag.ends[at + 2] += argument >= 0 and dag.owners[argument] == argument
    for part in range(3):
        start = 0
        for at in range(part, 3 * count, 3):
            dag.ends[at], start = start, start + dag.ends[at]
    return count


@native
def mix_hash(mixed: int, word: int) -> int:
    return (
        mixed ^ (mixed >> 29 & 0x7FFFFFFFF) ^ word ^ (word >> 32 & 0xFFFFFFFF)
    ) * 0x2545F4914F6CDD1D + 1


@native
def _key_start(dag: Dag, statement: int) -> int:
    return dag.ends[3 * statement - 3] if statement else 0


@native
def _has_key(dag: Dag, statement: int, start: int, stop: int) -> bool:
    offset = _key_start(dag, statement) - start
    if dag.ends[3 * statement] != stop + offset:
        return False
    same = True
    for i in range(start, stop):
        same &= dag.keys[i] == dag.keys[i + offset]
    return same


@native
def _first_with_key(dag: Dag, statement: int) -> int:
    start, stop, mixed = _key_start(dag, statement), dag.ends[3 * statement], 1
    for i in range(start, stop):
        mixed = mix_hash(mixed, dag.keys[i])
    place = mixed >> 24 & dag.last_place
    while dag.table[place] >= 0 and not _has_key(dag, dag.table[place], start, stop):
        place = (place + 1) & dag.last_place
    if dag.table[place] < 0:
        dag.table[place] = statement
    first: int = dag.table[place]
    return first


@routine
def write_statements(dag: Dag) -> None:
    count, ends = _lay_out(dag), dag.ends
    for statement in range(count):
        dag.shapes[statement] = ends[3 * statement]  # for now, where its key starts
    for node in range(dag.inputs, dag.nodes):
        statement = dag.numbers[dag.owners[node]]
        at = 3 * statement
        if dag.owners[node] != node:
            dag.numbers[node] = ends[at] - dag.shapes[statement]
        dag.keys[ends[at]] = dag.codes[node]
        ends[at] += 1
        for i in range(dag.first_argument[node], dag.first_argument[node] + dag.arities[node]):
            argument = dag.arguments[i]
            if argument < 0:
                dag.keys[ends[at]], dag.constants[ends[at + 1]] = CONSTANT, -1 - argument
                ends[at + 1] += 1
            elif dag.owners[argument] == argument:
                read = dag.numbers[argument]
                dag.keys[ends[at]], dag.reads[ends[at + 2]] = READ, read
                dag.levels[statement] = max(dag.levels[statement], dag.levels[read] + 1)
                ends[at + 2] += 1
            else:
                dag.keys[ends[at]] = dag.numbers[argument]
            ends[at] += 1
    for statement in range(count):
        dag.shapes[statement] = _first_with_key(dag, statement)
