"""Every snippet in the README and the manual, run in order in a folder with the examples."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from commands import PATIENCE

import foppl
from foppl.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NOT_RUN = ("text", "json", "bash")  # `bash` marks the commands that install and test
BENCHMARK = re.compile(r"^.*\bbenchmarks/.*\n", re.MULTILINE)
NEEDS_NO_SHELL = re.compile(r"foppl [^|<>$&;*#`]*")
PRELUDE = 'foppl() { "$PYTHON" -m foppl "$@"; }\npython() { "$PYTHON" "$@"; }\n'


def run_shell(text, *_):
    """Plain commands run in this process, which saves a second each."""
    text = BENCHMARK.sub("", text.replace("\\\n", " "))
    if all(map(NEEDS_NO_SHELL.fullmatch, text.splitlines())):
        for line in text.splitlines():
            ran = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
            assert ran.exit_code == 0, f"{line}\n{ran.output}"
        return
    command = ["bash", "-e", "-o", "pipefail", "-c", PRELUDE + text]
    environment = os.environ | {"PYTHON": sys.executable}
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, timeout=PATIENCE, check=True)


def run_python(text, line, names):
    """From a file, since a Python model reads its own source."""
    path = Path(f"line_{line}.py").resolve()
    path.write_text(text, encoding="utf-8")
    exec(compile(text, path, "exec"), names)


def run_foppl(text, *_):
    foppl.infer(foppl.compile(text), draws=20, seed=1)


RUNNERS = {"sh": run_shell, "python": run_python, "clojure": run_foppl}


@pytest.mark.filterwarnings("ignore:::arviz")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        indent, language, body = block.groups()
        assert language in (*RUNNERS, *NOT_RUN, ""), "it would not be run"
        line = text.count("\n", 0, block.start()) + 1
        print(f"{page.name}:{line}")
        if language in RUNNERS:
            RUNNERS[language](re.sub(f"(?m)^{indent}", "", body), line, names)


def test_the_api_reference_is_that_of_the_docstrings():
    page = runpy.run_path(ROOT / "docs" / "make_api.py")["page"]()
    written = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert written == page, "run `python docs/make_api.py`"
