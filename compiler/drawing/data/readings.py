"""Expressions on the data and the indexes of loops alone, such as `hours[i] − 5`.

The compiler folds them into numbers, so a picture takes them from the program.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeAlias

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.arithmetic import FUNCTIONS_OF_NUMBERS
from foppl.compiler.frontend.rolling_builder import RollingBuilder
from foppl.compiler.graph.values import Fault, Map, Vector
from foppl.grammar.errors import FopplError
from foppl.grammar.forms import Keyword

_BY_ELEMENT = {"<", "<=", ">", ">=", "=", "==", "not=", "!=", "not", "where"}
BEFORE_START = Fault("a negative index")  # as where the first step of a chain has no step before


@dataclass(frozen=True)
class Known:
    """A constant. It has a name if it is data, or a vector that the program names."""

    value: Any
    name: str = ""


@dataclass(frozen=True)
class LoopIndex:
    loop: Any  # once it is tied to a site, the number of one of that site's loops
    shift: int = 0


@dataclass(frozen=True)
class Applied:
    """A call of a built-in, or an `if`."""

    name: str
    args: tuple[Reading, ...]

    @cached_property
    def constant(self) -> Any:
        """The value of one that has no index in it."""
        with RollingBuilder().rolling():
            return _call(self.name, [value_of(arg, None) for arg in self.args])


Reading: TypeAlias = Known | LoopIndex | Applied
Cell: TypeAlias = tuple[Known, tuple[LoopIndex, ...]]


def parts_of(reading: Reading) -> Iterator[Reading]:
    """Itself, and all that is inside it."""
    yield reading
    for arg in reading.args if isinstance(reading, Applied) else ():
        yield from parts_of(arg)


def loop_indexes(reading: Reading) -> list[LoopIndex]:
    return [part for part in parts_of(reading) if isinstance(part, LoopIndex)]


def rewritten(reading: Reading, by: Callable[[Reading], Reading | None]) -> Reading:
    """With the outermost parts replaced for which `by` gives something."""
    if (new := by(reading)) or not isinstance(reading, Applied):
        return new or reading
    args = tuple(rewritten(arg, by) for arg in reading.args)
    return reading if args == reading.args else Applied(reading.name, args)


def with_loop(reading: Reading, loop: Hashable, index: Reading) -> Reading:
    """With `index` in place of the index of a loop."""

    def by(part: Reading) -> Reading | None:
        is_own = isinstance(part, LoopIndex) and part.loop == loop
        return applied("+", index, Known(float(part.shift))) if is_own else None  # type: ignore[union-attr]

    return rewritten(reading, by)


def value_of(reading: Reading, index: Sequence[int] | None) -> Any:
    """In the row that has this index. With None, it is in some early row."""
    if isinstance(reading, Known):
        return reading.value
    if isinstance(reading, LoopIndex):
        return float(index[reading.loop] + reading.shift if index else max(reading.shift, 0))
    if not loop_indexes(reading):
        return reading.constant
    return _call(reading.name, [value_of(arg, index) for arg in reading.args])


def _call(name: str, args: list[Any]) -> Any:
    if name == "if":
        return args[1] if args[0] else args[2]
    if name == "get" and isinstance(args[1], float) and args[1] < 0 and not args[2:]:
        return BEFORE_START
    try:
        return BUILTINS[name](*args)
    except FopplError as error:  # in an arm that the program does not take, say
        return Fault(error.message)


def _is_by_element(name: str) -> bool:
    return name in FUNCTIONS_OF_NUMBERS or name in _BY_ELEMENT


def is_vector(reading: Reading) -> bool:
    if isinstance(reading, Applied) and _is_by_element(reading.name):
        return any(map(is_vector, reading.args))
    return isinstance(value_of(reading, None), Vector)


def applied(name: str, *args: Reading) -> Reading:
    """A call, in the plainest form that has its value."""
    match name, args:
        case "inc" | "dec", [x]:
            return applied("+" if name == "inc" else "-", x, Known(1.0))
        case "+", [Known(float(), "") as steps, LoopIndex() as index]:
            return applied("+", index, steps)
        case "+" | "-", [LoopIndex(loop, shift), Known(float(steps), "")] if steps.is_integer():
            return LoopIndex(loop, shift + int(steps if name == "+" else -steps))
        case "+", [Known(float(a), ""), Known(float(b), "")]:
            return Known(a + b)
        case "first" | "second", [vector]:
            return element(vector, Known(float(name == "second")))
        case "get" | "nth", [vector, key] if not is_vector(key):
            return element(vector, key)
        case "get-in", [vector, Applied("vector", keys)]:
            for key in keys:
                vector = applied("get", vector, key)
            return vector
        case "vec" | "double", [x]:
            return x
        case "vector", _ if all(isinstance(arg, Known) and not arg.name for arg in args):
            return Known(Vector([value_of(arg, None) for arg in args]))
    return Applied(name, args)


def element(vector: Reading, key: Reading) -> Reading:
    """The index goes inside what it can: element i of `(log (rest x))` is `log(x[i+1])`."""
    match vector, key:
        case Known(Map() as columns), Known(Keyword(name) | str(name)):
            return Known(_call("get", [columns, value_of(key, None)]), name)
        case Known(whole, ""), Known(at):
            return Known(_call("get", [whole, at]))
        case Applied("vector", items), Known(float(at)) if at in range(len(items)):
            return items[int(at)]
        case Applied("hash-map", items), _ if key in items[::2]:
            return items[1::2][items[::2].index(key)]
        case Applied("range", [_]), _:
            return key
        case Applied("range", [start, _]), _:
            return applied("+", key, start)
        case Applied("take", [_, whole]) | Applied("butlast", [whole]), _:
            return element(whole, key)
        case Applied("rest" | "tail", [whole]), _:
            return element(whole, applied("inc", key))
        case Applied("drop", [start, whole]) | Applied("subvec", [whole, start, *_]), _:
            return element(whole, applied("+", key, start))
        case Applied("get" | "nth", [whole, keys]), _ if is_vector(keys):
            return element(whole, element(keys, key))
        case Applied("get", [Applied("mat-transpose", [matrix]), column]), _:
            return element(element(matrix, key), column)
        case Applied(name, args), _ if _is_by_element(name):
            return applied(name, *(element(arg, key) if is_vector(arg) else arg for arg in args))
    return Applied("get", (vector, key))


def as_cell(reading: Reading) -> tuple[Reading, list[Reading]]:
    """What is indexed, and by what. The codes of a column stand for that column."""
    match reading:
        case Applied("get", [vector, key]):
            whole, keys = as_cell(vector)
            return whole, [*keys, key]
        case Applied("codes", [column, *_]):
            return as_cell(column)
    return reading, []


def cells_in(reading: Reading) -> Iterator[Cell]:
    """The named vectors that it reads, each with the indexes of loops that it begins with."""
    whole, keys = as_cell(reading)
    if isinstance(whole, Known) and whole.name and (keys or isinstance(whole.value, Vector)):
        yield whole, tuple(takewhile(lambda key: isinstance(key, LoopIndex), keys))  # type: ignore[arg-type]
    for part in (*keys, *(whole.args if isinstance(whole, Applied) else ())):
        if keys or loop_indexes(part) or not loop_indexes(reading):
            yield from cells_in(part)
