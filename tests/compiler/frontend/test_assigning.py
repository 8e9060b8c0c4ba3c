"""`condition`, `do`, `with_data`, d-separation and the factor graph."""

import itertools
import json
import math
import pickle
import random

import networkx
import numpy as np
import pytest
from axis_checks import rolling_from
from click.testing import CliRunner
from random_programs import random_program
from scipy import stats

import foppl
from foppl.cli import app

LAWN = """(let [cloudy (sample (flip 0.5))
      hose (sample (flip (if cloudy 0.1 0.5)))
      rain %s]
  (observe (flip (if (or hose rain) 0.9 0.05)) wet)
  cloudy)"""
RAINS = [
    "(sample (flip (if cloudy 0.8 0.2)))",
    "(if cloudy (sample (flip 0.8)) (sample (flip 0.2)))",
]


def exact(graph):
    return foppl.infer(graph, "exact", seed=1)


def reopened(graph, folder):
    (folder / "g.json").write_text(json.dumps(graph.to_dict()))
    return foppl.load(folder / "g.json")


def first_mean(posterior):
    return posterior.to_dict()["result"][0]["mean"]


def cloudy_given(rain_weighs, rain):
    def weight(cloudy):
        hose, chance = (0.1, 0.8) if cloudy else (0.5, 0.2)
        wet = 0.9 if rain else 0.9 * hose + 0.05 * (1 - hose)
        return wet * ((chance if rain else 1 - chance) if rain_weighs else 1)

    return weight(True) / (weight(True) + weight(False))


@pytest.mark.parametrize("form", RAINS)
@pytest.mark.parametrize("rain", [True, False])
@pytest.mark.parametrize("method", ["condition", "do"])
def test_a_network_against_enumeration(form, rain, method, tmp_path):
    original = foppl.compile(LAWN % form, {"wet": True})
    graph, wanted = getattr(original, method)({"rain": rain}), cloudy_given(method != "do", rain)
    for same in (graph, reopened(graph, tmp_path), pickle.loads(pickle.dumps(graph))):
        assert first_mean(exact(same)) == pytest.approx(wanted)
    assert first_mean(foppl.infer(graph, "trace-lw", seed=1)) == pytest.approx(wanted, abs=0.03)


def test_conditioning_keeps_the_arcs_and_intervening_cuts_those_that_enter():
    graph = foppl.compile(LAWN % RAINS[0], {"wet": True})
    assert set(graph.condition({"hose": True}).arcs) == set(graph.arcs)
    assert set(graph.do({"hose": True}).arcs) == set(graph.arcs) - {("cloudy", "hose")}
    assert graph.latent == ["cloudy", "hose", "rain"]


BODY = """m (sample (normal (* 2 x) 1))
  k (if (> x 0) (sample (normal x 1)) 0)
  _ (when (< x 0) (observe (normal m 1) 3))
  _ (foreach [i [1 2]] (observe (normal (+ m (* i x)) (exp x)) i))
  _ (factor (log-prob (normal x 1) m))"""


@pytest.mark.parametrize("x", [-0.5, 0.7])
def test_the_density_is_that_of_the_program_with_the_value_written_in(x):
    graph = foppl.compile(f"(let [x (sample (normal 1 2)) {BODY}] m)")
    written = foppl.compile(f"(let [x {x} {BODY}] m)")
    wanted = foppl.log_prob(written, dict(zip(written.latent, [0.3, 1.1], strict=False)))
    for new, extra in [
        (graph.do({"x": x}), 0),
        (graph.condition({"x": x}), stats.norm.logpdf(x, 1, 2)),
    ]:
        assert len(new.latent) == len(written.latent)
        state = dict(zip(new.latent, [0.3, 1.1], strict=False))
        assert foppl.log_prob(new, state) == pytest.approx(wanted + extra)


def test_rows_of_a_site_by_name_by_label_and_by_array():
    graph = foppl.compile(
        """(let [a (foreach [_ (levels town)] (sample (normal 0 1)))]
          (foreach [t (codes town)] (observe (normal (get a t) 1) 1)) a)""",
        {"town": ["bath", "york", "hull"]},
    )
    for values in ({"a[2]": 3}, {"a[york]": 3}, {"a": [np.nan, None, 3]}):
        given = graph.condition(values)
        assert given.latent == ["a[0]", "a[1]"]
        wanted = stats.norm.logpdf([0, 0, 3, 1, 1, -2]).sum()
        assert foppl.log_prob(given, {"a[0]": 0, "a[1]": 0}) == pytest.approx(wanted)
    other = graph.do({"a[york]": 3}).with_data({"town": ["york", "zeal", "ayr", "zug"]})
    assert other.latent == ["a[0]", "a[2]", "a[3]"]


