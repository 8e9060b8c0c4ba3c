"""Whether leaps from a fitted shape would serve as well as trajectories, for less work."""

import math
from collections.abc import Sequence

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.engines.metric import fit_shape
from foppl.runtime.engines.smooth import SmoothEngine
from foppl.runtime.engines.walkers import Tuning, Walker
from foppl.runtime.engines.warmup import Window
from foppl.runtime.native import chains

MOST_DIMENSIONS = 64
TRIAL_DRAWS = 200  # of all the chains
FEWEST_DRAWS = 2 * TRIAL_DRAWS  # that are worth a trial
LEAST_ACCEPTANCE = 0.9  # with fewer accepted, the draws would be worth less than those of NUTS


def try_leaps(
    engine: SmoothEngine, driver: Driver, walkers: Sequence[Walker], tuning: Tuning, last: Window
) -> None:
    """Fit a shape to the last window of warm-up, try it, and leap from now on if that pays."""
    points = last.points.reshape(-1, last.points.shape[2])
    gradients = engine.gradients(driver, points)
    shape, region = fit_shape(points[:, : engine.size], gradients, tuning.metric), tuning.region()

    def trial(walker: Walker) -> np.ndarray:
        walker.tune([region], None)
        walker.leap_by(shape)
        return walker.advance(max(math.ceil(TRIAL_DRAWS / len(walkers)), 2))[0]

    statistics = np.vstack(driver.map(trial, walkers))
    acceptance = statistics[statistics[:, chains.STEPS] == 0, chains.ACCEPTANCE].mean()
    for walker in walkers if acceptance < LEAST_ACCEPTANCE else ():
        walker.leap_by(None)
