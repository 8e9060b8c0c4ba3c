"""Users' data as the language's values."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.values import Map, Value, Vector
from foppl.files import read_text
from foppl.grammar import limits
from foppl.grammar.errors import FopplError, Source, Span

_Table: TypeAlias = str | PathLike[str] | Mapping[str, Any]
Data: TypeAlias = _Table | Sequence[_Table] | None


def bind_data(data: Data) -> dict[str, Value]:
    """The names that the data gives a program. NaN and null are nil, which is missing data."""
    tables = [] if data is None else data if isinstance(data, list | tuple) else [data]
    values: dict[str, Value] = {}
    for table in tables:
        for name, entry in _entries(table).items():
            if not isinstance(name, str):
                raise FopplError(f"a name in the data must be a string, but one is {name!r}")
            if name in values:
                raise FopplError(f"the data gives `{name}` twice", hint="keep it in one file only")
            values[name] = value = _value(entry, name)
            if isinstance(value, Vector):
                value.name = name
    return values


def _entries(table: Any) -> Mapping[Any, Any]:
    if isinstance(table, str | PathLike):
        return _read_json(read_text(table))
    if isinstance(table, Mapping):
        return table
    if hasattr(table, "columns"):
        return {name: table[name] for name in table.columns}
    message = f"data must be a path, a mapping or a data frame, not of type {type(table).__name__}"
    raise FopplError(message, hint='write data={"y": [1, 2, 3]}')


def _read_json(source: Source) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if key in entries:
                spelt = re.escape(json.dumps(key, ensure_ascii=False)) + r"(?=\s*:)"
                places = [Span(source, *match.span()) for match in re.finditer(spelt, source.text)]
                message = f"{source.name} gives `{key}` twice in one object"
                raise FopplError(message, places[-1] if places else None, "keep one of them")
            entries[key] = value
        return entries

    example = 'a data file is one JSON object, such as {"n": 3, "y": [1.5, null, 2]}'
    try:
        entries = json.loads(source.text, parse_int=float, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
        span = Span(source, error.pos, error.pos + 1)
        raise FopplError(f"this is not valid JSON: {problem}", span, example) from None
    except RecursionError:
        raise FopplError(f"the brackets in {source.name} are too deep", hint=example) from None
    if not isinstance(entries, dict):
        start = len(source.text) - len(source.text.lstrip())
        raise FopplError("the data has no names", Span(source, start, start + 1), example)
    return entries


def _value(entry: Any, name: str) -> Value:
    if isinstance(entry, float):
        return float(entry) if entry == entry else None
    if entry is None or isinstance(entry, bool | str):
        return entry
    if isinstance(entry, int) and abs(entry) > sys.float_info.max:
        return math.inf if entry > 0 else -math.inf
    if isinstance(entry, int | Real):
        return _value(float(entry), name)
    if isinstance(entry, Mapping):
        keys = (_value(key, name) if isinstance(key, int | np.generic) else key for key in entry)
        return Map(dict(zip(keys, [_value(item, name) for item in entry.values()], strict=True)))
    if isinstance(entry, list | tuple | range):
        limits.ELEMENTS.check(len(entry))
        return Vector([_value(item, name) for item in entry])
    if hasattr(entry, "__array__"):
        array = np.asanyarray(entry)
        limits.ELEMENTS.check(array.size)
        if array.dtype.kind in "biufU" or (array.dtype.kind == "O" and array.ndim):
            return _value(array.tolist(), name)
    kind = getattr(entry, "dtype", type(entry).__name__)
    message = f"`{name}` in the data holds a value of type {kind}, which FOPPL does not have"
    raise FopplError(message, hint="give numbers, booleans, strings, None, lists or mappings")
