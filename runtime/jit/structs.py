"""What Python and the native routines share: records of 8-byte fields, and marks on functions."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, ClassVar, ParamSpec, TypeVar

import numpy as np

# Python sees these as arrays, and a routine as pointers to their first elements.
Doubles = Annotated[np.ndarray, np.float64]
Integers = Annotated[np.ndarray, np.int64]
Integers32 = Annotated[np.ndarray, np.int32]
Bytes = Annotated[np.ndarray, np.int8]

_NO_BYTES: Any = ctypes.c_char * 0

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def array_address(array: np.ndarray) -> int:
    """It refuses an array that is not contiguous, and is five times as quick as `.ctypes`."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array))


@dataclass(frozen=True)
class FunctionAddress:
    """A function of a `KernelCode`, whose address is different in each process."""

    code: Any
    name: str

    def __int__(self) -> int:
        return int(self.code.addresses[self.name])


def to_word(value: Any, kind: Any) -> int:
    if type(value) is np.ndarray:
        assert value.dtype == kind.__metadata__[0]
        return array_address(value)
    if isinstance(value, np.random.Generator):
        return int(value.bit_generator.ctypes.bit_generator.value or 0)
    return value.address if isinstance(value, Struct) else int(value or 0)


class _Field:
    def __init__(self, name: str, position: int, kind: Any) -> None:
        self.name, self.position, self.kind = name, position, kind

    def __get__(self, struct: "Struct", _: type) -> Any:
        if self.kind is float:
            return float(struct.words.view(np.float64)[self.position])
        word, held = int(struct.words[self.position]), struct.held.get(self.name)
        if self.kind is int and not isinstance(held, np.random.Generator | FunctionAddress):
            return word
        if type(held) is np.ndarray and word != array_address(held):  # a routine has swapped it
            swapped: Any = (ctypes.c_char * held.nbytes).from_address(word)
            return np.frombuffer(swapped, held.dtype).reshape(held.shape)
        return held

    def __set__(self, struct: "Struct", value: Any) -> None:
        if self.kind is float:
            struct.words.view(np.float64)[self.position] = value
            return
        struct.held[self.name] = value
        if isinstance(value, list):
            addresses = np.array([item.address for item in value], np.int64)
            struct.held[f"addresses of {self.name}"] = addresses
            struct.words[self.position] = array_address(addresses)
        else:
            struct.words[self.position] = to_word(value, self.kind)


class Struct:
    """A record that routines can read and write. A field that is not given is zero.

    A field is a float, an int, or a pointer to an array, a struct or a list of structs. An int may
    be given a generator or a `FunctionAddress`, and routines then see its address.

    It pickles by its fields. Routines may swap arrays of one shape between fields. If one points a
    field at a struct, Python does not see that, so the next call must not rely on it.
    """

    fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.__annotations__)
        for position, (name, kind) in enumerate(cls.fields.items()):
            setattr(cls, name, _Field(name, position, kind))

    def __init__(self, **values: Any) -> None:
        self.words = np.zeros(len(self.fields), np.int64)
        self.address = array_address(self.words)
        self.held: dict[str, Any] = {}  # what the pointers point to
        self.__setstate__(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {name: getattr(self, name) for name in self.fields}

    def __setstate__(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)


INLINE: dict[Callable[..., Any], bool] = {}  # and whether its sums may be regrouped
ROUTINES: dict[str, Callable[..., Any]] = {}


def native(function: _Function) -> _Function:
    """Mark a function that only routines call."""
    INLINE[function] = False
    return function


def native_sum(function: _Function) -> _Function:
    """As `native`, for a loop that adds things up in any order."""
    INLINE[function] = True
    return function


def routine(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Mark a function that Python calls. Calling it runs the machine code, without the GIL."""
    ROUTINES[function.__name__] = function

    @wraps(function)
    def call(*args: _Parameters.args, **_: _Parameters.kwargs) -> _Result:
        from foppl.runtime.jit.library import library

        pairs = zip(args, function.__annotations__.values(), strict=False)  # and then the result's
        words = [arg if kind is float else to_word(arg, kind) for arg, kind in pairs]
        result: _Result = library().call(function.__name__, words)
        return result

    return call
