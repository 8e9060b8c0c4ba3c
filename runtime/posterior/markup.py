"""Summaries as HTML, for notebooks and reports."""

from collections.abc import Iterable, Sequence

import htpy as h

from foppl.grammar.errors import printable
from foppl.runtime.posterior.table import Row, Section, format_cell, shown_name

_LEFT = "text-align:left"


def summary_table(sections: Iterable[Section], fields: Sequence[str]) -> h.Element:
    def line(row: Row) -> h.Element:
        name = h.th(scope="row", style=_LEFT)[printable(shown_name(row))]
        return h.tr[name, [h.td[format_cell(row, field)] for field in fields]]

    def part(title: str, rows: Sequence[Row], most: int) -> h.Node:
        more = h.td(colspan=len(fields) + 1, style=_LEFT)[f"… and {len(rows) - most:,} more"]
        return [
            h.thead[h.tr[h.th(style=_LEFT)[title], [h.th[field] for field in fields]]],
            h.tbody[list(map(line, rows[:most])), len(rows) > most and h.tr[more]],
        ]

    return h.table[[part(*section) for section in sections if section.rows]]


def with_notes(table: h.Node, notes: Iterable[str], warnings: Iterable[str]) -> str:
    alarm = "border-left:4px solid #c8500f;padding-left:8px"
    return str(
        h.div[
            table,
            [h.p[printable(note)] for note in notes],
            [h.p(style=alarm)[h.b["Warning: "], printable(warning)] for warning in warnings],
        ]
    )
