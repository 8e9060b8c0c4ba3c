"""Draws as CSV, for spreadsheets and R."""

import csv
from pathlib import Path

import numpy as np

from foppl.files.writing import beginning
from foppl.runtime.posterior.names import labelled
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.simulation.simulation import Simulation
from foppl.runtime.storage.archive import storable

_NUMBERS_AT_ONCE = 250_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# Every reader of CSV sees the same two headings. Their quotes tell foppl which kind a file is.
_CSV_STARTS = {"posterior": '".chain",".draw"', "simulation": '".chain",.draw'}


def is_csv_of(kind: str, path: Path) -> bool:
    return beginning(path).startswith(_CSV_STARTS[kind].encode())


def write_csv(draws: Posterior | Simulation, path: Path) -> None:
    names: list[str] = []
    repeats = draws.repeats()
    for own, labels in (
        (draws.latent_names, draws.site_labels),
        (draws.result_names, draws.result_labels),
    ):
        names += map(labelled(own, labels).get, own, own)
    rows = [row for row in range(len(names)) if row not in repeats]
    header: dict[str, None] = {".chain": None, ".draw": None}
    for name in map(names.__getitem__, rows):
        name = storable(f"'{name}" if name.lstrip(" ").startswith(_FORMULA_STARTS) else name)
        while name in header:
            name += "_result"
        header[name] = None
    step = _NUMBERS_AT_ONCE // len(header) + 1
    with open(path, "w", encoding="utf-8", newline="") as file:
        # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside a name.
        file.write(_CSV_STARTS["posterior" if isinstance(draws, Posterior) else "simulation"])
        file.write("," if rows else "")
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(list(header)[2:])
        chosen, count = np.array(rows, int), draws.chains * draws.draws
        for start in range(0, count, step):
            table = draws.pooled(np.arange(start, min(start + step, count)), chosen)
            for number, line in enumerate(_lines(table), start):
                chain, draw = divmod(number, draws.draws)
                file.write(f"{chain},{draw}{',' if line else ''}{line}\n")


def _lines(table: np.ndarray) -> list[str]:
    """The rows as text. orjson is exact and ten times as fast as `repr`, but writes NaN and Inf as
    null.
    """
    import orjson

    text = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    text = text.replace("null", "%r") % tuple(table[~np.isfinite(table)].tolist())
    return text[2:-2].split("],[")
