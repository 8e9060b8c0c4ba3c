"""Each warning is given when it is true, and says what to try."""

import re

import known_posteriors as known
import numpy as np
import pytest
from monte_carlo import STANDARD_ERRORS, fit
from scipy import stats

import foppl
from foppl import FopplError
from foppl.runtime.engines import variational
from foppl.runtime.posterior.approximation import assess_approximation
from foppl.runtime.posterior.draws import Draws

TWO_ROOTS = "(let [x (sample (normal 0 2))] (observe (normal (* x x) 0.3) 9) x)"


def warning_about(topic, posterior):
    matching = [warning for warning in posterior.warnings if topic in warning]
    assert len(matching) == 1, posterior.warnings
    assert matching[0] in posterior.to_dict()["warnings"]
    return matching[0]


def assert_stated_share(warning, share, draws):
    stated = float(re.search(r"([\d.]+)%", warning)[1]) / 100
    rounding = 0.005
    assert abs(stated - share) <= STANDARD_ERRORS * np.sqrt(share * (1 - share) / draws) + rounding


@pytest.mark.parametrize("engine", ["nuts", "hmc", "gibbs", "metropolis", "lw", "vi"])
def test_a_good_fit_has_no_warning(engine):
    assert fit(known.normal_mean().source, engine, draws=5000).warnings == []


def test_thousands_of_well_mixed_latents_do_not_disagree_by_chance():
    posterior = fit("(foreach 1500 [] (sample (normal 0 1)))", "gibbs", draws=300, warmup=20)
    assert not any("R-hat" in warning for warning in posterior.warnings)


def test_chains_that_disagree():
    posterior = fit(known.line().source, "metropolis", proposal_scale=1e-4, draws=100, warmup=0)
    assert re.search(r"about `.+` \(and \d others?\).*--draws", warning_about("R-hat", posterior))


def test_a_small_effective_size():
    posterior = fit(known.normal_mean().source, draws=20)
    assert re.search(r"of `mu` is only \d+.*--draws", warning_about("effective sample", posterior))


def test_divergences():
    posterior = fit(known.normal_mean().source, step_size=100, draws=100)
    assert posterior.divergences == posterior.sample_stats["diverging"].sum() > 0
    assert f"{posterior.divergences} of 400" in warning_about("diverged", posterior)


def test_trajectories_that_are_cut_short():
    posterior = fit(known.line().source, step_size=1e-3, max_depth=2, draws=100)
    assert "--max-depth" in warning_about("cut short", posterior)


@pytest.mark.parametrize("engine", ["lw", "trace-lw"])
def test_collapsed_weights(engine):
    source = "(let [x (sample (normal 0 10))] (observe (normal x 0.01) 1))"
    assert "of 500" in warning_about("collapsed", fit(source, engine, draws=500))


def test_a_poor_approximation():
    source = """(let [a (foreach 6 [] (sample (normal 0 1))) b (foreach 6 [] (sample (normal 0 1)))]
                  (foreach [x a y b] (observe (normal (+ x y) 0.1) 0)))"""
    posterior = fit(source, "vi", draws=20_000)
    assert f"{posterior.pareto_k:.2f}" in warning_about("Pareto k̂", posterior)


def test_an_approximation_that_has_not_settled(monkeypatch):
    monkeypatch.setattr(variational, "MAX_ROUNDS", 1)
    assert "--engine auto" in warning_about("still changing", fit(known.line().source, "vi"))


@pytest.mark.parametrize("seed", range(4))
def test_an_approximation_that_a_cliff_keeps_narrow_does_not_pass_as_good(seed):
    """The posterior sd is 0.5, but no normal has a finite ELBO."""
    source = "(let [s (sample (normal 0 1))] (observe (normal 0 s) 0.5))"
    try:
        posterior = fit(source, "vi", seed=seed)
    except FopplError as error:
        assert "probability zero" in error.message
    else:
        warned = any("approximation" in warning for warning in posterior.warnings)
        assert warned or posterior["s"].std() > 0.1


def test_an_approximation_that_covers_one_of_two_modes():
    posterior = fit(TWO_ROOTS, "vi")
    assert len(np.unique(np.sign(posterior["x"]))) == 1
    assert "covers only one" in warning_about("several modes", posterior)


