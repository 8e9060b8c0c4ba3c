"""Axes: the stretch of numbers that a picture shows, its bins and its ticks."""

import math
from dataclasses import dataclass

import numpy as np

LARGEST = 1e300  # beyond this, the length of an axis could overflow
FEW_VALUES = 8
_FENCE = 1.0  # of the central 90%, on each side of it
_LOG_SKEW = 15  # the ratio of the 97.5% quantile to the median that calls for a log scale


def drawable(values: np.ndarray) -> np.ndarray:
    """Flat, and without NaN or infinities."""
    return np.asarray(values[np.abs(values) < LARGEST])


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False  # then `low` and `high` are powers of ten
    whole: bool = False

    @classmethod
    def around(cls, values: np.ndarray, margin: float = 0.04) -> "Scale":
        values = drawable(values)
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        room = margin * (high - low) if high > low else max(abs(low) / 10, 0.5)
        return cls(low - room, high + room, whole=bool((values == np.round(values)).all()))

    def warp(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.log10(values) if self.log else values

    def share(self, values: np.ndarray) -> np.ndarray:
        """How far along the axis each value lies: 0 at its start, and 1 at its end."""
        with np.errstate(all="ignore"):
            return np.asarray((self.warp(values) - self.low) / (self.high - self.low))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """At most so many round numbers: how far along each lies, and its label."""
        length = self.high - self.low
        least = max(length / most, 1.0 if self.whole or self.log else 1e-300)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        first = math.ceil(self.low / step)
        marks = [(first + i) * step for i in range(most + 1) if (first + i) * step <= self.high]
        digits = math.log10(max(abs(self.low), abs(self.high), step) / step)
        form = f".{min(max(math.ceil(digits) + 1, 6), 17)}g"
        return [
            ((mark - self.low) / length, f"{10**mark:g}" if self.log else format(mark, form))
            for mark in marks
        ]


@dataclass(frozen=True)
class Bins:
    scale: Scale
    count: int

    @classmethod
    def of(cls, values: np.ndarray, most: int) -> "Bins":
        """Far tails are left off. Whole numbers get bins that each hold equally many of them."""
        values = drawable(values)
        if not values.size or values.min() == values.max():
            return cls(Scale.around(values), 1)
        whole = bool((values == np.round(values)).all() and np.abs(values).max() < 2**50)
        median, top = np.quantile(values, [0.5, 0.975])
        log = bool(values.min() > 0 and top > _LOG_SKEW * median)
        warped = np.log10(values) if log else values
        low, high = float(warped.min()), float(warped.max())
        first, last = np.quantile(warped, [0.05, 0.95]).tolist()
        if last > first and not (whole and not log and high - low < most):
            reach = _FENCE * (last - first)
            kept = warped[(warped >= first - reach) & (warped <= last + reach)]
            low, high = float(kept.min()), float(kept.max())
        if not (log or whole) and 0 < low < high / most:
            low = 0.0  # so that a bound at zero gets its tick
        if log or not whole:
            return cls(Scale(low, high, log), most)
        width = math.ceil((high - low + 1) / most)
        count = math.ceil((high - low + 1) / width)
        return cls(Scale(low - 0.5, low - 0.5 + count * width, whole=True), count)

    @classmethod
    def of_codes(cls, count: int) -> "Bins":
        return cls(Scale(-0.5, count - 0.5, whole=True), count)

    @property
    def single_numbers(self) -> range | None:
        """The value of each bin, if each holds one whole number."""
        if self.scale.whole and self.scale.high - self.scale.low == self.count:
            return range(math.ceil(self.scale.low), math.ceil(self.scale.high))
        return None

    @property
    def few_numbers(self) -> range | None:
        return self.single_numbers if self.count <= FEW_VALUES else None

    def tally(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        places = self.scale.share(values)
        inside = (places >= 0) & (places <= 1)
        numbers = np.minimum((places[inside] * self.count).astype(int), self.count - 1)
        return np.bincount(numbers, None if weights is None else weights[inside], self.count)
