"""Whether independence steps from a fitted normal would serve as well as trajectories.

They need no gradient, and one evaluation in place of several. A chain of them sticks wherever the
posterior is much denser than the proposal, which would spoil the tails' quantiles. So a wider
normal is mixed in, and the proposal is used only if it is found to cover the tails.
"""

import math

import numpy as np

from foppl.runtime.adaptation.windows import Adapted, Windows
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.composition import LOG_DENSITY
from foppl.runtime.mcmc.gaussian import Gaussian, Mixture
from foppl.runtime.mcmc.metric import estimate_densely

MAX_DIMENSIONS = 64
# Between a point and the proposal from it. A little towards the far side makes means more precise,
# as trajectories do; more would make variances less so.
CORRELATION = -0.4
# The weights of the normal widened so many times. The first mixture that covers the tails is taken.
MIXTURES = ({1: 0.98, 2: 0.02}, {1: 0.88, 2: 0.1, 4: 0.02}, {1: 0.6, 1.5: 0.33, 3: 0.07})
MIN_ACCEPTANCE = 0.75  # with fewer accepted, the draws would be worth less than those of NUTS
TAIL = (2.5, 40.0)  # in sds
TAIL_PROBES = 256
# A chain stays about w steps where the importance weight is w, which makes a tail's share 2w - 1
# times as variable as independent draws do. Under NUTS it is about twice as variable.
MAX_TAIL_WEIGHT = 1.2
MAX_STAY = 1000  # steps, since the trajectories in between free a chain at any weight


def independence_proposal(windows: Windows, adapted: Adapted) -> Mixture | None:
    size, (draws, statistics) = len(windows.moves.together), adapted.draws
    if size > MAX_DIMENSIONS:
        return None
    points = draws.reshape(-1, windows.density.width)
    x, values = points[:, :size], statistics[:, -draws.shape[1] :, LOG_DENSITY].ravel()
    normal = estimate_densely(x, windows.gradients(points), adapted.tuning.metric)
    if _acceptance(values - normal.log_density(x)) < MIN_ACCEPTANCE:
        return None
    probes = np.tile(points[0], (TAIL_PROBES, 1))
    probes[:, :size], log_probe = _tail_probes(normal, windows.driver.own.rng)
    tail_values = evaluate(windows.state, probes).values
    # Each counts by its share of the variance, which a thin plateau far out can dominate.
    squares = (normal.whitened(probes[:, :size]) ** 2).max(axis=1)
    log_masses = tail_values - log_probe + np.log(squares)
    log_masses -= np.logaddexp.reduce(log_masses)
    for weights in MIXTURES:
        components = list(map(normal.widened, weights))
        proposal = Mixture(np.arange(size), components, [*weights.values()], CORRELATION)
        # Under the posterior, the proposal over the density has a mean of one over its integral.
        at_draws = values - proposal.log_density(x)
        log_integral = math.log(len(x)) - np.logaddexp.reduce(-at_draws)
        log_weights = tail_values - log_integral - proposal.log_density(probes[:, :size])
        stay = np.exp(log_masses + np.minimum(log_weights, math.log(MAX_STAY))).sum()
        if stay < MAX_TAIL_WEIGHT and _acceptance(at_draws) > MIN_ACCEPTANCE:
            return proposal
    return None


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
