"""Posteriors that defeat a plain sampler: modes, constraints, rare starts and vague priors."""

from itertools import product

import numpy as np
import pytest
from known_posteriors import midpoints
from monte_carlo import (
    Moments,
    assert_mean,
    assert_moments,
    chance,
    fit,
    moments_of,
    weighted_moments,
)
from scipy import special, stats

import foppl


@pytest.mark.parametrize("engine", ["auto", "hmc", "metropolis"])
def test_the_two_roots_of_a_square_get_their_mass(engine):
    source = "(let [x (sample (normal 0.5 2))] (observe (normal (* x x) 0.3) 9) {:up (> x 0)})"
    x, _ = midpoints(-5, 5, 20_000)
    masses = stats.norm.pdf(x, 0.5, 2) * stats.norm.pdf(9, x * x, 0.3)
    posterior = fit(source, engine)
    assert_moments(posterior, {"up": weighted_moments(x > 0, masses)})
    assert_mean(abs(posterior["x"]), weighted_moments(abs(x), masses).mean)


@pytest.mark.parametrize(
    ("dimensions", "weights", "centres", "widths"),
    [
        (1, [0.3, 0.7], [-5, 5], [0.05, 1]),
        (1, [0.2, 0.5, 0.3], [-7, 0, 7], [0.3, 0.1, 0.6]),
        (3, [0.75, 0.25], [-3, 3], [0.3, 0.6]),
        (8, [0.4, 0.6], [-2, 2], [0.4, 0.5]),
    ],
)
def test_modes_of_unequal_widths_get_their_mass(dimensions, weights, centres, widths):
    source = """(let [k (sample (discrete weights))
                      x (foreach dimensions [] (sample (normal 0 6)))]
                  (foreach [xi x] (observe (normal xi (get widths k)) (get centres k))))"""
    data = {"dimensions": dimensions, "weights": weights, "centres": centres, "widths": widths}
    masses = weights * stats.norm.pdf(centres, 0, np.hypot(6, widths)) ** dimensions
    posterior = fit(source, data=data)
    assert f"jumps between {len(weights)} modes" in posterior.facts
    for k, mass in enumerate(masses / masses.sum()):
        inside, pooling = posterior["k"] == k, 36 / (36 + widths[k] ** 2)
        assert_mean(inside, mass)
        squares = (posterior["x[0]"] - pooling * centres[k]) ** 2
        assert_mean(inside * (squares - pooling * widths[k] ** 2), 0)


def test_swapped_labels_are_visited_equally_and_reported():
    source = """(let [mu (foreach 2 [] (sample (normal 0 5)))]
                  (foreach [y ys] (observe (normal (get mu (sample (discrete [1 1]))) 0.5) y))
                  {:upper (max (get mu 0) (get mu 1)) :ordered (< (get mu 0) (get mu 1))})"""
    posterior = fit(source, data={"ys": [-4.2, -3.8, -4, -4.4, 3.1, 2.9, 3.3, 2.7]})
    precision = 1 / 25 + 4 / 0.25
    upper = Moments(12 / 0.25 / precision, precision**-0.5)
    assert_moments(posterior, {"upper": upper, "ordered": chance(0.5)})


@pytest.mark.parametrize("engine", ["auto", "gibbs", "nuts"])
def test_dice_with_a_given_sum(engine):
    source = """(let [a (sample (discrete [1 2 3 4])) b (sample (discrete [3 1 1 2]))
                      c (sample (discrete [1 1 1 1]))]
                  (observe (dirac (+ a b c)) 5))"""
    a, b, c = np.array(list(product(range(4), repeat=3))).T
    masses = (a + 1) * np.array([3, 1, 1, 2])[b] * (a + b + c == 5)
    answers = {"a": weighted_moments(a, masses), "b": weighted_moments(b, masses)}
    assert_moments(fit(source, engine), answers)


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_counts_that_sum_to_a_total(engine):
    source = """(let [n (foreach [rate [10 30 60]] (sample (poisson rate)))]
                  (observe (dirac (sum n)) 120))"""
    posterior = fit(source, engine)
    assert (posterior["n"].sum(axis=-1) == 120).all()
    shares = enumerate([0.1, 0.3, 0.6])
    assert_moments(posterior, {f"n[{i}]": moments_of(stats.binom(120, p)) for i, p in shares})


