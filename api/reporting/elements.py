"""The density and the trace of each quantity that has no figure of its own, folded away."""

import htpy as h
import numpy as np

from foppl.grammar.errors import counted
from foppl.plotting.chart import row_of
from foppl.plotting.figures import TRACE_POINTS, density_and_trace
from foppl.plotting.quantities import Quantity, QuantityGroup

MAX_ELEMENTS = 5000
_POINTS_IN_ALL, _MIN_POINTS = 100_000, 50  # of traces: in the page, and for a chain


def elements(groups: list[QuantityGroup], featured: list[QuantityGroup]) -> h.Node:
    """A browser's search opens a fold that has the words. Short vectors get the room first."""
    lists = [group for group in groups if group.is_long]
    if others := [m for g in groups if not (g.is_long or g in featured) for m in g.members]:
        lists.append(QuantityGroup("the rest", others))
    if not lists:
        return None
    shown, room = dict[QuantityGroup, list[Quantity]](), MAX_ELEMENTS
    for group in sorted(lists, key=lambda group: len(group.members)):
        shown[group] = group.members[:room]
        room -= len(shown[group])
    traces = (MAX_ELEMENTS - room) * groups[0].members[0].posterior.chains
    points = int(np.clip(_POINTS_IN_ALL // traces, _MIN_POINTS, TRACE_POINTS))
    return h.div(".elements")[
        h.h3["Each element"],
        h.p(".aside")["Open one to see its pictures. Your browser's search finds it by its label."],
        [_fold(group.title, shown[group], len(group.members), points) for group in lists],
    ]


def _fold(title: str, members: list[Quantity], count: int, points: int) -> h.Element:
    more = f"… and {count - len(members):,} more. In Python, foppl.plot(posterior, NAME) has any."
    return h.details[
        h.summary[h.b[title], " ", h.small[counted(count, "element")]],
        h.div(".tall.scrolls")[
            [_element(member, points) for member in members],
            count > len(members) and h.p(".aside")[more],
        ],
    ]


def _element(quantity: Quantity, points: int) -> h.Element:
    facts = "; ".join([quantity.sameness or quantity.facts, *quantity.caveats])
    return h.details[
        h.summary[quantity.title, " ", h.small[facts]], row_of(density_and_trace(quantity, points))
    ]
