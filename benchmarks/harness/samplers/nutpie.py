"""nutpie's NUTS on PyMC models compiled with Numba. Its low-rank metric stands for a dense one."""

from pathlib import Path
from time import perf_counter

import numpy as np
import nutpie
import pymc as pm

from harness.jobs import Fit, Job, Sampler


def prime() -> None:
    """Fill the compiler's cache from an unrelated model, as any earlier use would."""
    with pm.Model() as model:
        loc = pm.Normal("loc", 1, 3, shape=4)
        pm.StudentT("y", 4, mu=loc, sigma=pm.LogNormal("scale"), observed=np.arange(4.0))
    nutpie.sample(nutpie.compile_pymc_model(model), chains=1, progress_bar=False)


def _column(chains: list, name: str) -> np.ndarray:
    return np.array([chain.column(name).to_pylist() for chain in chains])


def build(job: Job, folder: Path) -> Sampler:
    with pm.Model() as model:
        job.case.twin("pymc")(job.arrays())
    compiled = nutpie.compile_pymc_model(model, backend="numba")

    def sample(seed: int) -> Fit:
        start = perf_counter()
        trace = nutpie.sample(
            compiled,
            chains=job.chains,
            cores=1,
            tune=job.warmup,
            draws=job.draws,
            seed=seed,
            adaptation="low_rank" if job.dense else "diag",
            target_accept=job.target_accept,
            progress_bar=False,
            return_raw_trace=True,  # keeps the conversion to xarray out of the timing
        )
        seconds = perf_counter() - start
        values, stats = trace.get_arrow_trace()
        draws = {name: _column(values, name)[:, job.warmup :] for name in job.case.monitored}
        divergences = int(_column(stats, "diverging")[:, job.warmup :].sum())
        return Fit(draws, seconds, seconds / _column(stats, "n_steps").sum(), divergences)

    return sample