def test_a_latent_multinomial_keeps_its_total():
    source = """(let [n (sample (multinomial 12 [0.2 0.3 0.5]))]
                  (observe (binomial (get n 0) 0.5) 2))"""
    first = np.arange(13)
    masses = stats.binom.pmf(first, 12, 0.2) * stats.binom.pmf(2, first, 0.5)
    posterior = fit(source)
    assert (posterior["n"].sum(axis=-1) == 12).all()
    assert_moments(posterior, {"n[0]": weighted_moments(first, masses)})


def test_a_narrow_band_between_reals():
    source = """(let [x (sample (normal 0 1)) y (sample (normal 2 1))]
                  (observe (dirac (< (abs (- x y)) 0.001)) true))"""
    posterior = fit(source)
    assert (abs(posterior["x"] - posterior["y"]) < 0.001).all()
    assert_moments(posterior, {"x": Moments(1, np.sqrt(0.5))})


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_sixty_bits_with_a_fixed_sum(engine):
    source = """(let [bit (foreach [p ps] (sample (bernoulli p)))]
                  (observe (dirac (sum bit)) 20)
                  {:early (sum (take 30 bit))})"""
    early = np.arange(21)
    masses = stats.binom.pmf(early, 30, 0.3) * stats.binom.pmf(20 - early, 30, 0.6)
    answer = weighted_moments(early, masses)
    posterior = fit(source, engine, {"ps": [0.3] * 30 + [0.6] * 30})
    assert (posterior["bit"].sum(axis=-1) == 20).all()
    assert_moments(posterior, {"early": answer, "bit[0]": chance(answer.mean / 30)})


def test_a_start_is_found_far_in_the_tail():
    source = "(let [x (sample (normal 0 1))] (observe (dirac (> x 7)) true))"
    assert_moments(fit(source), {"x": moments_of(stats.truncnorm(7, np.inf))})


def test_a_start_is_found_for_a_count_far_above_its_prior():
    source = "(let [n (sample (poisson 5))] (observe (binomial n 0.5) 60))"
    assert_moments(fit(source), {"n": moments_of(stats.poisson(2.5, loc=60))})


def test_a_start_is_found_for_many_counts_that_an_indicator_can_rule_out():
    source = """(foreach [y y] (let [n (sample (poisson (* 4 (sample (flip 0.02)))))]
                                 (observe (binomial n 0.5) y) n))"""
    y = np.arange(40) % 4 + 1
    graph = foppl.compile(source, {"y": y})
    posterior = foppl.infer(graph, engine="gibbs", seed=1, draws=200)
    assert (posterior.result - y).mean() == pytest.approx(2, abs=0.1)  # the unseen are Poisson(2)


def test_a_start_is_found_for_one_order_among_millions():
    source = """(let [x (foreach 11 [] (sample (uniform 0 1)))]
                  (foreach 10 [a x b (rest x)] (observe (dirac (< a b)) true)))"""
    answers = {f"x[{i}]": moments_of(stats.beta(i + 1, 11 - i)) for i in (0, 5, 10)}
    assert_moments(fit(source, draws=3000), answers)


def test_a_start_is_found_for_a_bound_above_all_the_data():
    source = """(let [top (sample (exponential 1))]
                  (foreach [y [12 40 31]] (observe (uniform 0 top) y)))"""
    top, _ = midpoints(40, 70, 10_000)
    assert_moments(fit(source), {"top": weighted_moments(top, np.exp(-top) / top**3)})


