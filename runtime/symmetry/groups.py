"""Groups that act on rows of values: the permutations of some labels, and changes of sign."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]

MIN_VARIANCE = 1e-3  # of a feature within a label, as a share of its whole variance


@dataclass(eq=False)
class LabelAxis:
    """Row k of `slots` belongs to label k. In an order, label k takes the place of `order[k]`."""

    slots: np.ndarray

    def permute(self, values: np.ndarray, orders: np.ndarray) -> None:
        values[:, self.slots] = np.take_along_axis(values[:, self.slots], orders[..., None], 1)

    def features(self, values: np.ndarray) -> np.ndarray:
        """What tells the labels apart, shaped (row, label, feature)."""
        return values[:, self.slots]


class Shares(LabelAxis):
    """Each of `slots` has the share of one label of two."""

    def permute(self, values: np.ndarray, orders: np.ndarray) -> None:
        shares = values[:, self.slots]
        values[:, self.slots] = np.where(orders[:, :1], 1 - shares, shares)

    def features(self, values: np.ndarray) -> np.ndarray:
        return np.stack([values[:, self.slots], 1 - values[:, self.slots]], axis=1)


@dataclass(eq=False)
class Labels(LabelAxis):
    """Each of `slots` has one of `labels` as its value."""

    labels: np.ndarray

    def permute(self, values: np.ndarray, orders: np.ndarray) -> None:
        before = (values[:, self.slots] - self.labels[0]).astype(int)
        values[:, self.slots] = self.labels[np.take_along_axis(orders.argsort(axis=1), before, 1)]

    def features(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values[:, None, self.slots] == self.labels[:, None], float)


class Signs:
    """The numbers at `slots` change sign together."""

    def __init__(self, slots: np.ndarray) -> None:
        self.slots = slots

    def _flipped(self, values: np.ndarray, rows: np.ndarray | bool = True) -> np.ndarray:
        values = values.copy()
        values[:, self.slots] *= np.where(rows, -1.0, 1.0)[..., None]
        return values

    def generators(self) -> Iterator[Map]:
        yield self._flipped

    def randomised(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._flipped(values, rng.random(len(values)) < 0.5)

    def _scales(self, sample: np.ndarray) -> np.ndarray:
        return _scales(sample[:, None, self.slots] * [[1], [-1]])

    def aligner(self, pivots: np.ndarray, sample: np.ndarray) -> Map:
        direction = pivots[:, self.slots].mean(axis=0) / self._scales(sample) ** 2
        return lambda values: self._flipped(values, (values[:, self.slots] * direction).sum(1) < 0)

    def oriented(self, pivots: np.ndarray) -> np.ndarray:
        """The pivots, signed so that the first number that is clearly not zero is positive."""
        means = pivots[:, self.slots].mean(axis=0) / self._scales(pivots)
        return self._flipped(pivots, means[(abs(means) > abs(means).max() / 2).argmax()] < 0)


class Permutations:
    """The permutations of the `members` among `count` labels, along all the axes at once."""

    def __init__(self, axes: Sequence[LabelAxis], count: int, members: Sequence[int]) -> None:
        self.axes, self.count, self.members = axes, count, np.array(members)
        self.slots = np.concatenate([axis.slots.ravel() for axis in axes])
        self.signed = np.empty(0, int)  # the slots whose sign each label may change alone

    def _permuted(self, values: np.ndarray, orders: np.ndarray) -> np.ndarray:
        values, whole = values.copy(), np.tile(np.arange(self.count), (len(values), 1))
        whole[:, self.members] = self.members[orders]
        for axis in self.axes:
            axis.permute(values, whole)
        return values

    def generators(self) -> Iterator[Map]:
        """Each swap of two labels."""
        for i, j in itertools.combinations(range(len(self.members)), 2):
            order = np.arange(len(self.members))
            order[[i, j]] = j, i
            yield partial(self._permuted, orders=order)

    def randomised(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._permuted(values, rng.random((len(values), len(self.members))).argsort(axis=1))

    def _features(self, values: np.ndarray, axes: Sequence[LabelAxis]) -> np.ndarray:
        none = np.empty((len(values), self.count, 0))
        return np.concatenate([none, *(a.features(values) for a in axes)], axis=2)[:, self.members]

    def _telling_axes(self) -> list[LabelAxis]:
        """The axes that share no slot with another.

        A row of a transition matrix tells nothing until its columns are in order.
        """
        uses = np.bincount(self.slots)
        return [axis for axis in self.axes if uses[axis.slots].max() == 1] or list(self.axes)

    def aligner(self, pivots: np.ndarray, sample: np.ndarray) -> Map:
        """Each label goes to the nearest mean of the pivots (Celeux 1998), in the sample's sds."""
        axes = self._telling_axes()
        signed = [axis for axis in axes if np.isin(axis.slots, self.signed).any()]
        parts = []
        for part in ([axis for axis in axes if axis not in signed], signed):
            features = self._features(sample, part)
            scales = _scales(abs(features) if part is signed else features)
            parts.append((part, self._features(pivots, part).mean(axis=0) / scales, scales))

        def aligned(values: np.ndarray) -> np.ndarray:
            costs = np.zeros((len(values), len(self.members), len(self.members)))
            for part, means, scales in parts:
                x = self._features(values, part) / scales
                products = np.einsum("kf,njf->nkj", means, x)
                costs += (means**2).sum(axis=1)[:, None] + (x**2).sum(axis=2)[:, None]
                costs -= 2 * (abs(products) if part is signed else products)
            return self._permuted(values, _assignments(costs))

        return aligned

    def oriented(self, pivots: np.ndarray) -> np.ndarray:
        """The pivots, with their labels sorted by the number that best tells them apart."""
        axes = self._telling_axes()
        features = self._features(pivots, [a for a in axes if not isinstance(a, Labels)] or axes)
        means = features.mean(axis=0) / _scales(features)
        return self._permuted(pivots, means[:, means.std(axis=0).argmax()].argsort())


Group = Signs | Permutations


def _scales(features: np.ndarray) -> np.ndarray:
    """The sd of each feature within a label. Sorting makes it the same under any labelling."""
    within, whole = np.sort(features, axis=1).var(axis=0).mean(axis=0), features.var(axis=(0, 1))
    return np.asarray(np.sqrt(np.where(whole > 0, within + MIN_VARIANCE * whole, 1.0)))


def _assignments(costs: np.ndarray) -> np.ndarray:
    """Assign a column to each row of each matrix: greedily, then by swaps while they gain."""
    count, size, _ = costs.shape
    costs = np.nan_to_num(costs, nan=1e300, posinf=1e300, neginf=1e300)
    each, orders, left = np.arange(count), np.empty((count, size), int), costs.copy()
    for _ in range(size):
        rows, columns = np.divmod(left.reshape(count, size * size).argmin(axis=1), size)
        orders[each, rows] = columns
        left[each, rows] = left[each, :, columns] = np.inf
    for _ in range(size * size):
        taken = np.take_along_axis(costs, orders[:, None], axis=2)
        gains = taken.diagonal(axis1=1, axis2=2)[..., None] - taken
        gains = (gains + gains.transpose(0, 2, 1)).reshape(count, size * size)
        if not len(better := np.flatnonzero(gains.max(axis=1) > 0)):
            break
        i, j = np.divmod(gains[better].argmax(axis=1), size)
        orders[better, i], orders[better, j] = orders[better, j], orders[better, i]
    return orders
