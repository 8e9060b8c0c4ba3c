"""Fits on an executor give the draws that they give here."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import foppl

NORMAL = "(let [m (sample (normal 0 3)) s (sample (gamma 9 9))] (observe (normal m s) 1) [m s])"
COUNT = "(let [r (sample (gamma 3 1)) n (sample (poisson r))] (observe (normal n 1) 4) [r n])"
TWO_MODES = "(let [x (sample (normal 0 3))] (observe (normal (* x x) 0.3) 4) x)"
INDEPENDENCE = "(let [m (sample (normal 0 3))] (observe (normal m 1) 1) m)"
FINITE = "(let [z (sample (flip 0.3))] (observe (normal z 1) 1) z)"
LABELS = """(let [m (sample (repeat 2 (normal 0 5)))]
  (observe (mixture [0.5 0.5] [(normal (first m) 1) (normal (second m) 1)]) [-3 -4 3 4])
  m)"""
FITS = [
    *((NORMAL, {"engine": engine}) for engine in ("nuts", "hmc", "metropolis", "lw", "vi")),
    *((source, {}) for source in (COUNT, TWO_MODES, INDEPENDENCE, FINITE, LABELS)),
    (COUNT, {"engine": "gibbs"}),
    (COUNT, {"engine": "gibbs", "proposal": "prior"}),
]


class Watched(Executor):
    """Calls `before` with the number of each call."""

    def __init__(self, inner, before=lambda _: None):
        self.inner, self.before, self.calls = inner, before, 0
        self.lock = threading.Lock()

    def submit(self, function, /, *args):
        with self.lock:
            number = self.calls = self.calls + 1
        future = self.inner.submit(function, *args)
        self.before(number)
        return future


def assert_same_fit(source, options, executor, data=None):
    graph = foppl.compile(source, data)
    here = foppl.infer(graph, seed=3, jobs=1, **options)
    there = foppl.infer(graph, seed=3, executor=executor, **options)
    np.testing.assert_array_equal(there.result, here.result)
    np.testing.assert_equal(there.sample_stats, here.sample_stats)
    assert there.to_dict() | {"seconds": None} == here.to_dict() | {"seconds": None}


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(("source", "options"), FITS)
def test_other_processes_give_the_same_draws(processes, source, options):
    executor = Watched(processes)
    assert_same_fit(source, options, executor)
    assert executor.calls > 4


def test_each_chain_is_sent_once_with_its_data(processes):
    x = np.random.default_rng(0).normal(size=100_000)
    source = "(let [b (sample (normal 0 1))] (observe (flip (sigmoid (* b x))) y) b)"
    executor, data = Watched(processes), {"x": x, "y": np.sin(1000 * x) > 0}
    assert_same_fit(source, {"chains": 3, "draws": 50}, executor, data)
    assert executor.calls == 1 + 3  # the first checks the worker's version


def test_threads_give_the_same_draws():
    with ThreadPoolExecutor(3) as pool:
        assert_same_fit(TWO_MODES, {}, pool)


def test_a_dask_cluster_gives_the_same_draws_after_losing_a_worker():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        victim = min(before)
        executor = Watched(
            client.get_executor(), lambda call: call == 4 and os.kill(victim, signal.SIGKILL)
        )
        assert_same_fit(NORMAL, {}, executor)
        assert executor.calls > 4
        assert victim not in client.run(os.getpid, on_error="ignore").values()


def test_an_executor_that_is_shut_down_is_named():
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    with pytest.raises(foppl.FopplError, match="the executor failed: cannot schedule"):
        foppl.infer(foppl.compile(NORMAL), executor=pool)


def test_what_is_no_executor_is_refused():
    with pytest.raises(foppl.FopplError, match="get_executor"):
        foppl.infer(foppl.compile(NORMAL), executor=2)
