"""The moments that labels stand for, if they are dates or times of day."""

import datetime
import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

Moment: TypeAlias = datetime.datetime

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    word: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for word in (name, name[:3], name[:4] if number == 9 else name)
} | {f"q{quarter}": 3 * quarter - 2 for quarter in range(1, 5)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day)?,? +)?"
_LABEL = re.compile(
    rf"{_WEEKDAY}(?=[0-9q]|{'|'.join(word for word in _MONTHS if len(word) == 3)})(?P<date>.*?)"
    r"(?:(?:^|[ t])(?P<hour>\d\d?)(?=:|h\d\d$| ?[ap]m$)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<offset>[-+]\d\d):?(?P<offset_minutes>\d\d)?)?)?",
    re.ASCII,
)
_FIELD = re.compile(r"q[1-4](?!\d)|[a-z]+|\d+", re.ASCII)
_NUMBER, _YEAR = re.compile("[0-9]+"), re.compile("(19|20)[0-9]{2}")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_MAX_LENGTH = 60  # of a label that could be a date
# A day and a year round a month's name in any language
_FOREIGN = re.compile(r"\d\d?\.?[ -](de )?[^\W\d]{3,}\.?[ -](de )?(19|20)\d\d")

# The orders of year, month and day that one writer would use for 1/2/03 and for 1/02
_CONVENTIONS = (("dmy", "dm"), ("mdy", "md"), ("ymd", "ym"), ("dmy", "my"))
_CENTURY_PIVOTS = (69, 30)  # the first two-digit year in the 1900s, for POSIX and for Excel
_LEAP_YEAR = 4  # of a date that has no year


class _Parts(NamedTuple):
    fields: list[str]
    time: datetime.timedelta
    orders: list[str]  # in which its fields make a date


def readings(labels: Sequence[str]) -> list[list[Moment]] | None:
    """The labels' moments under each convention that reads all of them.

    None unless most of the labels are dates or times.
    """
    parsed = list(map(_parts, labels))
    pairs = zip(labels, parsed, strict=True)
    if 2 * sum(bool(parts or _FOREIGN.fullmatch(label)) for label, parts in pairs) <= len(labels):
        return None
    dates = [parts for parts in parsed if parts]
    if len(dates) < len(labels):
        return []
    choices: dict[tuple[tuple[str, ...], int], None] = {}
    has_short_year = any(len(field) == 2 for parts in dates for field in _years(parts))
    for convention, pivot in product(_CONVENTIONS, _CENTURY_PIVOTS[: 1 + has_short_year]):
        orders = [_order(parts, convention) for parts in dates]
        if None not in orders:
            choices[tuple(map(str, orders)), pivot] = None
    return [
        [
            (_date(parts.fields, order, pivot) or Moment.min) + parts.time
            for parts, order in zip(dates, orders, strict=True)
        ]
        for orders, pivot in choices
    ]


def periods(labels: Sequence[str]) -> list[tuple[int, ...]] | None:
    """The year and then the other numbers of each label, if all are written alike, as 2024-W2,
    2024M10, KW 9 2024 and 2024年1月9日 are.
    """
    if len({_NUMBER.sub("0", label) for label in labels}) > 1:
        return None
    found = []
    for label in labels:
        numbers = _NUMBER.findall(label)
        if len(numbers) == 2 and _is_short(numbers[0]):
            numbers.reverse()
        if not (numbers and _YEAR.fullmatch(numbers[0]) and all(map(_is_short, numbers[1:]))):
            return None
        found.append(tuple(map(int, numbers)))
    return found


def is_date(label: str) -> bool:
    return bool(_parts(label))


def has_year(label: str) -> bool:
    parts = _parts(label)
    return bool(parts and _years(parts))


def _years(parts: _Parts) -> list[str]:
    return [parts.fields[order.index("y")] for order in parts.orders if "y" in order]


def _order(parts: _Parts, convention: tuple[str, str]) -> str | None:
    """A label such as 2024-01-31, 11/2023 or 31 Jan 2024 is read alike under any convention."""
    fields, _, orders = parts
    has_year = any(len(field) == 4 and field.isdigit() for field in fields)
    if len(fields) < 2 or (has_year and not all(map(_is_short, fields[:2]))):
        return orders[0]
    return next((order for order in convention if order in orders), None)


def _is_short(field: str) -> bool:
    return field.isdigit() and len(field) <= 2


def _parts(label: str) -> _Parts | None:
    match = len(label) <= _MAX_LENGTH and _LABEL.fullmatch(label.strip().lower())
    if not match:
        return None
    date = _ORDINAL.sub("", match["date"])
    fields, marks = _FIELD.findall(date), set(_FIELD.sub("", date))
    if not marks <= set("-/., ") or not (fields or match["hour"]):
        return None
    orders = [order for order in _orders(fields, marks) if _date(fields, order, _CENTURY_PIVOTS[0])]
    return _Parts(fields, _time(match), orders) if orders else None


def _orders(fields: list[str], marks: set[str]) -> list[str]:
    """1-2, 1.2 and 1.2.3 are ranges and numbers of sections more often than dates."""
    if len(fields) < 2:
        return ["m"] if fields and fields[0].isalpha() else [] if fields else [""]
    are_short = all(map(_is_short, fields))
    if len(fields) == 2:
        return ["dm", "md", "ym", "my"] if marks == {"/"} or not are_short else []
    if len(fields) > 3 or (are_short and marks == {"."} and len(fields[2]) < 2):
        return []
    return ["dmy", "mdy", "ymd"] if len(fields[0]) > 2 or marks == {"-"} else ["dmy", "mdy"]


def _date(fields: list[str], order: str, pivot: int) -> Moment | None:
    given = dict(zip(order, fields, strict=True))
    year, month, day = given.get("y", ""), given.get("m", "1"), given.get("d", "1")
    if not (_is_short(day) and (_is_short(month) or month in _MONTHS)):
        return None
    if month.startswith("q") and "d" in order:
        return None
    if year and not (year.isdigit() and (len(year) == 2 or 1000 <= int(year) < 3000)):
        return None
    number = int(year or _LEAP_YEAR)
    if len(year) == 2:
        number += 1900 if number >= pivot else 2000
    try:
        return Moment(number, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def _time(match: re.Match[str]) -> datetime.timedelta:
    """Since midnight, in UTC if the label has an offset."""
    hour, minute, second, offset, offset_minutes = (
        float(match[name] or 0) for name in ("hour", "minute", "second", "offset", "offset_minutes")
    )
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    minute += offset_minutes if (match["offset"] or "").startswith("-") else -offset_minutes
    return datetime.timedelta(hours=hour - offset, minutes=minute, seconds=second)
