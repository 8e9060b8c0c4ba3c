"""From the points of chains to a table of draws.

Latents that were summed out, integrated out or left for after the fit are drawn given each point.
That can take far longer than sampling did. So if there are many, and the program's result needs
none of them, they are drawn when one is first read.
"""

from functools import cached_property
from typing import Any

import numpy as np

from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.driver import Driver
from foppl.runtime.filling import fill
from foppl.runtime.jit.batches import record_rows
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.posterior.draws import Draws, largest_block
from foppl.runtime.settings import Settings


class Recording:
    def __init__(self, density: ModelDensity, settings: Settings, task: Task) -> None:
        self._density, self._settings = density, settings
        shape = settings.chains, settings.chain_draws
        if part := density.determined:
            self._seed = int(task.rng.integers(2**63))
            self._known = np.empty((*shape, len(part.columns)))
            self._points = np.empty((*shape, density.width))
        else:
            self._draws = density.layout.allocate(*shape)

    def add(self, chain: int, first: int, points: np.ndarray, rng: np.random.Generator) -> None:
        """The draws of a chain from number `first` on."""
        rows = chain, slice(first, first + len(points))
        if part := self._density.determined:
            self._points[rows] = points
            recorder = part.kernel.recorder(rng, self._known[rows])
        else:
            tables = self._draws.reals[rows], self._draws.small[rows]
            recorder = self._density.report.recorder(rng, *tables)
        record_rows(recorder, points, len(points), np.empty(len(points)), Control())

    def draws(self, lengths: np.ndarray) -> Draws:
        """As many as the chains have in common, when each has made so many."""

        def kept(table: np.ndarray) -> np.ndarray:
            return table if min(lengths) == table.shape[1] else largest_block(table, lengths)

        if not (part := self._density.determined):
            return Draws(kept(self._draws.reals), kept(self._draws.small))
        settings = Settings(jobs=self._settings.jobs, seed=self._seed)
        return DeferredDraws(
            self._density, kept(self._points), part.columns, kept(self._known), settings
        )


class DeferredDraws(Draws):
    """At first it has only some columns. Its seed fixes the others, whenever they are drawn."""

    def __init__(
        self,
        density: ModelDensity,
        points: np.ndarray,
        columns: np.ndarray,
        known: np.ndarray,
        settings: Settings,
    ) -> None:
        layout = density.layout
        self._report, self._widths = density.report, (layout.real_width, layout.width)
        self._points, self._known, self._settings = points, known, settings
        self._places = np.full(layout.width, -1)  # of each column, among those that are known
        self._places[columns] = np.arange(len(columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return Draws, (self.reals, self.small)

    @cached_property
    def _whole(self) -> Draws:
        (reals, width), driver = self._widths, Driver(self._settings)
        draws = Draws(
            np.empty((*self.shape, reals)), np.empty((*self.shape, width - reals), np.int8)
        )
        points = np.concatenate(self._points)
        driver.supervise(lambda: fill(draws, self._report, points, driver))
        # Another kernel may round in another way, and what has been read must not change.
        [columns] = np.nonzero(self._places[:reals] >= 0)
        draws.reals[..., columns] = self._known[..., self._places[columns]]
        return draws

    @property
    def reals(self) -> np.ndarray:  # type: ignore[override]
        return self._whole.reals

    @property
    def small(self) -> np.ndarray:  # type: ignore[override]
        return self._whole.small

    @property
    def shape(self) -> tuple[int, ...]:
        return self._points.shape[:2]

    def are_constant(self) -> np.ndarray:
        """A column that is drawn afresh each time does not count as constant."""
        found = np.zeros((self.shape[0], len(self._places)), bool)
        found[:, self._places >= 0] = self._known.min(axis=1) == self._known.max(axis=1)
        return found

    def columns(self, columns: np.ndarray) -> np.ndarray:
        places = self._places[columns]
        return self._known[..., places] if (places >= 0).all() else self._whole.columns(columns)
