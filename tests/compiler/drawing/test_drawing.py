import os
import subprocess
import sys
from xml.etree import ElementTree

import graphviz
import numpy as np
import pytest
from pictures import SVG, Picture
from shared_data import data_for

import foppl
from foppl.compiler.drawing import render, to_graphviz
from foppl.grammar.errors import FopplError, OptionError

REGRESSION = """
(let [a (sample (normal 0 10)) b (sample (normal 0 2.5)) sd (sample (half-normal 1))]
  (foreach [x xs y ys] (observe (normal (+ a (* b x)) sd) y)))"""

HMM = """
(defn step [t previous]
  (let [z (sample (get [(discrete [9 1]) (discrete [2 8])] previous)) y t]
    (observe (normal z 1) y)
    z))
(let [start (sample (discrete [1 1]))] (loop n start step))"""

AR2 = """
(defn step [t [older old]]
  (let [x (sample (normal (- old (* 0.5 older)) 1))] [old x]))
(let [x0 (sample (normal 0 1)) x1 (sample (normal 0 1))] (loop 8 [x0 x1] step))"""

RUNNING_SUM = """
(defn step [t total]
  (let [e (sample (normal 0 1)) total (+ total e) y t] (observe (normal total 1) y) total))
(loop n 0 step)"""


def rows(n):
    return {"xs": list(range(n)), "ys": [0.5] * n}


def test_a_thousand_rows_are_one_shaded_shape_in_a_plate():
    picture = Picture(REGRESSION, rows(1000))
    (y,) = set(picture.shapes) - {"a", "b", "sd"}
    assert set(picture.arrows) == {f"{parent}->{y}" for parent in ("a", "b", "sd")}
    assert picture.text("b") == "b ~ normal(0, 2.5)"
    assert picture.text(y) == f"{y}[i] ~ normal(a + b·xs[i], sd)"
    assert picture.outline("a").get("fill") == "white" != picture.outline(y).get("fill")
    assert picture.plates_around(y) == {"i < 1000"}
    assert picture.plates_around("a") == set()


def test_nested_ragged_plates_and_missing_data():
    picture = Picture("""
        (foreach [group [[1 nil] [3 4 5 6]]]
          (let [m (sample (normal 0 1))] (foreach [y group] (observe (normal m 1) y))))""")
    assert picture.plates_around("m") == {"i < 2"}
    assert picture.plates_around("y") == {"i < 2", "j < 2…4"}
    assert picture.text("y") == "y[i,j] ~ normal(m[i], 1) 1 of 6 missing"
    assert picture.outline("y").get("fill").startswith("url(")


@pytest.mark.parametrize(
    ("means", "mean", "one_plate"),
    [
        ("m", "m[i]", True),
        ("(reverse m)", "m[[2, 1, 0][i]]", False),
        ("(repeat 3 (first m))", "m[0]", False),
    ],
)
def test_loops_share_a_plate_only_if_their_rows_pair_off(means, mean, one_plate):
    picture = Picture(f"""
        (let [m (foreach 3 [] (sample (normal 0 1)))]
          (foreach [mean {means} y [1 2 3]] (observe (normal mean 1) y)))""")
    assert picture.text("y") == f"y[i] ~ normal({mean}, 1)"
    assert (picture.plates_around("m") == picture.plates_around("y")) == one_plate


def test_a_site_that_skips_rows_says_so():
    picture = Picture("(let [x (foreach [i (range 5)] (when (even? i) (sample (flip 0.5))))] 1)")
    assert picture.text("x").endswith("in 3 of 5 rows")


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("(* (+ a b) a)", "(a + b)·a"),
        ("(- a (- b 1))", "a − (b − 1)"),
        ("(/ a (* 2 b))", "a/(2·b)"),
        ("(pow (- a) 2)", "(−a)^2"),
        ("(if (and (> a 0) (<= b 1)) a -1.5)", "a > 0 and b ≤ 1 ? a : −1.5"),
        ("(get [5 6 7] a)", "[5, 6, 7][a]"),
        ("(get (range 50) a)", "range(50)[a]"),
        ("(get [1 1 2 3 5] a)", "c[a]"),
    ],
)
def test_formulas(expression, formula):
    picture = Picture(f"""
        (let [a (sample (poisson 1)) b (sample (normal 0 1))
              x (sample (normal {expression} 1))] x)""")
    assert picture.text("x") == f"x ~ normal({formula}, 1)"


def test_the_end_of_a_long_recurrence_shows_its_last_steps():
    picture = Picture("""
        (defn squash [_ x] (tanh x))
        (let [a (sample (normal 0 1)) x (sample (normal (loop 20000 a squash) 1))] x)""")
    assert "tanh(tanh(…))" in picture.text("x") and set(picture.arrows) == {"a->x"}


