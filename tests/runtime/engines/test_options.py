"""Seeds, sizes, starting values and tuning."""

import known_posteriors as known
import numpy as np
import pytest
from monte_carlo import assert_mean, assert_moments, fit

import foppl

LINE = known.line()
STANDARD = "(let [x (sample (normal 0 1))] x)"
CHAINED = ["nuts", "hmc", "gibbs", "metropolis", "trace-mh"]
UNCHAINED = ["lw", "vi", "exact", "trace-lw"]
TUNING = {
    "init": ({"thief": True}, {"nuts", "hmc", "gibbs", "metropolis", "vi"}),
    "target_accept": (0.9, {"nuts", "hmc", "metropolis"}),
    "max_depth": (5, {"nuts"}),
    "step_size": (0.5, {"nuts", "hmc"}),
    "leapfrog_steps": (5, {"hmc"}),
    "proposal": ("prior", {"gibbs"}),
    "proposal_scale": (0.5, {"gibbs", "metropolis"}),
}


@pytest.mark.parametrize(
    ("engine", "source"),
    [
        *((engine, known.outlier().source) for engine in [*CHAINED, "lw", "vi", "trace-lw"]),
        ("exact", known.alarm().source),
        ("nuts", known.hierarchy().source),
        ("nuts", known.unseen_count().source),
        ("nuts", "(let [x (sample (normal 0 2))] (observe (normal (* x x) 0.3) 9))"),
    ],
    ids=lambda value: value[:12],
)
def test_one_seed_gives_the_same_draws_for_any_jobs(engine, source):
    graph = foppl.compile(source)

    def draws(seed, jobs):
        posterior = foppl.infer(graph, engine, draws=60, warmup=80, seed=seed, jobs=jobs)
        return np.array([posterior[name] for name in graph.latent])

    alone = draws(seed=5, jobs=1)
    assert np.array_equal(alone, draws(seed=5, jobs=3))
    assert not np.array_equal(alone, draws(seed=6, jobs=1))


def test_a_chosen_seed_repeats_the_fit():
    first, second = fit(STANDARD, draws=20, seed=None), fit(STANDARD, draws=20, seed=None)
    assert first.seed != second.seed
    assert np.array_equal(first["x"], fit(STANDARD, draws=20, seed=first.seed)["x"])


@pytest.mark.parametrize("engine", CHAINED)
def test_draws_are_counted_for_each_chain(engine):
    x = fit(STANDARD, engine, draws=17, chains=3, warmup=30)["x"]
    assert x.shape == (3, 17)
    assert len(np.unique(x, axis=0)) == 3


@pytest.mark.parametrize("engine", UNCHAINED)
def test_draws_are_counted_in_all_without_chains(engine):
    assert fit(known.alarm().source, engine, draws=17)["thief"].shape == (1, 17)


@pytest.mark.parametrize("engine", [*CHAINED, "lw", "vi", "trace-lw"])
def test_one_draw_with_no_warm_up(engine):
    posterior = fit(LINE.source, engine, draws=1, chains=1, warmup=0)
    assert posterior.summary()["a"]["mean"] == posterior["a"].item()


def test_the_defaults():
    posterior = foppl.infer(foppl.compile(STANDARD), None)
    assert (posterior.engine, posterior["x"].shape) == ("nuts", (4, 1000))


@pytest.mark.parametrize(
    ("engine", "tiny_moves"),
    [
        ("nuts", {"step_size": 1e-9, "max_depth": 1}),
        ("hmc", {"step_size": 1e-9, "leapfrog_steps": 1}),
        ("metropolis", {"proposal_scale": 1e-9}),
    ],
)
def test_chains_start_at_init(engine, tiny_moves):
    source = """(let [s (sample (gamma 2 1)) z (foreach 2 [] (sample (normal 0 s)))
                      w (sample (dirichlet [1 1 1])) u (sample (uniform s 9))]
                  s)"""
    init = {"s": 3, "z": np.array([-4, 5]), "w": [0.2, 0.3, 0.5], "u": 8.5}
    posterior = fit(source, engine, init=init, draws=1, warmup=0, **tiny_moves)
    for name, value in init.items():
        assert np.allclose(posterior[name], value, atol=1e-6), name


@pytest.mark.parametrize("engine", ["nuts", "gibbs", "vi"])
@pytest.mark.parametrize("root", [-30, 30])
def test_init_chooses_among_distant_modes(engine, root):
    source = "(let [x (sample (normal 0 30))] (observe (normal (* x x) 1) 900))"
    posterior = fit(source, engine, init={"x": root}, draws=5, warmup=0)
    assert abs(posterior["x"] - root).max() < 1


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_init_for_some_latents_leaves_the_posterior_alone(engine):
    source, answers, _ = known.unseen_count()
    assert_moments(fit(source, engine, init={"n": 30}), answers)


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ({"rat": 1}, "did you mean `rate`"),
        ({"rate": -1}, "`rate` is outside its support"),
        ({"rate": [1, 2]}, "must be one number"),
        ({"w": [0.5, 0.5]}, "in the shape 3"),
        ({"w[0]": 0.5}, "only part of the vector `w`"),
        ({"n": 2}, "no possible run has the values in `init`"),
        ([1], "a mapping"),
    ],
)
def test_a_wrong_init_is_refused(init, message):
    source = """(let [rate (sample (gamma 2 1)) w (sample (dirichlet [1 1 1]))
                      n (sample (poisson rate))]
                  (observe (binomial n 0.5) 4))"""
    with pytest.raises(ValueError, match=message):
        fit(source, init=init)


