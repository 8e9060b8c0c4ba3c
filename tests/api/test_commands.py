"""The `foppl` command: its formats, streams and exit statuses."""

import io
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from commands import COMMAND, PATIENCE, run_command

import foppl
from foppl import cli
from foppl.runtime.inference import ENGINE_NAMES
from foppl.runtime.jit.library import library

SOURCE = """(let [mu (sample (normal 0 2))]
  (foreach [y ys] (observe (normal mu 1) y))
  mu)"""
DATA = {"ys": [1, 2]}
GRAPH = foppl.compile(SOURCE, DATA)
MODEL = "model.foppl --data data.json"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    library()  # built here if need be, so that no command says that it builds it
    monkeypatch.chdir(tmp_path)
    Path("model.foppl").write_text(SOURCE)
    Path("data.json").write_text(json.dumps(DATA))


@pytest.fixture
def call(monkeypatch):
    """Runs a command line in this process, which saves the imports."""

    def run(line, *arguments):
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as exited:
            patch.setattr(sys, "argv", ["foppl", *line.split(), *arguments])
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            patch.setattr(os, "environ", os.environ.copy())
            cli.main()
        return Outcome(exited.value.code, *(s.buffer.getvalue().decode() for s in streams))

    return run


def test_the_help_names_every_engine(call):
    text = re.sub(r"-\n\s*", "-", call("infer --help").out)
    entry = text.partition("--engine")[2].partition("--draws")[0]
    assert set(ENGINE_NAMES) <= set(re.findall(r"[\w-]+", entry))


def test_compile_prints_each_format(call):
    assert call(f"compile {MODEL}") == (0, str(GRAPH).rstrip("\n") + "\n", "")
    assert json.loads(call(f"compile {MODEL} --format json").out) == GRAPH.to_dict()
    flat = foppl.compile(call(f"compile {MODEL} --format foppl").out)
    assert (len(flat.vertices), len(flat.arcs), list(flat.observed.values())) == (3, 2, [1, 2])


def test_desugar_prints_a_program_with_the_same_meaning(call):
    Path("sugar.foppl").write_text("(foreach 2 [x [1 2]] (when (> x 1) (sample (normal x 1))))")
    core = call("desugar sugar.foppl").out
    assert "foreach" not in core
    assert list(foppl.compile(core).links.values()) == ["(normal 2 1)"]


@pytest.mark.parametrize(
    ("name", "mark"),
    [("g.svg", b"<svg"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")],
)
def test_render_writes_the_format_that_the_name_ends_in(call, name, mark):
    assert call(f"render {MODEL} -o {name}") == (0, "", "")
    assert mark in Path(name).read_bytes()[:400]
    assert sorted(os.listdir()) == sorted(["data.json", "model.foppl", name])


def test_render_prints_svg_of_what_is_asked_for(call):
    Path("chain.foppl").write_text(
        "(let [one (sample (normal 0 1)) two (sample (normal one 1))"
        " far (foreach 5 [] (sample (normal 0 1)))] two)"
    )
    counts = [
        call(f"render chain.foppl {options}").out.count('class="node"')
        for options in ("", "--unrolled", "--only one two")
    ]
    assert counts == [3, 7, 2]


def test_render_takes_a_style(call):
    assert (
        "~" in call(f"render {MODEL}").out and "~" not in call(f"render {MODEL} --style names").out
    )


def test_a_failed_render_leaves_the_old_file(call):
    Path("g.svg").write_text("old")
    assert call("render model.foppl -o g.svg --force").status == 1
    assert Path("g.svg").read_text() == "old"


def test_infer_prints_results_and_remarks_on_separate_streams(call):
    status, out, err = call(f"infer {MODEL} --draws 20 --seed 3")
    assert status == 0
    assert out.startswith(foppl.infer(GRAPH, draws=20, seed=3).summary().text())
    assert "seed 3" in out
    assert "warning" not in out
    assert err.startswith("auto chose nuts: the density is smooth\nwarning: ")


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--chains 2 --warmup 30 --jobs 2", {"chains": 2, "warmup": 30}),
        ("--target-accept 0.6 --max-depth 1", {"target_accept": 0.6, "max_depth": 1}),
        ("--init mu=-1/2", {"init": {"mu": -0.5}}),
        (
            "--engine hmc --step-size 0.1 --leapfrog-steps 3",
            {"engine": "hmc", "step_size": 0.1, "leapfrog_steps": 3},
        ),
        ("--engine gibbs --proposal prior", {"engine": "gibbs", "proposal": "prior"}),
        ("--engine metropolis --proposal-scale 2", {"engine": "metropolis", "proposal_scale": 2}),
    ],
)
def test_infer_prints_the_json_of_the_same_fit_in_python(call, line, options):
    printed = json.loads(call(f"infer {MODEL} --json --draws 30 --seed 2 {line}").out)
    expected = foppl.infer(GRAPH, draws=30, seed=2, **options).to_dict()
    assert printed | {"seconds": None} == expected | {"seconds": None}


