"""Users' data as the names that a program is given."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

from foppl.compiler.frontend.builtins import CONSTANTS
from foppl.compiler.frontend.scope import check_names
from foppl.compiler.frontend.static_analysis import names_of_categories
from foppl.compiler.graph.cells import DataColumn
from foppl.compiler.graph.values import Value, Vector
from foppl.data.arrays import as_vector
from foppl.data.formats import check_not_r_dump, is_json, other_format
from foppl.data.json_text import decoded, read_data
from foppl.data.values import as_value, cells_if_text
from foppl.files.reading import read_text
from foppl.grammar import core
from foppl.grammar.errors import FopplError, Source

_DataSource: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Any  # or a data frame
Data: TypeAlias = _DataSource | Sequence[_DataSource] | None

_BETWEEN_WORDS = re.compile(r"(?<=\w)[\s_.()\[\]/-]+(?=\w)")
_BETWEEN_CELLS = re.compile(r"[\s,;:|]")
_FRAME = "the frame"


class _DataEntry(NamedTuple):
    """A name that the data offer. Its value is read only if the program uses it."""

    name: str
    home: str  # its file, mapping or frame, for messages
    read: Callable[[bool], Value]  # told whether the program may take its levels
    is_column: bool  # of a table, so that its name is a heading, and spelt freely

    @property
    def name_in_program(self) -> str:
        return _plain(self.name) if self.is_column else self.name


def tables_in(data: Data) -> Sequence[_DataSource]:
    return [] if data is None else data if isinstance(data, list | tuple) else [data]


def bind_data(
    data: Data,
    program: core.Program,
    lacking: Callable[[FopplError], None] | None = None,
    is_draft: bool = False,
) -> dict[str, Value]:
    """The values of the names that the program takes from the data.

    A column that the program does not use is not read, so it costs little and cannot be at fault.
    `lacking` is as for `check_names`. Only a draft of a program may use none of the data.
    """
    by_table = list(map(_entries, tables_in(data)))
    entries = list(chain.from_iterable(by_table))
    values: dict[str, Value] = {}
    categories = names_of_categories(program) if entries else set()

    def supply(variable: core.Variable) -> bool:
        name = variable.name
        if name not in values and (entry := _entry_for(variable, entries)):
            values[name] = value = entry.read(name in categories)
            if isinstance(value, Vector):
                value.name = name
        return name in values

    def lack(error: FopplError) -> None:
        for [entry] in (own for own in by_table if len(own) == 1):
            if entry.is_column and entry.home != _FRAME and _BETWEEN_CELLS.search(entry.name):
                error.hint = (
                    f"{entry.home} was read as one column, headed `{entry.name}`; if it has more,"
                    " separate them by commas or tabs"
                )
        if not lacking:
            raise error
        lacking(error)

    if entries or lacking:
        names = [entry.name_in_program for entry in entries]
        check_names(program, names, supply, lack)
        if names and not values and not is_draft:
            listed = ", ".join(f"`{name}`" for name in names[:8]) + ", …" * (len(names) > 8)
            message = f"the program uses none of the names in the data: {listed}"
            hint = "use one, or leave the data out; a name that the program binds hides the data's"
            raise FopplError(message, hint=hint)
    return values


def _plain(name: str) -> str:
    """`Log Radon`, `log.radon` and `log-radon` are all `log_radon`."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(")]")
    return _BETWEEN_WORDS.sub("_", folded)


def names_in(files: Sequence[str]) -> list[str]:
    """The names that a program could take from these files."""
    return [entry.name_in_program for file in files for entry in _entries(file)]


def _entry_for(variable: core.Variable, entries: list[_DataEntry]) -> _DataEntry | None:
    name = variable.name
    found = [entry for entry in entries if entry.name == name] or [
        entry for entry in entries if entry.is_column and _plain(entry.name) == _plain(name)
    ]
    meanings = [f"`{entry.name}` in {entry.home}" for entry in found]
    if found and name in CONSTANTS and found[0].name != name:
        meanings.append("the constant")
    if len(meanings) > 1:
        message = f"the data gives `{name}` twice: it could be {' or '.join(meanings[:2])}"
        raise FopplError(message, variable.span, "rename or remove one of them")
    return found[0] if found else None


def _entries(table: Any) -> list[_DataEntry]:
    if isinstance(table, str | PathLike):
        try:
            return _file_entries(read_text(table))
        except FopplError as error:
            raise (os.path.isfile(table) and other_format(table)) or error from None
    if isinstance(table, Mapping):
        return [_named(name, entry) for name, entry in table.items()]
    if hasattr(table, "collect"):
        raise FopplError("a lazy frame has no rows yet", hint="give frame.collect()")
    if hasattr(table, "columns"):
        return _frame_columns(table)
    message = f"data must be a path, a mapping or a data frame, not of type {type(table).__name__}"
    raise FopplError(message, hint='write data={"y": [1, 2, 3]}')


def _named(name: Any, entry: Any) -> _DataEntry:
    if not isinstance(name, str):
        raise FopplError(f"a name in the data must be a string, but one is {name!r}")
    return _DataEntry(name, "a mapping", lambda _: as_value(entry, DataColumn(name)), False)


def _frame_columns(frame: Any) -> list[_DataEntry]:
    from foppl.data.totals import check_records

    def read(name: Any, _: bool) -> Value:
        return as_value(frame[name], DataColumn(str(name)))

    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns  # Arrow
    check_records([cells_if_text(frame[name]) for name in names], "row", _FRAME)
    return [_DataEntry(str(name), _FRAME, partial(read, name), True) for name in names]


def _file_entries(source: Source) -> list[_DataEntry]:
    def read(name: str, entry: Any, _: bool) -> Value:
        return as_value(decoded(entry), DataColumn(name, source.name))

    if not is_json(source):
        check_not_r_dump(source)
        return _sheet_columns(source)
    data = read_data(source)
    entries = data if isinstance(data, dict) else _record_columns(data, source.name)
    return [
        _DataEntry(name, source.name, partial(read, name, entry), entries is not data)
        for name, entry in entries.items()
    ]


def _record_columns(records: list[dict[str, Any]], file: str) -> dict[str, list[Any]]:
    """The columns of some JSON records. A name that a record lacks is a missing cell."""
    from foppl.data.totals import check_records

    names = dict.fromkeys(chain.from_iterable(records))
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(_plain(name), name)
        if not any(name in record and other in record for record in records):
            message = f"some records in {file} have `{other}`, and others have `{name}`"
            raise FopplError(message, hint="spell the name alike in all of them")
    columns = {name: [record.get(name) for record in records] for name in names}
    check_records(columns.values(), "record", file)
    return columns


def _sheet_columns(source: Source) -> list[_DataEntry]:
    from foppl.data.parsing import parse_column
    from foppl.data.sheets import Sheet
    from foppl.data.totals import check_sheet

    def read(position: int, as_labels: bool) -> Value:
        return as_vector(*parse_column(sheet, position, as_labels))

    check_sheet(sheet := Sheet(source))
    return [
        _DataEntry(name, source.name, partial(read, position), True)
        for position, name in enumerate(sheet.header)
        if name
    ]