def test_a_deep_shared_expression_is_abbreviated():
    picture = Picture("""
        (defn twice [_ x] (+ x x))
        (let [a (sample (normal 0 1)) x (sample (normal (loop 20000 a twice) 1))] x)""")
    assert "…" in picture.text("x") and len(picture.text("x")) < 50
    assert set(picture.arrows) == {"a->x"}


@pytest.mark.parametrize("unrolled", [False, True])
def test_guards_factors_and_vectors(unrolled):
    source = """
        (let [on (sample (flip 0.5)) p (sample (dirichlet [1 2 3])) y 2]
          (when on (observe (discrete p) y))
          (factor (* 2 on)))"""
    picture = Picture(source, unrolled=unrolled)
    assert picture.text("y") == "y = 2 ~ discrete(p) if on"
    assert picture.is_dashed("y") and picture.is_dashed("on->y")
    assert not picture.is_dashed("p") and not picture.is_dashed("p->y")
    assert picture.text("p") == "p ~ dirichlet([1, 2, 3]) vector of 3"
    factor = picture.graph.nodes[-1].name
    assert picture.text(factor) == f"{factor} log weight 2·on"
    assert picture.outline(factor).tag == f"{SVG}polygon"


def test_a_guard_that_is_no_parent_gives_no_arc():
    picture = Picture("(let [on (sample (flip 0.5)) x (when on (sample (normal 0 1)))] 1)")
    assert picture.is_dashed("x") and not picture.arrows


def test_a_random_family():
    picture = Picture("""
        (let [z (sample (flip 0.5)) x (sample (if z (normal 0 1) (gamma 2 3))) y 1]
          (observe (if z (normal x 1) (cauchy x 1)) y))""")
    captions = {picture.text(name).split(" ~ ")[1] for name in ("x_sample", "x_sample_2")}
    assert captions == {"normal(0, 1) if z", "gamma(2, 3) if not z"}
    assert {"normal", "or", "cauchy"} <= set(picture.text("y").split())


def test_a_chain_is_shown_with_its_neighbouring_steps():
    picture = Picture(HMM, {"n": 50})
    assert set(picture.arrows) == {"start->z", "z[t−1]->z", "z->z[t+1]", "z->y"}
    assert picture.text("start->z").strip() == "t = 0"
    assert "z[t−1]" in picture.text("z")
    xs, ys = zip(*map(picture.centre, ("z[t−1]", "z", "z[t+1]")), strict=True)
    assert list(xs) == sorted(xs) and len(set(ys)) == 1


def test_a_second_order_chain():
    picture = Picture(AR2)
    assert picture.text("x") == "x[t] ~ normal(x[t−1] − 0.5·x[t−2], 1)"
    assert {"x[t−2]->x", "x[t−1]->x"} <= set(picture.arrows)
    assert picture.text("x1->x").strip() == "t ≤ 1"


def test_a_running_sum_is_drawn_without_listing_its_200_million_arcs():
    assert set(Picture(RUNNING_SUM, {"n": 20_000}).arrows) == {"e->y", "e[_t]->y"}


@pytest.mark.parametrize("source", [HMM, AR2, RUNNING_SUM, REGRESSION])
def test_unrolled_has_exactly_the_vertices_and_arcs(source):
    picture = Picture(source, data_for(source, {"n": 6, **rows(30)}), unrolled=True)
    assert set(picture.shapes) == set(picture.graph.vertices)
    assert set(picture.arrows) == {f"{parent}->{child}" for parent, child in picture.graph.arcs}


def test_an_unrolled_chain_is_a_row_above_its_observations():
    picture = Picture(HMM, {"n": 12}, unrolled=True)
    chain = ["start", *(f"z[{t}]" for t in range(12))]
    xs, ys = zip(*map(picture.centre, chain), strict=True)
    assert list(xs) == sorted(xs) and len(set(ys)) == 1
    assert all(picture.centre(f"y[{t}]")[1] > ys[0] for t in range(12))


def test_a_parameter_of_the_observations_stays_out_of_the_chain():
    picture = Picture(
        """
        (defn step [y x sd] (let [x (sample (normal x 1))] (observe (normal x sd) y) x))
        (let [sd (sample (half-normal 1))] (loop 6 0 step sd))""",
        unrolled=True,
    )
    heights = [picture.centre(name)[1] for name in ("x[3]", "y[3]", "sd")]
    assert heights == sorted(set(heights))
    assert {picture.centre(f"y[{t}]")[1] for t in range(6)} == {heights[1]}


@pytest.mark.parametrize(
    ("source", "n", "reason"), [(HMM, 2000, "4,001 vertices"), (RUNNING_SUM, 400, "80,200 arcs")]
)
def test_too_much_to_unroll(source, n, reason):
    with pytest.raises(FopplError, match=f"(?s){reason}.*--only"):
        to_graphviz(foppl.compile(source, data={"n": n}), unrolled=True)