def test_a_label_may_have_commas():
    graph = foppl.compile(
        """(let [a (foreach [_ (levels who)] (foreach [_ (levels town)] (sample (normal 0 1))))]
          (foreach [i (codes who) j (codes town)] (observe (normal (get-in a [i j]) 1) 1)) a)""",
        {"who": ["Lee", "Lee, A"], "town": ["bath", "york, north"]},
    )
    assert graph.do({"a[Lee, A, bath]": 3}).latent == ["a[0,0]", "a[0,1]", "a[1,1]"]
    assert graph.do({"a[Lee,york, north]": 3}).latent == ["a[0,0]", "a[1,0]", "a[1,1]"]
    assert graph.children("a[Lee, A,york, north]") == graph.children("a[1,1]") != []


def test_a_vector():
    graph = foppl.compile("(let [w (sample (dirichlet [1 2])) z (sample (discrete w))] z)")
    for method in (graph.condition, graph.do):
        assert first_mean(exact(method({"w": [0.2, 0.8]}))) == pytest.approx(0.8)
    assert graph.condition({"w": [0.2, 0.8]}).parents("z") == ["w"]


def test_a_category_by_its_key():
    graph = foppl.compile(
        """(let [sky (sample (categorical {:dry 3 :wet 1}))]
          (sample (flip (if (= sky :wet) 0.9 0.1))))"""
    )
    given = exact(graph.condition({"sky": "wet"}))
    assert (first_mean(given), given.log_evidence) == pytest.approx((0.9, math.log(0.25)))
    with pytest.raises(foppl.FopplError, match="can be dry, wet"):
        graph.do({"sky": "damp"})


def test_a_structural_equation():
    graph = foppl.compile(
        """(let [u (sample (normal 0 1)) x (+ u (sample (normal 0 1)))
                 y (+ x u (sample (normal 0 0.1)))] y)"""
    )
    assert foppl.infer(graph.do({"x": 2}), seed=1)["y"].mean() == pytest.approx(2, abs=0.08)
    assert foppl.infer(graph.condition({"x": 2}), seed=1)["y"].mean() == pytest.approx(3, abs=0.08)


@pytest.mark.parametrize("x", [0, 1])
@pytest.mark.parametrize(
    "form",
    [
        "(if (sample (flip 0.5)) 0 1)",
        "(if (< (sample (uniform 0 1)) (if c 0.2 0.7)) 0 1)",
        "(if c (sample (flip 0.2)) (sample (flip 0.7)))",
        "(if c (if (sample (flip 0.2)) 1 0) (sample (discrete [1 2])))",
    ],
)
def test_an_intervention_reaches_a_fetch_by_the_variable(form, x, tmp_path):
    graph = foppl.compile(
        f"(let [c (sample (flip 0.5)) x {form} y (sample (flip (get [0.1 0.8] x)))] y)"
    )
    for same in (graph, reopened(graph, tmp_path)):
        made = same.do({"x": x})
        assert made.vertices["y"].distribution({}).parameters["p"] == [0.1, 0.8][x]


def test_an_intervention_that_would_miss_a_use_is_refused():
    for form, use, x in [
        ("(if c 0 (sample (flip 0.5)))", "(flip (get [0.1 0.8] x))", 1),
        ("(get [[1 2] [3 1]] (sample (flip 0.5)))", "(discrete x)", [1, 9]),
    ]:
        graph = foppl.compile(f"(let [c (sample (flip 0.5)) x {form}] (sample {use}))")
        with pytest.raises(foppl.FopplError, match="reads the draws inside it"):
            graph.do({"x": x})


def test_an_intervention_leaves_what_is_bound_with_the_variable():
    graph = foppl.compile("(let [[a b] (if (sample (flip 0.3)) [0 1] [2 3])] (+ a b))")
    assert first_mean(exact(graph.do({"a": 0}))) == pytest.approx(0.3 + 0.7 * 3)


