"""Teaching numba the structs and the primitives that routines are written with."""

import operator
import typing
from functools import cache, partial
from types import UnionType
from typing import Any

import numba
from llvmlite import ir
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
from foppl.runtime.jit import lapack, primitives
from foppl.runtime.jit.structs import INLINE, Struct

OPTIONS = {"error_model": "numpy", "_nrt": False}


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__name__}")

    def field(self, name: str) -> Any:
        return numba_type(self.struct.fields[name])


@cache
def numba_type(kind: Any) -> Any:
    if typing.get_origin(kind) is typing.Annotated:
        return types.CPointer(numba.from_dtype(kind.__metadata__[0]))
    if isinstance(kind, UnionType):  # a struct or None
        return numba_type(typing.get_args(kind)[0])
    if typing.get_origin(kind) is list:
        return types.CPointer(numba_type(*typing.get_args(kind)))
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


def _implement(primitive: Any, implementation: Any) -> None:
    overload(primitive, OPTIONS, strict=False)(lambda *_: implementation)


def _teach_intrinsics() -> None:
    writers = _call, _fortran, _shift, _is_given, _fetch_add
    call, fortran, shift, is_given, fetch_add = map(intrinsic, writers)
    _implement(primitives.call, lambda address, *args: call(address, args))
    _implement(lapack.fortran, lambda address, *args: fortran(address, args))
    _implement(primitives.shift, lambda pointer, elements: shift(pointer, elements))
    _implement(primitives.is_given, lambda struct: is_given(struct))
    _implement(primitives.fetch_add, lambda counter, amount: fetch_add(counter, amount))


def _teach_c_functions() -> None:
    word, doubles = types.int64, types.CPointer(types.float64)
    calloc = types.ExternalFunction("calloc", doubles(word, word))
    acquire = types.ExternalFunction("PyThread_acquire_lock", types.int32(word, types.int32))
    _implement(primitives.allocate, lambda count: calloc(count, 8))
    _implement(primitives.acquire_lock, lambda lock, wait: acquire(lock, wait))

    def unary(primitive: Any, name: str, signature: Any) -> None:
        function = types.ExternalFunction(name, signature)
        _implement(primitive, lambda argument: function(argument))

    unary(primitives.release, "free", types.void(doubles))
    unary(primitives.release_lock, "PyThread_release_lock", types.void(word))
    for name in ("uniform", "normal", "exponential"):
        unary(getattr(primitives, name), f"random_standard_{name}", types.float64(word))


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


def teach_numba() -> None:
    register_model(_StructType)(models.OpaqueModel)
    infer_getattr(_Fields)
    lower_getattr_generic(_StructType)(_get_field)
    lower_setattr_generic(_StructType)(_set_field)
    _teach_intrinsics()
    _teach_c_functions()
    _teach_blocks()
    for function, regroups in INLINE.items():
        fastmath = {"reassoc", "contract"} if regroups else False
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
        register_jitable(fastmath=fastmath, **options)(function)
