"""Every engine on the models that it serves, its refusals, and the choice that `auto` makes."""

import known_posteriors as known
import numpy as np
import pytest
from monte_carlo import STANDARD_ERRORS, Moments, assert_mean, assert_moments, fit
from scipy import stats

import foppl

MODELS = [
    known.normal_mean,
    known.line,
    known.conjugate_pairs,
    known.shares,
    known.random_bound,
    known.hierarchy,
    known.outlier,
    known.unseen_count,
    known.step,
    known.alarm,
    known.hidden_chain,
    known.two_branches,
    known.pinned_sum,
]
FINITE = [known.alarm, known.hidden_chain]
ON_THE_GRAPH = {
    "nuts": {"engine": "nuts"},
    "hmc": {"engine": "hmc"},
    "metropolis": {"engine": "metropolis", "draws": 4000},
    "gibbs": {"engine": "gibbs", "draws": 2000},
    "gibbs from the prior": {"engine": "gibbs", "proposal": "prior", "draws": 10_000},
}


def assert_evidence(posterior, log_evidence):
    assert posterior.log_evidence == pytest.approx(
        np.log(np.exp(posterior.weighted.log_weights).mean())
    )
    assert_mean(np.exp(posterior.weighted.log_weights - log_evidence)[None], 1)


@pytest.mark.parametrize("sampler", ON_THE_GRAPH)
@pytest.mark.parametrize("model", MODELS)
def test_chains_find_the_posterior(model, sampler):
    source, answers, _ = model()
    assert_moments(fit(source, **ON_THE_GRAPH[sampler]), answers)


WEIGHTED = [
    *(("lw", 30_000, model) for model in MODELS),
    *(("trace-lw", 3000, m) for m in (known.shares, known.hidden_chain, known.two_branches)),
]


@pytest.mark.parametrize(("engine", "draws", "model"), WEIGHTED)
def test_weighting_finds_the_posterior_and_the_evidence(engine, draws, model):
    source, answers, log_evidence = model()
    posterior = fit(source, engine, draws=draws)
    assert_moments(posterior, answers)
    assert_evidence(posterior, log_evidence)


@pytest.mark.parametrize("model", [known.shares, known.random_bound, known.two_branches])
def test_metropolis_on_traces_finds_the_posterior(model):
    source, answers, _ = model()
    posterior = fit(source, "trace-mh", draws=4000, warmup=100, chains=2)
    assert_moments(posterior, answers)
    assert 0 < posterior.acceptance < 1


@pytest.mark.parametrize("model", FINITE)
def test_the_exact_summary_has_no_error(model):
    source, answers, log_evidence = model()
    posterior = fit(source, "exact")
    assert posterior.log_evidence == pytest.approx(log_evidence, abs=1e-12)
    for name, answer in answers.items():
        row = posterior.summary()[name]
        assert (row["mean"], row["sd"], row["mcse"]) == pytest.approx((*answer, 0), abs=1e-12)
    assert_moments(posterior, answers)


def test_vi_is_exact_for_a_normal_posterior():
    source, answers, log_evidence = known.normal_mean()
    posterior = fit(source, "vi")
    assert_moments(posterior, answers)
    assert posterior.elbo == pytest.approx(log_evidence, abs=1e-3)
    assert posterior.warnings == []


def test_vi_gives_correlated_normals_their_means_and_conditional_sds():
    source, answers, log_evidence = known.line()
    precision = np.eye(2) / 4 + np.array([[3, 6], [6, 14]]) / 2.25
    sds = np.diag(precision) ** -0.5
    posterior = fit(source, "vi", draws=1000)
    best = {name: Moments(answers[name].mean, sd) for name, sd in zip("ab", sds, strict=True)}
    assert_moments(posterior, best)
    # The log ratios are a product of two standard normals and the correlation, plus a constant.
    correlation = precision[0, 1] * sds.prod()
    assert posterior.elbo == pytest.approx(
        log_evidence + np.log(1 - correlation**2) / 2,
        abs=STANDARD_ERRORS * correlation / np.sqrt(1000),
    )


def test_vi_fits_a_positive_latent_on_the_log_scale():
    source = "(let [s (sample (log-normal 0 1))] (observe (normal (log s) 1) 1) {:log (log s)})"
    posterior = fit(source, "vi")
    assert_moments(posterior, {"log": Moments(0.5, np.sqrt(0.5))})
    assert posterior.elbo == pytest.approx(stats.norm.logpdf(1, 0, np.sqrt(2)), abs=1e-3)


def test_vi_sums_out_finite_latents():
    source, answers, log_evidence = known.alarm()
    posterior = fit(source, "vi")
    assert_moments(posterior, answers)
    assert posterior.elbo == pytest.approx(log_evidence)


@pytest.mark.parametrize("engine", ["nuts", "gibbs", "metropolis", "lw", "trace-lw", "trace-mh"])
def test_a_guarded_latent_is_nan_exactly_where_its_guard_is_false(engine):
    posterior = fit(known.two_branches().source, engine, draws=200, warmup=50)
    pair = posterior["pair"] == 1
    assert 0 < pair.mean() < 1
    assert np.array_equal(np.isnan(posterior["a"]), ~pair)
    assert np.array_equal(np.isnan(posterior["rate"]), pair)


def test_the_summary_of_a_guarded_latent_is_over_the_draws_that_have_it():
    posterior = fit(known.two_branches().source)
    assert posterior.summary()["rate"]["mean"] == pytest.approx(np.nanmean(posterior["rate"]))
    assert posterior.summary()["rate"]["sd"] == pytest.approx(np.nanstd(posterior["rate"], ddof=1))