def test_too_many_modes_to_weigh():
    source = """(foreach [y [4 6 8 10 12 14 16 18]]
                  (let [[a b] (sample (normal [0.1 0.1] 4))]
                    (observe (normal [(* a a) (- a b)] 0.1) [y 0])))"""
    assert "to find them all" in warning_about("separated modes", fit(source, draws=50))


@pytest.mark.parametrize("engine", ["auto", "lw", "trace-lw"])
def test_a_fault_in_draws_from_the_prior_gives_its_place_and_share(engine):
    source = "(let [s (sample (normal 1 1)) y 0.5]\n  (observe (normal 0 s) y))"
    warning = warning_about("from the prior", fit(source, engine, draws=100))
    assert warning.startswith("<string>:2:3:")
    assert "`y`" in warning
    assert_stated_share(warning, stats.norm.cdf(-1), 4000)


def test_a_fault_in_an_arm_that_is_not_taken_has_no_warning():
    source = "(let [s (sample (normal 1 1))] (when (> s 0) (observe (normal 0 s) 0.5)) s)"
    assert fit(source, "lw").warnings == []


def test_a_fault_in_the_result_is_nan_with_its_share():
    posterior = fit("(let [x (sample (normal 0.5 1))] {:root (sqrt x)})", "lw", draws=4000)
    assert np.array_equal(np.isnan(posterior["root"]), posterior["x"] < 0)
    assert_stated_share(warning_about("`root` is a fault", posterior), stats.norm.cdf(-0.5), 4000)


def test_the_compilers_warnings_are_passed_on():
    posterior = fit("(foreach 2 [y [1 2 3]] (sample (normal y 1)))", "lw", draws=10)
    assert "3" in warning_about("<string>:1:", posterior)


def test_the_error_of_the_log_evidence_is_its_spread_over_seeds():
    fits = [fit(known.normal_mean().source, "lw", draws=4000, seed=seed) for seed in range(60)]
    spread = np.std([posterior.log_evidence for posterior in fits], ddof=1)
    stated = np.mean([posterior.log_evidence_se for posterior in fits])
    assert stated == pytest.approx(spread, rel=STANDARD_ERRORS / np.sqrt(2 * len(fits)))
    assert f"{fits[0].log_evidence:.3f} ± {fits[0].log_evidence_se:.3f}" in fits[0].facts


def followed(warning, options):
    """The options once the warning's first advice is taken."""
    advice = warning[warning.index("Try ") :].split(", or ")[0]
    named = dict(re.findall(r"--([\w-]+)(?: (\d+))?", advice))
    changed = options | {name.replace("-", "_"): int(n) if n else None for name, n in named.items()}
    assert changed != options
    return changed


@pytest.mark.parametrize(
    ("engine", "options", "option"),
    [
        ("auto", {"draws": 3}, "--draws"),
        ("auto", {"draws": 20}, "--draws"),
        ("auto", {"draws": 30, "chains": 1}, "--draws"),
        ("lw", {"draws": 5}, "--draws"),
        ("vi", {"draws": 5}, "--draws"),
        ("hmc", {"step_size": 50}, "--step-size"),
        ("nuts", {"step_size": 1e-5}, "--step-size"),
        ("nuts", {"warmup": 0, "step_size": 50, "draws": 50}, "--warmup"),
        ("metropolis", {"proposal_scale": 1e6, "chains": 1, "draws": 4000}, "--proposal-scale"),
        ("metropolis", {"proposal_scale": 1e-3, "draws": 4000}, "--proposal-scale"),
        ("trace-mh", {"draws": 150, "chains": 1}, "--draws"),
    ],
)
def test_the_advice_names_the_option_at_fault_and_works(engine, options, option):
    source = "(let [m (sample (normal 0 1))] (observe (normal m 1) 0.5) m)"
    warnings = fit(source, engine, **options).warnings
    warning = next(warning for warning in warnings if option in warning)
    assert fit(source, engine, **followed(warning, options)).warnings == []


def test_a_shallow_tree_is_named():
    source = "(let [a (sample (normal [0 0] 1))] (observe (normal (dot a a) 0.01) 1))"
    warning = warning_about("effective sample", fit(source, "nuts", max_depth=1, draws=100))
    assert "leaving --max-depth" in warning


