"""LLVM IR for the expressions of one row, or of several rows side by side."""

import struct
from collections.abc import Hashable, Sequence
from functools import reduce

from foppl.compiler.ir.columns import Column, key_of
from foppl.compiler.ir.nodes import DATA, USUALLY, Node, Scalar, walk
from foppl.compiler.llvm.module import Module
from foppl.compiler.loops.adjoints import ADJOINTS
from foppl.compiler.loops.legalise import LOAD
from foppl.compiler.loops.runs import step_in_runs
from foppl.compiler.loops.vector_math import VECTOR_FORMS

PREFETCH_DISTANCE = 1024  # doubles; prefetching halves the time of a gradient on a million rows


class RowWriter:
    """Writes expressions for `lanes` rows, starting at the row whose number is in `row`."""

    def __init__(self, module: Module, lanes: int, row: str) -> None:
        self.module, self.lanes, self.row = module, lanes, row
        self.put = module.put
        self.real, self.flag, self.word = (
            kind if lanes == 1 else f"<{lanes} x {kind}>" for kind in ("double", "i1", "i64")
        )
        self.names: dict[Node, str] = {}
        self.slot_names: dict[Hashable, str] = {}
        self.fuses = False  # whether a product and a sum may be rounded as one
        self.is_aligned = False  # whether `row` is a multiple of `lanes`
        self._new_lanes: str | None = None

    def aside(self) -> "RowWriter":
        """A writer for inside a branch, whose values must not be used after that."""
        other = RowWriter(self.module, self.lanes, self.row)
        other.names, other.slot_names = dict(self.names), dict(self.slot_names)
        return other

    def step_back_to(self, last: int) -> None:
        """If the rows start after `last`, start there, with some rows that were already run."""
        row = self.module.call("i64", "@llvm.smin.i64", [f"i64 {self.row}", f"i64 {last}"])
        behind = self.put(f"sub i64 {self.row}, {row}")
        each = self._in_each_lane("i64", behind)
        lanes = ", ".join(f"i64 {lane}" for lane in range(self.lanes))
        self.row, self._new_lanes = row, self.put(f"icmp sle {self.word} {each}, <{lanes}>")

    def if_new(self, value: str, otherwise: float) -> str:
        if self._new_lanes is None:
            return value
        options = f"{self.real} {value}, {self.real} {self.number(otherwise)}"
        return self.put(f"select {self.flag} {self._new_lanes}, {options}")

    def fold(self, instruction: str, vector: str) -> str:
        """The sum or the product of the lanes."""
        if self.lanes == 1:
            return vector
        start = "double -0.0" if instruction == "fadd" else "double 1.0"
        function = f"@llvm.vector.reduce.{instruction}.v{self.lanes}f64"
        self.module.declare("double", function, f"double, {self.real}", pure=True)
        return self.put(f"call reassoc double {function}({start}, {self.real} {vector})")

    def number(self, x: Scalar) -> str:
        if not isinstance(x, Node):
            literal = f"0x{struct.pack('>d', x).hex()}"
            return literal if self.lanes == 1 else f"splat (double {literal})"
        name = self._name(x)
        return self.put(f"uitofp {self.flag} {name} to {self.real}") if x.op.mask else name

    def mask(self, x: Scalar) -> str:
        if isinstance(x, Node) and x.op.mask:
            return self._name(x)
        return self.put(f"fcmp une {self.real} {self.number(x)}, zeroinitializer")

    def _name(self, root: Node) -> str:
        if root not in self.names:
            for node in walk([root], lambda node: node not in self.names):
                self.names[node] = self._instruction(node)
        return self.names[root]

    def _instruction(self, node: Node) -> str:
        op, real = node.op, self.real
        if isinstance(node, Column):
            return self._read(node)
        if op is LOAD:
            return self._gather("%memory", self.loaded_slots(node))
        if self.lanes > 1 and op in VECTOR_FORMS:
            return self.number(VECTOR_FORMS[op](*node.args))
        assert op.llvm, op
        if op.llvm == "select":
            mask, a, b = self.mask(node.args[0]), *map(self.number, node.args[1:])
            # LLVM makes a branch of a lopsided choice, so a recurrence need not wait for its test.
            odds = ', !prof !{!"branch_weights", i32 9999, i32 1}' * (op is USUALLY)
            return self.put(f"select {self.flag} {mask}, {real} {a}, {real} {b}{odds}")
        if op.llvm in ("and", "or"):
            masks = map(self.mask, node.args)
            return reduce(lambda a, b: self.put(f"{op.llvm} {self.flag} {a}, {b}"), masks)
        args = list(map(self.number, node.args))
        if op.llvm.startswith("@llvm."):
            suffix = "f64" if self.lanes == 1 else f"v{self.lanes}f64"
            return self.module.call(real, f"{op.llvm}.{suffix}", [f"{real} {arg}" for arg in args])
        if op.llvm.startswith("@"):
            return self._call_each_lane(op.llvm, args, op.random)
        if op.llvm.startswith("bits "):
            a, b = (self.put(f"bitcast {real} {arg} to {self.word}") for arg in args)
            bits = self.put(f"{op.llvm.split()[1]} {self.word} {a}, {b}")
            return self.put(f"bitcast {self.word} {bits} to {real}")
        return self.put(f"{self._fused(op.llvm)} {real} {', '.join(args)}")

    def _fused(self, instruction: str) -> str:
        return instruction + " contract" * (self.fuses and instruction in ("fmul", "fadd", "fsub"))

    def _call_each_lane(self, function: str, args: list[str], random: bool) -> str:
        lanes = [self.split(arg) for arg in args]
        results = []
        for lane in range(self.lanes):
            typed = ["ptr %rng"] * random + [f"double {arg[lane]}" for arg in lanes]
            results.append(self.module.call("double", function, typed, pure=not random))
        return self._join(results)

    def split(self, vector: str) -> list[str]:
        if self.lanes == 1:
            return [vector]
        return [
            self.put(f"extractelement {self.real} {vector}, i32 {i}") for i in range(self.lanes)
        ]

    def _join(self, numbers: list[str]) -> str:
        if self.lanes == 1:
            return numbers[0]
        vector = "poison"
        for lane, number in enumerate(numbers):
            vector = self.put(f"insertelement {self.real} {vector}, double {number}, i32 {lane}")
        return vector

    def _slot(self, column: Column, lane: int = 0) -> str:
        key = key_of(column.entries), lane
        if key not in self.slot_names:
            row = self.put(f"add nsw i64 {self.row}, {lane}") if lane else self.row
            if column.stride is None:
                self.slot_names[key] = self.module.lookup(column.entries, row)
            else:
                step = self.put(f"mul nsw i64 {row}, {column.stride}")
                self.slot_names[key] = self.put(f"add nsw i64 {step}, {column.entries[0]}")
        return self.slot_names[key]

    def _slots(self, column: Column) -> list[str]:
        return [self._slot(column, lane) for lane in range(self.lanes)]

    def _step(self, place: Node) -> int | None:
        """Between the slots of neighbouring lanes, if that is always the same."""
        if not isinstance(place, Column):
            return None
        if place.stride is None and self.is_aligned and self.lanes > 1:
            return step_in_runs(place.entries, self.lanes)
        return place.stride

    def loaded_slots(self, load: Node) -> list[str]:
        return [self._clamped(address) for address in self.split(self.number(load.args[0]))]

    def _clamped(self, address: str) -> str:
        """A slot number that is inside the memory, whatever fault the address is."""
        slot = self.put(f"freeze i64 {self.put(f'fptosi double {address} to i64')}")
        return self.module.call(
            "i64", "@llvm.umin.i64", [f"i64 {slot}", f"i64 {self.module.slots - 1}"]
        )

    def _gather(self, array: str, slots: list[str]) -> str:
        pointers = (self.module.element("double", array, slot) for slot in slots)
        return self._join([self.put(f"load double, ptr {pointer}") for pointer in pointers])

    def _load(self, kind: str, pointer: str) -> str:
        return self.put(f"load {kind}, ptr {pointer}, align 8")

    def read_interleaved(self, columns: Sequence[Column]) -> None:
        """Gives these columns of data their names. The row must be aligned."""
        offset = self.module.data.interleaved([column.entries for column in columns], self.lanes)
        first = self.put(f"mul nsw i64 {self.row}, {len(columns)}")
        group = self.module.element("double", "%data", first)
        for position, column in enumerate(columns):
            pointer = self.module.element("double", group, offset + position * self.lanes)
            self.names[column] = self._load(self.real, pointer)
            ahead = self.put(f"getelementptr double, ptr {pointer}, i64 {PREFETCH_DISTANCE}")
            self.module.run("@llvm.prefetch.p0", [f"ptr {ahead}", "i32 0", "i32 3", "i32 1"])

    def _read(self, column: Column) -> str:
        if column.op is DATA:
            first = self.put(f"add nsw i64 {self.row}, {self.module.data.offset(column.entries)}")
            return self._load(self.real, self.module.element("double", "%data", first))
        array, step = "%adjoints" if column.op is ADJOINTS else "%memory", self._step(column)
        if step not in (0, 1):
            return self._gather(array, self._slots(column))
        first = str(column.entries[0]) if column.stride == 0 else self._slot(column)
        pointer = self.module.element("double", array, first)
        if step == 1:
            return self._load(self.real, pointer)
        return self._in_each_lane("double", self._load("double", pointer))

    def _in_each_lane(self, kind: str, value: str) -> str:
        if self.lanes == 1:
            return value
        vector = f"<{self.lanes} x {kind}>"
        first = self.put(f"insertelement {vector} poison, {kind} {value}, i32 0")
        everywhere = f"<{self.lanes} x i32> zeroinitializer"
        return self.put(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def write(self, array: str, place: Node, value: str, add: bool, offset: int = 0) -> None:
        """Store into, or add to, the slots of a column or of a LOAD, moved by `offset`."""
        step = self._step(place)
        if not isinstance(place, Column):
            kind, slots, parts = "double", self.loaded_slots(place), self.split(value)
        elif step == 1:
            kind, slots, parts = self.real, [self._slot(place)], [value]
        elif step == 0 and add:
            kind, slots, parts = "double", [self._slot(place)], [self.fold("fadd", value)]
        else:
            kind, slots, parts = "double", self._slots(place), self.split(value)
        for slot, part in zip(slots, parts, strict=True):
            position = self.put(f"add nsw i64 {slot}, {offset}") if offset else slot
            self.update(kind, self.module.element("double", array, position), part, add)

    def update(self, kind: str, pointer: str, value: str, add: bool = True) -> None:
        if add:
            value = self.put(f"{self._fused('fadd')} {kind} {self._load(kind, pointer)}, {value}")
        self.module.lines.append(f"store {kind} {value}, ptr {pointer}, align 8")