@pytest.mark.parametrize("engine", ["auto", "gibbs", "metropolis"])
def test_vague_priors_on_a_mean_and_a_precision(engine):
    source = """(let [mu (sample (normal 0 1e6)) precision (sample (gamma 0.001 0.001))]
                  (foreach [y ys] (observe (normal mu (/ (sqrt precision))) y)))"""
    ys = 5000 + 30 * stats.norm.ppf(np.linspace(0.05, 0.95, 20))
    shape, rate = 0.001 + 19 / 2, 0.001 + 20 * ys.var() / 2
    answers = {
        "precision": moments_of(stats.gamma(shape, scale=1 / rate)),
        "mu": moments_of(stats.t(2 * shape, ys.mean(), np.sqrt(rate / shape / 20))),
    }
    assert_moments(fit(source, engine, {"ys": ys}), answers)


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_vague_priors_on_shares(engine):
    source = """(let [p (sample (beta 0.001 0.001)) w (sample (dirichlet [0.001 0.001 0.001]))]
                  (observe (binomial 20 p) 6)
                  (observe (multinomial 20 w) [4 6 10]))"""
    answers = {"p": stats.beta(6.001, 14.001), "w[0]": stats.beta(4.001, 16.002)}
    assert_moments(fit(source, engine), {name: moments_of(d) for name, d in answers.items()})


def test_a_funnel_with_no_data():
    source = """(let [v (sample (normal 0 3))] (foreach 9 [] (sample (normal 0 (exp (/ v 2))))))"""
    posterior = fit(source)
    assert_moments(posterior, {"v": Moments(0, 3)})
    assert posterior.divergences == 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "island", ["(log-prob (uniform 8 9) x)", "(if (< 8 x 9) 0 ##-Inf)"], ids=["log-prob", "if"]
)
def test_an_island_beside_the_main_mode_gets_its_mass(island, seed):
    source = f"""(let [x (sample (normal 0 10))]
                   (factor (log-sum-exp [{island} (log-prob (normal 0 0.5) x)]))
                   {{:far (> x 4)}})"""
    far, near = np.diff(stats.norm.cdf([8, 9], 0, 10))[0], stats.norm.pdf(0, 0, np.hypot(10, 0.5))
    assert_moments(fit(source, seed=seed), {"far": chance(far / (far + near))})


@pytest.mark.parametrize("engine", ["nuts", "hmc", "metropolis"])
def test_an_engine_for_smooth_densities_finds_an_island_too(engine):
    source = """(let [x (sample (normal 0 10))]
                  (factor (log-sum-exp [(if (< 8 x 9) 0 ##-Inf) (log-prob (normal 0 0.5) x)]))
                  {:far (> x 4)})"""
    far, near = np.diff(stats.norm.cdf([8, 9], 0, 10))[0], stats.norm.pdf(0, 0, np.hypot(10, 0.5))
    assert_moments(fit(source, engine), {"far": chance(far / (far + near))})


def test_each_of_eight_squares_has_two_roots():
    source = """(foreach [y ys]
                  (let [x (sample (normal 1 4))] (observe (normal (* x x) 0.3) y) (> x 0)))"""
    ys, (x, _) = np.arange(4, 20, 2), midpoints(-6, 6, 20_000)
    masses = stats.norm.pdf(x, 1, 4) * stats.norm.pdf(ys[:, None], x * x, 0.3)
    posterior = fit(source, data={"ys": ys})
    for row, own in enumerate(masses):
        assert_mean(posterior.result[..., row], own[x > 0].sum() / own.sum())
    assert posterior.warnings == []


def test_a_dirac_whose_slope_is_random_in_sign_but_never_zero():
    source = """(let [z (sample (flip 0.5)) x (sample (normal 0 1))]
                  (observe (dirac (* (if z 0.5 -3) x)) 1))"""
    masses = stats.norm.pdf(1, 0, [0.5, 3])
    assert_moments(fit(source), {"z": chance(masses[0] / masses.sum())})


