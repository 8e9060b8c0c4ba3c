"""Whether independence steps from a fitted normal would serve better than trajectories.

They need no gradient, and one evaluation in place of several. A chain of them sticks wherever the
posterior is much denser than the proposal, which would spoil the tails' quantiles. So wider normals
are mixed in, and each draw gets as many steps as it takes to mix in the tails too.
"""

import math

import numpy as np

from foppl.runtime.adaptation.windows import Adapted, Windows
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.composition import LOG_DENSITY, STEPS
from foppl.runtime.mcmc.gaussian import Gaussian, Mixture
from foppl.runtime.mcmc.metric import estimate_densely

MAX_DIMENSIONS = 64
# Between a point and the proposal from it. A little towards the far side makes means more precise,
# as trajectories do; more would make variances less so.
CORRELATION = -0.4
WIDTHS = 2.0 ** np.arange(4)
DECAYS = (0.02, 0.12, 0.4)  # of the weight from each width to the next; the best is taken
MAX_REJECTED = 0.2  # of the draws; with more, they would be worth less than those of NUTS
TAIL = (2.5, 40.0)  # in sds
TAIL_PROBES = 256
# A chain stays about w steps where the importance weight is w, which makes a tail's share 2w - 1
# times as variable as independent draws do. Under NUTS it is about twice as variable.
MAX_TAIL_WEIGHT = 1.2
COORDINATE_COST = 600  # of a step, in operations


def independence_proposal(windows: Windows, adapted: Adapted) -> tuple[Mixture, int] | None:
    """With the steps that a draw needs, unless they would cost more than a trajectory."""
    density, size, (draws, statistics) = windows.density, len(windows.moves.together), adapted.draws
    if size > MAX_DIMENSIONS:
        return None
    points = draws.reshape(-1, density.width)
    x, values = points[:, :size], statistics[:, -draws.shape[1] :, LOG_DENSITY].ravel()
    normal = estimate_densely(x, windows.gradients(points), adapted.tuning.metric)
    probes = np.tile(points[0], (TAIL_PROBES, 1))
    probes[:, :size], log_probe = _tail_probes(normal, windows.driver.own.rng)
    tail_values, tail = evaluate(windows.state, probes).values, normal.whitened(probes[:, :size])
    # Each counts by its share of the variance, which a thin plateau far out can dominate.
    log_masses = tail_values - log_probe + np.log((tail**2).max(axis=1))
    log_masses -= np.logaddexp.reduce(log_masses)

    def steps_needed(weights: np.ndarray) -> float:
        log_weights = values - _log_mixture(weights, normal.whitened(x))
        # Under the posterior, the proposal over the density has a mean of one over its integral.
        log_integral = math.log(len(x)) - np.logaddexp.reduce(-log_weights)
        tail_weights = tail_values - log_integral - _log_mixture(weights, tail)
        for_tails = np.exp(np.logaddexp.reduce(log_masses + tail_weights)) / MAX_TAIL_WEIGHT
        for_bulk = np.log(MAX_REJECTED) / np.log1p(-min(_acceptance(log_weights), 1.0))
        return float(np.nan_to_num(np.ceil(np.maximum(for_tails, for_bulk)), nan=np.inf))

    powers = [decay ** np.arange(len(WIDTHS)) for decay in DECAYS]
    mixtures = [weights[weights > DECAYS[0] / 2] for weights in powers]
    with np.errstate(all="ignore"):
        needed = [max(steps_needed(weights), 1) for weights in mixtures]
    steps, weights = min(needed), mixtures[np.argmin(needed)]
    trajectory = statistics[..., STEPS].mean() * density.cost
    if steps * (density.value_cost + COORDINATE_COST * size) > trajectory:
        return None
    components = list(map(normal.widened, WIDTHS[: len(weights)]))
    return Mixture(np.arange(size), components, weights, CORRELATION), int(steps)


def _log_mixture(weights: np.ndarray, u: np.ndarray) -> np.ndarray:
    """At whitened points, up to a constant."""
    widths, squares = WIDTHS[: len(weights)], (u**2).sum(axis=1, keepdims=True)
    logs = np.log(weights) - u.shape[1] * np.log(widths) - squares / (2 * widths**2)
    return np.asarray(np.logaddexp.reduce(logs, axis=1))


def _acceptance(log_weights: np.ndarray) -> float:
    """From the weights w at posterior draws: the mean of min(1/w, 1/w′) over that of 1/w."""
    inverses = np.sort(np.exp(log_weights.min() - log_weights))[::-1]
    return float(inverses @ (2 * np.arange(len(inverses)) + 1) / len(inverses) / inverses.sum())


def _tail_probes(normal: Gaussian, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points that are each far out along one axis, and their log density up to a constant."""
    size, spread = len(normal.mean), 1 + len(normal.mean) ** -0.5
    u = rng.standard_normal((TAIL_PROBES, size))
    far = np.geomspace(*TAIL, TAIL_PROBES) * rng.choice([-1, 1], TAIL_PROBES)
    axes = np.arange(TAIL_PROBES), np.arange(TAIL_PROBES) % size
    u[axes] = 0.0
    log_densities = -0.5 * (u**2).sum(axis=1) - np.log(abs(far))
    u *= spread  # as in a funnel, the other coordinates may be wider out there
    u[axes] = far
    return normal.mean + normal.coloured(u), log_densities
