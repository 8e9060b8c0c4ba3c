"""The HTML report: what it holds, and its predictive check."""

import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl.cli import app
from foppl.reporting.predictive import predictive_checks

EXAMPLES = Path(__file__).parents[2] / "examples"
MISFIT = "The model does not reproduce all of the data"
NORMAL = """(let [mu (sample (normal 0 10)) sd (sample (half-normal 5))]
  (foreach [y ys] (observe (normal mu sd) y)))"""


class Page(HTMLParser):
    def __init__(self, posterior):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.html = foppl.report(posterior).html
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def fit(source, data=None, engine="auto", **options):
    return foppl.infer(foppl.compile(source, data), engine, seed=1, **options)


def quantiles(distribution, count):
    return distribution.ppf((np.arange(count) + 0.5) / count)


@pytest.fixture(scope="module")
def wide():
    source = """(let [mu (sample (normal 0 5))
      effect (foreach 1000 [] (sample (normal mu 1)))]
      (foreach [e effect y ys] (observe (normal e 1) y)) mu)"""
    return fit(source, {"ys": quantiles(stats.norm(2, 2**0.5), 1000)}, draws=200)


def checks_of(posterior):
    return predictive_checks(posterior, posterior.graph)


def test_a_report_has_every_part_and_loads_nothing():
    posterior = foppl.infer(foppl.load(EXAMPLES / "coin.foppl"), seed=1)
    page = Page(posterior)
    sections = {"warnings", "summary", "densities", "predictive", "graph", "source"}
    assert sections <= {value for name, value in page.attributes if name == "id"}
    assert (EXAMPLES / "coin.foppl").read_text().strip() in page.text
    assert f"{posterior.summary()['bias']['mean']:.3f}" in page.text
    assert "trace of each chain" in page.text and "The fit gave no warnings" in page.text
    assert not {"script", "link", "img", "iframe", "image"} & set(page.tags)
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert links and all(link.startswith("#") for link in links)
    assert "url(" not in page.html and "@import" not in page.html


def test_users_text_stays_text():
    tag = "</pre></svg></title><script>alert(1)</script>"
    source = f"""; {tag}
      (let [<script> (foreach [_ (levels g)] (sample (normal 0 1)))]
        (foreach [j (codes g)] (observe (normal (get <script> j) 1) 0))
        {{"{tag}" (first <script>)}})"""
    graph = foppl.compile(source, {"g": [tag, *"abcde"]}, filename="a<script>.foppl")
    posterior = foppl.infer(graph, seed=1, draws=20)
    page = Page(posterior)
    assert "script" not in page.tags and f"<script>[{tag}]" in page.text
    frame = foppl.report(posterior)._repr_html_()
    assert html.unescape(re.fullmatch(r'<iframe srcdoc="([^"<]*)".*', frame)[1]) == page.html


def test_warnings_come_first_with_what_they_mean():
    source = "(let [mu (sample (normal 0 100))] (observe (normal mu 0.01) 3) mu)"
    text = Page(fit(source, engine="lw")).text
    assert "Read 1 warning" in text and "gave no warnings" not in text
    assert (
        text.index("The weights have collapsed") < text.index("A few guesses") < text.index("mcse")
    )
    assert "trace of each chain" not in text


def test_replicates_follow_the_posterior_predictive_and_skip_missing_data():
    source = "(let [mu (sample (normal 0 1))] (foreach [y ys] (observe (normal mu 1) y)))"
    [check] = checks_of(fit(source, {"ys": [4, None, 5]}))
    assert check.observed.tolist() == [4, 5]
    assert stats.kstest(check.replicates[:, 1], stats.norm(3, (4 / 3) ** 0.5).cdf).pvalue > 0.001


def test_a_right_model_passes_its_check_and_a_wrong_one_does_not():
    right = fit(NORMAL, {"ys": quantiles(stats.norm(3, 2), 200)})
    assert MISFIT not in Page(right).text
    assert checks_of(right)[0].coverage == pytest.approx(0.9, abs=0.03)
    skewed = Page(fit(NORMAL, {"ys": quantiles(stats.lognorm(1), 200)})).text
    assert MISFIT in skewed and "its minimum is higher, its maximum is higher" in skewed


def findings(source, data):
    checks = checks_of(fit(source, data))
    return {s.name for check in checks for s in check.statistics if s.is_surprising}


def test_the_check_notices_two_peaks_and_skew():
    peaks = np.concatenate([quantiles(stats.norm(centre), 50) for centre in (-2, 2)])
    assert findings(NORMAL, {"ys": peaks}) == {"shape distance"}
    assert "skewness" in findings(NORMAL, {"ys": 1 + quantiles(stats.nbinom(2, 0.2), 60)})
    page = Page(fit(NORMAL, {"ys": peaks}))
    assert "its histogram has another shape" in page.text
    assert ("class", "notice good") not in page.attributes


def test_skewness_is_that_of_scipy():
    ys = quantiles(stats.gamma(3), 80)
    [check] = checks_of(fit(NORMAL, {"ys": ys}))
    [skewness] = (statistic for statistic in check.statistics if statistic.name == "skewness")
    assert skewness.observed == pytest.approx(stats.skew(ys))
    end = stats.norm.ppf(0.95) * (6 * 78 / (81 * 83)) ** 0.5
    assert (skewness.low, skewness.high) == pytest.approx((-end, end), abs=0.08)


@pytest.mark.parametrize(
    ("noise", "found"),
    [(stats.norm, set()), (stats.expon, {"residual skewness", "residual shape distance"})],
)
def test_a_predictor_does_not_hide_the_shape_of_the_noise(noise, found):
    source = """(let [a (sample (normal 0 5)) b (sample (normal 0 20)) s (sample (half-normal 3))]
      (observe (normal (+ a (* b xs)) s) ys) b)"""
    xs = np.random.default_rng(1).permutation(quantiles(stats.norm, 120))
    assert findings(source, {"xs": xs, "ys": 10 * xs + quantiles(noise, 120)}) == found


