"""`log_density` under other libraries' optimisers and samplers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import emcee
import numpy as np
import pytest
from scipy import optimize, stats

import foppl

RATE = foppl.compile("(let [rate (sample (gamma 2 1))] (observe (poisson rate) [3 5 4]) rate)")
SHAPES = """(let [s (sample (half-normal 1)) u (sample (uniform 0 s)) w (sample (dirichlet [1 2 3]))
      L (sample (lkj-cholesky 3 2)) cuts (sample (ordered (normal 0 1) 2))
      z (sample (discrete w)) grid (foreach 2 [] (sample (beta [1 2 3] 2)))
      extra (when (> z 0) (sample (exponential s)))] z)"""


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Nelder-Mead"])
@pytest.mark.parametrize(("jacobian", "mode"), [(True, 14 / 4), (False, 13 / 4)])
def test_scipy_finds_the_mode(method, jacobian, mode):
    density = foppl.log_density(RATE, jacobian=jacobian)
    slope = None if method == "Nelder-Mead" else lambda u: -density.value_and_grad(u)[1]
    found = optimize.minimize(lambda u: -density(u), np.zeros(1), jac=slope, method=method)
    assert density.constrain(found.x)["rate"] == pytest.approx(mode, abs=1e-3)


def test_emcee_draws_from_the_posterior():
    density = pickle.loads(pickle.dumps(foppl.log_density(RATE)))
    sampler = emcee.EnsembleSampler(16, density.size, density)
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(np.random.default_rng(1).normal(size=(16, 1)), 1200)
    rates = density.constrain(sampler.get_chain(discard=200))["rate"]
    assert rates.shape == (1000, 16)
    assert (rates.mean(), rates.std()) == pytest.approx((3.5, 14**0.5 / 4), rel=0.05)


def test_coordinates_go_both_ways_and_have_the_right_gradient():
    graph, rng = foppl.compile(SHAPES), np.random.default_rng(1)
    density = foppl.log_density(graph)
    u = rng.normal(size=density.size)
    state = density.constrain(u, rng)
    assert len(density.names) == density.size == 16
    assert state.keys() - density.constrain(u).keys() == {"z"}
    assert 0 < state["u"] < state["s"]
    assert (state["L"].shape, state["grid"].shape, state["w"].sum()) == (
        (3, 3),
        (2, 3),
        pytest.approx(1),
    )
    assert foppl.log_prob(graph, state) > -np.inf
    np.testing.assert_allclose(density.unconstrain(state), u)
    np.testing.assert_allclose(
        density.value_and_grad(u)[1], optimize.approx_fprime(u, density), atol=1e-5
    )


@pytest.mark.parametrize("rows", [3, 300])
def test_finite_latents_are_summed_out_and_drawn_back(rows):
    y = np.resize([-4.0, 4.5, 5], rows)
    graph = foppl.compile(
        """(let [m (sample (normal 0 5))] (foreach [y y]
          (let [z (sample (flip 0.3))] (observe (normal (if z m (- m)) 1) y))) m)""",
        {"y": y},
    )
    density = foppl.log_density(graph)
    mixture = 0.3 * stats.norm.pdf(y, 4) + 0.7 * stats.norm.pdf(y, -4)
    assert density([4]) == pytest.approx(stats.norm.logpdf(4, 0, 5) + np.log(mixture).sum())
    np.testing.assert_equal(density.constrain([4], np.random.default_rng(1))["z"], y > 0)


def test_threads_share_one():
    density, points = foppl.log_density(RATE), np.linspace(-2, 2, 2000)[:, None]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(density, points)) == list(map(density, points))


def test_refusals():
    density = foppl.log_density(RATE)
    for call, message in [
        (lambda: density(np.zeros(2)), r"the shape \(1,\), but has \(2,\)"),
        (lambda: density({"rate": 1}), "must be numbers"),
        (lambda: density.unconstrain({"rate": -1}), "`rate` is not inside its support"),
        (lambda: density.unconstrain({}), "no value for the latent `rate`"),
        (lambda: foppl.log_density(foppl.compile("(sample (poisson 1))")), "too many values"),
    ]:
        with pytest.raises(foppl.FopplError, match=message):
            call()


def test_a_vector_outside_its_support_and_a_seed_for_a_generator_are_refused():
    density = foppl.log_density(foppl.compile("(let [w (sample (dirichlet [1 1 1]))] w)"))
    with pytest.raises(foppl.FopplError, match="`w` is not inside its support"):
        density.unconstrain({"w": [0.2, 0.2, 0.2]})
    with pytest.raises(foppl.FopplError, match="must be a NumPy generator"):
        density.constrain([0, 0], 1)
