"""The nodes under some roots as arrays, with each made legal on the way."""

import itertools
from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import chain, compress, filterfalse, repeat, starmap
from operator import attrgetter, not_
from typing import NamedTuple

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import INPUT, Node, Op
from foppl.compiler.loops.fills import Fill
from foppl.compiler.loops.legalise import (
    APART,
    BLOCK,
    ILLEGAL,
    MAX_ARGUMENTS,
    RESULT,
    STORE,
    Legaliser,
    ValueOf,
)
from foppl.compiler.loops.statements import READ
from foppl.runtime.jit.rerolling.partition import Dag

LAYER = 500  # nodes at a time: few enough to stay in the cache over several passes

_op, _args, _serial = map(attrgetter, ("op", "args", "serial"))


class FlatDag(NamedTuple):
    dag: Dag
    ops: dict[int, Op]  # by code
    constants: np.ndarray
    roots: np.ndarray


def flatten(inputs: Sequence[Node], roots: Sequence[Node]) -> FlatDag:
    """It takes many nodes at a time through built-in iterators, as Python's loops are slow."""
    code_of: dict[Op, int] = defaultdict(itertools.count(READ - 1, -1).__next__)
    serials, codes, arities, children = array("q"), array("q"), array("q"), array("q")
    are_nodes, constants = array("b"), array("d")
    # The new nodes of a rewrite have late serials, yet belong just before the node rewritten.
    rewrites = array("q")  # for each: a serial from before it, and that of the node
    legaliser, seen, queue = Legaliser(), {*inputs, *roots}, deque(dict.fromkeys([*inputs, *roots]))
    while queue:
        layer = list(starmap(queue.popleft, repeat((), min(len(queue), LAYER))))
        serials.extend(map(_serial, layer))
        if (
            not ILLEGAL.isdisjoint(map(_op, layer))
            or max(map(len, map(_args, layer))) > MAX_ARGUMENTS
        ):
            for i, node in enumerate(layer):
                if node.op in ILLEGAL or len(node.args) > MAX_ARGUMENTS:
                    rewrites.extend((Node(INPUT).serial, node.serial))
                    layer[i] = legaliser.rewritten(node)
        codes.extend(map(code_of.__getitem__, map(_op, layer)))
        arities.extend(map(len, map(_args, layer)))
        arguments = list(chain.from_iterable(map(_args, layer)))
        flags = list(map(isinstance, arguments, repeat(Node)))
        below = list(compress(arguments, flags))
        are_nodes.extend(flags)
        children.extend(map(_serial, below))
        constants.extend(compress(arguments, map(not_, flags)))
        new = dict.fromkeys(filterfalse(seen.__contains__, below))
        seen.update(new)
        queue.extend(new)
    del seen

    found = np.frombuffer(serials, np.int64)
    order = _in_order(found, len(inputs), np.frombuffer(rewrites, np.int64).reshape(-1, 2))
    number = np.empty(len(found), np.int64)
    number[order] = np.arange(len(found))
    by_serial = np.argsort(found, kind="stable")
    rising, number = found[by_serial], number[by_serial]

    def numbers(of: "array[int]") -> np.ndarray:
        return np.asarray(number[np.searchsorted(rising, np.frombuffer(of, np.int64))])

    is_node, counts = np.frombuffer(are_nodes, bool), np.frombuffer(arities, np.int64)
    encoded = np.empty(len(is_node), np.int64)
    encoded[is_node], encoded[~is_node] = numbers(children), -1 - np.arange(len(constants))
    sorted_codes, root_numbers = (
        np.frombuffer(codes, np.int64)[order],
        numbers(array("q", map(_serial, roots))),
    )
    routines = [op for op in code_of if isinstance(op, Routine | Fill | ValueOf)]
    alone = np.isin(sorted_codes, [code_of[op] for op in (STORE, BLOCK, APART, RESULT, *routines)])
    alone[: len(inputs)] = alone[root_numbers] = True
    dag = Dag(
        nodes=len(found),
        inputs=len(inputs),
        codes=sorted_codes,
        first_argument=(np.cumsum(counts) - counts)[order],
        arities=counts[order],
        arguments=encoded,
        alone=alone.view(np.int8),
    )
    return FlatDag(
        dag, {code: op for op, code in code_of.items()}, np.frombuffer(constants), root_numbers
    )


def _in_order(serials: np.ndarray, inputs: int, rewrites: np.ndarray) -> np.ndarray:
    """The inputs as they are, and then the others by age."""
    rewrite = np.searchsorted(rewrites[:, 0], serials) - 1
    is_new = rewrite >= 0
    places = 2 * serials + 1
    places[is_new] = 2 * rewrites[rewrite[is_new], 1]
    places[:inputs] = np.arange(-inputs, 0)
    return np.lexsort((serials, places))
