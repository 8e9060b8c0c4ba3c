"""LLVM IR to machine code for this processor, and machine code into this process."""

import ctypes
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from llvmlite import binding

# The C functions of NumPy's `Generator`, which its manual offers to other native code.
_NUMPY_SAMPLERS = (
    *(
        f"random_standard_{name}"
        for name in ("uniform", "normal", "exponential", "cauchy", "gamma")
    ),
    "random_poisson",
    "random_binomial",
    "random_vonmises",
)

_lock = threading.RLock()  # a target machine serves one thread at a time


@cache
def processor() -> tuple[str, str]:
    """The name and the features of the processor to compile for."""
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def lanes() -> int:
    return 8 if "+avx512f" in processor()[1].split(",") else 4


@cache
def _target() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    samplers = ctypes.CDLL(np.random._generator.__file__)
    for name in _NUMPY_SAMPLERS:
        binding.add_symbol(name, ctypes.cast(samplers[name], ctypes.c_void_p).value)
    for name in ("PyThread_acquire_lock", "PyThread_release_lock"):
        binding.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    return binding.Target.from_triple(binding.get_process_triple())


def _new_machine(level: int) -> Any:
    name, features = processor()
    return _target().create_target_machine(name, features, opt=level, jit=True)


_machine = cache(_new_machine)


def _parse(source: str, machine: Any) -> Any:
    module = binding.parse_assembly(source, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return module


@cache  # llvmlite never frees a pass manager
def _quick_passes() -> Any:
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    return passes


@lru_cache(maxsize=32)  # the same model on other data of the same size is the same text
def compile_kernel(source: str, optimise: bool) -> bytes:
    """The kernels come vectorised and free of repeats, so a few quick passes are all they need."""
    with _lock:
        machine = _machine(2 if optimise else 0)
        module = _parse(source, machine)
        if optimise:
            # Each run leaves its callbacks in the builder, so that cannot be used twice.
            tuning = binding.create_pipeline_tuning_options(speed_level=1)
            _quick_passes().run(module, binding.create_pass_builder(machine, tuning))
        return bytes(machine.emit_object(module))


def compile_library(source: str, exports: list[str]) -> bytes:
    with _lock:
        machine = _machine(3)
        module = _parse(source, machine)
        for definition in (*module.functions, *module.global_variables):
            if not definition.is_declaration and definition.name not in exports:
                definition.linkage = "internal"
        builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
        builder.getModulePassManager().run(module, builder)
        return bytes(machine.emit_object(module))


class LoadedCode:
    """Machine code in memory, for as long as this object lives."""

    def __init__(self, objects: Sequence[bytes], symbols: dict[str, int]) -> None:
        with _lock:
            for name, address in symbols.items():
                binding.add_symbol(name, address)
            machine = _new_machine(0)  # the engine takes it over
            # The empty module is in LLVM's global context: its own might be collected first.
            self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
            for object_code in objects:
                self._engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))