@pytest.mark.parametrize("seed", range(8))
def test_a_random_walk_keeps_a_mode_that_it_falls_out_of(seed):
    source = """(let [m (sample (normal 0 3)) t (sample (gamma 4 4))]
                  (observe (normal (+ (abs m) (/ m t)) 0.2) 0.883) {:left (< m 0)})"""
    m, t = np.meshgrid(midpoints(-15, 5, 2000)[0], midpoints(0, 8, 800)[0])
    priors = stats.norm.pdf(m, 0, 3) * stats.gamma.pdf(t, 4, scale=0.25)
    masses = priors * stats.norm.pdf(0.883, abs(m) + m / t, 0.2)
    found = fit(source, "metropolis", seed=seed)["left"]
    assert_mean(found, masses[m < 0].sum() / masses.sum())


@pytest.mark.parametrize("seed", [3, 8, 9])
def test_maxima_that_are_parts_of_one_ridge_do_not_hold_a_chain(seed):
    source = """(let [present (sample (uniform 0 1)) p (sample (uniform 0 1))
                      sd (sample (uniform 0 5))]
                  (foreach [y ys]
                    (let [effect (sample (normal 0 sd)) z (sample (flip present))]
                      (observe (binomial 5 (* z (sigmoid (+ (logit p) effect)))) y))))"""
    counts = np.array([309, 17, 26, 20, 11, 2])  # of animals, by the times that they were caught
    (unit, _), (z, weights) = midpoints(0, 1, 100), np.polynomial.hermite_e.hermegauss(60)
    present, p, sd = np.ix_(unit, unit, 5 * unit)
    chances = special.expit(special.logit(p)[..., None] + sd[..., None] * z)
    caught = [stats.binom.pmf(k, 5, chances) @ weights / weights.sum() for k in range(6)]
    logs = sum(
        n * np.log(present * caught[k] + (1 - present) * (k == 0)) for k, n in enumerate(counts)
    )
    masses = np.exp(logs - logs.max())
    posterior = fit(source, data={"ys": np.repeat(np.arange(6), counts)[::-1]}, seed=seed)
    for name, values in {"present": present, "p": p, "sd": sd}.items():
        assert_mean(posterior[name], weighted_moments(values, masses).mean)
    assert not posterior.warnings


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize(
    "process", ["(mvn zeros K)", "(mvn-cholesky zeros (* 1 (mat-cholesky K)))"]
)
def test_a_gaussian_process_under_counts(process, seed):
    """Given the process, its length has a side peak, which is no reason to update it by Gibbs."""
    source = f"""(let [length (sample (gamma 25 4)) height (sample (half-normal 2))
                       K (foreach [a x] (exp (/ (pow (- a x) 2) (* -2 length length))))
                       K (+ (* height height K) (mat-diag (repeat 11 1e-10)))
                       zeros (repeat 11 0)]
                   (observe (poisson (exp (sample {process}))) counts))"""
    x, counts = np.arange(-10, 11, 2.0), np.array([43, 21, 29, 14, 3, 4, 13, 33, 78, 69, 30])
    posterior = fit(source, data={"x": x, "counts": counts}, seed=seed)
    assert "Gibbs" not in posterior.facts

    # Importance sampling of f, with the counts taken as normal observations of it.
    lengths, heights = midpoints(2, 10, 32)[0], midpoints(0, 8, 32)[0]
    noise, seen = np.random.default_rng(0).normal(size=(2, 1000, 11)), np.log(counts)
    masses = np.outer(stats.gamma.pdf(lengths, 25, scale=1 / 4), stats.halfnorm.pdf(heights, 0, 2))
    for (i, length), (j, height) in product(enumerate(lengths), enumerate(heights)):
        prior = height**2 * np.exp(-((x[:, None] - x) ** 2) / (2 * length**2)) + 1e-10 * np.eye(11)
        free, noisy = noise[0] @ np.linalg.cholesky(prior).T, prior + np.diag(1 / counts)
        f = free + (seen - free - noise[1] / np.sqrt(counts)) @ np.linalg.solve(noisy, prior)
        ratios = counts * (f - seen + 1 + (f - seen) ** 2 / 2) - np.exp(f)
        masses[i, j] *= (
            stats.multivariate_normal.pdf(seen, cov=noisy) * np.exp(ratios.sum(1)).mean()
        )
    assert_mean(posterior["length"], weighted_moments(lengths[:, None], masses).mean)
    assert_mean(posterior["height"], weighted_moments(heights, masses).mean)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("rows", "squared"), [(15, 15), (60, 60), (200, 3), (1000, 1)])