def test_hundreds_of_sites_written_out():
    steps = " ".join(f"x{i + 1} (sample (normal x{i} sd))" for i in range(300))
    picture = Picture(f"(let [sd (sample (half-normal 1)) x0 0 {steps}] sd)")
    assert (len(picture.shapes), len(picture.arrows)) == (301, 599)


def test_only_a_vertex_draws_its_markov_blanket():
    picture = Picture(HMM, {"n": 2000}, only=["z[7]"])
    assert set(picture.shapes) == {"z[7]", *picture.graph.markov_blanket("z[7]")}
    assert picture.outline("z[7]").get("stroke-width")
    assert not picture.outline("z[6]").get("stroke-width")


def test_only_a_site_keeps_the_plates():
    picture = Picture(HMM, {"n": 2000}, only=["y"])
    assert {"y", "z"} <= set(picture.shapes) and "start" not in picture.shapes
    assert picture.plates_around("y") == {"t < 2000"}


@pytest.mark.parametrize(
    ("name", "hint"), [("strat", "did you mean `start`"), ("z[9]", r"from `z\[0\]` to `z\[4\]`")]
)
def test_only_an_unknown_name(name, hint):
    with pytest.raises(FopplError, match=hint):
        to_graphviz(foppl.compile(HMM, data={"n": 5}), only=[name])


@pytest.mark.parametrize("unrolled", [False, True])
def test_no_vertices(unrolled):
    assert b"no random variables" in render(foppl.compile("(+ 1 2)"), "svg", unrolled=unrolled)


