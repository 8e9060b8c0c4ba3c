"""JAGS, with its glm module."""

from pathlib import Path
from time import perf_counter

import pyjags

from harness.jobs import Fit, Job, Sampler


def build(job: Job, folder: Path) -> Sampler:
    pyjags.load_module("glm")
    data = job.arrays()
    text, discrete_starts = job.case.twin("jags")(data)
    code, starts = f"model {{ {text} }}", job.case.starts | discrete_starts

    def sample(seed: int) -> Fit:
        model = pyjags.Model(code, data, starts, job.chains, adapt=0, progress_bar=False, seed=seed)
        start = perf_counter()
        model.update(job.warmup)  # its samplers adapt until the first monitor is set
        values = model.sample(job.draws, list(job.case.monitored))
        seconds = perf_counter() - start
        return Fit({name: x[0].T if len(x) == 1 else x.T for name, x in values.items()}, seconds)

    return sample
