"""What exploration hands to warm-up: the modes, and the conditionals at the highest."""

from typing import NamedTuple

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.exploration.conditionals import indicator_proposals, scan_coordinates
from foppl.runtime.exploration.maxima import MaximaSearch
from foppl.runtime.exploration.modes import Mode, ModeSearch, negligible
from foppl.runtime.exploration.sweeps import SweepSearch
from foppl.runtime.log_density import Explorable, evaluate
from foppl.runtime.mcmc.gaussian import GaussianMixture

MAX_ASCENTS = 8  # from minor peaks of the conditionals; each moves any number of coordinates


class Survey(NamedTuple):
    modes: list[Mode]  # highest first
    proposals: list[GaussianMixture]  # for blocks of coordinates
    are_maxima: bool = False  # or else the modes are draws, and many may belong together
    starts: np.ndarray | None = None  # for the chains, in place of modes


NOTHING = Survey([], [])


def search_of(density: Explorable, driver: Driver) -> ModeSearch:
    coordinates = density.coordinates
    needs_gibbs = coordinates.continuous + len(coordinates.held) < coordinates.size
    return (SweepSearch if needs_gibbs or not density.is_smooth else MaximaSearch)(density, driver)


def survey_of(search: ModeSearch, modes: list[Mode]) -> Survey:
    density, task = search.density, search.task
    for ascents_left in reversed(range(MAX_ASCENTS + 1)):
        before = np.array([mode.point for mode in modes])
        points = density.recentred(task, before, before[:1])
        if points is not before:
            for mode, point in zip(modes, points, strict=True):
                mode.point, mode.gaussian = point, None
        proposals = [] if search.held else indicator_proposals(density, task, points[0])
        governed = [int(slot) for proposal in proposals for slot in proposal.slots[:-1]]
        scanned, higher = scan_coordinates(density, task, points, governed)
        if not (higher and ascents_left):
            break
        modes = _ascended(search, modes, higher)
    return Survey(modes, proposals + scanned, search.ends_at_maxima)


def _ascended(search: ModeSearch, modes: list[Mode], higher: dict[int, float]) -> list[Mode]:
    """With a new highest mode, and without those that are nothing beside it.

    The coordinates may depend on one another, so one is also moved alone.
    """
    top, slots, values = modes[0], list(higher), list(higher.values())
    points = np.tile(top.point, (3, 1))
    points[1, slots[0]], points[2, slots] = values[0], values
    heights = evaluate(search.state, points).values
    best = points[heights.argmax(), None]
    if search.ends_at_maxima and search.optimise(optimum := best.copy()) > -np.inf:
        best = optimum
    gain = float(evaluate(search.state, best).values[0] - heights[0])
    new, held = Mode(best[0], top.value + gain, top.hits + 1, top.log_mass + gain), search.held
    least = new.log_mass - 2 * negligible(search.density.coordinates.size)
    return [new, *(m for m in modes if m.log_mass > least or any(m.point[held] != new.point[held]))]
