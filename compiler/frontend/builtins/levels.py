"""`levels` and `codes`: the distinct values of a column, and each entry's index among them."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from foppl.compiler.frontend.builtins import dates
from foppl.compiler.frontend.builtins.builtin import (
    OMITTED,
    Faulty,
    builtin,
    has_rows,
    refusal,
    vector,
)
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.cells import Nil, Numeral, Text
from foppl.compiler.graph.values import Choice, Code, Fault, Label, Levels, Value, Vector, describe
from foppl.compiler.ir.nodes import Node
from foppl.grammar.errors import did_you_mean
from foppl.grammar.forms import Keyword

_GIVE_LEVELS = "give the levels, as in (codes column levels)"
_SHARED = "for columns that share their levels, write (codes [home away])"
_ISO_HINT = f"write dates as 2024-01-31, or {_GIVE_LEVELS}"
# Dates, and seasons such as 2012-13, for which the order of text is that of time
_SORTABLE = (re.compile(r"\d{4}-\d\d(-\d\d( \d\d:\d\d:\d\d)?)?"), re.compile(r"\d{4}/\d\d"))


def identity(entry: Any) -> Hashable:
    """The key that tells levels apart. For a number read from a file it is the text, so that 1.10
    is not 1.1.
    """
    return entry.text or entry if type(entry) is Numeral else entry


def _identities(entries: list[Any]) -> list[Any]:
    return list(map(identity, entries)) if Numeral in set(map(type, entries)) else entries


def distinct(column: Vector, name: str) -> list[Any]:
    """The distinct entries of a column, in order of appearance, without the missing ones."""
    cells = column.to_list()
    by_identity = dict(zip(_identities(cells), cells, strict=True))
    entries = [entry for entry in by_identity.values() if not isinstance(entry, Nil)]
    for entry in entries:
        if isinstance(entry, Fault):
            raise Faulty(entry)
        if not isinstance(entry, str | float | bool | Keyword):
            message = f"`{name}` needs constant strings or numbers, but one is {describe(entry)}"
            hint = "give it a column of the data"
            raise Faulty(Fault(message, hint, refusal=isinstance(entry, Node | Choice)))
    return entries


def label_of(level: float | str | Keyword) -> Label:
    if isinstance(level, Keyword | str):
        return level.name if isinstance(level, Keyword) else str(level)
    if isinstance(level, bool):
        return level
    if isinstance(level, Numeral) and level.text:
        return level.text
    return int(level) if level.is_integer() else float(level)


def normalised_text(text: str) -> str:
    """The text without letter case, spacing or a final full stop."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def shown(entry: Any) -> str:
    text = entry.text if isinstance(entry, Numeral) and entry.text else describe(entry)
    return f"{text} in {entry.place}" if isinstance(entry, Text) else text


def _declared_levels(cells: Vector, entries: list[Any]) -> list[Any] | None:
    """The levels that the data declare, if the entries come from an ordered categorical column."""
    columns = dict.fromkeys(x.column for x in cells if type(x) is Text or type(x) is Numeral)
    ordered = [column for column in columns if column and column.levels]
    if not ordered:
        return None
    first = ordered[0]
    for other in ordered[1:]:
        if list(other.levels) != list(first.levels):
            message = f"`{first.name}` and `{other.name}` are ordered, but their levels differ"
            raise refusal(message, _GIVE_LEVELS)
    known = set(first.levels)
    for entry in entries:
        if entry not in known:
            message = f"{shown(entry)} is not among the ordered levels of `{first.name}`"
            raise refusal(message, _GIVE_LEVELS)
    return list(first.levels)