def test_discrete_and_continuous_alternatives_are_compared_again(tmp_path):
    graph = foppl.compile(
        """(let [m (observe (normal 0 1) 2) dry (sample (flip 0.5))]
          (let [y (observe (if dry (dirac 0) (normal m 1)) 0)] dry))"""
    )
    for same in (graph, reopened(graph, tmp_path)):
        assert same.parents("y") == ["m", "dry"]
        assert same.vertices["y"].log_prob({"dry": False}) == -math.inf
        wet = same.condition({"y": 1.5, "m": 1})
        assert wet.vertices["y"].log_prob({"dry": False}) == pytest.approx(stats.norm.logpdf(0.5))
        assert first_mean(exact(wet)) == 0
        assert first_mean(exact(wet.condition({"y": 0}))) == 1
        assert foppl.run(same.do({"dry": False})).log_probs["y"] == pytest.approx(
            stats.norm.logpdf(2)
        )


def test_a_condition_and_its_json_give_no_density_weight_zero_anew(tmp_path):
    graph = foppl.compile(
        """(let [x (sample (normal 0 1)) dry (sample (flip 0.5))]
          (observe (if dry (dirac 1) (normal 0 1)) x) dry)"""
    )
    given, wanted = graph.condition({"x": 1}), foppl.log_prob(graph, {"x": 1, "dry": False})
    for same in (given, reopened(given, tmp_path)):
        assert foppl.log_prob(same, {"dry": False}) == pytest.approx(wanted)
        run = foppl.run(same, choices={"dry": False})
        assert sum(run.log_probs.values()) == pytest.approx(wanted)


@pytest.mark.parametrize("method", ["condition", "do"])
def test_a_result_that_becomes_a_fault_is_nan(method, tmp_path):
    graph = foppl.compile(
        "(let [x (sample (mvn [0 0] [[1 0] [0 1]])) b (sample (flip 0.5))] [(log (first x)) b])"
    )
    new = getattr(graph, method)({"x": [-1, 1]})
    for same in (new, reopened(new, tmp_path)):
        np.testing.assert_equal(foppl.run(same, choices={"b": True}).value, [math.nan, True])
        np.testing.assert_equal(list(same.result_at({"b": True}).values()), [math.nan, 1])
        assert np.isnan(foppl.infer(same, "trace-lw", draws=50, seed=1).result[..., 0]).all()


def test_another_value_for_an_observed_vertex_reaches_its_children():
    graph = foppl.compile("(let [y (observe (poisson 3) 2) b (sample (flip (/ y 10)))] b)")
    assert first_mean(exact(graph.do({"y": 7}))) == pytest.approx(0.7)
    assert exact(graph.condition({"y": 7})).log_evidence == pytest.approx(
        stats.poisson.logpmf(7, 3)
    )


@pytest.mark.parametrize("rows", [5, 300])
@pytest.mark.parametrize("method", ["condition", "do"])
def test_a_simulation_holds_the_given_values(method, rows):
    source = "(let [[a b] (sample (normal [0 0] 5))] (observe (normal (+ a b) 1) y) b)"
    graph = getattr(foppl.compile(source, {"y": np.linspace(8, 10, rows)}), method)({"a": 7})
    posterior = foppl.infer(graph, seed=1, draws=300)
    simulated = foppl.simulate(graph, posterior=posterior, seed=1)
    assert (simulated["a"] == 7).all()
    assert simulated["y"].mean() == pytest.approx(9, abs=0.15)
    assert simulated.warnings == []
    with pytest.raises(foppl.FopplError, match="other data than the fit"):
        foppl.simulate(graph.with_data({"y": [None]}), posterior=posterior)


def test_a_large_graph_stays_rolled():
    x = np.linspace(0, 1, 5000)
    source = """(let [b (sample (normal 0 1)) s (sample (exponential 1))]
      (observe (normal (* b x) s) y) b)"""
    graph = foppl.compile(source, {"x": x, "y": x**2})
    for name, other, prior in [
        ("s", "b", -0.5 + stats.norm.logpdf(0.5)),
        ("b", "s", -0.5 + stats.norm.logpdf(0.5)),
    ]:
        given = graph.condition({name: 0.5})
        wanted = stats.norm.logpdf(x**2, 0.5 * x, 0.5).sum() + prior
        assert foppl.log_prob(given, {other: 0.5}) == pytest.approx(wanted)
    assert "nodes" not in {*vars(graph), *vars(given)}
    assert given.parents("y[4000]") == ["b", "s"]


