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

SECONDS_A_SEED = 120  # nine engines, each of which may draw again for some seconds


def _all_ways(source: str, seed: int) -> bool:
    """The evaluator, the graph, its flat form and the native kernels."""
    graph_checks.assert_flat_round_trip(source, points=2)
    return bool(density_checks.assert_densities_agree(source, points=2))


def _coordinates(source: str, seed: int) -> bool:
    return bool(density_checks.assert_coordinates_agree(source, centred=bool(seed % 2)))


def _axes(source: str, seed: int) -> bool:
    with axis_checks.rolling_from(8):
        return bool(axis_checks.assert_rolling_agrees(source))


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
    "programs": (lambda seed: random_program(seed, 2 + seed % 2), _all_ways),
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
        try:
            foppl.compile(source)
        except foppl.FopplError:
            if check is not _axes:  # which compares the errors too
                return 0  # a constant fault reaches a vertex or the result
        return int(check(source, seed))
    except Exception:
        return f"{source}\n{traceback.format_exc(-2)}"


def _outcomes(name: str, seeds: Iterator[int]) -> Iterator[tuple[int, int | str]]:
    with ProcessPoolExecutor(1) as worker:
        for seed in seeds:
            try:
                yield seed, worker.submit(_run, name, seed).result()
            except BrokenProcessPool:
                yield seed, "crashed or hung"
                yield from _outcomes(name, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 100], metavar=("FIRST", "STOP"))
    parser.add_argument("--seconds", type=float, default=float("inf"), help="the most for a check")
    options = parser.parse_args()
    failed = False
    for name in options.checks:
        deadline, found = time.monotonic() + options.seconds, []
        for seed, outcome in _outcomes(name, iter(range(*options.seeds))):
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