def test_a_chain_that_never_moved():
    posterior = fit(known.normal_mean().source, "metropolis", proposal_scale=1e9, chains=1)
    assert posterior["mu"].std() < 1e-12
    assert "`mu` never moved" in warning_about("never moved", posterior)
    assert "notice good" not in foppl.report(posterior).html


@pytest.mark.parametrize(
    "source",
    [
        "(let [x (sample (normal 0 1)) y (sample (normal x 1))] (observe (dirac x) 1) y)",
        "(sample (lkj-cholesky 2 2))",
        "(let [z (sample (flip 1))] (sample (normal z 1)))",
    ],
)
def test_a_number_that_the_model_fixes_is_not_stuck(source):
    assert fit(source).warnings == []


def test_an_exact_summary_needs_no_draws():
    assert fit(known.alarm().source, "exact", draws=3).warnings == []


@pytest.mark.parametrize("seed", range(5))
def test_an_approximation_with_nearly_equal_weights_is_not_called_poor(seed):
    source = "(let [p (sample (beta 1 1))] (observe (binomial 8 p) 6) p)"
    assert fit(source, "vi", seed=seed).warnings == []


@pytest.mark.parametrize(
    ("mean", "sd", "effect"),
    [(0, 1.05, None), (0.1, 1, None), (0.4, 1, "moves a mean by 0.4"), (0, 0.7, "an sd by 0.7")],
)
def test_reweighting_measures_how_far_an_approximation_is_off(mean, sd, effect):
    x = np.random.default_rng(1).normal(size=40_000)
    table = np.column_stack([x, np.ones_like(x), np.where(x > 9, x, np.nan)])
    draws = Draws(table[None], np.empty((1, len(x), 0), np.int8))
    _, warnings = assess_approximation(draws, stats.norm(mean, sd).logpdf(x) - stats.norm.logpdf(x))
    assert [effect in warning for warning in warnings] == ([True] if effect else [])


def located(prior, value):
    source = f"(let [mu (sample {prior})]\n  (observe (normal mu {abs(value) / 1000}) {value}))"
    return [warning for warning in fit(source).warnings if "conflict" in warning]


@pytest.mark.parametrize(
    ("prior", "value"),
    [
        ("(normal 0 10)", 293),
        ("(normal 0 10)", -50),
        ("(half-normal 1)", 8),
        ("(exponential 1)", 40),
        ("(log-normal 0 1)", 0.001),
        ("(beta 100 100)", 0.1),
        ("(truncated (normal 0 1) 0 ##Inf)", 7),
    ],
)
def test_a_prior_that_conflicts_with_the_data(prior, value):
    [warning] = located(prior, value)
    assert warning.startswith("<string>:1:10: the prior and the data conflict: `mu` is near")


@pytest.mark.parametrize(
    ("prior", "value"),
    [
        ("(normal 0 10)", 30),
        ("(normal 0 1e6)", 293),
        ("(cauchy 0 1)", 293),
        ("(uniform 0 1e6)", 0.001),
        ("(beta 1 1)", 1e-7),
        ("(beta 0.5 0.5)", 1e-12),
        ("(half-normal 1000)", 0.001),
        ("(half-cauchy 5)", 1e-5),
        ("(gamma 2 0.1)", 0.05),
        ("(gamma 0.001 0.001)", 100),
        ("(inverse-gamma 0.001 0.001)", 0.01),
        ("(flat)", 1e6),
    ],
)
def test_a_vague_prior_or_the_edge_of_a_flat_one_is_no_conflict(prior, value):
    assert located(prior, value) == []


def test_the_furthest_of_many_latents_is_no_conflict_by_chance():
    y = np.append(np.zeros(999), 4.2)
    source = "(observe (normal (sample (repeat 1000 (normal 0 1))) 0.01) y)"
    assert not any("conflict" in text for text in fit(source, data={"y": y}, draws=20).warnings)


def test_a_saved_weighted_fit_keeps_its_monte_carlo_error(tmp_path):
    posterior = fit("(let [m (sample (normal 0 10))] (observe (normal m 0.02) 1) m)", "lw")
    foppl.save(posterior, tmp_path / "fit.nc")
    saved = foppl.load_posterior(tmp_path / "fit.nc").summary()["m"]
    assert saved == posterior.summary()["m"]
    assert saved["mcse"] > 5 * saved["sd"] / np.sqrt(posterior.draws)
