"""Slips that users make, none of which may cost a file or pass in silence."""

from pathlib import Path

import numpy as np
import pandas
import polars
import pytest
from click.testing import CliRunner

import foppl
from foppl.cli import app
from foppl.cli.options import assignments

MODEL = "; mine\n(let [m (sample (normal 0 1))] (observe (normal m 1) y) m)"
TABLE = "y\n1\n2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows):
    Path("t.csv").write_text("\n".join(rows.split()))
    return "t.csv"


def warnings(source, data=None):
    return "\n".join(foppl.compile(source, data).warnings)


@pytest.mark.parametrize(
    "command",
    [
        "infer m.csv --data d.svg -o m.csv",
        "infer m.txt --data d.svg --report m.txt",
        "infer m.txt --data d.svg --report ./d.svg",
        "simulate m.csv --data d.svg -o m.csv",
        "render m.txt --data d.svg -o d.svg",
        "render m.dot --data d.svg -o m.dot",
    ],
)
def test_no_command_writes_over_an_input(command):
    files = dict.fromkeys(["m.csv", "m.txt", "m.dot"], MODEL) | {"d.svg": TABLE}
    for name, text in files.items():
        Path(name).write_text(text)
    assert "is an input" in str(CliRunner().invoke(app, command.split()).exception)
    assert {name: Path(name).read_text() for name in files} == files


def test_the_prompt_writes_over_no_input():
    Path("m.dot").write_text(MODEL)
    Path("t.csv").write_text(TABLE)
    Path("link").symlink_to("t.csv")
    lines = ["save t.csv", "save link", "save m.dot", "render -o m.dot", "report m.dot"]
    lines += ["infer --report m.dot", "reset", "save t.csv"]
    result = CliRunner().invoke(app, ["repl", "m.dot", "--data", "t.csv"], input="\n".join(lines))
    assert result.stderr.count("is an input") == 7
    assert (Path("m.dot").read_text(), Path("t.csv").read_text()) == (MODEL, TABLE)


@pytest.mark.parametrize("test", ["(if t 1 2)", "(when [0 1] t)", "(or (* 2 t) 2)", "(and t 1)"])
def test_a_column_as_a_test(test):
    with pytest.raises(foppl.FopplError, match="where"):
        foppl.compile(test, {"t": [0, 1, 0]})


def test_other_vectors_as_tests():
    assert foppl.run("[(if [2 3] 1 2) (if [] 1 2) (nil? y)]", {"y": [1, 2]}).value == [1, 1, False]


def test_where_fits_both_arms():
    source = """(let [a (sample (normal 0 1)) b (sample (normal 0 1))]
                  (observe (normal (where t a b) 1) y) [a b])"""
    graph = foppl.compile(source, {"t": [0, 1, 0, 1], "y": [-3, 6, -3, 6]})
    assert not graph.warnings
    assert foppl.infer(graph, seed=1).result.mean((0, 1)) == pytest.approx([4, -2], abs=0.06)


@pytest.mark.parametrize("text", ["a=1,5", "a=1 5", "a=", "a=(sample (normal 0 1))", "a=b", "1"])
def test_a_value_is_one_constant(text):
    with pytest.raises(foppl.FopplError, match="NAME=VALUE"):
        assignments([text])


def test_values_that_are_constant():
    assert assignments(["a=1.5", "z[=1]=[1,5]", "b=(/ 1 4)"]) == {
        "a": 1.5,
        "z[=1]": [1, 5],
        "b": 0.25,
    }


@pytest.mark.parametrize(
    ("cells", "value", "warns"),
    [
        ("Yes No", '"maybe"', True),
        ("Yes No", '"No"', False),
        ("Yes No", "nil", False),
        ("1 2 low", '"low"', False),
    ],
)
def test_a_value_that_a_column_never_holds(cells, value, warns):
    found = warnings(f"(for [v s] (if (= v {value}) 1 2))", table(f"s {cells}"))
    assert found.count("never equals") == warns


@pytest.mark.parametrize("test", ["(for [v s] (= v {}))", "(not= {} s)"])
@pytest.mark.parametrize(
    ("cells", "value"),
    [
        *[("Yes No", value) for value in ('"yes"', ":Yes", ":maybe", "true", "1")],
        ("TRUE FALSE", '"TRUE"'),
        ("0 1", '"1"'),
    ],
)
def test_a_value_of_another_kind_or_spelling_than_the_cells(test, cells, value):
    with pytest.raises(foppl.FopplError, match=r"never equals|which is not"):
        foppl.compile(test.format(value), table(f"s {cells}"))


def test_a_frame_times_a_random_vector():
    @foppl.model
    def line(X):
        b = foppl.sample("b", foppl.dist.normal(np.zeros(2), 1))
        foppl.observe("y", foppl.dist.normal(X @ b + 1, 1), [1, 2, 3])

    X = np.array([[1.5, 2], [3, 4], [5, 7]])
    expected = foppl.infer(line(X), seed=1)["b"]
    for frame in (pandas.DataFrame(X, columns=["u", "v"]), polars.DataFrame(X)):
        assert foppl.infer(line(frame), seed=1)["b"].mean((0, 1)) == pytest.approx(
            expected.mean((0, 1)), abs=0.06
        )


@pytest.mark.parametrize("operator", ["mul", "add", "truediv", "pow", "lt", "matmul"])
@pytest.mark.parametrize("cells", [[1, 2], [1.5, 2.5]])
def test_polars_on_the_left(operator, cells):
    @foppl.model
    def line(x):
        return getattr(x, f"__{operator}__")(foppl.sample("a", foppl.dist.normal(0, 1)))

    with pytest.raises(foppl.FopplError, match="to_numpy"):
        line(polars.Series(cells))


def test_observing_a_function_of_a_column_with_gaps():
    source = "(observe (normal 0 1) (foreach [y y] (if (nil? y) nil (log y))))"
    run = foppl.run(source, {"y": [1, None, np.e]})
    assert run.value[::2] == [0, 1] and len(run.choices) == 1


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("(normal (x + 1) 1)", "(+ x 1)"),
        ("(2 * (exp x))", "(* 2 (exp x))"),
        ("(observe 2 (normal x 1))", "swapped"),
        ("(observe [2 3] (normal [x x] 1))", "swapped"),
        ("(observe (= x 1) true)", "dirac"),
    ],
)
def test_hints(form, words):
    with pytest.raises(foppl.FopplError) as raised:
        foppl.compile(f"(let [x (sample (normal 0 1))] {form})")
    assert words in str(raised.value)


def test_observing_nothing():
    assert "nothing was observed" in warnings("(observe (normal 0 1) [])")
    assert not warnings("(foreach [y [[] [1]]] (observe (normal 0 1) y))")


def test_warnings_name_rows_by_label():
    source = "(let [effect (foreach [_ (levels s)] (sample (normal 0 1)))] effect)"
    graph = foppl.compile(source, {"s": ["york"]})
    found = foppl.infer(graph, "metropolis", draws=20, seed=1).warnings
    assert "`effect[york]`" in found[-1]
