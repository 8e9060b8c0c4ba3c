"""Likelihood weighting against the same thing vectorised by hand in NumPy.

The NumPy versions stop at the evidence, while foppl also stores and resamples its particles.
"""

from argparse import Namespace
from collections.abc import Callable
from math import lgamma
from statistics import median
from time import perf_counter

import numpy as np
from numpy.random import Generator

import foppl
from classic.simulators import CLASSIC
from harness.cases import Data
from harness.tables import Table
from scale.simulators import SCALED

LogWeights = Callable[[Data, Generator, int], np.ndarray]


def _normal_log_density(y: float, mean: np.ndarray, sd: float) -> np.ndarray:
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def _schools(d: Data, rng: Generator, count: int) -> np.ndarray:
    mu, tau = rng.normal(0, 5, count), 5 * abs(rng.standard_cauchy(count))
    return sum(
        _normal_log_density(y, mu + tau * rng.standard_normal(count), sd)
        for y, sd in zip(d["y"], d["sigma"], strict=True)
    )


def _pumps(d: Data, rng: Generator, count: int) -> np.ndarray:
    alpha, beta = rng.standard_exponential(count), rng.standard_gamma(0.1, count)
    log_weights = np.zeros(count)
    for hours, failures in zip(d["t"], d["x"], strict=True):
        rate = rng.standard_gamma(alpha) / beta * hours
        log_weights -= rate + lgamma(failures + 1)
        if failures:
            with np.errstate(divide="ignore"):
                log_weights += failures * np.log(rate)
    return log_weights


def _known_hmm(d: Data, rng: Generator, count: int) -> np.ndarray:
    first, second, _ = np.cumsum(d["moves"], axis=1).T
    z, log_weights = rng.integers(3, size=count), np.zeros(count)
    for y in d["y"]:
        uniforms = rng.random(count)
        z = (uniforms > first[z]).astype(np.intp) + (uniforms > second[z])
        log_weights += _normal_log_density(y, np.array(d["levels"]), 1)[z]
    return log_weights


def _by_hand(log_weights_of: LogWeights, data: Data, count: int, seed: int) -> tuple[float, float]:
    start = perf_counter()
    log_weights = log_weights_of(data, np.random.default_rng(seed), count)
    greatest = log_weights.max()
    log_evidence = greatest + np.log(np.exp(log_weights - greatest).mean())
    return perf_counter() - start, log_evidence


def _by_foppl(graph: foppl.Graph, count: int, seed: int) -> tuple[float, float]:
    posterior = foppl.infer(graph, "lw", draws=count, jobs=1, seed=seed, progress=False)
    return posterior.seconds["sample"], posterior.log_evidence


def particles(options: Namespace) -> None:
    count = min(10**6, options.largest)
    columns = ("foppl", "NumPy", "ratio", "foppl's log evidence", "NumPy's")
    table = Table(f"Likelihood weighting: particles a second, of {count:,}", "model", *columns)
    for case, data, log_weights_of in (
        (CLASSIC["schools"], CLASSIC["schools"].data(options.data), _schools),
        (CLASSIC["pumps"], CLASSIC["pumps"].data(options.data), _pumps),
        (SCALED["known_hmm"], SCALED["known_hmm"].simulate(16), _known_hmm),
    ):
        graph = foppl.load(case.model, data)
        own = [_by_foppl(graph, count, seed) for seed in options.seeds]
        other = [_by_hand(log_weights_of, data, count, seed) for seed in options.seeds]
        rates = [count / median(seconds for seconds, _ in runs) for runs in (own, other)]
        evidences = [f"{median(evidence for _, evidence in runs):.2f}" for runs in (own, other)]
        table.row(case.name, *rates, rates[0] / rates[1], *evidences)
