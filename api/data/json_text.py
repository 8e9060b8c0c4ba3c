"""JSON text, with the place of any fault in it."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from foppl.grammar.errors import FopplError, Source, Span

_EXAMPLE = 'write one object, such as {"n": 3, "y": [1.5, null, 2]}, or a list of records'
_SPACE = re.compile(r"[ \t\r\n]*")
_SPELT_NUMBERS = {"NaN": math.nan, "nan": math.nan} | {  # as Stan writes them
    sign + word: float(sign + word)
    for sign in ("", "+", "-")
    for word in ("Inf", "inf", "Infinity", "infinity")
}


def read_object(source: Source, example: str) -> dict[str, Any]:
    """One JSON object, in which every number is a float. `example` is the hint for any error."""
    [entries] = _values(source, example, float, several=False)
    if not isinstance(entries, dict):
        raise _no_names(source, example)
    return entries


def read_data(source: Source) -> dict[str, Any] | list[dict[str, Any]]:
    """One object, or a list of records. Records may also come one to a line."""
    values = _values(source, _EXAMPLE, int, several=True)
    data = values if len(values) > 1 or source.name.lower().endswith("jsonl") else values[0]
    if isinstance(data, dict) or (isinstance(data, list) and set(map(type, data)) == {dict}):
        return data
    raise _no_names(source, _EXAMPLE)


def decoded(entry: Any) -> Any:
    """The entry with "NaN" and "Inf" as numbers, unless they stand among other texts."""
    if isinstance(entry, str):
        return _SPELT_NUMBERS.get(entry) or unicodedata.normalize("NFC", entry)
    if isinstance(entry, dict):
        return {key: decoded(item) for key, item in entry.items()}
    if not isinstance(entry, list) or (types := set(map(type, entry))).isdisjoint(
        [str, list, dict]
    ):
        return entry
    texts = {item for item in entry if isinstance(item, str)}
    gaps = {"NA": math.nan} if types & {int, float} else {}  # as R's jsonlite writes them
    meanings: dict[str, Any] = _SPELT_NUMBERS | gaps
    if not texts <= meanings.keys():
        meanings = {text: unicodedata.normalize("NFC", text) for text in texts}
    return [meanings[item] if isinstance(item, str) else decoded(item) for item in entry]


def _no_names(source: Source, example: str) -> FopplError:
    start = len(source.text) - len(source.text.lstrip())
    return FopplError("this JSON has no names", Span(source, start, start + 1), example)


def _values(
    source: Source, example: str, parse_int: Callable[[str], Any], several: bool
) -> list[Any]:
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

    def after_space(at: int) -> int:
        return match.end() if (match := _SPACE.match(text, at)) else at

    decoder = json.JSONDecoder(parse_int=parse_int, object_pairs_hook=without_repeats)
    text, values = source.text, list[Any]()
    try:
        at = after_space(0)
        while not values or (several and text.startswith("{", at)):
            value, end = decoder.raw_decode(text, at)
            values.append(value)
            at = after_space(end)
        if at < len(text):
            raise json.JSONDecodeError("Extra data", text, at)
    except json.JSONDecodeError as error:
        problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
        span = Span(source, error.pos, error.pos + 1)
        raise FopplError(f"this is not valid JSON: {problem}", span, example) from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise FopplError(f"a number in {source.name} has too many digits") from None
    except RecursionError:
        raise FopplError(f"the brackets in {source.name} are too deep", hint=example) from None
    return values
