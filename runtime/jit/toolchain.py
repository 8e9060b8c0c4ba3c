"""Compiling the routines with numba. Run as a program, it prints the object code of those named."""

import gc
import importlib
import sys

import numba
from llvmlite import binding

from foppl.runtime.jit import llvm
from foppl.runtime.jit.numba_extensions import OPTIONS, numba_type, teach_numba
from foppl.runtime.jit.sources import routine_modules
from foppl.runtime.jit.structs import ROUTINES


def build(names: list[str]) -> bytes:
    """The object code of the routines, each under its own name."""
    for defining in routine_modules():
        importlib.import_module(defining)
    teach_numba()
    llvm.LoadedCode([], {})  # makes NumPy's samplers known to LLVM
    linked = binding.parse_assembly("")
    for name in names:
        function = ROUTINES[name]
        *parameters, result = map(numba_type, function.__annotations__.values())
        compiled = numba.cfunc(result(*parameters), **OPTIONS)(function)
        module = binding.parse_assembly(compiled.inspect_llvm())
        module.get_function(compiled.native_name).name = name
        linked.link_in(module)
    # A wrapper reports an exception under the GIL, through helpers that only numba's own module
    # has. No routine raises one, and saying so lets LLVM drop those paths.
    linked.link_in(binding.parse_assembly("define void @numba_gil_ensure(ptr %0) { unreachable }"))
    return llvm.compile_library(str(linked), names)


if __name__ == "__main__":
    gc.disable()
    print(f"<object-code>{build(sys.argv[1:]).hex()}</object-code>")
    gc.freeze()