@pytest.mark.parametrize(
    "name", ["<b>", "a&amp", "wet?'", "a->b", "a--b", "a:n", "node", "σ名", "%1"]
)
def test_names_stay_text(name):
    picture = Picture(f"(let [{name} (sample (normal 0 1)) x (sample (normal {name} 1))] x)")
    assert sorted(map(picture.text, picture.shapes)) == sorted(
        [f"{name} ~ normal(0, 1)", f"x ~ normal({name}, 1)"]
    )
    assert len(picture.arrows) == 1


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *((name, name) for name in ['"]; a -> b', "\\N\\", "&lt; &x; &#1;", "{}", "</i><script>"]),
        ("a\nb\0", "a\\nb\\x00"),
        ("x" * 20_000, f"{'x' * 20}…{'x' * 20}"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_column_names_stay_text(name, shown):
    graph = foppl.compile("(let [a (sample (normal 0 1))] (sample (normal a 1)))")
    graph.nodes[0].site.name = name
    svg = ElementTree.fromstring(render(graph, "svg"))
    texts = [text.text for text in svg.iter(f"{SVG}text")]
    assert texts[0] == shown and shown in "".join(texts[1:])


def test_formats():
    graph = foppl.compile(HMM, data={"n": 3})
    starts = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    assert all(render(graph, format).startswith(start) for format, start in starts.items())
    with pytest.raises(OptionError, match="svg, png, pdf, dot"):
        render(graph, "bmp")


def test_the_digraph_needs_no_dot_program(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    digraph = to_graphviz(foppl.compile(HMM, data={"n": 3}))
    assert isinstance(digraph, graphviz.Digraph)
    digraph.node("added-later")
    assert "added&#45;later" in digraph._repr_mimebundle_()["image/svg+xml"]
    assert digraph.pipe("png").startswith(b"\x89PNG")
    digraph.render(outfile=tmp_path / "model.pdf", cleanup=True)
    assert (tmp_path / "model.pdf").read_bytes().startswith(b"%PDF")


def test_the_digraph_writes_its_source_over_nothing_else(tmp_path):
    digraph, model = to_graphviz(foppl.compile(HMM, data={"n": 3})), tmp_path / "model.foppl"
    model.write_text(HMM)
    with pytest.raises(OptionError, match="is not DOT source"):
        digraph.render(model, cleanup=True)
    assert model.read_text() == HMM
    for _ in range(2):
        assert digraph.render(tmp_path / "model", format="svg") == str(tmp_path / "model.svg")


def test_a_fresh_process_is_quiet_and_gives_the_same_picture():
    script = f"""
import sys, foppl
from foppl.compiler.drawing import render
sys.stdout.buffer.write(render(foppl.compile({AR2!r}), "svg"))"""
    environment = os.environ | {"PATH": ""}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.stderr, done.stdout) == (b"", render(foppl.compile(AR2), "svg"))


SCHOOLS = """
(let [base (for [_ (levels school)] (sample (normal 0 1)))
      share (sample (dirichlet [1 1]))
      shifted (+ 100 (sample (normal 0 1)))]
  (observe (normal (+ (get base (codes school)) (first share) shifted) 1) score)
  {:gap (- (first base) (last base))})"""
PUPILS = {"school": ["Elm, East", "Ash", "Ash", "7"], "score": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("name", "highlighted"),
    [
        ("base[Ash]", {"base[1]"}),
        ("base[1]", {"base[1]"}),
        ("base[Elm, East]", {"base[2]"}),
        ("base[=7]", {"base[0]"}),
        ("share[1]", {"share"}),
        ("shifted", {"shifted_sample"}),
        ("gap", {"base"}),
    ],
)
def test_only_takes_the_names_of_a_summary(name, highlighted):
    picture = Picture(SCHOOLS, PUPILS, only=[name])
    assert {x for x in picture.shapes if picture.outline(x).get("stroke-width")} == highlighted


def test_vertices_are_named_by_their_categories():
    picture = Picture(SCHOOLS, PUPILS, only=["base[Ash]"])
    assert picture.text("base[1]").startswith("base[Ash] ~")
    assert "base[Ash]" in picture.text("score[2]") and "score[0]" not in picture.shapes
    with pytest.raises(FopplError, match=r"from `base\[=7\]` to `base\[Elm, East\]`"):
        Picture(SCHOOLS, PUPILS, only=["base[Oak]"])


def test_the_style_of_names_has_no_formulas():
    plain, named = (Picture(HMM, {"n": 5}, style=style) for style in ("formulas", "names"))
    assert set(plain.arrows) == set(named.arrows) and set(plain.plates) == set(named.plates)
    assert {named.text(name) for name in ("start", "z", "y")} == {"start", "z[t]", "y[t]"}
    with pytest.raises(OptionError, match="formulas, names, data"):
        Picture(HMM, {"n": 5}, style="bare")


def crowded_plates(seed):
    """Each site is in a loop of its own, and reads some earlier ones."""
    rng, bindings = np.random.default_rng(seed), []
    for site in range(7):
        parents = " ".join(f"(sum x{other})" for other in range(site) if rng.random() < 0.6)
        draw = f"(sample (normal (+ 0 {parents}) 1))"
        bindings.append(f"x{site} (foreach {rng.choice([2, 1000])} [] {draw})")
    return f"(let [{' '.join(bindings)}] 1)"


@pytest.mark.parametrize("style", ["formulas", "names"])
@pytest.mark.parametrize("seed", range(6))
def test_no_arrow_crosses_the_label_of_a_plate(seed, style):
    picture = Picture(crowded_plates(seed), style=style)
    points = np.concatenate([picture.points_along(arrow) for arrow in picture.arrows])
    assert len(picture.label_boxes()) == 7
    for low, high in picture.label_boxes():
        assert not ((low < points) & (points < high)).all(axis=1).any()


NETWORK = """
(let [rain (observe (flip 0.2) true)
      chance (if rain 0.9 0.1)
      wet (sample (flip chance))
      mud (when rain (sample (flip 0.5)))]
  wet)"""


@pytest.mark.parametrize("unrolled", [False, True])
def test_an_observed_value_that_is_used_later_is_a_parent(unrolled):
    picture = Picture(NETWORK, unrolled=unrolled)
    assert set(picture.arrows) == {"rain->wet", "rain->mud"}
    assert picture.is_dashed("rain->mud") and picture.text("wet") == "wet ~ flip(rain ? 0.9 : 0.1)"
    detailed = Picture(NETWORK, unrolled=unrolled, style="data")
    assert set(detailed.arrows) == {"rain->chance", "chance->wet", "rain->mud"}


@pytest.mark.parametrize("style", ["formulas", "data"])
def test_a_graph_that_is_conditioned_or_intervened_on(style):
    graph = foppl.compile(REGRESSION, rows(5))
    given, done = (Picture(g, style=style) for g in (graph.condition({"b": 2}), graph.do({"b": 2})))
    assert given.text("b") == "b = 2 ~ normal(0, 2.5)" and done.text("b") == "b = 2 ~ dirac(2)"
    assert "b->y" in given.arrows and "b->y" in done.arrows


@pytest.mark.parametrize("rows", ["[nil 1]", "[[nil 1] [1 2] [nil nil] [3 nil]]"])
def test_the_missing_cells_of_a_vector_are_part_of_its_site(rows):
    picture = Picture(f"""(let [m (sample (normal [0 0] 1)) Y {rows}]
                            (observe (mvn m [[1 0.5] [0.5 1]]) Y))""")
    assert set(picture.arrows) == {"m->Y", "m->Y_observed"}


def test_a_run_of_hidden_parts_is_one_ellipsis_and_keeps_the_sums_shape():
    picture = Picture("""
        (let [a (sample (normal 0 1)) b (sample (normal 0 1))]
          (foreach [u [a (exp a)] y [1 2]] (observe (normal (+ u u (* u u b)) 1) y)))""")
    assert picture.text("y") == "y[i] ~ normal(… + …·b, 1)"
