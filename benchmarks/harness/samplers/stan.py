"""CmdStan's NUTS."""

import logging
import re
import shutil
from pathlib import Path
from tempfile import mkdtemp

from cmdstanpy import CmdStanModel

from harness.jobs import Fit, Job, Sampler

logging.getLogger("cmdstanpy").disabled = True


def _elapsed(output: Path, phase: str) -> float:
    """The seconds of a phase in all chains, as CmdStan reports them at the foot of its output."""
    footers = "".join(file.read_text()[-300:] for file in output.glob("*.csv"))
    return sum(map(float, re.findall(rf"([\d.]+) seconds \({phase}\)", footers)))


def build(job: Job, folder: Path) -> Sampler:
    source = shutil.copy(job.case.stan_model, folder)
    model = CmdStanModel(stan_file=source, stanc_options={"O1": True})

    def sample(seed: int) -> Fit:
        output = Path(mkdtemp(dir=folder))
        fit = model.sample(
            job.data,
            chains=job.chains,
            parallel_chains=1,
            iter_warmup=job.warmup,
            iter_sampling=job.draws,
            seed=seed,
            inits=job.case.starts or None,
            metric="dense_e" if job.dense else "diag_e",
            adapt_delta=job.target_accept,
            output_dir=output,
            show_progress=False,
        )
        values = {name: fit.stan_variable(name) for name in job.case.monitored}
        # Warm-up draws are not written, so the cost of a gradient comes from the kept ones.
        gradients = fit.method_variables()["n_leapfrog__"].sum()
        return Fit(
            {name: x.reshape(job.chains, job.draws, *x.shape[1:]) for name, x in values.items()},
            _elapsed(output, "Total"),
            _elapsed(output, "Sampling") / gradients,
            int(fit.divergences.sum()),
        )

    return sample
