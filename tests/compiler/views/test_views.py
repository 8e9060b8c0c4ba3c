"""Vertices, sites and expressions, as a user reads and evaluates them."""

import math
import operator
from functools import reduce

import numpy as np
import pytest
from graph_checks import some_values
from random_programs import random_program
from scipy import stats

import foppl

LAWN = """(let [rain (sample (flip 0.3))
      level (sample (normal (if rain 3 0) 2))
      leak (when rain (sample (exponential level)))]
  (when rain (observe (normal (+ level leak) 1) 2.5))
  (factor (* 2 level))
  level)"""


def test_a_vertex_shows_its_parts():
    graph = foppl.compile(LAWN)
    level, gauge, factor = (graph.vertices[name] for name in ("level", "observe1", "factor1"))
    mean = level.parameters["mean"]
    assert (level.family, level.guard, level.value, str(mean)) == (
        "normal",
        None,
        None,
        "(if rain 3 0)",
    )
    assert [(arg.op, arg.name, arg.value) for arg in mean.args] == [
        ("variable", "rain", None),
        ("constant", None, 3),
        ("constant", None, 0),
    ]
    assert (gauge.guard, gauge.value.value) == (mean.args[0], 2.5)
    assert (factor.family, factor.parameters, factor.link.evaluate({"level": 4})) == (None, {}, 8)
    with pytest.raises(AttributeError, match="cannot be changed"):
        level.guard = None
    with pytest.raises(foppl.FopplError, match="no value for the latent `rain`"):
        level.log_prob({"level": 1})


def test_guards():
    vertices = foppl.compile(LAWN).vertices
    leak, gauge = vertices["leak"], vertices["observe1"]
    assert gauge.log_prob({"rain": False}) == 0
    assert gauge.log_prob({"rain": True, "level": 1, "leak": 1}) == pytest.approx(
        stats.norm.logpdf(0.5)
    )
    assert leak.log_prob({"rain": False, "level": 2}) == 0
    assert leak.log_prob({"rain": False, "level": 2, "leak": 1}) == pytest.approx(math.log(2) - 2)
    assert leak.log_prob({"rain": True, "level": -2, "leak": 1}) == -math.inf
    assert leak.distribution({"rain": False, "level": -2}).parameters == {"rate": 1}
    with pytest.raises(foppl.FopplError, match="reaches `leak`"):
        leak.log_prob({"rain": True, "level": 2})


def test_an_observed_parent_has_its_value_unless_the_state_gives_another():
    graph = foppl.compile("(let [y (observe (normal 0 1) 2)] (sample (normal (* 3 y) 1)))")
    mean = graph.vertices["sample1"].parameters["mean"]
    assert (mean.variables, mean.evaluate({}), mean.evaluate({"y": 1})) == ({"y"}, 6, 3)


def test_a_tree_can_be_interpreted_and_its_text_compiled():
    functions = {
        "+": lambda *xs: sum(xs),
        "*": lambda *xs: reduce(operator.mul, xs),
        "exp": math.exp,
        "vector": lambda *xs: xs,
        "dot": np.dot,
        "get": lambda xs, i: xs[int(i)],
        ">": operator.gt,
        "and": lambda a, b: a and b,
        "if": lambda c, a, b: a if c else b,
    }

    def interpreted(x):
        if x.op == "variable":
            return state[x.name]
        return x.value if x.op == "constant" else functions[x.op](*map(interpreted, x.args))

    formula = "(let [s (exp a)] (+ (* s s) (dot w [1 a]) (if (and (> a 0) (> s 9)) 1 (get w 1))))"
    graph = foppl.compile(
        f"(def a (sample (normal 0 1))) (def w (sample (dirichlet [1 1]))) (factor {formula})"
    )
    link, state = graph.vertices["factor1"].link, {"a": 0.5, "w": [0.2, 0.8]}
    wanted = pytest.approx(math.e + 0.6 + 0.8)
    assert (interpreted(link), link.evaluate(state), foppl.run(str(link), state).value) == (
        wanted,
    ) * 3


