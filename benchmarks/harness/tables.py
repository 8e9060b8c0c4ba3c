"""Tables that print each row as soon as it is measured."""

Cell = str | float | None

_LABEL_WIDTH = 22
_MIN_WIDTH = 9


class Table:
    def __init__(self, title: str, label: str, *columns: str) -> None:
        self._widths = [max(len(column), _MIN_WIDTH) for column in columns]
        print(f"\n{title}")
        self.row(label, *columns)

    def row(self, label: str, *cells: Cell) -> None:
        padded = (
            format_cell(cell).rjust(width) for cell, width in zip(cells, self._widths, strict=True)
        )
        print(label.ljust(_LABEL_WIDTH), *padded, sep="  ", flush=True)


def format_cell(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"
