"""LLVM IR for the expressions of one row, or of several rows side by side.

The IR is written as text: llvmlite's own builder takes longer than LLVM does to compile it.
"""

import itertools
import struct
from collections.abc import Hashable, Sequence
from functools import reduce

import numpy as np

from foppl.compiler.ir.columns import Column, key_of
from foppl.compiler.ir.nodes import DATA, USUALLY, Node, Scalar, walk
from foppl.compiler.loops.adjoints import ADJOINTS
from foppl.compiler.loops.legalise import LOAD
from foppl.compiler.loops.vector_math import VECTOR_FORMS


class Pool:
    """Constant columns, laid end to end in one array."""

    def __init__(self, dtype: type) -> None:
        self.columns: list[np.ndarray] = [np.zeros(1, dtype)]
        self.offsets: dict[Hashable, int] = {}
        self.size = 1

    def offset(self, entries: np.ndarray) -> int:
        column = entries.astype(self.columns[0].dtype, copy=False)
        offset = self.offsets.setdefault(key_of(column), self.size)
        if offset == self.size:
            self.columns.append(column)
            self.size += len(column)
        return offset


class Module:
    """The text being written, and the constants that it reads."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.data, self.index = Pool(np.float64), Pool(np.int32)
        self._serials = itertools.count()

    def name(self, stem: str = "%v") -> str:
        return f"{stem}{next(self._serials)}"

    def put(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, args: Sequence[str], pure: bool = True) -> str:
        """`args` are typed: "double %x"."""
        types = ", ".join(
            arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args
        )
        self.declare(result, function, types, pure)
        return self.put(f"call {result} {function}({', '.join(args)})")

    def declare(self, result: str, function: str, types: str, pure: bool) -> None:
        purity = " memory(none) willreturn" if pure else ""
        self.declarations[function] = f"declare {result} {function}({types}) nounwind{purity}"

    def element(self, kind: str, array: str, position: object) -> str:
        return self.put(f"getelementptr inbounds {kind}, ptr {array}, i64 {position}")

    def lookup(self, entries: np.ndarray, row: str) -> str:
        position = self.put(f"add nsw i64 {row}, {self.index.offset(entries)}")
        entry = self.put(f"load i32, ptr {self.element('i32', '%index', position)}")
        return self.put(f"zext i32 {entry} to i64")


class RowWriter:
    """Writes expressions for `lanes` rows, starting at the row whose number is in `row`."""

    def __init__(self, module: Module, lanes: int, row: str) -> None:
        self.module, self.lanes, self.row = module, lanes, row
        self.put = module.put
        self.real, self.flag, self.word = (
            kind if lanes == 1 else f"<{lanes} x {kind}>" for kind in ("double", "i1", "i64")
        )
        self.names: dict[Node, str] = {}
        self.slot_names: dict[Hashable, list[str]] = {}
        self.fuses = False  # whether a product and a sum may be rounded as one
        self._new_lanes: str | None = None

    def aside(self) -> "RowWriter":
        """For a branch: it knows what this one has written, which learns nothing from it."""
        other = RowWriter(self.module, self.lanes, self.row)
        other.names, other.slot_names = dict(self.names), dict(self.slot_names)
        return other

    def step_back_to(self, last: int) -> None:
        """If the rows start after `last`, start there, with some rows that were already run."""
        row = self.module.call("i64", "@llvm.smin.i64", [f"i64 {self.row}", f"i64 {last}"])
        behind = self.put(f"sub i64 {self.row}, {row}")
        first = self.put(f"insertelement {self.word} poison, i64 {behind}, i32 0")
        everywhere = f"<{self.lanes} x i32> zeroinitializer"
        each = self.put(f"shufflevector {self.word} {first}, {self.word} poison, {everywhere}")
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
        fusing = " contract" * (self.fuses and op.llvm in ("fmul", "fadd", "fsub"))
        return self.put(f"{op.llvm}{fusing} {real} {', '.join(args)}")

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

    def _slots(self, column: Column) -> list[str]:
        """The slot of each lane."""
        key = key_of(column.entries)
        if key not in self.slot_names:
            rows = [self.put(f"add nsw i64 {self.row}, {lane}") for lane in range(self.lanes)]
            if column.stride is None:
                slots = [self.module.lookup(column.entries, row) for row in rows]
            else:
                steps = [self.put(f"mul nsw i64 {row}, {column.stride}") for row in rows]
                slots = [self.put(f"add nsw i64 {step}, {column.entries[0]}") for step in steps]
            self.slot_names[key] = slots
        return self.slot_names[key]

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

    def _read(self, column: Column) -> str:
        if column.op is DATA:
            offset = self.module.data.offset(column.entries)
            array, first = "%data", self.put(f"add nsw i64 {self.row}, {offset}")
        else:
            array = "%adjoints" if column.op is ADJOINTS else "%memory"
            if column.stride == 0:
                pointer = self.module.element("double", array, column.entries[0])
                return self._join([self.put(f"load double, ptr {pointer}")] * self.lanes)
            if column.stride != 1:
                return self._gather(array, self._slots(column))
            first = self._slots(column)[0]
        return self.put(
            f"load {self.real}, ptr {self.module.element('double', array, first)}, align 8"
        )

    def write(self, array: str, place: Node, value: str, add: bool, offset: int = 0) -> None:
        """Store into, or add to, the slots of a column or of a LOAD, moved by `offset`."""
        if isinstance(place, Column) and place.stride == 1:
            parts = [(self.real, self._slots(place)[0], value)]
        else:
            slots = self._slots(place) if isinstance(place, Column) else self.loaded_slots(place)
            parts = [("double", *pair) for pair in zip(slots, self.split(value), strict=True)]
        for kind, slot, part in parts:
            position = self.put(f"add nsw i64 {slot}, {offset}") if offset else slot
            self.update(kind, self.module.element("double", array, position), part, add)

    def update(self, kind: str, pointer: str, value: str, add: bool = True) -> None:
        if add:
            value = self.put(
                f"fadd {kind} {self.put(f'load {kind}, ptr {pointer}, align 8')}, {value}"
            )
        self.module.lines.append(f"store {kind} {value}, ptr {pointer}, align 8")
