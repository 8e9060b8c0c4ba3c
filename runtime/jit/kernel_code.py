"""The functions of a kernel, loaded into this process."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from foppl.runtime.jit import llvm
from foppl.runtime.jit.lapack import lapack
from foppl.runtime.jit.library import library, routines
from foppl.runtime.jit.structs import Struct


class RoutineContext(Protocol):
    """What a routine needs besides its operands. It pickles."""

    def record(self) -> Struct: ...


class KernelCode:
    """It pickles as its source, since another machine may have another processor."""

    def __init__(
        self,
        source: str,
        optimise: bool,
        functions: Sequence[str],
        called: Sequence[str],
        contexts: Mapping[str, RoutineContext],
    ) -> None:
        self._recipe = source, optimise, functions, called, contexts
        self._records = {name: context.record() for name, context in contexts.items()}
        symbols = {name: library().address(name) for name in called if name in routines()}
        symbols |= {name: record.address for name, record in self._records.items()}
        if "lapack" in called:
            symbols["lapack"] = lapack().address
        self._code = llvm.LoadedCode([llvm.compile_kernel(source, optimise)], symbols)
        self.addresses = {function: self._code.address(function) for function in functions}

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelCode, self._recipe