@pytest.mark.parametrize(
    ("method", "values", "message"),
    [
        ("condition", {"sigmas": 1}, "no variable `sigmas`"),
        ("condition", {"sigma": -1}, "for `sigma`, this `exponential` cannot give -1"),
        ("do", {"sigma": -1}, r"the parameters of `z\[0\]` are not valid"),
        ("do", {"z": [1, 2, 3]}, "must be numbers in the shape 2"),
        ("do", {"sigma": "wide"}, "must be one number"),
        ("do", {"z": [1, 2], "z[0]": 3}, "is given two values"),
        ("do", {"w[0]": 0.5}, "only part of the vector `w`"),
        ("do", {"n": 3}, "may be built into the graph"),
        ("do", ["sigma"], "must be a mapping"),
    ],
)
def test_refusals(method, values, message):
    graph = foppl.compile(
        """(let [sigma (sample (exponential 1)) n (observe (poisson 1) 2)
          w (sample (dirichlet [1 1])) z (foreach n [] (sample (normal 0 sigma)))] z)"""
    )
    with pytest.raises(foppl.FopplError, match=message):
        getattr(graph, method)(values)


def test_with_data_keeps_the_names_that_a_mapping_lacks():
    graph = foppl.compile("(observe (normal (sample (normal 0 s)) 1) ys) 0", {"s": 2, "ys": [1]})
    new = graph.with_data({"ys": [3, 4]})
    assert (new.observed, new.links["sample1"]) == ({"ys[0]": 3, "ys[1]": 4}, "(normal 0 2)")
    with pytest.raises(foppl.FopplError, match="takes no `yss`"):
        graph.with_data({"s": 3, "yss": [3]})


def test_a_graph_cannot_be_changed():
    graph = foppl.compile(LAWN % RAINS[0], {"wet": True})
    for mapping in (graph.observed, graph.links, graph.vertices, graph.definitions):
        with pytest.raises(TypeError, match="cannot be changed"):
            mapping["wet"] = False
    with pytest.raises(AttributeError, match="cannot be changed"):
        graph.observed = {}
    assert json.dumps(graph.observed) == '{"wet": true}'


@pytest.mark.parametrize("seed", range(10))
def test_d_separation_agrees_with_networkx(seed):
    choose, names, bindings = random.Random(seed), list("abcdfg"), []
    for position, name in enumerate(names):
        parents = " ".join(other for other in names[:position] if choose.random() < 0.4)
        form = choose.choice(["(sample %s)", "(observe %s 1)"])
        bindings.append(f"{name} {form % f'(normal (+ 0 {parents}) 1)'}")
    graph = foppl.compile(f"(let [{' '.join(bindings)}] 0)")
    network = graph.to_networkx()
    for a, b in itertools.combinations(names, 2):
        for given in ([], *itertools.combinations(set(names) - {a, b}, 2)):
            assert graph.d_separated(a, b, given) == networkx.is_d_separator(
                network, a, b, set(given)
            )


@pytest.mark.parametrize("form", RAINS)
def test_d_separation_by_a_variable_however_it_is_written(form):
    graph = foppl.compile(LAWN % form, {"wet": True})
    assert graph.d_separated("cloudy", "wet", given=["rain", "hose"])
    assert graph.d_separated("rain", "hose", given="cloudy")
    assert not graph.d_separated("rain", "hose")
    assert not graph.d_separated("rain", "hose", given=["cloudy", "wet"])
    assert not graph.d_separated("cloudy", "wet", given="rain")


def test_an_unknown_name_gets_the_names_that_are_meant():
    graph = foppl.compile("(let [level (sample (normal [0 0] 1))] level)")
    with pytest.raises(KeyError, match=r"made of level\[0\], level\[1\]"):
        graph.vertices["level"]
    with pytest.raises(foppl.FopplError, match=r"made of level\[0\]"):
        graph.children("level")
    with pytest.raises(KeyError, match="did you mean `level`"):
        graph.sites["levle"]
    with pytest.raises(KeyError, match="the names are mean, sd"):
        graph.vertices["level[0]"].parameters["sigma"]


def test_a_factor_joins_its_parents():
    graph = foppl.compile(
        "(let [z (sample (normal [0 0] 1)) b (sample (normal 0 1))] (factor (* b (first z))))"
    )
    assert not graph.d_separated("z", "b")
    assert graph.d_separated("z[1]", ["b", "z[0]"])


