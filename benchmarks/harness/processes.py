"""Fresh processes, timed from outside."""

import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from harness.cases import Data
from harness.jobs import Fit, Job

FOPPL = (sys.executable, "-m", "foppl")
_SCRIPTS = Path(__file__).resolve().parents[1]
_PROBES = {
    "stan": "import cmdstanpy; cmdstanpy.cmdstan_path()",
    "nutpie": "import nutpie, pymc",
    "numpyro": "import numpyro",
    "jags": "import pyjags",
}
PEERS = tuple(_PROBES)
_Result = TypeVar("_Result")


class ProcessFailed(Exception):
    pass


class Outcome(NamedTuple):
    fits: list[Fit]  # fewer than the seeds, if time ran out
    process_seconds: float | None = None  # from the start of the process to the first fit's end
    seconds_after_imports: float | None = None  # the part of those that compiles and samples


def pin_to_one_core() -> None:
    """Child processes inherit both the core and the limit on threads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to a core; only threads are limited.")
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"


def installed(peers: Sequence[str], python: str) -> list[str]:
    """Those of the peers that this Python has. The others are named."""
    found = []
    for peer in peers:
        if subprocess.run([python, "-c", _PROBES[peer]], capture_output=True).returncode == 0:
            found.append(peer)
        else:
            print(f"Skipping {peer}, which is not installed for {python}.")
    return found


def run(
    command: Sequence[str | Path],
    limit: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """The standard output of a command that can import the harness."""
    paths = os.pathsep.join(filter(None, [str(_SCRIPTS), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": paths, "JAX_PLATFORMS": "cpu", **(environment or {})}
    done = subprocess.run(command, env=variables, timeout=limit, capture_output=True, text=True)
    if done.returncode:
        raise ProcessFailed(f"exit status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


def seconds_to_run(command: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def run_job(job: Job, python: str, limit: float | None = None) -> Outcome:
    """The job meets its model for the first time, as the folder that it compiles in is new."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps(job))
        environment = _private_cache(python, folder) if job.sampler == "nutpie" else {}
        start = time.time()
        with suppress(subprocess.TimeoutExpired):
            run([python, "-m", "harness.worker", folder], limit, environment)
        saved = [pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.fit"))]
    if not saved:
        return Outcome([])
    _, imported, finished = saved[0]
    return Outcome([fit for fit, _, _ in saved], finished - start, finished - imported)


def _private_cache(python: str, folder: Path) -> dict[str, str]:
    """Point PyTensor at a copy of a cache that has seen only an unrelated model."""
    copy = shutil.copytree(_primed_cache(python).name, folder / "pytensor")
    return {"PYTENSOR_FLAGS": f"base_compiledir={copy}"}


@cache
def _primed_cache(python: str) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory()
    command = [python, "-c", "from harness.samplers.nutpie import prime; prime()"]
    run(command, environment={"PYTENSOR_FLAGS": f"base_compiledir={folder.name}"})
    return folder


def compile_samplers() -> None:
    """foppl compiles its samplers once for each computer, which no timing should include."""
    model = "(let [x (sample (normal 0 1))] (observe (normal x 1) 1) x)"
    run([sys.executable, "-c", f"import foppl; foppl.infer(foppl.compile({model!r}))"])


def command_seconds(job: Job) -> float:
    """The median seconds of `foppl infer`, from the start of the process to its summary."""
    with data_file(job.data) as data:
        options = [f"--{name}={value}" for name, value in job.foppl_options().items()]
        command = [*FOPPL, "infer", job.case.model, "--data", data, *options]
        return median(seconds_to_run([*command, f"--seed={seed}"]) for seed in job.seeds)


@contextmanager
def data_file(data: Data) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.json")
        path.write_text(json.dumps(data))
        yield path


def in_fresh_process(function: Callable[..., _Result], *arguments: object) -> _Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_a_unit / 1e6
