"""Setting the engines side by side."""

import json
import re
import xml.etree.ElementTree as ElementTree

import pytest
from click.testing import CliRunner

import foppl
from foppl.cli import app
from foppl.comparing.agreement import differences
from foppl.compiler.graph.view import UnrolledView
from foppl.runtime.engines import ENGINES

CONJUGATE = "(let [mu (sample (normal 0 1))] (observe (normal mu 1) 3) mu)"
# The posterior correlation is -0.99, so a mean-field fit has a seventh of the true sds.
RIDGE = "(let [a (sample (normal 0 1)) b (sample (normal 0 1))] (observe (normal (+ a b) 0.1) 1))"


def row(mean, sd=1.0, mcse=0.02, width=4.0):
    return {"mean": mean, "sd": sd, "mcse": mcse, "q2.5": mean, "q97.5": mean + width}


@pytest.mark.parametrize(
    ("answer", "reference", "fields"),
    [
        (row(0.08), row(0), []),
        (row(0.2), row(0), ["mean"]),
        (row(0.2, mcse=0.08), row(0), []),
        (row(1, mcse=0.9), row(0), ["mean"]),  # a chain that hardly moves
        (row(0, sd=0.5, width=2), row(0), ["sd"]),
        (row(0, sd=30), row(0), []),  # a heavy tail
        (row(0.02, sd=0.14, width=0), row(0.03, sd=0.17, width=1), []),  # a rare event
        (row(0.3, 0, 0, 0), row(0.1 + 0.2, 1e-17, 0, 0), []),
        (row(1, 0, 0, 0), row(0, 0, 0, 0), ["mean"]),
    ],
)
def test_what_counts_as_a_difference(answer, reference, fields):
    assert [difference.field for difference in differences(answer, reference, 1)] == fields


def test_every_engine_is_fitted_or_left_out_with_a_reason():
    comparison = foppl.compare(foppl.compile(CONJUGATE), seed=1, draws=1000, warmup=100)
    assert list(comparison.left_out) == ["exact"] and "continuous" in comparison.left_out["exact"]
    assert set(comparison.answers) == set(ENGINES) - {"exact"} and comparison.reference == "nuts"
    for answer in comparison.answers.values():
        [mu] = answer.rows
        assert mu["mean"] == pytest.approx(1.5, abs=5 * mu["mcse"]) and answer.seconds > 0
    assert comparison.disagreements == {} and "!" not in comparison.text()


def test_a_wrong_engine_is_marked_and_is_not_the_reference():
    comparison = foppl.compare(foppl.compile(RIDGE), ["vi", "nuts", "hmc"], seed=1)
    assert comparison.reference == "nuts" and comparison.disagreements == {"vi": ["a", "b"]}
    text = comparison.text()
    marked = [float(cell) for cell in re.findall(r"([\d.]+)!", text)]
    assert marked == pytest.approx([101**-0.5] * 2, rel=0.15)
    assert "! vi differs from nuts in 2 of 3 rows" in text and "hmc agrees with nuts" in text
    cells = ElementTree.fromstring(comparison._repr_html_()).iter("td")
    assert [float(cell.text[:-1]) for cell in cells if cell.get("style")] == marked


def test_an_exact_answer_is_the_reference():
    comparison = foppl.compare(foppl.compile("(sample (flip 0.3))"), ["gibbs", "exact"], seed=1)
    assert comparison.reference == "exact"
    assert comparison.answers["exact"].rows[0]["mean"] == pytest.approx(0.3)


def test_a_long_table_still_shows_where_an_engine_is_wrong():
    graph = foppl.compile(f"(let [easy (foreach 40 [] (sample (normal 0 1)))] {RIDGE} easy)")
    text = foppl.compare(graph, ["nuts", "vi"], seed=1).text()
    assert re.search(r"(?m)^[ab] .*!$", text) and "… and 31 more" in text


def test_slow_engines_are_left_out():
    source = """(let [mu (sample (normal 0 1))]
      (foreach [i (range 2000)] (observe (cauchy mu 1) (sin i))))"""
    graph = foppl.compile(source)
    comparison = foppl.compare(
        graph, ["nuts", "trace-lw", "trace-mh"], draws=1000, limit=20, seed=1
    )
    assert list(comparison.answers) == ["nuts"]
    assert all("plain Python" in comparison.left_out[name] for name in ("trace-lw", "trace-mh"))
    with pytest.raises(foppl.FopplError, match=r"stopped at the --limit of 0\.01 s"):
        foppl.compare(graph, "gibbs", warmup=10**9, limit=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engines": ["nuts", "gibs"]}, "did you mean `gibbs`"),
        ({"engines": ["exact"]}, "cannot fit `mu`"),
        ({"limit": 0}, "positive number"),
        ({"draws": 0}, "`draws` must be"),
    ],
)
def test_a_wrong_call_is_refused(options, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.compare(foppl.compile(CONJUGATE), **options)


def test_the_command_prints_a_table_or_json(tmp_path):
    (tmp_path / "ridge.foppl").write_text(RIDGE)
    line = ["compare", str(tmp_path / "ridge.foppl"), "--seed=1", "--engine=nuts", "--engine=vi"]
    table = CliRunner().invoke(app, [*line, "--engine=exact"])
    assert table.stdout.split()[:3] == ["mean", "nuts", "vi"] and "\x1b" not in table.stdout
    assert "least ESS" in table.stdout and "left out exact: it cannot fit `a`" in table.stdout
    assert "warning: vi: the approximation is poor" in table.stderr
    engines = json.loads(CliRunner().invoke(app, [*line, "--json"]).stdout)["engines"]
    assert [(e["engine"], e["differs"]) for e in engines] == [("nuts", []), ("vi", ["a", "b"])]


def test_a_long_table_is_not_unrolled(monkeypatch):
    monkeypatch.delattr(UnrolledView, "_unrolled")
    source = "(let [mu (sample (normal 0 1))] (observe (normal mu 1) y) mu)"
    graph = foppl.compile(source, data={"y": [1, 3] * 500})
    comparison = foppl.compare(graph, ["nuts", "trace-lw"], seed=1, limit=30)
    assert comparison.answers["nuts"].rows[0]["mean"] == pytest.approx(2000 / 1001, abs=0.01)
    assert "plain Python" in comparison.left_out["trace-lw"]
