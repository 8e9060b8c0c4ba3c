"""What Python and the native routines share: records of 8-byte fields, and marks on functions."""

import ctypes
from collections.abc import Callable
from contextvars import ContextVar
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


def to_word(value: Any, kind: Any) -> int:
    if type(value) is np.ndarray:
        assert value.dtype == kind.__metadata__[0]
        return array_address(value)
    return value.address if isinstance(value, Struct) else int(value or 0)


class _Field:
    def __init__(self, name: str, position: int, kind: Any) -> None:
        self.name, self.position, self.kind = name, position, kind

    def __get__(self, struct: "Struct", _: type) -> Any:
        if self.kind is float:
            return float(struct.words.view(np.float64)[self.position])
        return int(struct.words[self.position]) if self.kind is int else struct.held.get(self.name)

    def __set__(self, struct: "Struct", value: Any) -> None:
        if self.kind is float:
            struct.words.view(np.float64)[self.position] = value
            return
        struct.held[self.name] = value
        if isinstance(value, list):
            value = struct.held[self.position] = np.array(
                [item.address for item in value], np.int64
            )
            struct.words[self.position] = to_word(value, Integers)
        else:
            struct.words[self.position] = to_word(value, self.kind)


class Struct:
    """A record that routines can read and write. A field is a float, an int or a pointer: to an
    array, to a struct, or to a list of structs. A field that is not given is zero.
    """

    fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.__annotations__)
        for position, (name, kind) in enumerate(cls.fields.items()):
            setattr(cls, name, _Field(name, position, kind))

    def __init__(self, **values: Any) -> None:
        self.words = np.zeros(len(self.fields), np.int64)
        self.address = array_address(self.words)
        self.held: dict[Any, Any] = {}
        for name, value in values.items():
            setattr(self, name, value)

    def keep_alive(self, *owners: object) -> None:
        """Hold what an address in an int field belongs to."""
        self.held[None] = owners

    def pointer_arrays(self) -> list[np.ndarray]:
        """Its own words, and the addresses that stand for each of its lists."""
        return [self.words, *(array for key, array in self.held.items() if isinstance(key, int))]


INLINE: dict[Callable[..., Any], bool] = {}  # and whether its sums may be regrouped
ROUTINES: dict[str, Callable[..., Any]] = {}
# What takes a routine's name and arguments, and makes the call in place of this process.
DELEGATE: ContextVar[Callable[[str, tuple[Any, ...]], Any] | None] = ContextVar(
    "delegate", default=None
)


def argument_words(name: str, args: tuple[Any, ...]) -> list[Any]:
    kinds = ROUTINES[name].__annotations__.values()
    pairs = zip(args, kinds, strict=False)  # the last annotation is the result's
    return [arg if kind is float else to_word(arg, kind) for arg, kind in pairs]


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

        name, delegate = function.__name__, DELEGATE.get()
        result: _Result = (
            delegate(name, args) if delegate else library().call(name, argument_words(name, args))
        )
        return result

    return call
