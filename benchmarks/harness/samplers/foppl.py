"""foppl itself, at its default settings on one thread."""

from pathlib import Path

import foppl
from harness.jobs import Fit, Job, Sampler


def build(job: Job, folder: Path) -> Sampler:
    graph = foppl.load(job.case.model, job.data)

    def sample(seed: int) -> Fit:
        posterior = foppl.infer(graph, seed=seed, progress=False, **job.foppl_options())
        rows = posterior.result.transpose(2, 0, 1)
        seconds, gradients = posterior.seconds["sample"], posterior.gradients
        return Fit(
            dict(zip(posterior.result_names, rows, strict=True)),
            seconds,
            seconds / gradients if gradients else None,
            posterior.divergences,
        )

    return sample
