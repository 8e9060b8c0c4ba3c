"""What exploration hands to warm-up: the modes, and the conditionals at the highest."""

from typing import NamedTuple

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.exploration.conditionals import indicator_proposals, scan_coordinates
from foppl.runtime.exploration.maxima import MaximaSearch
from foppl.runtime.exploration.modes import Mode, ModeSearch
from foppl.runtime.exploration.sweeps import SweepSearch
from foppl.runtime.log_density import Explorable
from foppl.runtime.mcmc.gaussian import GaussianMixture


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
    before = np.array([mode.point for mode in modes])
    points = density.recentred(task, before, before[:1])
    if points is not before:
        for mode, point in zip(modes, points, strict=True):
            mode.point, mode.gaussian = point, None
    proposals = [] if search.held else indicator_proposals(density, task, points[0])
    governed = [int(slot) for proposal in proposals for slot in proposal.slots[:-1]]
    proposals += scan_coordinates(density, task, points, governed)
    return Survey(modes, proposals, search.ends_at_maxima)
