"""What is done with the fuzzer's bytes, and the texts that it starts from."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import foppl
from foppl.cli.options import assignments
from foppl.compiler.export import flat, formats, restoring  # noqa: F401, to be instrumented
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.data import parsing, sheets, totals  # noqa: F401
from foppl.fitting import infer
from foppl.runtime.inference import ENGINE_NAMES
from foppl.runtime.settings import TUNING
from foppl.simulating import simulate

EXAMPLES = Path(__file__).parents[1] / "examples"
SCRATCH = tempfile.TemporaryDirectory()
USES_OF_DATA = (
    "[x y]",
    "(observe (normal (* (sample (normal 0 1)) x) 1) y)",
    "(get (sample (normal (repeat (count (levels x)) 0) 1)) (codes x))",
)
SMALL_PROGRAMS = (
    "(let [[a & b] (sample (dirichlet [1 2 3])) z (sample (flip a))]"
    ' (when z (factor -1/3)) {:a (if z "yes" a) #_c [1] ##Inf})',
    "(for [x (range 3) :when (odd? x) :let [y (sample (poisson x))]] (cond y 1 :else nil))",
    '(def g ["a" "b"]) (observe (normal (get (sample (normal [0 0] 1)) (codes g)) 1) [1 nil])',
    "(defdist d [s] x :support [0 s] :log-prob (- x) :draw (sample (beta s 1))) (sample (d 2))",
)
FITTED = foppl.compile(
    "(let [m (sample (normal 0 1)) w (sample (dirichlet [1 1])) z (sample (repeat 2 (discrete w)))]"
    " (observe (normal (+ m z) 1) 1) m)"
)
COUNTS = {
    "draws": 5,
    "warmup": 5,
    "chains": 1,
    "jobs": 1,
    "max_depth": None,
    "leapfrog_steps": None,
}


def _file(name: str, content: bytes) -> Path:
    path = Path(SCRATCH.name, name)
    path.write_bytes(content)
    return path


def _show(graph: foppl.Graph) -> None:
    json.dumps([str(graph), graph.to_dict(), graph.labels, flat.as_program(graph)])


def source(content: bytes) -> None:
    _show(foppl.load(_file("model.foppl", content)))


def data(content: bytes) -> None:
    """The first byte chooses among a graph, and a table or an object with each use of it."""
    kind = content[0] % 7 if content else 0
    if kind == 6:
        _show(foppl.load(_file("graph.json", content[1:])))
    else:
        path = _file("data.json" if kind > 2 else "data.csv", content[1:])
        _show(foppl.compile(USES_OF_DATA[kind % 3], path))


def options(content: bytes) -> None:
    """An engine or `simulate`, then a line for each `option JSON` or `NAME=VALUE`."""
    engine, *lines = content.decode(errors="surrogateescape").split("\n")
    given, texts = {"seed": 1, **COUNTS}, []
    for line in lines:
        name, _, text = line.partition(" ")
        if name not in ("seed", *COUNTS, *TUNING):
            texts.append(line)
            continue
        try:
            given[name] = value = json.loads(text)
        except (ValueError, RecursionError):
            given[name] = value = text
        if name in COUNTS and (value is None or (isinstance(value, int) and 8 < value <= 10**10)):
            return  # legal, but slow
    given["init"] = assignments(texts) or given.get("init")
    if engine == "simulate":
        simulate(FITTED, set=given["init"], draws=given["draws"], seed=given["seed"]).text()
    else:
        infer(FITTED, engine, **given).text()


def _examples(pattern: str) -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(EXAMPLES.glob(pattern))]


def source_seeds() -> Iterator[str]:
    yield from (*_examples("*.foppl"), *SMALL_PROGRAMS)
    for name, builtin in BUILTINS.items():
        for args in (["x", "1", "2"], ["[[2 1] [1 x]]", "[x 1]", "0"]):
            given = " ".join(args[: builtin.min_args or 2])
            yield f"(let [x (sample (gamma 1 1))] ({name} {given}))"


def data_seeds() -> Iterator[str]:
    tables = [
        'x,y\n1.5,2\n"-1e3",NA\n',
        "x;y\r\n1,5;true\r\n2;\r\n",
        "X\ty\na\t1\n2020-01-01\t5%\n",
    ]
    objects = ['{"x": [1, 2.5], "y": [null, true]}', '{"x": ["a", "b"], "y": {"k": [[1], []]}}']
    for use in range(3):
        yield from (chr(use) + text for text in (*tables, *_examples("*.csv")))
        yield from (chr(use + 3) + text for text in (*objects, *_examples("*.json")))
    for program in SMALL_PROGRAMS:
        yield chr(6) + json.dumps(foppl.compile(program).to_dict())


def option_seeds() -> Iterator[str]:
    for engine in (*ENGINE_NAMES, "simulate"):
        yield f"{engine}\ndraws 3\nwarmup 0\nchains 2\nseed 7"
        yield f"{engine}\nm=-2.5e3\nw=[0.5 1/2]\nz[0]=1"
        yield engine + '\ninit {"m": 1e9, "z": [true, 0], "w[0]": null}'
    yield "nuts\ntarget_accept 0.9\nmax_depth 3"
    yield "hmc\nstep_size 1e-3\nleapfrog_steps 2"
    yield "gibbs\nproposal prior"
    yield "metropolis\nproposal_scale 1e30"


TARGETS = {
    "source": (source, source_seeds),
    "data": (data, data_seeds),
    "options": (options, option_seeds),
}
