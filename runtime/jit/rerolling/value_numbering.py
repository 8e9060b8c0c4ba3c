"""Finding the statements that compute the same thing as an earlier one."""

from foppl.runtime.jit.rerolling.partition import mix_hash
from foppl.runtime.jit.structs import Integers, Struct, native, routine


class ValueNumbering(Struct):
    """Statement `s` has its constants and reads between rows `s` and `s + 1` of `starts`."""

    starts: Integers
    shapes: Integers
    bits: Integers  # of the constants
    reads: Integers
    table: Integers  # as in a `Dag`
    last_place: int
    firsts: Integers  # for each statement: -1 at first, or its own number if it must be kept


@native
def _are_equal(found: ValueNumbering, a: int, b: int) -> bool:
    starts, firsts = found.starts, found.firsts
    if found.shapes[a] != found.shapes[b]:
        return False
    same, offset = True, starts[3 * b + 1] - starts[3 * a + 1]
    for i in range(starts[3 * a + 1], starts[3 * a + 4]):
        same &= found.bits[i] == found.bits[i + offset]
    offset = starts[3 * b + 2] - starts[3 * a + 2]
    for i in range(starts[3 * a + 2], starts[3 * a + 5]):
        same &= firsts[found.reads[i]] == firsts[found.reads[i + offset]]
    return same


@routine
def find_common_statements(found: ValueNumbering, count: int) -> None:
    """Fill in `firsts`, with the number of the first statement that is equal to each."""
    starts, firsts, table = found.starts, found.firsts, found.table
    for statement in range(count):
        if firsts[statement] >= 0:
            continue
        mixed = mix_hash(1, found.shapes[statement])
        for i in range(starts[3 * statement + 1], starts[3 * statement + 4]):
            mixed = mix_hash(mixed, found.bits[i])
        for i in range(starts[3 * statement + 2], starts[3 * statement + 5]):
            mixed = mix_hash(mixed, firsts[found.reads[i]])
        place = mixed >> 24 & found.last_place
        while table[place] >= 0 and not _are_equal(found, statement, table[place]):
            place = (place + 1) & found.last_place
        if table[place] < 0:
            table[place] = statement
        firsts[statement] = table[place]
