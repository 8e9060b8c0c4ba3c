"""The reported draws are one run of a sampler that no longer adapts."""

import numpy as np
import pytest
from monte_carlo import fit

from foppl.runtime.mcmc.chain import Chain

FUNNEL = """(let [v (sample (normal 0 %s)) x (sample (repeat 3 (flat)))]
              (factor (sum (log-prob (normal 0 (exp (/ v 2))) x))) v)"""
ROOTS = """(let [x (sample (normal 1 2)) w (sample (flat))]
             (observe (normal [(- x w) (* x x)] 0.1) [0 9]) x)"""


@pytest.mark.parametrize("source", [FUNNEL % 3, ROOTS], ids=["funnel", "roots"])
def test_more_draws_only_continue_the_same_run(source):
    short, long = (fit(source, draws=draws) for draws in (300, 1200))
    assert np.array_equal(short.result, long.result[:, :300])


def test_the_last_line_says_what_made_the_draws():
    assert "thinned by" in fit(FUNNEL % 3).facts
    assert "with jumps between 2 modes" in fit(ROOTS).facts
    assert (
        "with Gibbs sweeps"
        in fit("(observe (normal (sample (poisson 900)) (sample (gamma 9 1))) 880)").facts
    )


def test_divergences_are_kept_and_counted():
    """No halving of the step reaches a neck this narrow."""
    posterior = fit(FUNNEL % 12, "nuts")
    assert posterior.divergences >= posterior.sample_stats["diverging"].sum() > 0
    assert any(f"{posterior.divergences:,} of" in warning for warning in posterior.warnings)


def test_the_chains_start_apart(monkeypatch):
    starts, advance = {}, Chain.advance

    def noting(chain, *args):
        starts.setdefault(chain.task.number, chain.point[0])
        return advance(chain, *args)

    monkeypatch.setattr(Chain, "advance", noting)
    fit("(let [m (sample (flat))] (observe (normal m 1) 0) m)", chains=200, draws=1)
    assert np.std(list(starts.values())) > 1.5


@pytest.mark.parametrize("warmup", [9, 55, 120, 400])
def test_a_given_warm_up_is_used_in_full_and_no_more(warmup):
    posterior = fit(FUNNEL % 3, "nuts", warmup=warmup, draws=10)
    assert any(f"after {warmup} iterations of warm-up" in line for line in posterior.explanation)
