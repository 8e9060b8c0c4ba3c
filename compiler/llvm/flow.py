"""LLVM IR for variables, loops and branches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foppl.compiler.llvm.module import Module

Index = int | str  # a constant, or the name of an i64


class Flow:
    def __init__(self, module: Module) -> None:
        self.module, self.put, self.lines = module, module.put, module.lines
        self._variables: list[str] = []

    @contextmanager
    def function(self, header: str) -> Iterator[None]:
        self.lines.append(f"{header} {{")
        start, self._variables = len(self.lines), []
        yield
        self.lines.append("}")
        self.lines[start:start] = self._variables

    def variable(self, kind: str, initial: object) -> str:
        variable = self.module.name()
        self._variables.append(f"{variable} = alloca {kind}")
        self.store(kind, variable, initial)
        return variable

    def store(self, kind: str, pointer: str, value: object) -> None:
        self.lines.append(f"store {kind} {value}, ptr {pointer}, align 8")

    def load(self, kind: str, pointer: str) -> str:
        return self.put(f"load {kind}, ptr {pointer}, align 8")

    def new_block(self) -> None:
        """Unoptimised, a block takes LLVM time in the square of its length."""
        label = self.module.name("L")
        self.lines += [f"br label %{label}", f"{label}:"]

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        inside, after = self.module.name("L"), self.module.name("L")
        self.lines += [f"br i1 {condition}, label %{inside}, label %{after}", f"{inside}:"]
        yield
        self.lines += [f"br label %{after}", f"{after}:"]

    @contextmanager
    def loop(self, start: Index, stop: Index, stride: Index = 1) -> Iterator[str]:
        """It runs at least once."""
        counter, top, after = (
            self.variable("i64", start),
            self.module.name("L"),
            self.module.name("L"),
        )
        self.lines += [f"br label %{top}", f"{top}:"]
        position = self.load("i64", counter)
        yield position
        following = self.put(f"add nsw i64 {position}, {stride}")
        self.store("i64", counter, following)
        more = self.put(f"icmp slt i64 {following}, {stop}")
        self.lines += [f"br i1 {more}, label %{top}, label %{after}", f"{after}:"]

    def switch(self, which: str, cases: int, write_case: Callable[[int], None]) -> None:
        labels, after = [self.module.name("L") for _ in range(cases)], self.module.name("L")
        targets = " ".join(f"i64 {case}, label %{label}" for case, label in enumerate(labels))
        self.lines.append(f"switch i64 {which}, label %{after} [{targets}]")
        for case, label in enumerate(labels):
            self.lines.append(f"{label}:")
            write_case(case)
            self.lines.append(f"br label %{after}")
        self.lines.append(f"{after}:")
