"""A comparison's table in a notebook."""

import htpy as h

from foppl.comparing.comparison import MARK
from foppl.plotting.chart import ORANGE


def comparison_table(lines: list[list[str]]) -> h.Element:
    """A line that follows an empty one is a heading."""

    def cell(text: str, is_heading: bool) -> h.Element:
        alarm = f"color:{ORANGE};font-weight:bold" if text.endswith(MARK) else None
        return (h.th if is_heading else h.td)(style=alarm)[text]

    return h.table[
        [
            h.tr[
                h.th(style="text-align:left")[line[0]], [cell(text, not last) for text in line[1:]]
            ]
            for last, line in zip([[], *lines], lines, strict=False)
            if line
        ]
    ]
