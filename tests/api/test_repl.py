"""The prompt: what typed forms make of the model, its commands, its keys and its demo."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from prompt_toolkit.application import create_app_session
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput
from scipy import stats

import foppl
from foppl import fitting
from foppl.cli import app
from foppl.compiler.graph.view import UnrolledView
from foppl.repl import lessons, loop
from foppl.repl.commands import Commands
from foppl.repl.keyboard import typed
from foppl.repl.session import Session

MU = "(def mu (sample (normal 0 1)))"
ENTER, CTRL_C, CTRL_D = "\r", "\x03", "\x04"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOPPL_HISTORY", str(tmp_path / "history"))


def pipe(*lines, arguments=()):
    text = "\n".join(lines)
    return CliRunner().invoke(app, ["repl", *arguments], input=text, catch_exceptions=False)


def mean_after(*lines):
    """Of the first row of the fit."""
    result = pipe(*lines, "infer --json --seed 1")
    assert result.exit_code == 0, result.stderr
    fit = json.loads(result.stdout.splitlines()[-1])
    return pytest.approx((fit["result"] + fit["latent"])[0]["mean"], abs=0.07)


def test_constants_print_as_foppl():
    lines = ["(+ 1", "; a ) comment", "  2) [1/2 :a nil]", '{:s "(', '"}', "(range 25)"]
    *short, long = pipe(*lines).stdout.splitlines()
    assert short == ["3", "[0.5 :a nil]", '{:s "(\\n"}'] and long.endswith("18 19 … 5 more]")


def test_an_improper_prior_does_not_stop_the_prompt():
    assert mean_after("(def mu (sample (flat)))", "(observe (normal mu 1) 3)", "(* 2 mu)") == 6


def test_observations_accumulate():
    assert mean_after(MU, "(observe (normal mu 1) 3)") == 1.5
    assert mean_after(MU, "(observe (normal mu 1) 3)", "(* 2 mu)", "(observe (normal mu 1) 3)") == 4


def test_a_result_that_observes_is_not_lost_to_the_next_one():
    noisy = "(let [z (sample (normal mu 1))] (observe (normal z 1) 3) z)"
    assert mean_after(MU, noisy) == 2
    assert mean_after(MU, noisy, "mu") == 1
    Path("model.foppl").write_text(f"{MU} (do (see 3) mu) (defn see [y] (observe (normal mu 1) y))")
    assert mean_after("load model.foppl", "(- mu)") == -1.5


def test_a_whole_model_replaces_the_one_before_and_a_constant_does_not():
    model = "(let [mu (sample (normal 0 1))] (observe (normal mu 1) {}) mu)"
    assert mean_after(model.format(3), model.format(-3), "(+ 1 2)") == -1.5
    assert pipe(model.format(3), model.format(-3)).stdout.endswith("1 latent and 1 observation\n")


def test_a_new_definition_reaches_all_that_used_the_old_one():
    lines = ["(def mu 0)", "(def twice (* 2 mu))", "(observe (normal twice 2) 6)", "(def centre 1)"]
    assert mean_after(*lines, "(def mu (sample (normal centre 1)))") == 2


def test_undo_takes_back_a_change():
    assert mean_after(MU, "(observe (normal mu 1) 3)", "(observe (normal mu 1) 90)", "undo") == 1.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(def mu (sample (normal 0 -1)))", "error"),
        ("(observe (normal nu 1) 3)", "unknown name `nu`"),
        ("(let [x 1)", "cannot close"),
        ("(def)", "needs a name"),
        ("infre", "did you mean `infer`"),
        ("infer --draws many", "--draws"),
        ("infer --engine exact", "cannot fit"),
        ("plot", "type `infer` first"),
        ("load absent.foppl", "cannot read"),
        ("data -", "name a file"),
        ('save "open', "never closed"),
        ("demo nothing", "the demos are"),
    ],
)
def test_an_error_changes_nothing_and_the_session_goes_on(line, message):
    result = pipe(MU, line, "show")
    assert message in result.stderr and result.exit_code == 1
    assert result.stdout.splitlines()[1:] == [f"  1 | {MU}", "  2 | nil"]


def test_input_that_ends_inside_a_form_is_an_error():
    result = pipe("(+ 1", "2")
    assert "never closed" in result.stderr and result.exit_code == 1


def test_a_fit_is_not_shown_once_the_model_has_changed():
    result = pipe(
        MU, "infer", "(+ 1 2)", "plot mu", "(observe (normal mu 1) 3)", "plot", "quit", "x"
    )
    assert result.stdout.count("mu: mean") == 1
    assert result.stderr.endswith("has changed since its fit\n  hint: type `infer` again\n")


def test_data_files_and_the_commands_that_write_files():
    Path("my data.csv").write_text("y\n1\n2\n")
    lines = ['data "my data.csv"', "y", MU, "(observe (normal mu 1) y)", "infer", "report fit.html"]
    result = pipe(*lines, "render -o graph.svg", "save model.foppl ; for later")
    assert result.exit_code == 0 and result.stdout.startswith("the data gives: y\n[1 2]\n")
    assert "<svg" in Path("graph.svg").read_text("utf-8") and Path("fit.html").exists()
    assert foppl.load("model.foppl", "my data.csv").observed == {"y[0]": 1, "y[1]": 2}
    opened = pipe("compile", arguments=["model.foppl", "--data", "my data.csv"])
    assert "y[1]" in opened.stdout


def test_a_graph_from_json_can_be_loaded():
    Path("graph.json").write_text(json.dumps(foppl.compile(f"{MU} mu").to_dict()))
    assert mean_after("load graph.json") == 0


def test_simulate_draws_the_observations_afresh():
    lines = [MU, "(observe (normal mu 0.001) 3)", "simulate --set mu=-7 --json"]
    [drawn] = json.loads(pipe(*lines).stdout.splitlines()[-1])["observed"]
    assert drawn["mean"] == pytest.approx(-7, abs=0.01)


def test_a_defined_name_hides_a_command_unless_it_has_a_colon():
    lines = pipe("(def data [1 2])", "data", ":data").stdout.splitlines()
    assert lines[1] == "[1 2]" and lines[2].startswith("there is no data")


def keys(text):
    with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
        keyboard.send_text(text + CTRL_D)
        return list(typed(Commands(Session())))


def test_enter_waits_for_the_last_bracket_and_ctrl_c_drops_the_input():
    assert keys(f"(+ 1{ENTER}2){ENTER}(oops{CTRL_C}show{ENTER}") == ["(+ 1\n  2)", "show"]


def test_history_keeps_whole_forms_for_the_next_session():
    keys(f"(+ 1{ENTER}2){ENTER}")
    assert list(FileHistory("history").load_history_strings()) == ["(+ 1\n  2)"]


def test_ctrl_c_in_a_fit_returns_to_the_prompt(monkeypatch, capsys):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "infer", interrupted)
    with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        keyboard.send_text(ENTER.join([MU, "infer", "(+ 20 22)", CTRL_D]))
        assert loop.converse(None, []) == 0
    printed = capsys.readouterr()
    assert printed.out.endswith("42\n") and "interrupted" in printed.err


def grid_moments(log_density, *axes):
    points = np.meshgrid(*axes, indexing="ij")
    weights = np.exp(log_density(*(x[..., None] for x in points)))
    means = [np.average(x, weights=weights) for x in points]
    variances = [
        np.average((x - m) ** 2, weights=weights) for x, m in zip(points, means, strict=True)
    ]
    return np.column_stack([means, np.sqrt(variances)])


def test_the_exact_answers_of_the_demo_are_those_of_a_grid():
    def coin(bias):
        return stats.beta.logpdf(bias, 2, 2)[..., 0] + stats.bernoulli.logpmf(
            lessons.TOSSES, bias
        ).sum(-1)

    def weighings(mu, variance):
        prior = stats.invgamma.logpdf(variance, 3, scale=4) + stats.norm.logpdf(
            mu, 50, 2 * variance**0.5
        )
        return prior[..., 0] + stats.norm.logpdf(lessons.GRAMS, mu, variance**0.5).sum(-1)

    def sales(intercept, slope, noise):
        prior = -((intercept / 100) ** 2 + (slope / 10) ** 2 + (noise / 20) ** 2) / 2
        line = intercept + slope * lessons.HEAT
        return prior[..., 0] + stats.norm.logpdf(lessons.SALES, line, noise).sum(-1)

    grids = {
        "coin": grid_moments(coin, np.linspace(0.001, 0.999, 500)),
        "mean-and-variance": grid_moments(
            weighings, np.arange(45, 57, 0.1), np.arange(0.1, 40, 0.05)
        ),
        "regression": grid_moments(
            sales, np.arange(-130, 50, 2.0), np.arange(2, 9.5, 0.09), np.arange(2, 30, 0.5)
        ),
    }
    for name, expected in grids.items():
        assert np.array(list(lessons.LESSONS[name].solve().values())) == pytest.approx(
            expected, rel=2e-3
        )


def test_the_demo_finds_the_samplers_right_and_vi_too_narrow():
    result = pipe("demo")
    assert result.exit_code == 0 and result.stdout.count("nuts, hmc, gibbs, metropolis") == 3
    assert result.stdout.count("! vi differs from exact") == 1


def test_a_long_table_is_not_unrolled(monkeypatch):
    monkeypatch.delattr(UnrolledView, "_unrolled")
    Path("rows.csv").write_text("y\n" + "1\n3\n" * 500)
    result = pipe("data rows.csv", MU, "(observe (normal mu 1) y)", "(def z 1)", "infer --seed 1")
    assert result.exit_code == 0, result.stderr
    assert "the model has 1 latent and 1,000 observations" in result.stdout
