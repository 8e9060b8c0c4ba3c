"""Generated programs through every way of running them, which must all agree.

Each seed runs in a worker process, so a crash or a hang in native code is one more finding.
"""

import argparse
import faulthandler
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

import axis_checks
import density_checks
import engine_checks
import graph_checks
import random_models
from random_plates import assert_loops_agree
from random_programs import random_program

import foppl
from foppl.compiler.export.flat import as_program

SEEDS_A_WORKER = 5000
SECONDS_A_SEED = 120  # nine engines, each of which may draw again for some seconds


def _all_ways(source: str, seed: int) -> bool:
    """The evaluator, the graph, its flat form and the native kernels.

    Where no run is possible, constants in the flat form may show that, and it is then refused.
    """
    graph = foppl.compile(source)
    if is_possible := bool(density_checks.assert_graph_agrees(graph, points=2)):
        graph_checks.assert_same_graph(graph, foppl.compile(as_program(graph)), points=2)
    return is_possible


def _graphs(source: str, seed: int) -> bool:
    """The evaluator and the graph alone, in a fifth of the time."""
    graph = density_checks.graph_of(source)
    return bool(density_checks.assert_graph_agrees(graph, points=2, natively=False))


def _program(seed: int) -> str:
    return random_program(seed, 2 + seed % 2)


def _coordinates(source: str, seed: int) -> bool:
    return bool(density_checks.assert_coordinates_agree(source, centred=bool(seed % 2)))


def _axes(source: str, seed: int) -> bool:
    with axis_checks.rolling_from(8):
        return bool(axis_checks.assert_rolling_agrees(source))


def _arrays(source: str, seed: int) -> bool:
    with axis_checks.rolling_from(4):
        return bool(axis_checks.assert_arrays_have_the_evaluators_density(source))


def _short_rows(seed: int) -> str:
    writers = (
        partial(random_models.random_regression, depth=1),
        random_models.random_axes,
        random_models.random_nests,
        random_models.random_appending,
        random_models.random_chain,
        random_models.random_several,
        random_models.random_series,
    )
    return writers[seed % len(writers)](seed // len(writers), [5, 6])


def _finite(seed: int) -> str:
    return random_models.random_model(seed, True, lengths=[3], depth=2)


def _extreme(seed: int) -> str:
    source = random_models.random_model(seed, lengths=[3, 13], depth=2)
    return random_models.with_extremes(source, seed)


def _auto(source: str, seed: int) -> int:
    return engine_checks.assert_engines_agree(source, seed, ["auto"])


def _engines(source: str, seed: int) -> int:
    return engine_checks.assert_engines_agree(source, seed)


# How to write a program, and a check that gives how many comparisons it could make.
CHECKS: dict[str, tuple[Callable[[int], str], Callable[[str, int], int]]] = {
    "programs": (_program, _all_ways),
    "graphs": (_program, _graphs),
    "arrays": (_short_rows, _arrays),
    "models": (lambda seed: random_models.random_model(seed, depth=2 + seed % 2), _all_ways),
    "twins": (random_models.random_twins, _all_ways),
    "rolled-twins": (lambda seed: random_models.random_twins(seed, [20, 41]), _axes),
    "coordinates": (lambda seed: random_models.random_model(seed, depth=2), _coordinates),
    "sums": (
        lambda seed: random_models.random_model(seed, lengths=[3], depth=2),
        lambda source, _: bool(density_checks.assert_sums_agree(source)),
    ),
    "exact": (_finite, lambda source, _: density_checks.assert_exact_agrees(source)),
    "regressions": (random_models.random_regression, _axes),
    "axes": (random_models.random_axes, _axes),
    "row-latents": (random_models.random_row_latents, _axes),
    "nests": (random_models.random_nests, _axes),
    "appending": (random_models.random_appending, _axes),
    "several": (random_models.random_several, _axes),
    "series": (random_models.random_series, _axes),
    "chains": (random_models.random_chain, _axes),
    "extreme-axes": (
        lambda seed: random_models.with_extremes(random_models.random_axes(seed), seed),
        _axes,
    ),
    "rolled-models": (
        lambda seed: random_models.random_model(seed, lengths=[13, 37], depth=2),
        _axes,
    ),
    "plates": (lambda _: "0", lambda _, seed: assert_loops_agree(seed) or 1),
    "draws": (random_models.random_draws, engine_checks.assert_draws_are_uniform),
    "auto": (random_models.random_small_model, _auto),
    "curves": (random_models.random_curve, _auto),
    "engines": (random_models.random_small_model, _engines),
    "extremes": (_extreme, engine_checks.fits_or_refuses),
    "long-regressions": (lambda seed: random_models.random_regression(seed, [403, 531], 2), _axes),
    "finite-engines": (_finite, _engines),
}


def _run(name: str, seed: int) -> int | str:
    """The number of comparisons, or what went wrong."""
    write, check = CHECKS[name]
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS_A_SEED, exit=True)
    warnings.simplefilter("ignore")
    source = write(seed)
    try:
        return int(check(source, seed))
    except Exception as error:
        # A constant fault may reach a vertex or the result. The checks of rows compare those.
        if (
            isinstance(error, foppl.FopplError)
            and check not in (_axes, _arrays)
            and _is_refused(source)
        ):
            return 0
        return f"{source}\n{traceback.format_exc(-2)}"


def _is_refused(source: str) -> bool:
    try:
        foppl.compile(source)
    except foppl.FopplError:
        return True
    return False


def _outcomes(name: str, seeds: range) -> Iterator[tuple[int, int | str]]:
    while seeds:
        worker = ProcessPoolExecutor(1)
        try:
            for outcome in worker.map(partial(_run, name), seeds[:SEEDS_A_WORKER]):
                yield seeds[0], outcome
                seeds = seeds[1:]
        except BrokenProcessPool:
            yield seeds[0], "crashed or hung"
            seeds = seeds[1:]
        finally:
            worker.shutdown(cancel_futures=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 100], metavar=("FIRST", "STOP"))
    parser.add_argument("--seconds", type=float, default=float("inf"), help="the most for a check")
    options = parser.parse_args()
    failed = False
    for name in options.checks:
        deadline, found = time.monotonic() + options.seconds, []
        for seed, outcome in _outcomes(name, range(*options.seeds)):
            found.append(outcome)
            if isinstance(outcome, str):
                print(f"--- {name}, seed {seed}\n{outcome}", flush=True)
            if time.monotonic() > deadline:
                break
        counts = [outcome for outcome in found if isinstance(outcome, int)]
        failed |= len(counts) < len(found)
        print(
            f"{name}: {len(found):,} seeds, {sum(counts):,} compared,"
            f" {len(found) - len(counts):,} failed",
            flush=True,
        )
    sys.exit(failed)


if __name__ == "__main__":
    main()
