"""The rows that are being evaluated at once, and the checks on what is made for them.

To a built-in, a column looks like a random number, and for those it gives the right value on every
run. What it misses is what it would have done with a constant: fold it, take one arm, or find a
fault. So each result is settled here, where rows that need such treatment are split off.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.distributions.cdf import CDF
from foppl.compiler.distributions.domains import Domain, between
from foppl.compiler.distributions.family import LOG_PROB
from foppl.compiler.frontend.axes.gathering import Computed, Part, Positions, mapped
from foppl.compiler.frontend.axes.splits import Irregular, by_value, require
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.items import Matrix, Numbers
from foppl.compiler.graph.values import Absent, Choice, Fault, Map, PointMass, Value, Vector
from foppl.compiler.graph.vertex_arrays import (
    MAX_PARTS,
    Previous,
    VertexArray,
    is_row_leaf,
    rebuilt,
)
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import PICK, TABLE
from foppl.compiler.ir.columns import Column, data_column, fold_rows, folded, is_data, map_rows
from foppl.compiler.ir.nodes import BOTH, Node, Scalar, walk
from foppl.compiler.ir.ranges import TESTS, is_index, range_of
from foppl.grammar import limits

MAX_PARTS_A_ROW = 20 * MAX_PARTS  # with those of each step of the loops inside it
MAX_OPTIONS = 32  # of a fetch by a random index, which a loop makes by trying each


class Axis:
    def __init__(self, rows: Positions, depth: int, scalars: set[Node]) -> None:
        """`depth` counts the loops around it. `scalars` has the nodes that are known to be the
        same in every row, and gains more.
        """
        self.rows, self.depth, self._scalars = rows, depth, scalars
        self.is_recurrent = False  # whether each row passes a state on to the next
        self.takes_both_arms = False  # of an `if` on data, or on a state that may be data
        self.takes_gaps = False  # whether an empty cell stays among the other rows
        self.gaps: set[int] = set()  # the first row that has one, of each column
        self._nodes: set[Node] = set()
        self._parts = 0
        self.width = 1  # how many vertices of one site, or elements of a vector, a row gives
        self._own: set[Any] = set()  # gathered nodes, each of which only a few rows take
        self._uniform: set[Value] = set()  # structures

    def settled(self, value: Value) -> Value:
        """The value with its operations on data folded, once its new nodes have been checked."""
        if isinstance(value, Fault) and not isinstance(value, Absent):
            raise Irregular
        nodes, structures = self._contents(value)
        known: dict[Any, Any] = {}
        unseen = walk(nodes, lambda x: x not in self._scalars and x not in self._nodes)
        self._check_width(unseen)
        for node in unseen:
            args = tuple(map(known.get, node.args, node.args))
            new = node if args == node.args else rebuilt(node, args)
            if isinstance(new, Node) and new not in self._nodes:
                if is_row_leaf(new) or not self._nodes.isdisjoint(new.args):
                    new = self._checked(new)
                    self._nodes.update([new] if isinstance(new, Node) else [])
                else:
                    self._scalars.add(new)
            if new is not node:
                known[node] = new
        holders = self._holders(structures, self._nodes | known.keys())
        return mapped(value, known | dict.fromkeys(holders)) if known else value

    def part(self, value: Value) -> Part:
        """The value that the body gave, with what is needed to take single rows out of it."""
        nodes, structures = self._contents(value := self.settled(value))
        holders = self._holders(structures, self._nodes)
        if any(isinstance(x, Fault) for holder in holders for x in structures[holder]):
            raise Irregular  # each row's fault has its own index
        if isinstance(value, Vector) and holders:
            self.width = max(self.width, len(value))
        else:
            self.check_size(nodes)
        return Part(self.rows, value, walk(nodes, self._nodes.__contains__), holders)

    def check_size(self, roots: Iterable[Scalar]) -> None:
        """Of expressions that will be compiled as one loop. More rows repay a larger one."""
        maximum = min(max(len(self.rows), MAX_PARTS), 2 * MAX_PARTS)
        if self._parts > maximum:
            nodes = walk(roots, self._nodes.__contains__)
            if sum(len(node.args) for node in nodes if not is_row_leaf(node)) > maximum:
                raise Irregular

    def check_sharing(self, loop_start: int) -> None:
        """Rows that have latents of their own are left single, since the analyses must see each.

        A node whose serial is below `loop_start` is shared by the steps of the loop around them.
        """
        own = sum(node.serial > loop_start for node in self._own)
        if own * vertex_arrays.ROWS_A_SOURCE > len(self.rows) * self.width:
            raise Irregular

    def _check_width(self, nodes: list[Node]) -> None:
        """Before any is folded, since each of them may become a column."""
        if len(nodes) * len(self.rows) <= limits.OPERATIONS.maximum:
            return
        varying: set[Node] = set()
        for node in nodes:
            if is_row_leaf(node) or any(x in varying or x in self._nodes for x in node.args):
                varying.add(node)
        if len(varying) > MAX_PARTS:
            raise Irregular

    def _contents(self, value: Value) -> tuple[list[Node], dict[Value, list[Value]]]:
        """The nodes in a value, and its vectors and maps with their members, innermost first."""
        nodes: list[Node] = []
        structures: dict[Value, list[Value]] = {}

        def visit(x: Value) -> None:
            if isinstance(x, Vector | Map | Choice | PointMass):
                if x not in self._uniform and x not in structures:
                    for member in (members := _members(x)):
                        visit(member)
                    structures[x] = members
            elif isinstance(x, Node):
                nodes.append(x)

        visit(value)
        return nodes, structures

    def _holders(self, structures: dict[Value, list[Value]], nodes: set[Any]) -> list[Value]:
        """The structures that hold one of the nodes, at any depth."""
        holders: dict[Value, None] = {}
        for structure, members in structures.items():
            if nodes.isdisjoint(members) and holders.keys().isdisjoint(members):
                self._uniform.add(structure)
            elif isinstance(structure, PointMass) or len(members) > MAX_PARTS:
                raise Irregular
            else:
                holders[structure] = None
        return list(holders)

    def _checked(self, node: Node) -> Scalar:
        op, args = node.op, node.args
        self._parts += 0 if is_row_leaf(node) else len(args)
        if self._parts > MAX_PARTS_A_ROW:
            raise Irregular
        if op is ops.IF and isinstance(args[0], Column):
            self.branch_on(args[0])
        if op is PICK and self.is_recurrent and (tests := _tests_of_cases(node)) is not None:
            return tests
        if op is PICK:
            self._check_fetch(node)
        elif isinstance(node, Distribution):
            self._check_parameters(node)
        elif op is LOG_PROB or op is CDF:
            link, x = args
            check_family(link, x if op is LOG_PROB else link)
            if self.is_of_data(link) and is_data(x):
                raise Irregular
        elif not (is_row_leaf(node) or (len(node.shape) == 1 and op is TABLE)):
            if node.shape or not op.fold:
                raise Irregular
            is_gapped = op is ops.IF and any(x != x for x in args)  # a number, or else nil
            if all(map(is_data, args)) and not is_gapped:
                return _folded(node)
        return node

    def branch_on(self, test: Column) -> None:
        """The rows are split by arm. Those of a recurrence cannot be, so they take both arms."""
        if not self.is_recurrent:
            raise by_value(test.entries != 0)
        self.takes_both_arms = True

    def _check_fetch(self, node: Node) -> None:
        options, index = node.args
        assert isinstance(options, Node)
        if isinstance(index, Column):
            is_gather = options.op is TABLE and options not in self._nodes and not node.shape
            is_gather = is_gather and all(isinstance(option, Node) for option in options.args)
            if not (is_gather and is_index(index, options.shape[0])):
                raise by_value(index.entries)
            if len(options.args) * vertex_arrays.ROWS_A_SOURCE > len(self.rows):
                self._own.update(options.args)
        elif options.shape[0] > MAX_OPTIONS or (
            node.shape and type(index) not in (VertexArray, Previous)
        ):
            raise Irregular

    def _check_parameters(self, link: Distribution) -> None:
        check_family(link, 0.0)
        if link.surely_valid():
            return
        for domain, arg in zip(link.family.parameters.values(), link.args, strict=True):
            for x in arg.args if isinstance(arg, Node) and arg.op is TABLE else [arg]:
                _require_within(x, domain)
        lo, hi = link.family.bounds(*link.args)
        self._require(lo <= hi if link.family.discrete else lo < hi)
        self._require(link.family.consistent(*link.args))

    def check_observed(self, link: Distribution, x: Scalar) -> None:
        if is_data(x) and x == x:
            _require_within(x, link.family.support)
            if not link.family.has_fixed_support:
                self._require(link.supports(x))
            is_atom = link.family.is_atom(x, *link.args)
            if isinstance(is_atom, Node) and self.is_of_data(is_atom):
                atoms = folded(is_atom)  # a loop of their own spares each row the other formula
                if isinstance(atoms, Column) and atoms.entries.min() < atoms.entries.max():
                    raise by_value(atoms.entries)

    def _require(self, mask: Scalar) -> None:
        """Splits off the rows in which the data alone show that the mask does not hold."""
        if not isinstance(mask, Node):
            if not mask:
                raise Irregular
        elif mask.op is BOTH:
            for part in mask.args:
                self._require(part)
        elif self.is_of_data(mask):
            holds = folded(mask)
            if isinstance(holds, Column):
                require(holds.entries != 0)

    def is_of_data(self, x: Scalar) -> bool:
        nodes = walk([x])
        return all(node.args or isinstance(node, Column | Distribution) for node in nodes)


def check_family(link: Scalar, x: Scalar) -> None:
    """An array's family must give single numbers. If it has a vector of weights, which may be
    long, then the value `x` that indexes them must be data.
    """
    if type(link) is not Distribution or link.fault or link.family is DIRAC:
        raise Irregular
    family = link.family
    if family.support.rank or not (family.is_scalar or is_data(x)):
        raise Irregular


def _require_within(x: Scalar, domain: Domain) -> None:
    if isinstance(x, Column) and not range_of(x).within(domain.range):
        holds = folded(between(x, *domain.range[:3]))
        assert isinstance(holds, Column)
        require(holds.entries != 0)


def _members(structure: Vector | Map | Choice | PointMass) -> list[Value]:
    if isinstance(structure, Map):
        return list(structure.to_dict().values())
    if isinstance(structure, Choice):
        return [structure.cases, structure.tag]
    if isinstance(structure, PointMass):
        return [structure.point]
    is_older = isinstance(structure.items, Numbers | Matrix | Computed)
    items: Iterable[Value] = (structure.edits or {}).values() if is_older else structure
    return list(items)


def _tests_of_cases(fetch: Node) -> Scalar | None:
    """The column of a test such as `nil?`, on a value whose kind the data choose."""
    options, index = fetch.args
    answers = options.args if isinstance(options, Node) and options.op is TABLE else [None]
    if not (isinstance(index, Column) and is_index(index, len(answers)) and {*answers} <= {0, 1}):
        return None
    return data_column(np.array(answers, float)[index.entries.astype(np.intp)], bool)


def _folded(node: Node) -> Scalar:
    """The column of an operation on data. A row is split off if it gives a fault, an infinity,
    or a number so small or so near 1 that the compiler would keep its logarithm beside it.
    """
    op, fold = node.op, node.op.fold
    assert fold
    if op is ops.exp or op is ops.sigmoid:
        entries = map_rows(lambda x: y if type(y := fold(x)) is float else ops.NAN, node.args)
    else:
        entries = fold_rows(op, node.args)
    limits.spend_on_copying(len(entries))
    require(np.isfinite(entries))
    return data_column(entries, bool if op in TESTS or op.mask else float)
