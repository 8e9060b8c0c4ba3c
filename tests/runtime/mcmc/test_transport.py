"""The transport map against finite differences, and its fit against a posterior it can match."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

from foppl.runtime.adaptation.transport_fit import improvements
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.mcmc.transport import Transport

NUDGE = 1e-6


def random_map(size, is_curved, rng):
    plain = Transport.whitening(Gaussian.diagonal(rng.normal(size=size), rng.uniform(1, 9, size)))
    plain = plain.curved() if is_curved else plain
    return plain.moved(rng.normal(0, 0.15, plain.parameters))


def test_it_starts_as_the_normal():
    rng = np.random.default_rng(1)
    directions = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
    normal = Gaussian(np.arange(3.0), np.array([1, 50, 0.1]), directions, np.array([1e-4, 3]))
    x = normal.mean + normal.coloured(rng.normal(size=(9, 3)))
    assert Transport.whitening(normal).log_density(x)[0] == pytest.approx(normal.log_density(x))


@pytest.mark.parametrize("is_curved", [False, True])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_both_directions_and_the_derivatives_agree_with_differences(size, is_curved):
    rng = np.random.default_rng(size)
    transport, u = random_map(size, is_curved, rng), rng.normal(0, 2, (20, size))
    x, log_determinants = transport.points(u)
    columns = [
        transport.points(u + d)[0] - transport.points(u - d)[0] for d in NUDGE * np.eye(size)
    ]
    volumes = np.linalg.det(np.stack(columns, axis=2) / (2 * NUDGE))
    assert log_determinants == pytest.approx(-np.log(volumes), abs=1e-5)
    logs, slopes = transport.log_density(x, derive=True)
    assert logs == pytest.approx(stats.norm.logpdf(u).sum(axis=1) + log_determinants)
    for step, slope in zip(NUDGE * np.eye(transport.parameters), slopes.T, strict=True):
        above, below = (transport.moved(d).log_density(x)[0] for d in (step, -step))
        assert slope == pytest.approx((above - below) / (2 * NUDGE), abs=1e-5)


def test_the_fit_recovers_a_map():
    rng = np.random.default_rng(1)
    true = random_map(3, True, rng)
    x, held_out = (true.points(rng.normal(size=(160, 3)))[0] for _ in range(2))
    start = Transport.whitening(Gaussian.diagonal(true.centre, true.scales)).curved()

    def log_density(rows):
        return true.log_density(rows)[0] + 1234

    [fitted] = islice(improvements(start, x, log_density(x), log_density, rng), 5, 6)
    assert fitted.log_density(held_out)[0] == pytest.approx(true.log_density(held_out)[0], abs=0.01)
