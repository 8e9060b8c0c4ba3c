"""Compiling the routines with numba. Run as a program, it prints the object code of those named."""

import gc
import importlib
import operator
import sys
import typing
from functools import cache, partial
from types import UnionType
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, ConcreteTemplate, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload,
    register_jitable,
    register_model,
)

from foppl.compiler.ir.least_squares import BLOCK
from foppl.runtime.jit import lapack, llvm, primitives
from foppl.runtime.jit.sources import routine_modules
from foppl.runtime.jit.structs import INLINE, ROUTINES, Struct

_OPTIONS = {"error_model": "numpy", "_nrt": False}


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__name__}")

    def field(self, name: str) -> Any:
        return _numba_type(self.struct.fields[name])


@cache
def _numba_type(kind: Any) -> Any:
    if typing.get_origin(kind) is typing.Annotated:
        return types.CPointer(numba.from_dtype(kind.__metadata__[0]))
    if isinstance(kind, UnionType):  # a struct or None
        return _numba_type(typing.get_args(kind)[0])
    if typing.get_origin(kind) is list:
        return types.CPointer(_numba_type(*typing.get_args(kind)))
    return {float: types.float64, int: types.int64, None: types.void}.get(kind) or _StructType(kind)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.field(name) if name in struct.struct.fields else None


def _field_pointer(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    offset = 8 * list(struct.struct.fields).index(name)
    kind = context.get_value_type(struct.field(name))
    return builder.bitcast(builder.gep(value, [cgutils.intp_t(offset)]), kind.as_pointer())


def _get_field(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, struct, value, name))


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, args[1], given, struct.field(name))
    builder.store(value, _field_pointer(context, builder, struct, args[0], name))


def _call(_: Any, address: Any, args: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(ir.DoubleType(), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.float64(address, args), write


def _fortran(_: Any, address: Any, args: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            x if isinstance(x.type, ir.PointerType) else cgutils.alloca_once_value(builder, x)
            for x in (*cgutils.unpack_tuple(builder, values[1]), cgutils.int32_t(0))
        ]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)
        return builder.load(arguments[-1])

    return types.int32(address, args), write


def _shift(_: Any, pointer: Any, elements: Any) -> Any:
    return pointer(pointer, types.int64), lambda _, builder, __, args: builder.gep(
        args[0], args[1:]
    )


def _is_given(_: Any, struct: Any) -> Any:
    return types.boolean(struct), lambda _, builder, __, args: cgutils.is_not_null(builder, args[0])


def _fetch_add(_: Any, counter: Any, amount: Any) -> Any:
    return types.int64(counter, types.int64), lambda _, builder, __, args: builder.atomic_rmw(
        "add", *args, "monotonic"
    )


def _overload_threads() -> None:
    acquire = types.ExternalFunction("PyThread_acquire_lock", types.int32(types.int64, types.int32))
    release = types.ExternalFunction("PyThread_release_lock", types.void(types.int64))
    add = intrinsic(_fetch_add)
    overload(primitives.acquire_lock, _OPTIONS, strict=False)(
        lambda *_: lambda lock, wait: acquire(lock, wait)
    )
    overload(primitives.release_lock, _OPTIONS, strict=False)(lambda _: lambda lock: release(lock))
    overload(primitives.fetch_add, _OPTIONS, strict=False)(lambda *_: lambda to, by: add(to, by))


def _overload_sampler(name: str) -> None:
    sampler = types.ExternalFunction(f"random_standard_{name}", types.float64(types.int64))
    overload(getattr(primitives, name), _OPTIONS, strict=False)(lambda _: lambda rng: sampler(rng))


def _overload_heap() -> None:
    doubles = types.CPointer(types.float64)
    calloc = types.ExternalFunction("calloc", doubles(types.int64, types.int64))
    free = types.ExternalFunction("free", types.void(doubles))
    overload(primitives.allocate, _OPTIONS, strict=False)(lambda _: lambda count: calloc(count, 8))
    overload(primitives.release, _OPTIONS, strict=False)(lambda _: lambda memory: free(memory))


class _BlockType(types.Type):  # type: ignore[misc]
    pass


def _teach_blocks() -> None:
    block, vector = _BlockType("block"), ir.VectorType(ir.DoubleType(), BLOCK)
    register_model(_BlockType)(lambda manager, kind: models.PrimitiveModel(manager, kind, vector))

    def address(builder: Any, args: Any) -> Any:
        return builder.bitcast(builder.gep(args[0], args[1:2]), vector.as_pointer())

    def load(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.load(address(builder, args), align=8)

    def store(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], address(builder, args), align=8)
        return context.get_dummy_value()

    def aligned(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word = cgutils.intp_t
        gap = builder.and_(builder.neg(builder.ptrtoint(args[0], word)), word(8 * BLOCK - 1))
        return builder.gep(args[0], [builder.lshr(gap, word(3))])

    def arithmetic(instruction: str, _: Any, builder: Any, __: Any, args: Any) -> Any:
        left, right = args
        if left.type != vector:
            one = builder.insert_element(vector(None), left, cgutils.int32_t(0))
            left = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, BLOCK)(None))
        return getattr(builder, instruction)(left, right, flags=["contract"])

    def define(function: Any, write: Any, result: Any, *kinds: Any) -> None:
        signatures = {"key": function, "cases": [result(*kinds)]}
        infer_global(function)(type("Template", (ConcreteTemplate,), signatures))
        lower_builtin(function, *kinds)(write)

    doubles = types.CPointer(types.float64)
    define(primitives.load, load, block, doubles, types.int64)
    define(primitives.store, store, types.void, doubles, types.int64, block)
    define(primitives.aligned, aligned, doubles, doubles)
    define(operator.mul, partial(arithmetic, "fmul"), block, types.float64, block)
    for name in ("add", "sub", "mul"):
        define(getattr(operator, name), partial(arithmetic, f"f{name}"), block, block, block)


def _teach_numba() -> None:
    register_model(_StructType)(models.OpaqueModel)
    infer_getattr(_Fields)
    lower_getattr_generic(_StructType)(_get_field)
    lower_setattr_generic(_StructType)(_set_field)
    call, fortran, shift, is_given = map(intrinsic, (_call, _fortran, _shift, _is_given))
    overload(lapack.fortran, _OPTIONS, strict=False)(lambda *_: lambda to, *args: fortran(to, args))
    overload(primitives.is_given, _OPTIONS, strict=False)(lambda _: lambda struct: is_given(struct))
    overload(primitives.call, _OPTIONS, strict=False)(lambda *_: lambda to, *args: call(to, args))
    overload(primitives.shift, _OPTIONS, strict=False)(lambda *_: lambda at, by: shift(at, by))
    for name in ("uniform", "normal", "exponential"):
        _overload_sampler(name)
    _overload_heap()
    _overload_threads()
    _teach_blocks()
    for function, regroups in INLINE.items():
        fastmath = {"reassoc", "contract"} if regroups else False
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
        register_jitable(fastmath=fastmath, **options)(function)


def build(names: list[str]) -> bytes:
    """The object code of the routines, each under its own name."""
    for defining in routine_modules():
        importlib.import_module(defining)
    _teach_numba()
    llvm.Code([], {})  # makes NumPy's samplers known to LLVM
    linked = binding.parse_assembly("")
    for name in names:
        function = ROUTINES[name]
        *parameters, result = map(_numba_type, function.__annotations__.values())
        compiled = numba.cfunc(result(*parameters), **_OPTIONS)(function)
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
