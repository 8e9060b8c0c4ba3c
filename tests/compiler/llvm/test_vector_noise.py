"""The draws that kernels make several at a time, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import foppl

FAMILIES = {
    "(uniform 0 1)": stats.uniform(),
    "(normal 0 1)": stats.norm(),
    "(exponential 1)": stats.expon(),
    "(cauchy 0 1)": stats.cauchy(),
    **{f"(gamma {shape} 1)": stats.gamma(shape) for shape in (0.2, 1, 1.5, 40, 1e12)},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_draws_have_the_distribution_and_are_independent(family):
    graph = foppl.compile(f"(foreach 2 [] (sample {family}))")
    particles = foppl.infer(graph, "lw", draws=200_000, seed=1).weighted.particles
    shares = FAMILIES[family].cdf(particles.result.ravel())
    assert stats.kstest(shares, "uniform").pvalue > 1e-4
    for tail in (shares, 1 - shares):
        assert stats.binomtest(int((tail < 2e-4).sum()), len(tail), 2e-4).pvalue > 1e-4
    for lag in (1, 2, 3, 8, 16, 64):
        cells, *_ = np.histogram2d(shares[:-lag], shares[lag:], 10, [(0, 1)] * 2)
        assert stats.chi2_contingency(cells).pvalue > 1e-5


def test_each_row_draws_a_gamma_of_its_own_shape():
    graph = foppl.compile("(let [a (sample (uniform 0.1 5))] [a (sample (gamma a 1))])")
    [(shapes, draws)] = foppl.infer(graph, "lw", seed=1).weighted.particles.result.swapaxes(1, 2)
    assert stats.kstest(stats.gamma.cdf(draws, shapes), "uniform").pvalue > 1e-4
