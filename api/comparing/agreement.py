"""Whether two answers about one quantity differ by more than sampling explains."""

import math
from typing import NamedTuple

from foppl.runtime.posterior.table import Row

NEGLIGIBLE = 0.1  # posterior sds
MAX_SD_RATIO = 4 / 3
_ROUNDING = 1e-9


class Difference(NamedTuple):
    field: str  # "mean" or "sd"
    size: float  # 1 is the most that is tolerated


def differences(row: Row, reference: Row, rows_in_all: int) -> list[Difference]:
    if any(side[field] is None for side in (row, reference) for field in ("mean", "sd")):
        return []
    sizes = {"mean": _shift(row, reference, rows_in_all), "sd": _stretch(row, reference)}
    return [Difference(field, size) for field, size in sizes.items() if size > 1]


def _shift(row: Row, reference: Row, rows_in_all: int) -> float:
    """An engine's own error excuses it only so far, or one that hardly moves would always pass."""
    negligible = NEGLIGIBLE * max(row["sd"], reference["sd"])
    error = math.hypot(reference["mcse"] or 0, min(row["mcse"] or 0, negligible))
    by_chance = (4 + math.log10(rows_in_all) / 2) * error
    tolerance = max(negligible, by_chance, _ROUNDING * abs(reference["mean"]), math.ulp(0))
    return float(abs(row["mean"] - reference["mean"]) / tolerance)


def _stretch(row: Row, reference: Row) -> float:
    """Heavy tails make an sd erratic, and few values an interval, so both must differ."""
    if max(row["sd"], reference["sd"]) <= _ROUNDING * abs(reference["mean"]):
        return 0.0
    spreads = [(row["sd"], reference["sd"])]
    if all(side[end] is not None for side in (row, reference) for end in ("q2.5", "q97.5")):
        spreads.append((row["q97.5"] - row["q2.5"], reference["q97.5"] - reference["q2.5"]))
    ratio = min(max(pair) / min(pair) if min(pair) else 1e3 * bool(max(pair)) for pair in spreads)
    return float(ratio / MAX_SD_RATIO)
