"""Matching the labels in new data with the fit's levels, which may be written another way."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from foppl.compiler.frontend.builtins import BUILTINS, dates
from foppl.compiler.frontend.builtins.builtin import refusal
from foppl.compiler.frontend.builtins.levels import (
    code_book,
    distinct,
    identity,
    in_order,
    label_of,
    normalised_text,
    shown,
)
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.cells import Numeral
from foppl.compiler.graph.values import Label, Vector, describe

_AS_IN_THE_FIT = "write it as it was written in the fit"


def levels_after(fitted: list[Label], column: Vector, old: Vector | None = None) -> Vector:
    """The fitted levels, followed by those that only the column has.

    `old` is the fit's column, if this one begins with its rows. Raises `Faulty` where an entry may
    or may not be a level of the fit.
    """
    own: Any = old and BUILTINS["levels"].apply(old)
    written = set(map(identity, own or ()))
    later = column.window(min(len(old or ()), len(column)), len(column))
    written -= set(map(identity, distinct(later, "levels")))
    entries = [entry for entry in distinct(column, "levels") if identity(entry) not in written]
    known = _same_labels(fitted, entries)
    for match in (_same_numbers, _same_dates):
        for position, entry in match(fitted, _others(entries, known)):
            if position not in known:
                known[position] = entry
            elif not (isinstance(fitted[position], str) and isinstance(entry, float)):
                both = f"{shown(entry)} and {shown(known[position])}"
                message = f"{both} could each be the fit's level {fitted[position]!r}"
                raise refusal(message, "spell them alike; or if they are two levels, fit again")
    new = in_order(_others(entries, known))
    _check_spellings(fitted, new)
    are_numbers = all(isinstance(entry, float) for entry in entries)
    kept = own or [known.get(at, _level(label, are_numbers)) for at, label in enumerate(fitted)]
    levels = Vector([*kept, *new])
    book = remembered(levels, "codes", code_book, [*fitted, *map(label_of, new)])
    book |= {identity(entry): book[identity(levels[at])] for at, entry in known.items()}
    return levels


def _others(entries: list[Any], known: dict[int, Any]) -> list[Any]:
    taken = set(map(identity, known.values()))
    return [entry for entry in entries if identity(entry) not in taken]


def _same_labels(fitted: list[Label], entries: list[Any]) -> dict[int, Any]:
    """A column is text if most of its cells are, so a level may be 1 here and "1" there."""
    positions: dict[Hashable, int] = {str(label): at for at, label in enumerate(fitted)}
    positions |= {label: at for at, label in enumerate(fitted)}
    labels = ((label_of(entry), entry) for entry in entries)
    found = ((positions.get(label, positions.get(str(label))), entry) for label, entry in labels)
    return {position: entry for position, entry in found if position is not None}


def _number(label: Label) -> float | None:
    try:
        return float({"true": 1, "false": 0}.get(str(label).lower(), label))
    except ValueError:
        return None


def _same_numbers(fitted: list[Label], entries: list[Any]) -> list[tuple[int, Any]]:
    """Pairs in which one side has a bare number, and the other has it as text, such as 01."""
    positions = defaultdict(list)
    for at, label in enumerate(fitted):
        if (number := _number(label)) is not None:
            positions[number].append(at)
    matches = []
    for entry in entries:
        label = label_of(entry)
        equal = positions.get(_number(label), [])  # type: ignore[arg-type]
        found = [at for at in equal if isinstance(fitted[at], str) != isinstance(label, str)]
        if len(found) > 1:
            either = " or ".join(repr(fitted[at]) for at in found[:2])
            raise refusal(f"{shown(entry)} may be the fit's level {either}", _AS_IN_THE_FIT)
        matches += [(at, entry) for at in found]
    return matches


def _same_dates(fitted: list[Label], entries: list[Any]) -> list[tuple[int, Any]]:
    new = [entry for entry in entries if isinstance(entry, str) and dates.is_date(entry)]
    old = {at: x for at, x in enumerate(fitted) if new and isinstance(x, str) and dates.is_date(x)}
    if not old:
        return []
    candidates: dict[str, set[int | None]] = defaultdict(set)
    for before in dates.readings(list(old.values())) or []:
        positions = dict(zip(before, old, strict=True))
        jointly = dates.readings([*old.values(), *new]) or []
        readings = [moments[len(old) :] for moments in jointly if moments[: len(old)] == before]
        for moments in readings or ([] if jointly else dates.readings(new) or []):
            for entry, moment in zip(new, moments, strict=True):
                candidates[entry].add(positions.get(moment))
    for entry, found in candidates.items():
        if len(found) > 1:
            level = fitted[next(at for at in found if at is not None)]
            message = f"the date {shown(entry)} may or may not be the fit's level {level!r}"
            raise refusal(message, _AS_IN_THE_FIT)
    return [(at, entry) for entry, [at] in candidates.items() if at is not None]


def _check_spellings(fitted: list[Label], new: list[Any]) -> None:
    spellings = (
        {normalised_text(label): label for label in fitted if isinstance(label, str)} if new else {}
    )
    for entry in new:
        if isinstance(entry, str) and (level := spellings.get(normalised_text(entry))):
            message = (
                f"{shown(entry)} differs from the fit's level {describe(level)} only in letter"
                " case, spacing or a full stop"
            )
            raise refusal(message, _AS_IN_THE_FIT)


def _level(label: Label, among_numbers: bool) -> Any:
    """A value for a level of the fit that the new data lack."""
    if not isinstance(label, str):
        return label if isinstance(label, bool) else float(label)
    number = _number(label) if among_numbers and label[-1:].isdigit() else None
    return label if number is None else Numeral(number, label)
