"""Whether independence steps from a fitted proposal would serve as well as trajectories.

They need no gradient, and one evaluation in place of several. A chain of them sticks wherever the
posterior is much denser than the proposal, which would spoil the tails' quantiles. So wider copies
are mixed in, and the proposal is used only if it is found to cover the tails.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from foppl.runtime.adaptation.transport_fit import LogDensities, improvements
from foppl.runtime.adaptation.windows import Adapted, Windows
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.composition import LOG_DENSITY
from foppl.runtime.mcmc.gaussian import Gaussian, GaussianMixture
from foppl.runtime.mcmc.metric import estimate_densely
from foppl.runtime.mcmc.transport import Transport

MAX_DIMENSIONS = 64
# Between a point and the proposal from it. A little towards the far side makes means more precise,
# as trajectories do; more would make variances less so.
CORRELATION = -0.4
MIN_ACCEPTANCE = 0.75  # with fewer accepted, the draws would be worth less than those of NUTS
# Where trajectories mix less well, as in a funnel, a looser fit let chains stick far out.
MIN_ACCEPTANCE_IF_UNSETTLED = 0.86
GOOD_ACCEPTANCE = 0.95  # at which fitting ends
MAX_ROUNDS = 4
# A map is fitted if the run has so much work for each cube of its number of parameters. It then
# takes at most about half as long as trajectories would.
WORK_A_CUBE = 100
MAX_PARAMETERS = 300  # so that fitting evaluates fewer points than a third of the run does
WIDER = {1.0: 0.6, 4.0: 0.4}  # the copies' extra widths, times √dimensions, and their weights
MIN_WIDER = 0.02  # their share is that which would be rejected without them, and at least this
TAIL = np.geomspace(2.5, 160.0, 384)  # how far out the probes are, in the map's u
MAX_SDS = 40.0  # of a probe from the posterior's mean
# A chain stays about w steps where the importance weight is w, which makes a tail's share 2w - 1
# times as variable as independent draws do. Under NUTS it is about twice as variable.
MAX_TAIL_WEIGHT = 1.2
MAX_STAY = 1000  # steps, since the trajectories in between free a chain at any weight


def independence_proposal(
    windows: Windows, adapted: Adapted
) -> tuple[Transport, GaussianMixture] | None:
    """A map, and the proposal for its u."""
    size, (draws, statistics) = len(windows.moves.together), adapted.draws
    if size > MAX_DIMENSIONS:
        return None
    points, rng = draws.reshape(-1, windows.density.width), windows.driver.own.rng
    x, values = points[:, :size].copy(), statistics[:, -draws.shape[1] :, LOG_DENSITY].ravel()

    def log_density(rows: np.ndarray) -> np.ndarray:
        settings = np.tile(points[0, size:], (len(rows), 1))
        return evaluate(windows.state, np.hstack([rows, settings])).values

    normal = estimate_densely(x, windows.gradients(points), adapted.tuning.metric)
    plain = Transport.whitening(normal)
    most = min((windows.work(adapted.draws) / WORK_A_CUBE) ** (1 / 3), MAX_PARAMETERS)
    start = next((t for t in (plain.curved(), plain) if t.parameters < most), None)
    fits = islice(improvements(start, x, values, log_density, rng), MAX_ROUNDS) if start else ()
    with np.errstate(all="ignore"):
        for transport, log_weights in _candidates(plain, fits, x, values):
            acceptance = _acceptance(log_weights)
            if acceptance < MIN_ACCEPTANCE_IF_UNSETTLED and not adapted.is_settled:
                continue
            base = _widened(size, max(1 - acceptance, MIN_WIDER))
            # Under the posterior, 1/w has a mean of one over the integral of its density.
            log_integral = math.log(len(x)) - np.logaddexp.reduce(-log_weights)
            weight = _tail_weight(transport, base, normal, log_density, log_integral, rng)
            if weight < MAX_TAIL_WEIGHT:
                return transport, base
    return None


def _candidates(
    plain: Transport, fits: Iterable[Transport], x: np.ndarray, values: np.ndarray
) -> Iterator[tuple[Transport, np.ndarray]]:
    """The maps whose tails are worth probing, each with its log importance weights at the draws."""
    for rounds, fit in enumerate(fits, 1):
        log_weights = values - fit.log_density(x)[0]
        if (acceptance := _acceptance(log_weights)) < MIN_ACCEPTANCE:
            break
        # With few draws for each parameter, the first round may fit them well by chance.
        is_good = acceptance > GOOD_ACCEPTANCE and (rounds > 1 or len(x) > 3 * fit.parameters)
        if is_good or rounds == MAX_ROUNDS:
            yield fit, log_weights
    if _acceptance(log_weights := values - plain.log_density(x)[0]) > MIN_ACCEPTANCE:
        yield plain, log_weights


def _widened(size: int, share: float) -> GaussianMixture:
    """A standard normal, with that share given to wider ones."""
    components = [Gaussian.standard(size).widened(1 + more / size**0.5) for more in (0, *WIDER)]
    weights = [1 - share, *(share * weight for weight in WIDER.values())]
    return GaussianMixture(np.arange(size), components, weights, CORRELATION)


def _tail_weight(
    transport: Transport,
    base: GaussianMixture,
    normal: Gaussian,
    log_density: LogDensities,
    log_integral: float,
    rng: np.random.Generator,
) -> float:
    """The mean of the importance weight in the posterior's tails."""
    u, log_probes = _tail_probes(len(normal.mean), rng)
    x, log_determinants = transport.points(u)
    squares = (normal.whitened(x) ** 2).max(axis=1)
    if not (near := squares < MAX_SDS**2).any():
        return math.inf
    logs = log_density(x[near]) - log_determinants[near] - log_integral  # as a density of u
    # Each counts by its share of the variance, which a thin plateau far out can dominate.
    log_masses = logs - log_probes[near] + np.log(squares[near])
    log_stays = np.minimum(logs - base.log_density(u[near]), math.log(MAX_STAY))
    return float(np.exp(log_masses - np.logaddexp.reduce(log_masses) + log_stays).sum())


def _acceptance(log_weights: np.ndarray) -> float:
    """From the weights w at posterior draws: the mean of min(1/w, 1/w′) over that of 1/w."""
    inverses = np.sort(np.exp(log_weights.min() - log_weights))[::-1]
    return float(inverses @ (2 * np.arange(len(inverses)) + 1) / len(inverses) / inverses.sum())


def _tail_probes(size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points that are each far out along one axis, and their log density up to a constant."""
    u = rng.standard_normal((len(TAIL), size))
    far = TAIL * np.sign(rng.standard_normal(len(TAIL)))
    axes = np.arange(len(TAIL)), np.arange(len(TAIL)) % size
    u[axes] = 0.0
    # As in a funnel, the other coordinates may be wider out there, and more so further out.
    volumes = TAIL ** rng.random(len(TAIL)) if size > 1 else np.ones(len(TAIL))
    log_densities = -0.5 * (u**2).sum(axis=1) - np.log(TAIL * volumes)
    u *= (1 + size**-0.5) * volumes[:, None] ** (1 / max(size - 1, 1))
    u[axes] = far
    return u, log_densities