@pytest.mark.parametrize("engine", ["nuts", "hmc", "metropolis"])
def test_acceptance_follows_its_target(engine):
    source = "(foreach 10 [] (sample (logistic 0 1)))"
    low, high = (fit(source, engine, target_accept=p, draws=300).acceptance for p in (0.4, 0.95))
    assert low < 0.75
    assert high > 0.85


def test_max_depth_bounds_the_steps_of_a_trajectory():
    posterior = fit(STANDARD, "nuts", step_size=1e-4, max_depth=3, draws=50, warmup=0)
    assert posterior.sample_stats["n_steps"].max() == 7


def test_leapfrog_steps_is_the_average_length_of_a_path():
    posterior = fit(STANDARD, "hmc", step_size=0.1, leapfrog_steps=12)
    assert_mean(posterior.sample_stats["n_steps"], 12)


@pytest.mark.parametrize("scale", [0.5, 5])
def test_proposal_scale_gives_the_known_acceptance_of_a_random_walk(scale):
    posterior = fit(STANDARD, "metropolis", proposal_scale=scale, draws=3000)
    assert_mean(posterior.sample_stats["acceptance_rate"], 2 / np.pi * np.arctan(2 / scale))


def test_proposals_from_the_prior_are_all_accepted_when_there_are_no_data():
    assert fit(STANDARD, "gibbs", proposal="prior", draws=50).acceptance == 1


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("nuts", {"step_size": 0.3}),
        ("nuts", {"max_depth": 2, "target_accept": 0.95}),
        ("hmc", {"step_size": 0.3, "leapfrog_steps": 8}),
        ("hmc", {"leapfrog_steps": 3}),
        ("gibbs", {"proposal_scale": 0.2, "proposal": "tuned"}),
        ("metropolis", {"proposal_scale": 0.8, "draws": 5000}),
    ],
)
def test_tuning_leaves_the_posterior_alone(engine, options):
    assert_moments(fit(LINE.source, engine, **options), LINE.answers)


@pytest.mark.parametrize(
    ("option", "engine"),
    [(o, e) for o, (_, takers) in TUNING.items() for e in CHAINED + UNCHAINED if e not in takers],
)
def test_an_option_that_does_not_apply_is_refused(option, engine):
    value, takers = TUNING[option]
    with pytest.raises(ValueError, match=f"`{option}` does not apply to .*`{engine}`") as raised:
        fit(known.alarm().source, engine, **{option: value})
    assert takers <= set(raised.value.hint.split())


def test_an_option_that_does_not_apply_to_the_choice_of_auto_is_refused():
    with pytest.raises(ValueError, match="`max_depth` does not apply to the engine `exact`"):
        fit(known.alarm().source, max_depth=3)


def test_proposals_from_the_prior_have_no_scale():
    with pytest.raises(ValueError, match="`proposal_scale` does not apply"):
        fit(STANDARD, "gibbs", proposal="prior", proposal_scale=1)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("draws", 0),
        ("draws", 2.5),
        ("draws", 10**11),
        ("warmup", -1),
        ("chains", 0),
        ("jobs", "2"),
        ("seed", -1),
        ("max_depth", 31),
        ("leapfrog_steps", 0),
        ("target_accept", 1),
        ("target_accept", np.nan),
        ("step_size", 0),
        ("step_size", np.inf),
        pytest.param("step_size", 10**400, id="step_size-huge"),
        ("proposal_scale", -1.0),
        ("proposal", "wild"),
    ],
)
def test_an_option_out_of_range_is_refused(option, value):
    with pytest.raises(foppl.FopplError, match=f"`{option}` must be"):
        fit(STANDARD, **{option: value})


def test_numpy_numbers_are_options():
    posterior = fit(STANDARD, draws=np.int64(5), seed=np.uint8(3), step_size=np.float32(0.5))
    assert np.array_equal(posterior["x"], fit(STANDARD, draws=5, seed=3, step_size=0.5)["x"])


def test_draws_that_would_not_fit_in_memory_are_refused():
    with pytest.raises(foppl.FopplError, match="fewer draws"):
        fit(STANDARD, draws=10**10)


def test_a_misspelt_engine_gets_the_nearest():
    with pytest.raises(ValueError, match="did you mean `gibbs`"):
        fit(STANDARD, "gibs")
