"""The text of an LLVM module, and the columns of constants that it reads.

The IR is written as text: llvmlite's own builder takes longer than LLVM does to compile it.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from foppl.compiler.ir.columns import key_of
from foppl.compiler.llvm.samplers import SAMPLERS

CACHE_LINE = 64  # bytes


class Pool:
    """Constant columns, laid end to end in one array. Each starts a cache line."""

    def __init__(self, dtype: type) -> None:
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        self._line = CACHE_LINE // self._dtype.itemsize
        self._tables: list[tuple[int, Sequence[np.ndarray], int]] = []
        self._offsets: dict[Hashable, int] = {}
        self._size = 0

    def offset(self, entries: np.ndarray) -> int:
        return self.interleaved([entries.astype(self._dtype, copy=False)], 1)

    def interleaved(self, columns: Sequence[np.ndarray], lanes: int) -> int:
        """The first `lanes` rows of each column in turn, then the next, up to the last whole group.

        A loop then reads one stream of memory, which is quicker than reading many.
        """
        key = (lanes, *map(key_of, columns))
        if key not in self._offsets:
            self._offsets[key] = self._size
            self._tables.append((self._size, columns, lanes))
            self._size += self._line * math.ceil(len(columns) * len(columns[0]) / self._line)
        return self._offsets[key]

    def array(self) -> np.ndarray:
        room = np.zeros(self._size + self._line, self._dtype)
        whole = room[-room.ctypes.data % CACHE_LINE // room.itemsize :]
        for offset, columns, lanes in self._tables:
            rows = len(columns[0]) - len(columns[0]) % lanes
            table = whole[offset : offset + len(columns) * rows].reshape(-1, len(columns), lanes)
            for position, column in enumerate(columns):
                table[:, position] = column[:rows].reshape(-1, lanes)
        return whole


class Module:
    """`slots` is the size of the memory that its functions run on."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.data, self.index = Pool(np.float64), Pool(np.int32)
        self._serials = itertools.count()

    def text(self) -> str:
        if "@gamma_if_rejected" in self.declarations:
            self.declare("double", "@random_standard_gamma", "ptr, double", pure=False)
        declared = (SAMPLERS.get(name, text) for name, text in self.declarations.items())
        return "\n".join([*declared, *self.lines])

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

    def run(self, function: str, args: Sequence[str]) -> None:
        """As `call`, for a function that gives nothing."""
        self.declare("void", function, ", ".join(arg.split()[0] for arg in args), pure=False)
        self.lines.append(f"call void {function}({', '.join(args)})")

    def declare(self, result: str, function: str, types: str, pure: bool) -> None:
        purity = " memory(none) willreturn" if pure else ""
        self.declarations[function] = f"declare {result} {function}({types}) nounwind{purity}"

    def element(self, kind: str, array: str, position: object) -> str:
        return self.put(f"getelementptr inbounds {kind}, ptr {array}, i64 {position}")

    def lookup(self, entries: np.ndarray, row: str) -> str:
        position = self.put(f"add nsw i64 {row}, {self.index.offset(entries)}")
        entry = self.put(f"load i32, ptr {self.element('i32', '%index', position)}")
        return self.put(f"zext i32 {entry} to i64")