@pytest.mark.parametrize(
    ("link", "twin", "support"),
    [
        ("(gamma 2 s)", stats.gamma(2, scale=0.5), (0, math.inf)),
        ("(uniform -1 s)", stats.uniform(-1, 3), (-1, 2)),
        ("(truncated (normal 0 s) 1 ##Inf)", stats.truncnorm(0.5, np.inf, 0, 2), (1, math.inf)),
        ("(poisson s)", stats.poisson(2), (0, math.inf)),
        ("(binomial 5 (/ s 4))", stats.binom(5, 0.5), (0, 5)),
        ("(discrete [1 s 1])", stats.binom(2, 0.5), (0, 2)),
        ("(flip (/ s 8))", stats.bernoulli(0.25), (0, 1)),
    ],
)
def test_distributions_of_a_vertex_and_of_a_site(link, twin, support):
    graph = foppl.compile(f"(let [s (sample (gamma 1 1)) x (foreach 1500 [] (sample {link}))] s)")
    rng, one = np.random.default_rng(1), graph.vertices["x[0]"].distribution({"s": 2})
    whole = graph.sites["x"].distribution({"s": 2})
    log_prob = twin.logpmf if one.support.is_discrete else twin.logpdf
    for draws in (whole.sample(rng), np.array([one.sample(rng) for _ in range(1500)])):
        assert abs(draws.mean() - twin.mean()) < 4 * twin.std() / 1500**0.5
        np.testing.assert_allclose(whole.log_prob(draws), log_prob(draws * 1))
    assert one.log_prob(draws[0]) == pytest.approx(log_prob(draws[0] * 1))
    assert (
        (one.support.lower, one.support.upper)
        == support
        == (whole.support.lower[9], whole.support.upper[9])
    )
    assert one.log_prob(-3) == -math.inf
    if one.support.is_finite:
        assert sum(math.exp(one.log_prob(x)) for x in one.support) == pytest.approx(1)


@pytest.mark.parametrize("size", [3, 20, 50])
def test_a_gaussian_process(size):
    x, rng = np.linspace(0, 5, size), np.random.default_rng(1)
    graph = foppl.compile(
        """(let [l (sample (gamma 2 1))
            k (foreach [a x] (foreach [b x] (+ (exp (- (/ (abs (- a b)) l))) (if (= a b) 0.1 0))))]
          (sample (mvn (* 0 x) k)))""",
        {"x": x},
    )
    vertex, covariance = (
        graph.vertices["sample1"],
        np.exp(-abs(x - x[:, None]) / 2) + 0.1 * np.eye(size),
    )
    state = {"l": 2, "sample1": vertex.distribution({"l": 2}).sample(rng)}
    np.testing.assert_allclose(vertex.parameters["covariance"].evaluate(state), covariance)
    wanted = stats.multivariate_normal.logpdf(state["sample1"], cov=covariance)
    assert vertex.log_prob(state) == pytest.approx(wanted) == graph.sites["sample1"].log_prob(state)


def assert_terms_add_up(graph, state):
    wanted = foppl.log_prob(graph, state)
    terms = {name: vertex.log_prob(state) for name, vertex in graph.vertices.items()}
    assert sum(terms.values()) == pytest.approx(wanted)
    for site in graph.sites.values():
        found = np.asarray(site.log_prob(state))
        for name in site.names:
            assert found[graph.vertices[name].index] == pytest.approx(terms[name])
        str(site.link), site.link.variables
        for key, expression in site.parameters.items():
            last = graph.vertices[site.names[-1]]
            own, whole = last.parameters[key].evaluate(state), expression.evaluate(state)
            whole = whole if np.ndim(whole) <= np.ndim(own) else whole[last.index]
            assert np.isnan(own).all() or np.allclose(whole, own, equal_nan=True)


@pytest.mark.parametrize("seed", range(120))
def test_the_terms_add_up_to_the_compiled_density(seed):
    try:
        graph = foppl.compile(f"(foreach [i [0 1 2]] {random_program(seed)})")
    except foppl.FopplError:
        return
    values = some_values(graph, np.random.default_rng(seed))
    assert_terms_add_up(graph, dict(zip(graph.latent, values, strict=True)))


