"""Expressions over axes as loops. Each is a plate as it stands, with no re-rolling."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.distributions.noise import RowDraw
from foppl.compiler.ir.arrays import PICK, elements
from foppl.compiler.ir.columns import (
    AFTER_ROWS,
    Column,
    Inputs,
    is_loop,
    repeated,
    rows_of,
    users_of,
)
from foppl.compiler.ir.nodes import Node, Scalar, total, walk
from foppl.compiler.ir.ranges import is_index
from foppl.compiler.ir.scans import READ, SCAN, SCAN_BACKWARDS, STATE, Scan
from foppl.compiler.loops.legalise import CHOOSE, GROUP
from foppl.compiler.loops.plates import Plate, Stage
from foppl.compiler.loops.schedule import MAX_PARTS, MIN_ROWS
from foppl.compiler.loops.staging import Staging
from foppl.compiler.loops.templates import SLOTS, Templates


class _Gather(NamedTuple):
    source: Node | list[Scalar]  # a loop, or the entries of a table
    positions: np.ndarray


class AxisLoops:
    """The stages of each `EACH_ROW` and `AFTER_ROWS`, and of what those read.

    A row's draws, the state of a scan, and the values of a loop that is kept are each computed
    once, and every loop that uses them reads their slots.
    """

    def __init__(
        self,
        staging: Staging,
        inputs: Mapping[Inputs, np.ndarray],
        slots_of: Callable[[Sequence[Scalar]], np.ndarray],
    ) -> None:
        """`slots_of` gives the slots of nodes in `needs`, once the plan has computed those."""
        self.needs: dict[Node, None] = {}  # what the rows read that is the same for them all
        self.bodies: dict[Node, Scalar] = {}
        self._staging, self._slots_of = staging, slots_of
        self._legal: dict[Any, Scalar] = {}  # each node that differs by row, in a loop's form
        self._by_row: set[Scalar] = set()  # those forms
        self._kept: set[Scalar] = set()
        self._gathers: dict[Scalar, _Gather] = {}
        self._scans: dict[Scalar, tuple[Scan, bool]] = {}  # by state, and if it runs backwards
        self._slots: dict[Any, np.ndarray] = {x: own[x.positions] for x, own in inputs.items()}
        self._last_states: dict[Scalar, np.ndarray] = {}

    def add(self, loop: Node, is_kept: bool) -> None:
        """The values of a loop that `is_kept` will be stored in slots. Others are only summed."""
        if loop not in self.bodies:
            [self.bodies[loop]] = self._legalised(loop.args[:1])
            self._note_needs([self.bodies[loop]])
        if is_kept and loop.op is not AFTER_ROWS:
            self._kept.add(self.bodies[loop])

    def _note_needs(self, roots: Sequence[Scalar]) -> None:
        used = [*roots, *(x for node in walk(roots, self._by_row.__contains__) for x in node.args)]
        self.needs |= {x: None for x in used if isinstance(x, Node) and x not in self._by_row}

    def _legalised(self, roots: Sequence[Scalar]) -> list[Scalar]:
        legal = self._legal
        for node in walk(roots, lambda node: node not in legal and not is_loop(node)):
            if isinstance(node, Column | Inputs) or node.op is STATE:
                self._by_row.add(legal.setdefault(node, node))
            elif type(node) is RowDraw or not legal.keys().isdisjoint(node.args):
                legal[node] = self._in_a_loop(node, tuple(map(legal.get, node.args, node.args)))
        return list(map(legal.get, roots, roots))

    def _in_a_loop(self, node: Node, args: tuple[Any, ...]) -> Any:
        if node.op in (SCAN, SCAN_BACKWARDS):
            scan = Scan.of(args[1:])
            self._scans |= dict.fromkeys(scan.state, (scan, node.op is SCAN_BACKWARDS))
            self._note_needs(scan.parts())
            return args[0]
        if node.op is READ:
            self.add(args[0], is_kept=True)
            made = self._gather(args[0], args[1].entries.astype(np.int32))
        elif node.op is PICK and not node.shape:
            made = self._fetch(*node.args)
        else:
            made = Node(node.op, args)
        self._by_row.add(made)
        return made

    def _gather(self, source: Node | list[Scalar], positions: np.ndarray) -> Node:
        self._gathers[gather := Node(PICK)] = _Gather(source, positions)
        return gather

    def _fetch(self, array: Scalar, index: Scalar) -> Node:
        """An element of an array. If the index is data and the array is the same in every row, this
        is a gather. Otherwise each option is tested in turn.
        """
        assert isinstance(array, Node)
        options = elements(array, array.shape[0])
        is_gather = isinstance(index, Column) and is_index(index, len(options))
        if not is_gather or array in self._legal:
            return Node(CHOOSE, tuple(self._legalised([index, *options])))
        positions = index.entries.astype(np.int32)  # type: ignore[union-attr]
        is_used = np.bincount(positions, minlength=len(options)) > 0
        sources = [x if used else 0.0 for x, used in zip(options, is_used, strict=True)]
        self._note_needs(sources)
        return self._gather(sources, positions)

    def sum(self, loop: Node) -> None:
        self._run(self.bodies[loop], rows_of(loop), None, loop)

    def slots(self, loop: Node) -> np.ndarray:
        """Where the values of a kept loop are. The first call adds the stages that compute them."""
        body, rows = self.bodies[loop], rows_of(loop)
        if body not in self._by_row:
            return repeated(self._slots_of([body])[0], rows)
        if loop.op is AFTER_ROWS:
            self._run(body, rows, slots := self._staging.allocate(1), loop)
            return slots
        self._prepare([body], rows)
        if body not in self._slots:
            self._store(body, rows)
        return self._slots[body]

    def total(self, loop: Node) -> int:
        """The slot of the sum of a loop that is kept. Each level of a tree of sums is one plate."""
        slots = self.slots(loop)
        spare = []
        while len(slots) >= GROUP * GROUP:
            whole = len(slots) - len(slots) % GROUP
            spare.append(slots[whole:])
            slots = self._added(slots[:whole].reshape(GROUP, -1))
        return int(self._added(np.concatenate([slots, *spare])[:, None])[0])

    def _added(self, columns: np.ndarray) -> np.ndarray:
        templates, slots = Templates(), self._staging.allocate(columns.shape[1])
        [body] = templates.adopt([total(map(templates.slots, columns))])
        self._staging.in_any_order(Plate.unnumbered(body, len(slots), Column(SLOTS, slots)))
        return slots

    def _store(self, node: Scalar, rows: int) -> None:
        self._run(node, rows, slots := self._staging.allocate(rows))
        self._slots[node] = slots

    def _run(
        self, body: Scalar, rows: int, slots: np.ndarray | None, loop: Node | None = None
    ) -> None:
        """Add the stages that store the body in `slots`, or else sum it. If it is that of a `loop`,
        those for what it reads are added first.
        """
        if loop and loop.op is AFTER_ROWS:
            [made] = self._after_scans([body], int(loop.args[1]))  # type: ignore[arg-type]
        else:
            self._prepare([body] if loop else [], rows)
            [made] = self._reading([body], self._slots, rows)
        whole = Plate.unnumbered(made, rows, None if slots is None else Column(SLOTS, slots))
        for plate in self._parts(whole, body):
            self._staging.in_any_order(plate)

    def _to_compute(self, roots: Sequence[Scalar]) -> list[Node]:
        return walk(roots, lambda node: node in self._by_row and node not in self._slots)

    def _prepare(self, roots: Sequence[Scalar], rows: int, but: Sequence[Scalar] = ()) -> None:
        """Gives slots to what the roots read, unless it depends on the state in `but`."""
        nodes = self._to_compute(roots)
        later = set(users_of(but.__contains__, nodes))
        for node in nodes:
            if node in later or node in self._slots:
                continue
            if node in self._gathers:
                source, positions = self._gathers[node]
                known = self.slots(source) if isinstance(source, Node) else self._slots_of(source)
                self._slots[node] = known[positions]
            elif node.op is STATE:
                self._scan(*self._scans[node], rows)
            elif node.op.random or node in self._kept:
                self._store(node, rows)

    def _reading(
        self, roots: Sequence[Scalar], slots: Mapping[Scalar, np.ndarray], rows: int
    ) -> list[Scalar]:
        """The roots, with a column of slots for each node that is in memory."""
        templates, known = Templates(), {}
        inner = walk(roots, lambda node: node in self._by_row and node not in slots)
        for x in dict.fromkeys([*roots, *(arg for node in inner for arg in node.args)]):
            if x in slots:
                known[x] = templates.slots(slots[x])
            elif isinstance(x, Node) and x not in self._by_row:
                known[x] = templates.slots(repeated(self._slots_of([x])[0], rows))
        return templates.adopt(roots, known)

    def _after_scans(self, roots: Sequence[Scalar], rows: int) -> list[Scalar]:
        self._prepare([x for x in walk(roots, self._by_row.__contains__) if x.op is STATE], rows)
        return self._reading(roots, self._last_states, 1)

    def _scan(self, scan: Scan, backwards: bool, rows: int) -> None:
        staging, order = self._staging, slice(None, None, -1 if backwards else 1)
        initial = self._after_scans(scan.initial, rows)
        self._prepare(scan.updates, rows, but=scan.state)
        runs = [staging.allocate(rows + 1) for _ in scan.state]
        for node, body, slots in zip(scan.state, initial, runs, strict=True):
            staging.stages.append(Stage.of(Plate.unnumbered(body, 1, Column(SLOTS, slots[:1]))))
            self._slots[node], self._last_states[node] = slots[:-1][order], slots[-1:]
        updated = [slots[1:][order] for slots in runs]
        inner = [x for x in self._to_compute(scan.updates) if x.op.random or x in self._kept]
        others = {x: staging.allocate(rows) for x in inner if x not in scan.updates}
        targets = [*updated, *others.values()]
        bodies = self._reading([*scan.updates, *others], self._slots, rows)
        plate = Plate(bodies, [Column(SLOTS, slots) for slots in targets], repeated(-1, rows))
        plate = plate.subset(np.arange(rows)[order]) if backwards else plate
        staging.recurrence([plate], np.concatenate([*runs, *others.values()]))
        self._slots |= others
        self._slots |= {x: own for x, own in zip(scan.updates, updated, strict=True) if x in inner}

    def _parts(self, plate: Plate, body: Scalar) -> Iterator[Plate]:
        """Rows that take turns between a few sources are set apart, so that none has to gather."""
        nodes = walk([body], self._by_row.__contains__) if plate.rows > 1 else []
        for source, index in (self._gathers[node] for node in nodes if node in self._gathers):
            is_few = isinstance(source, list) and len(source) <= MAX_PARTS
            if is_few and ((sizes := np.bincount(index)) >= MIN_ROWS).sum() > 1:
                yield from (plate.subset(np.flatnonzero(index == k)) for k in sizes.nonzero()[0])
                return
        yield plate
