"""The answers of several engines, side by side."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from foppl.comparing.agreement import Difference, differences
from foppl.grammar.errors import counted, printable
from foppl.runtime.posterior.table import Row, aligned, format_cell, shown_name

MARK = "!"
FIRST_ROWS = 10


@dataclass(eq=False)
class Answer:
    engine: str
    rows: list[Row]
    seconds: float | None = None
    ess: float | None = None  # the least of any row, or that of the weights
    log_evidence: float | None = None
    warnings: list[str] = field(default_factory=list)


class Comparison:
    """`answers` and `left_out` are by engine. Each answer is held to that of `reference`."""

    def __init__(
        self, answers: list[Answer], reference: str, left_out: dict[str, str], seed: int
    ) -> None:
        ordered = sorted(answers, key=lambda answer: answer.engine != reference)
        self.answers = {answer.engine: answer for answer in ordered}
        self.reference, self.left_out, self.seed = reference, left_out, seed
        self._rows = self.answers[reference].rows

    @cached_property
    def _differences(self) -> dict[str, dict[int, list[Difference]]]:
        """By engine and then by row."""

        def of(answer: Answer) -> dict[int, list[Difference]]:
            pairs = zip(answer.rows, self._rows, strict=True)
            found = (differences(*pair, len(self._rows)) for pair in pairs)
            return {number: some for number, some in enumerate(found) if some}

        return {engine: of(answer) for engine, answer in self.answers.items()}

    @property
    def disagreements(self) -> dict[str, list[str]]:
        """Each engine that differs from the reference, with the names of the rows where it does."""
        return {
            engine: [self._rows[number]["name"] for number in found]
            for engine, found in self._differences.items()
            if found
        }

    @property
    def warnings(self) -> list[str]:
        """Each once, after the engines that gave it."""
        engines: dict[str, list[str]] = {}
        for answer in self.answers.values():
            for warning in answer.warnings:
                engines.setdefault(warning, []).append(answer.engine)
        return [f"{', '.join(names)}: {warning}" for warning, names in engines.items()]

    def to_dict(self) -> dict[str, Any]:
        """What `foppl compare --json` prints."""
        disagreements = self.disagreements
        return {
            "version": 1,
            "seed": self.seed,
            "reference": self.reference,
            "engines": [
                vars(answer) | {"differs": disagreements.get(engine, [])}
                for engine, answer in self.answers.items()
            ],
            "left_out": self.left_out,
        }

    def _worst(self, engine: str) -> tuple[int, Difference]:
        found = self._differences[engine].items()
        pairs = ((number, difference) for number, some in found for difference in some)
        return max(pairs, key=lambda pair: (pair[1].field == "mean", pair[1].size))

    def _shown(self) -> list[int]:
        """The first rows, and the worst row of each engine that differs."""
        first = range(min(FIRST_ROWS, len(self._rows)))
        return sorted({*first, *(self._worst(engine)[0] for engine in self.disagreements)})

    def _formatted(self, engine: str, number: int, field: str) -> str:
        """To the precision of the reference, so that a column lines up."""
        row = self.answers[engine].rows[number]
        return format_cell({"sd": self._rows[number]["sd"], "mean": row[field]}, "mean")

    def _cell(self, engine: str, number: int, field: str) -> str:
        differs = any(d.field == field for d in self._differences[engine].get(number, ()))
        return self._formatted(engine, number, field) + (MARK if differs else " ")

    def _table(self, whole: bool) -> list[list[str]]:
        shown = range(len(self._rows)) if whole else self._shown()
        heads, lines = [f"{engine} " for engine in self.answers], []
        for statistic in ("mean", "sd") if shown else ():
            lines.append([statistic, *heads])
            for number in shown:
                cells = (self._cell(engine, number, statistic) for engine in self.answers)
                lines.append([printable(shown_name(self._rows[number])), *cells])
            if more := len(self._rows) - len(shown):
                lines.append([f"… and {more:,} more"])
            lines.append([])
        answers = self.answers.values()
        figures: dict[tuple[str, str], list[float | None]] = {
            ("least ESS", ".0f"): [answer.ess for answer in answers],
            ("seconds", ".2f"): [answer.seconds for answer in answers],
            ("log evidence", ".2f"): [answer.log_evidence for answer in answers],
            ("warnings", "d"): [len(answer.warnings) or None for answer in answers],
        }
        lines.append(["fit", *heads])
        for (name, form), values in figures.items():
            if any(value is not None for value in values):
                lines.append([name, *("- " if v is None else f"{v:{form}} " for v in values)])
        return lines

    def _dispute(self, engine: str) -> str:
        number, (statistic, _) = self._worst(engine)
        theirs, ours = (
            self._formatted(side, number, statistic) for side in (engine, self.reference)
        )
        return (
            f"{MARK} {engine} differs from {self.reference} in {len(self._differences[engine]):,}"
            f" of {counted(len(self._rows), 'row')}: the {statistic} of"
            f" `{shown_name(self._rows[number])}` is {theirs}, not {ours}"
        )

    def _remarks(self) -> list[str]:
        remarks = list(map(self._dispute, self.disagreements))
        agreeing = [e for e in self.answers if e != self.reference and not self._differences[e]]
        if agreeing:
            verb = "agree" if len(agreeing) > 1 else "agrees"
            remarks.append(f"{', '.join(agreeing)} {verb} with {self.reference}")
        if self.disagreements and self.answers[self.reference].warnings:
            remarks.append(f"{self.reference} has warnings of its own, so it may be the wrong one")
        remarks += [f"left out {engine}: {reason}" for engine, reason in self.left_out.items()]
        return [*map(printable, remarks), f"seed {self.seed}"]

    def text(self, whole: bool = False) -> str:
        """Unless `whole`, a long table is cut short."""
        return "\n".join([*map(str.rstrip, aligned(self._table(whole))), "", *self._remarks()])

    def _repr_html_(self) -> str:
        from foppl.comparing.markup import comparison_table
        from foppl.runtime.posterior.markup import with_notes

        return with_notes(comparison_table(self._table(False)), self._remarks(), self.warnings)

    def __repr__(self) -> str:
        return "\n".join([self.text(), *(f"warning: {printable(text)}" for text in self.warnings)])