def test_the_factor_graph():
    network = foppl.compile(LAWN % RAINS[0], {"wet": True}).to_factor_graph()
    assert {
        name: set(network[name]) for name, kind in network.nodes(data="kind") if kind == "factor"
    } == {
        "p(cloudy)": {"cloudy"},
        "p(hose)": {"cloudy", "hose"},
        "p(rain)": {"cloudy", "rain"},
        "p(wet)": {"hose", "rain"},
    }


@pytest.mark.parametrize("flag", ["--given", "--do"])
def test_the_command_line(flag, tmp_path):
    (model := tmp_path / "lawn.foppl").write_text((LAWN % RAINS[0]).replace("wet", "true"))
    ran = CliRunner().invoke(app, ["infer", str(model), flag, "rain=false", "--json"])
    mean = json.loads(ran.stdout)["result"][0]["mean"]
    assert math.isclose(mean, cloudy_given(flag == "--given", False))
    assert (
        "rain     = false"
        in CliRunner().invoke(app, ["compile", str(model), flag, "rain=false"]).stdout
    )


@pytest.mark.parametrize("seed", [*range(30), 46, 132, 147, 269, 721])
def test_a_random_program_keeps_its_density(seed, tmp_path):
    try:
        graph = foppl.compile(random_program(seed))
    except foppl.FopplError:
        return
    rng, state = np.random.default_rng(seed), {}
    for name in graph.latent:
        state[name] = graph.vertices[name].distribution(state).sample(rng)
    if foppl.log_prob(graph, state) == -math.inf:
        return
    terms = {name: vertex.log_prob(state) for name, vertex in graph.vertices.items()}
    for name in [name for name in graph.latent if not graph.vertices[name].guard][:2]:
        for method, cut in [("condition", None), ("do", name)]:
            new = getattr(graph, method)({name: state[name]})
            for same in (reopened(new, tmp_path), new):
                kept, rest = same.vertices.keys() - {cut}, {n: state[n] for n in same.latent}
                assert all(terms[n] == 0 for n in terms.keys() - kept - set(graph.latent))
                wanted = pytest.approx(sum(map(terms.get, kept)))
                assert sum(vertex.log_prob(rest) for vertex in same.vertices.values()) == wanted
            assert foppl.log_prob(new, rest) == wanted
            likelihood = sum(terms[n] for n in kept - rest.keys())
            assert foppl.run(new, choices=rest).log_weight == pytest.approx(likelihood)


@pytest.mark.parametrize("method", ["condition", "do"])
@pytest.mark.parametrize(
    "rows",
    [
        "(foreach [y ys] (let [z (sample (normal m s))] (observe (normal z s) y)))",
        "(let [z (foreach [_ ys] (sample (normal m s)))] (observe (normal (get z gs) 1) ys))",
        "(let [z (foreach [_ ys] (sample (normal m 1)))] (observe (normal (cumsum (* s z)) 1) ys))",
        "(let [z (foreach [_ ys] (sample (normal m 1)))] (factor (* (get z 3) (sum (* s z)))))",
        "(loop (count ys) m walk)",
        "(foreach [y ys] (let [k (sample (flip (sigmoid s)))] (observe (normal (* k m) s) y)))",
        "(loop (count ys) (sample (flip (sigmoid s))) chain)",
    ],
)
def test_arrays_of_latents_stay_arrays(rows, method):
    source = f"""(def m (sample (normal 0 1))) (def s (sample (gamma 2 1)))
      (defn walk [t before]
        (let [z (sample (normal before s))] (observe (normal z 1) (get ys t)) z))
      (defn chain [t before]
        (let [k (sample (flip (if before 0.9 (sigmoid s))))]
          (observe (normal (* k m) s) (get ys t)) k))
      {rows} m"""
    rng = np.random.default_rng(1)
    data = {"ys": rng.normal(size=24), "gs": rng.integers(24, size=24)}
    plain = getattr(foppl.compile(source, data), method)({"s": 1.5})
    with rolling_from(8):
        graph = getattr(foppl.compile(source, data), method)({"s": 1.5})
        density, wanted = foppl.log_density(graph), foppl.log_density(plain)
        u = rng.normal(size=density.size)
        assert len(graph.rolled.latents) <= 4  # a loop unrolls its first two steps
        assert density(u) == pytest.approx(wanted(u))
        state = density.constrain(u, rng)
        terms = [np.sum(site.log_prob(state)) for site in graph.sites.values()]
        assert (
            sum(terms)
            == pytest.approx(foppl.log_prob(plain, state))
            == foppl.log_prob(graph, state)
        )