@pytest.mark.parametrize(
    "engine", ["nuts", "hmc", "gibbs", "metropolis", "lw", "vi", "exact", "trace-lw", "trace-mh"]
)
def test_a_program_with_no_latent_gives_its_constant(engine):
    posterior = fit("(observe (normal 0 1) 1) 7", engine, draws=10, warmup=10)
    assert (posterior.result == 7).all()


ALL_PAIRS = """(let [spin (foreach 30 [] (sample (bernoulli 0.5)))]
                 (for [i (range 30) j (range i)] (factor (* 0.01 (get spin i) (get spin j))))
                 (sum spin))"""


@pytest.mark.parametrize(
    ("engine", "source", "vertex", "reason"),
    [
        ("exact", known.outlier().source, "mu", "continuous"),
        ("exact", "(let [n (sample (geometric 1e-9))] n)", "n", "too many values"),
        ("exact", ALL_PAIRS, "spin[", "too large a table"),
        (
            "vi",
            "(let [x (sample (normal 0 1)) y 1] (observe (normal (floor x) 1) y))",
            "y",
            "jumps",
        ),
        ("vi", known.unseen_count().source, "n", "discrete"),
        (
            "vi",
            "(let [rate (sample (normal 1 1)) y 0] (observe (poisson rate) y))",
            "y",
            "probability zero",
        ),
    ],
    ids=["continuous", "infinite", "dense", "jump", "count", "wall"],
)
def test_a_refusal_names_the_vertex_and_an_engine_that_can(engine, source, vertex, reason):
    with pytest.raises(foppl.FopplError) as raised:
        fit(source, engine)
    error = raised.value
    assert f"the engine `{engine}` cannot fit `{vertex}" in error.message
    assert reason in error.message
    assert error.line is not None
    other = error.hint.removeprefix("use the engine ")
    assert np.isfinite(fit(source, other, draws=20, warmup=20).result).all()


def test_proposals_from_the_prior_refuse_a_latent_that_a_dirac_ties_to_its_parent():
    source = """(let [x (sample (normal 0 1)) y (sample (normal x 1))]
                  (observe (dirac (+ x (* y y y))) 1))"""
    with pytest.raises(foppl.FopplError, match=r"(?s)cannot fit `y`.*gibbs with tuned moves"):
        fit(source, "gibbs", proposal="prior")
    posterior = fit(source, "gibbs", draws=50)
    assert posterior["x"] + posterior["y"] ** 3 == pytest.approx(1)


@pytest.mark.parametrize("engine", ["trace-lw", "trace-mh"])
def test_traces_refuse_a_dirac_of_a_continuous_expression(engine):
    with pytest.raises(foppl.FopplError, match=r"(?s)auto may.*narrow normal") as raised:
        fit(known.pinned_sum().source, engine)
    assert raised.value.line == 2


@pytest.mark.parametrize("engine", ["auto", "gibbs", "lw", "vi"])
def test_a_dirac_that_cannot_be_solved_is_refused(engine):
    with pytest.raises(foppl.FopplError, match="narrow normal"):
        fit("(let [x (sample (normal 0 1))] (observe (dirac (* x x)) 2))", engine)


@pytest.mark.parametrize("engine", ["exact", "nuts", "gibbs", "lw", "vi", "trace-lw", "trace-mh"])
def test_an_impossible_observation_is_named(engine):
    source = """(let [die (sample (uniform-discrete 1 7)) fine 1 roll 9]
                  (observe (poisson die) fine)
                  (observe (binomial die 0.5) roll))"""
    with pytest.raises(foppl.FopplError, match=r"no possible run.*`roll`") as raised:
        fit(source, engine, draws=50)
    assert raised.value.line == 3


@pytest.mark.parametrize(
    ("source", "engine", "reason"),
    [
        (known.alarm().source, "exact", "every latent is finite"),
        (known.line().source, "nuts", "the density is smooth"),
        (known.outlier().source, "nuts", "`wild` summed out"),
        (known.unseen_count().source, "nuts", "`n` integrated out"),
        (known.hierarchy().source, "nuts", "`theta` partially non-centred"),
        (known.step().source, "gibbs", "jumps"),
        (ALL_PAIRS, "gibbs", "too many states"),
    ],
    ids=["finite", "smooth", "mixture", "count", "hierarchy", "jump", "dense"],
)
def test_auto_says_what_it_chose_and_why(source, engine, reason):
    posterior = fit(source, draws=20)
    assert posterior.engine == engine
    assert reason in posterior.reason


def test_an_engine_that_is_asked_for_gives_no_reason():
    assert fit(known.line().source, "nuts", draws=20).reason is None


def test_likelihood_weighting_takes_a_site_as_an_array():
    y = np.linspace(-20, 22, 400)
    graph = foppl.compile("(let [m (sample (normal 0 1))] (observe (normal m 20) y) m)", {"y": y})
    posterior = foppl.infer(graph, "lw", seed=1)
    assert "_unrolled" not in vars(graph)
    row = posterior.summary()["m"]
    assert [row["mean"], row["sd"]] == pytest.approx([0.5, 0.5**0.5], abs=0.01)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("engine", ["nuts", "gibbs"])
@pytest.mark.parametrize("warmup", [1, 2, 3])
def test_the_shortest_warm_ups_give_draws_and_no_warning_from_numpy(engine, warmup):
    source = """(let [m (sample (normal 0 1)) w (sample (dirichlet [1 1]))]
        (observe (normal (+ m (sample (repeat 2 (discrete w)))) 1) 1) m)"""
    assert fit(source, engine, warmup=warmup, draws=3, chains=1, seed=7)["m"].shape == (1, 3)