def test_init_takes_vectors_and_single_rows(call):
    Path("z.foppl").write_text(
        "(let [z (foreach 2 [] (sample (normal 0 1))) w (sample (beta 1 1))] z)"
    )
    line = "infer z.foppl --json --engine metropolis --proposal-scale 1e-9 --warmup 0 --draws 1"
    for init in (["--init", "z=[3 -4]"], ["--init", "z[0]=3", "--init", "z[1] = -4"]):
        rows = json.loads(call(line, *init).out)["result"]
        assert [row["mean"] for row in rows] == pytest.approx([3, -4])


def test_all_prints_every_row(call):
    Path("many.foppl").write_text("(let [z (foreach 30 [] (sample (flip 0.5)))] (sum z))")
    assert "z[29]" not in call("infer many.foppl --engine lw --draws 10").out
    assert "z[29]" in call("infer many.foppl --engine lw --draws 10 --all").out


def test_data_may_come_from_several_files(call):
    Path("more.json").write_text('{"sd": 3}')
    Path("both.foppl").write_text("(observe (normal 0 sd) (first ys))")
    assert "(normal 0 3)" in call("compile both.foppl --data data.json --data more.json").out


@pytest.mark.parametrize("command", ["compile", "desugar", "render", "infer"])
def test_a_fault_in_a_program_has_its_place_and_a_caret(call, command):
    Path("bad.foppl").write_text("(let [x 1]\r\n\t(sample (normal x 1)]")
    status, out, err = call(f"{command} bad.foppl")
    heading, line, caret, *_ = err.splitlines()
    assert (status, out) == (1, "")
    assert heading.startswith("bad.foppl:2:22: error: ")
    assert line[caret.index("^")] == "]"


@pytest.mark.parametrize("command", ["compile", "desugar", "render", "infer"])
def test_a_fault_in_a_data_file_has_its_place_and_a_caret(call, command):
    Path("data.json").write_text('{"ys":\n  [1, NA]}')
    status, out, err = call(f"{command} {MODEL}")
    heading, line, caret, *_ = err.splitlines()
    assert (status, out) == (1, "")
    assert heading.startswith("data.json:2:7: error: ")
    assert line[caret.index("^") :] == "NA]}"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compile nowhere.foppl", 1, "cannot read nowhere.foppl"),
        ("compile .", 1, "cannot read ."),
        ("compile model.foppl", 1, "unknown name `ys`"),
        (f"render {MODEL} -o nowhere/g.svg", 1, "cannot write nowhere/g.svg"),
        (f"infer {MODEL} --engine exact", 1, "cannot fit `mu`"),
        ("fit model.foppl", 2, "fit"),
        ("compile", 2, "MODEL"),
        (f"compile {MODEL} --format yaml", 2, "yaml"),
        (f"render {MODEL} -o g.gif", 2, ".svg"),
        (f"render {MODEL} g.svg", 2, "-o FILE"),
        (f"infer {MODEL} --engine nut", 2, "did you mean `nuts`"),
        (f"infer {MODEL} --draws many", 2, "--draws"),
        (f"infer {MODEL} --draws 0", 2, "`draws` must be"),
        (f"infer {MODEL} --engine lw --max-depth 3", 2, "does not apply"),
        (f"infer {MODEL} --init mu", 2, "NAME=VALUE"),
        (f"infer {MODEL} --init mu=[1", 2, "NAME=VALUE"),
        (f"infer {MODEL} --init nu=1", 2, "nothing is named `nu`"),
    ],
)
def test_a_fault_is_status_1_and_a_wrong_call_is_status_2(call, line, status, message):
    outcome = call(line)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


