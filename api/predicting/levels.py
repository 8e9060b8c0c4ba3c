"""`levels` and `codes` in a prediction: a fitted level keeps its code, and new ones come after."""

from collections.abc import Sequence

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.builtin import Faulty
from foppl.compiler.frontend.builtins.levels import columns_of_levels
from foppl.compiler.frontend.forward import Place, without_absent
from foppl.compiler.graph.values import Absent, Label, Value, Vector
from foppl.grammar.errors import counted
from foppl.predicting.level_matching import levels_after


def finds_levels(place: Place, args: Sequence[Value]) -> bool:
    """Whether the call is of `levels`, or of `codes` with no levels given."""
    return place.function == "levels" or (place.function == "codes" and len(args) == 1)


def labels_of(levels: Value) -> list[Label]:
    return levels.levels.labels if isinstance(levels, Vector) and levels.levels else []


def codes_of(column: Value, levels: Value) -> Value:
    """As `codes`, but an absent cell stays absent."""
    codes = BUILTINS["codes"].apply(cleared := without_absent(column), levels)
    if cleared is column or not (isinstance(codes, Vector) and isinstance(column, Vector)):
        return codes
    pairs = zip(column, codes, strict=True)
    marked = Vector([cell if isinstance(cell, Absent) else code for cell, code in pairs])
    marked.name = column.name
    return marked


class ExtendedLevels:
    """The levels of each column during one build of a model."""

    def __init__(self) -> None:
        self._levels: dict[tuple[Value, ...], Vector] = {}  # by the arguments of the call
        self._new: dict[str, list[Label]] = {}  # by the name of their column
        # The fit's levels, and the column's name, wherever a new level would sort before them.
        self.out_of_order: dict[tuple[Label, ...], str] = {}

    def apply(
        self, place: Place, args: Sequence[Value], labels: list[Label], fitted: Vector | None = None
    ) -> Value:
        """Call `levels` or `codes`. `labels` are the levels of `fitted`, the fit's column."""
        column, name = args[0], getattr(args[0], "name", None) or ""
        if isinstance(column, Absent) and place.function == "codes":
            return column
        if (levels := self._levels.get(tuple(args))) is None:
            columns = [Vector([]) if isinstance(x, Absent) else without_absent(x) for x in args]
            try:
                levels = levels_after(labels, columns_of_levels(columns), fitted)
            except Faulty as faulty:
                return faulty.fault
            self._levels[tuple(args)] = levels
            if new := labels_of(levels)[len(labels) :]:
                self._new.setdefault(name, new)
                if not _begins_in_order(levels, len(labels)):
                    self.out_of_order[tuple(labels)] = name
        return levels if place.function == "levels" else codes_of(column, levels)

    def notes(self) -> list[str]:
        """Such as "2 new levels of school: Fir, Yew"."""
        notes = []
        for column, levels in self._new.items():
            some = ", ".join(map(str, levels[:5])) + (", …" if levels[5:] else "")
            of_column = f" of {column}" if column else ""
            notes.append(f"{counted(len(levels), 'new level')}{of_column}: {some}")
        return notes


def _begins_in_order(levels: Vector, count: int) -> bool:
    in_order = BUILTINS["levels"].apply(Vector(levels.to_list()))
    return isinstance(in_order, Vector) and in_order.to_list()[:count] == levels.to_list()[:count]