def test_rows_with_two_roots_are_found_among_effects_that_share_a_mean(rows, squared, seed):
    source = """(let [mu (sample (normal 0.5 0.5)) x (sample (repeat (count y) (normal mu 1.5)))]
                  (observe (normal (+ (* k x x) (* (- 1 k) x)) 0.3) y))"""
    random = np.random.default_rng(0)
    truth, k = random.normal(0.7, 1.5, rows), random.permutation(rows) < squared
    y = random.normal(np.where(k, truth**2, truth), 0.3)
    (x, _), (mu, _) = midpoints(-7, 7, 1400), midpoints(-2, 3, 500)
    likelihoods = stats.norm.pdf(y[:, None], np.where(k[:, None], x**2, x), 0.3)
    priors = stats.norm.pdf(x[:, None], mu, 1.5)
    marginals = likelihoods @ priors
    masses = special.softmax(np.log(marginals).sum(axis=0) + stats.norm.logpdf(mu, 0.5, 0.5))
    chances = (likelihoods * (x > 0)) @ priors / marginals @ masses
    posterior = fit(source, data={"y": y, "k": k}, seed=seed)
    assert_mean(posterior["mu"], masses @ mu)
    for row in np.flatnonzero(k):
        assert_mean(posterior["x"][..., row] > 0, chances[row])


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize("groups", [1, 3])
def test_modes_of_groups_are_found_where_two_effects_must_move_together(groups, seed):
    source = """(let [mu (sample (normal 0 0.2)) n (count y)
                      a (sample (repeat n (normal mu 1.5))) b (sample (repeat n (normal mu 1.5)))]
                  (observe (normal (- a b) 0.1) (repeat n 0.3))
                  (observe (normal (pow (+ a b) 2) 0.2) y)
                  {:up (> (+ a b) 0)})"""
    posterior = fit(source, data={"y": [3.5, 2.3, 6.7][:groups]}, seed=seed)
    for group in range(groups):  # the model is the same with mu and every a + b negated
        assert_mean(posterior["up"][..., group], 0.5)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("groups", [8, 30])
@pytest.mark.parametrize(
    ("curve", "mean"),
    [
        ("(sin (* x a))", lambda x, a: np.sin(x * a)),
        ("(* 3 (exp (* -2 (pow (- x a 2) 2))))", lambda x, a: 3 * np.exp(-2 * (x - a - 2) ** 2)),
    ],
    ids=["frequency", "position"],
)
def test_each_of_many_groups_is_on_its_highest_peak(curve, mean, groups, seed):
    source = f"""(let [mu (sample (normal 2 3)) effect (sample (repeat {groups} (normal mu 1)))]
                   (foreach [a effect, ys y] (observe (normal {curve} 0.4) ys)))"""
    random = np.random.default_rng(5)
    x, (a, _), (mu, _) = (
        np.sort(random.uniform(0, 10, 30)),
        midpoints(-3, 9, 3000),
        midpoints(0, 6, 300),
    )
    y = random.normal(mean(x, random.normal(3, 1, (groups, 1))), 0.4)
    logs = stats.norm.logpdf(y[:, None], mean(x, a[:, None]), 0.4).sum(axis=2)
    likelihoods, priors = special.softmax(logs, axis=1), stats.norm.pdf(a[:, None], mu)
    marginals = likelihoods @ priors
    masses = special.softmax(np.log(marginals).sum(axis=0) + stats.norm.logpdf(mu, 2, 3))
    posterior = fit(source, data={"x": x, "y": y}, seed=seed)
    for group, expected in enumerate((likelihoods * a) @ priors / marginals @ masses):
        assert_mean(posterior["effect"][..., group], expected)