def test_rounding_is_no_misfit():
    assert not findings(NORMAL, {"ys": quantiles(stats.norm(5, 5), 5000).round()})


@pytest.mark.parametrize(
    "observation",
    [
        "(observe (discrete [w (- 1 w) 2]) (codes colour))",
        '(foreach [c colour] (observe (categorical {"red" (- 1 w) "blue" w "white" 2}) c))',
    ],
)
def test_observed_categories_are_checked_by_name(observation):
    source = f"(let [w (sample (beta 1 1))] {observation} w)"
    colour = ["red"] * 30 + ["blue"] * 20 + ["white"] * 10
    [check] = checks_of(fit(source, {"colour": colour}))
    shares = {statistic.name: statistic.observed for statistic in check.statistics}
    expected = {"share of red": 1 / 2, "share of blue": 1 / 3, "share of white": 1 / 6}
    assert shares == pytest.approx(expected)
    assert "share of white" in findings(source, {"colour": colour})


def test_an_observe_under_an_if_is_checked_on_the_runs_that_reach_it():
    source = """(foreach [y ys]
      (if (sample (flip 0.5)) (observe (normal 0 1) y) (observe (normal 4 1) (inc y))))"""
    ys = np.concatenate([quantiles(stats.norm(centre), 40) for centre in (0, 3)])
    checks = checks_of(fit(source, {"ys": ys}))
    assert [c.statistics[0].observed for c in checks] == pytest.approx([0, 4], abs=0.1)
    assert not any(statistic.is_surprising for c in checks for statistic in c.statistics)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("source", "engine", "says"),
    [
        ("nil", "auto", "The program gives no numbers"),
        (
            "(defdist d [m] x :log-prob (- (abs (- x m)))) (observe (d (sample (normal 0 1))) 1)",
            "auto",
            "There is none, because",
        ),
        ("(sample (normal 0 1))", "vi", "nothing to replicate"),
        ("(observe (normal 7 1) (sample (normal 0 1)))", "gibbs", "nothing to replicate"),
        ("(let [x (sample (normal 0 1))] (observe (dirac (* 2 x)) 3) x)", "auto", "is 1.5"),
        ("(foreach 6 [] (sample (discrete [1 2 3])))", "exact", "probability of each value"),
        (
            "(observe (multinomial 9 (sample (dirichlet [1 1 1]))) [2 3 4])",
            "auto",
            "3 observations",
        ),
        ("(foreach 30 [] (observe (log-normal 0 (sample (gamma 900 1))) 2))", "lw", "30 obs"),
    ],
)
def test_unusual_fits_get_a_report(source, engine, says):
    page = Page(fit(source, engine=engine, draws=200))
    assert says in page.text
    assert not [d for name, d in page.attributes if name == "d" and re.search("nan|inf", d)]


def test_a_graph_too_large_to_draw_is_listed():
    source = "[" + "(sample (flip 0.5)) " * 1001 + "]"
    page = Page(fit(source, engine="lw", draws=100))
    assert "too large to lay out" in page.text and "971 other sites" in page.text


def test_of_a_python_model_only_the_function_is_listed():
    @foppl.model
    def coin():
        return foppl.sample("bias", foppl.dist.beta(2, 2))

    text = Page(foppl.infer(coin(), seed=1)).text
    assert "def coin():" in text and "import numpy" not in text


def test_a_graph_from_json_gets_its_check_and_a_flat_program(tmp_path):
    stored = tmp_path / "graph.json"
    stored.write_text(json.dumps(foppl.load(EXAMPLES / "coin.foppl").to_dict()))
    text = Page(foppl.infer(foppl.load(stored), seed=1)).text
    assert "(sample (beta 2 2))" in text and "12 observations; 100% within" in text


def test_each_of_a_thousand_latents_has_a_row_a_density_and_a_trace(wide):
    page = Page(wide)
    subjects = {value for name, value in page.attributes if name == "aria-label"}
    for row in range(1000):
        assert f"effect[{row}]: density" in subjects
        assert f"effect[{row}]: trace of each chain, 1 draw in 4" in subjects
    assert len(page.html) < 5_000_000


def test_past_the_limit_on_elements_short_vectors_come_first(monkeypatch):
    monkeypatch.setattr("foppl.reporting.elements.MAX_ELEMENTS", 12)
    page = Page(fit("(let [a (sample (normal (range 20) 1)) b (sample (normal (range 8) 1))] 1)"))
    folded = page.html[page.html.index("Each element") :]
    assert "b[7]: density" in folded and "a[3]: density" in folded and "a[4]:" not in folded
    assert "and 16 more" in folded


@pytest.mark.parametrize("name", ["missing/fit.html", ".", "model.foppl"])
def test_a_bad_path_is_refused_before_the_model_is_read(tmp_path, name):
    result = CliRunner().invoke(app, ["infer", "absent.foppl", "--report", str(tmp_path / name)])
    assert isinstance(result.exception, foppl.FopplError)
    assert str(tmp_path / name) in result.exception.message and not list(tmp_path.iterdir())


def test_the_command_writes_the_page(tmp_path):
    line = ["infer", str(EXAMPLES / "sprinkler.foppl"), "--report", str(tmp_path / "fit.html")]
    assert CliRunner().invoke(app, line).exit_code == 0
    assert "<h1>sprinkler.foppl</h1>" in (tmp_path / "fit.html").read_text(encoding="utf-8")