ROWS = 300
LARGE = {
    "groups": """(let [a (foreach 5 [] (sample (normal 0 1))) s (sample (exponential 1))]
      (observe (normal (+ (get a g) x) s) y) s)""",
    "gaps": "(let [s (sample (exponential 1))] (observe (student-t 3 x s) gaps) s)",
    "mixture": """(let [m (sample (normal [0 0] 1)) w (sample (dirichlet [1 1]))
      z (foreach [y y] (let [z (sample (discrete w))] (observe (normal (get m z) 1) y) z))] m)""",
    "chain": """(defn step [t before] (let [z (sample (discrete (get [[9 1] [2 8]] before)))]
      (observe (normal z 1) (get y t)) z))
      (loop (count y) (sample (discrete [1 1])) step) 0""",
    "scan": """(defn step [t v b] (observe (normal 0 (sqrt v)) (get y t))
      (+ 1 (* b v) (abs (get x t))))
      (let [b (sample (beta 1 1))] (loop (count y) 1 step b) b)""",
    "sum": "(let [b (sample (normal 0 1))] (factor (sum (log-prob (normal (* b x) 1) y))) b)",
    "far tails": "(observe (bernoulli (sigmoid (* 99 (sample (normal 0 1)) x))) (> y 0)) 0",
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_site_is_not_unrolled(name):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, ROWS))
    data = {"x": x, "y": y, "g": rng.integers(5, size=ROWS), "gaps": np.where(x > 2, np.nan, y)}
    graph, twin = (foppl.compile(LARGE[name], data) for _ in range(2))
    state = {}
    for site in graph.sites.values():
        if any(vertex in twin.latent for vertex in site.names):
            is_chain = site.name == "z" and name == "chain"
            state[site.name] = (
                rng.integers(2, size=ROWS) if is_chain else site.distribution(state).sample(rng)
            )
    if name == "gaps":
        state["gaps"][x <= 2] = np.nan
    total = sum(np.sum(site.log_prob(state)) for site in graph.sites.values())
    assert graph.rolled is not graph
    assert "nodes" not in vars(graph)
    latents = {
        v.name: np.asarray(state[v.site])[v.index] for v in map(twin.vertices.get, twin.latent)
    }
    assert total == pytest.approx(foppl.log_prob(twin, latents))
    assert_terms_add_up(graph, latents)


def test_a_site_shows_its_parts():
    x = np.arange(ROWS)
    graph = foppl.compile(LARGE["groups"], {"x": x, "y": x + 1, "g": x % 5})
    site, state = graph.sites["y"], {"a": np.arange(5), "s": 2}
    mean = site.parameters["mean"]
    assert (site.family, site.shape, mean.op, mean.variables) == ("normal", (ROWS,), "+", {"a"})
    assert str(mean) == "(+ (get [a[0] a[1] a[2] a[3] a[4]] ⟨0 1 2 3 …⟩) ⟨0 1 2 3 …⟩)"
    np.testing.assert_equal(mean.evaluate(state), x + x % 5)
    np.testing.assert_equal(site.value.value, x + 1)
    assert site.parameters["sd"].evaluate(state) == 2
    with pytest.raises(foppl.FopplError, match=r"no value for the latent `a\[3\]`"):
        site.log_prob({"a": [0, 1, 2], "s": 1})


def test_a_probability_that_plain_arithmetic_rounds_to_zero():
    graph = foppl.compile(
        "(let [x (sample (normal 0 1))] (observe (flip (- (sigmoid (+ x 1)) (sigmoid x))) true))"
    )
    wanted = -50 + math.log(1 - math.exp(-1))
    assert graph.vertices["observe1"].log_prob({"x": 50}) == pytest.approx(wanted)


def test_a_state_may_hold_observed_values():
    graph = foppl.compile("(let [x (sample (normal 0 1)) y (observe (normal x 1) 2)] x)")
    assert foppl.log_prob(graph, {"x": 1, "y": 2}) == foppl.log_prob(graph, {"x": 1})
    with pytest.raises(foppl.FopplError, match="`y` is observed"):
        foppl.log_prob(graph, {"x": 1, "y": 3})
    grid = graph.vertices["y"].distribution({"x": 1}).log_prob([0, 1])
    np.testing.assert_allclose(grid, stats.norm.logpdf([0, 1], 1))


def test_a_site_of_vectors_with_missing_cells():
    graph = foppl.compile(
        "(observe (mvn [0 0] [[1 0] [0 1]]) Y) 0", {"Y": [[1, None], [None, None]]}
    )
    found = graph.sites["Y"].log_prob({"Y": [[np.nan, 2], [3, 4]]})
    np.testing.assert_allclose(found, [stats.norm.logpdf(2), stats.norm.logpdf([3, 4]).sum()])
