"""Leaving the fit's rows out of a prediction, and numbering the new ones from 0."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foppl.compiler.graph.values import Value
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.site_arrays import SiteArray, indexed_names


class FirstShown(NamedTuple):
    """Where the new rows of an array begin."""

    axis: int
    position: int


class ShownRows(NamedTuple):
    result: Value  # the part of the result that is shown
    starts: Mapping[str, FirstShown]  # by the name of a site or a variable; the others are whole

    def of_site(self, site: SiteArray) -> tuple[np.ndarray | slice, np.ndarray]:
        """The positions of the numbers that are shown, and the indexes that they get."""
        if site.name not in self.starts or not site.indexes.shape[1]:
            return slice(None), site.indexes
        axis, first = self.starts[site.name]
        positions = np.flatnonzero(site.indexes[:, axis] >= first)
        indexes = site.indexes[positions]
        indexes[:, axis] -= first
        return positions, indexes

    def name_of(self, name: str) -> str:
        """The name that a number is shown under, which is empty if it is not shown."""
        stem, index = split(name) if self.starts else (name, ())
        if stem not in self.starts or not index:
            return name
        axis, first = self.starts[stem]
        moved = np.array([index])
        moved[0, axis] -= first
        return indexed_names(stem, moved)[0] if moved[0, axis] >= 0 else ""