def _check_spellings(texts: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for text in texts:
        if (other := first.setdefault(normalised_text(text), text)) is not text:
            message = (
                f"{shown(text)} differs from {describe(other)} only in letter case, spacing or a"
                " full stop"
            )
            raise refusal(message, f"spell them alike; or if they are two levels, {_GIVE_LEVELS}")


def _sorted_texts(texts: list[str]) -> list[str]:
    """Dates come in the order of time, and then any words that stand among them."""
    texts = sorted(texts, key=lambda text: unicodedata.normalize("NFD", text))  # é comes with e
    if len(texts) < 2 or any(all(map(form.fullmatch, texts)) for form in _SORTABLE):
        return texts
    dated = [text for text in texts if any(map(str.isdigit, text))] or texts
    readings: list[list[Any]] | None = dates.readings(dated)
    if readings is None:
        if (periods := dates.periods(dated)) is None:
            return texts
        readings = [periods]
    if not readings:
        odd = next((text for text in dated if not dates.is_date(text)), None)
        problem = f"{shown(odd)} is not a date that can be read, though others beside it are"
        unlike = f"{shown(dated[0])} and the dates beside it are not all written in one way"
        raise refusal(f"{problem if odd else unlike}, so their order is unknown", _ISO_HINT)
    timeline, *others = (sorted(zip(moments, dated, strict=True)) for moments in readings)
    for other in others:
        for (_, text), (_, rival) in zip(timeline, other, strict=True):
            if text != rival:
                message = f"the date {shown(text)} could be before or after {describe(rival)}"
                raise refusal(message, _ISO_HINT)
    for (moment, text), (later, rival) in pairwise(timeline):
        if moment == later:
            message = f"{shown(rival)} is the same time as {describe(text)}"
            raise refusal(message, "spell them alike")
    return list(dict.fromkeys([*(text for _, text in timeline), *texts]))


def in_order(entries: list[Any]) -> list[Any]:
    """The entries sorted as levels: numbers, then texts, then keywords."""
    numbers = [x for x in entries if isinstance(x, float | bool)]
    texts = [x for x in entries if isinstance(x, str)]
    keywords = [x for x in entries if isinstance(x, Keyword)]
    _check_spellings(text for text in texts if isinstance(text, Text))
    return [
        *sorted(numbers, key=lambda number: (number, len(str(label_of(number))))),
        *_sorted_texts(texts),
        *sorted(keywords, key=lambda keyword: keyword.name),
    ]


def _own_levels(column: Vector, name: str) -> Vector:
    entries = distinct(column, name)
    levels = Vector(_declared_levels(column, entries) or in_order(entries))
    remembered(levels, "codes", code_book)
    return levels


def code_book(levels: Vector, labels: list[Label] | None = None) -> dict[Hashable, Code]:
    """The code of each level, by its identity. This also labels the levels."""
    entries = distinct(levels, "codes")
    if len(entries) < len(levels):
        raise Faulty("the levels given to `codes` must be distinct, and none may be nil", _SHARED)
    if labels is None:
        labels = list(map(label_of, entries))
        if any(isinstance(entry, Numeral) and entry.text for entry in entries):
            labels = list(map(str, labels))  # so that 10 is of a kind with 09
    levels.levels = Levels(labels)
    return {identity(entry): Code(index, levels.levels) for index, entry in enumerate(entries)}


def columns_of_levels(columns: Sequence[Value], name: str = "levels") -> Vector:
    """One column with the cells of all, which may also be given as one vector of columns."""
    vectors = [vector(column, name) for column in columns]
    if len(vectors) == 1 and not has_rows(vectors[0]):
        return vectors[0]
    parts = vectors[0] if len(vectors) == 1 else vectors
    return Vector([cell for part in parts for cell in vector(part, name)])


@builtin("levels")
def _levels(column: Value, *others: Value) -> Value:
    cells = columns_of_levels([column, *others])
    levels: Vector = remembered(cells, "levels", _own_levels, "levels")
    return levels


@builtin("codes")
def _codes(column: Value, levels: Value = OMITTED) -> Value:
    entries = vector(column, "codes")
    if levels is OMITTED:
        levels = remembered(columns_of_levels([entries], "codes"), "levels", _own_levels, "codes")
    if has_rows(entries):
        return Vector([_codes(own, levels) for own in entries])
    coded: Vector = remembered(entries, ("coded", levels), _coded, vector(levels, "codes"))
    return coded


def _coded(column: Vector, levels: Vector) -> Vector:
    book, codes = remembered(levels, "codes", code_book), {}
    for entry in distinct(column, "codes"):
        keys = [identity(entry)]
        if isinstance(entry, float):  # the levels may give 01 as 1, or 1.1 as "1.1"
            keys += [float(entry), str(label_of(entry))]
        if (code := next((book[key] for key in keys if key in book), None)) is None:
            hint = did_you_mean(describe(entry), map(describe, levels)) or "add it to them"
            raise refusal(f"{shown(entry)} is not among the levels given to `codes`", hint)
        codes[keys[0]] = code
    entries = column.to_list()
    coded = Vector(list(map(codes.get, _identities(entries), entries)))
    coded.name = column.name
    return coded
