"""JSON text, with the place of any fault in it."""

import json
import re
from pathlib import PurePath
from typing import Any

from foppl.grammar.errors import FopplError, Source, Span


def is_json(source: Source) -> bool:
    """By the file's ending, or else by its first character."""
    ending = PurePath(source.name).suffix.lower()
    if ending in (".json", ".csv", ".tsv"):
        return ending == ".json"
    return bool(re.match(r"\s*[\[{]", source.text))


def read_object(source: Source, example: str) -> dict[str, Any]:
    """Every number is a float. `example` is the hint for a file that is not one JSON object."""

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
        raise FopplError("this JSON has no names", Span(source, start, start + 1), example)
    return entries