def test_help_lists_the_commands(call):
    status, out, _ = call("--help")
    assert status == 0
    assert {"compile", "desugar", "render", "infer"} <= set(out.split())


def test_a_program_or_its_data_may_come_from_standard_input():
    for arguments, stdin in [
        (["-", "--data", "data.json"], SOURCE),
        (["model.foppl", "--data", "-"], json.dumps(DATA)),
    ]:
        finished = run_command("compile", *arguments, "--format", "json", stdin=stdin)
        assert (finished.returncode, json.loads(finished.stdout)) == (0, GRAPH.to_dict())


def test_a_fault_on_standard_input_is_shown_on_a_terminal_that_knows_only_ascii():
    finished = run_command("compile", "-", stdin="(+ 1 σ)", PYTHONIOENCODING="ascii")
    assert finished.returncode == 1
    assert finished.stderr.startswith("<stdin>:1:6: error: unknown name `\\u03c3`")


@pytest.mark.parametrize(
    ("redirection", "status", "err"),
    [
        ("- <&-", 1, "error: cannot read <stdin>: Bad file descriptor\n"),
        (f"{MODEL} >&-", 0, ""),
        (f"{MODEL} 1<data.json", 1, "error: cannot write the output: Bad file descriptor\n"),
    ],
)
def test_a_closed_stream_gives_no_traceback(redirection, status, err):
    shell = ["sh", "-c", f'"$@" compile {redirection}', "sh", *COMMAND]
    finished = subprocess.run(shell, capture_output=True, text=True, timeout=PATIENCE)
    assert (finished.returncode, finished.stderr) == (status, err)


@pytest.mark.parametrize("rows", [1, 3000])
def test_a_closed_pipe_ends_the_command_quietly(rows):
    Path("rows.foppl").write_text(f"(foreach {rows} [] (sample (normal 0 1)))")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [*COMMAND, "compile", "rows.foppl"]
        finished = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, timeout=PATIENCE)
    assert (finished.returncode, finished.stderr) == (0, b"")


def read_terminal(terminal, until):
    shown = b""
    while until not in shown:
        assert select.select([terminal], [], [], PATIENCE)[0], shown
        shown += os.read(terminal, 4096)
    return shown


@pytest.mark.parametrize("engine", ["nuts --step-size 1e-9 --max-depth 30", "gibbs", "trace-mh"])
def test_a_long_fit_shows_progress_and_stops_on_ctrl_c(engine):
    warmup = 1000 if "nuts" in engine else 10**10
    terminal, stderr = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *f"infer {MODEL} --warmup {warmup} --engine {engine}".split()],
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
        # A shell starts its background jobs with this signal ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            read_terminal(terminal, until=b"chain 4")
            process.send_signal(signal.SIGINT)
            cursor_restored = b"\x1b[?25h"
            assert b"Traceback" not in read_terminal(terminal, until=cursor_restored)
            assert (process.wait(PATIENCE), process.stdout.read()) == (130, b"")
        finally:
            process.kill()
            os.close(terminal)
            os.close(stderr)


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("compile", {"numba", "llvmlite", "scipy", "networkx", "rich", "graphviz"}),
        ("infer", {"numba", "scipy", "networkx", "rich", "graphviz"}),
    ],
)
def test_a_command_imports_no_heavy_library_that_it_does_not_need(command, unwanted):
    finished = run_command(command, *MODEL.split(), PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip().split(".")[0] for line in finished.stderr.splitlines()}
    assert finished.returncode == 0
    assert "lark" in imported
    assert not imported & unwanted
