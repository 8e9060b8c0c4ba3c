"""NumPyro's NUTS in doubles, with a whole chain compiled once as one XLA program."""

import os
from pathlib import Path
from time import perf_counter

import jax
import numpy as np
import numpyro
from numpyro.infer import NUTS, init_to_value

from harness.cases import Data
from harness.jobs import Fit, Job, Sampler

numpyro.enable_x64()
if jax.__version__.startswith("0.12."):  # whose fused CPU kernels leak memory on large arrays
    os.environ["XLA_FLAGS"] = "--xla_cpu_experimental_ynn_fusion_type="

# XLA gains by folding small arrays into the program, but is slow to compile large ones.
_MAX_CONSTANT = 100_000


def build(job: Job, folder: Path) -> Sampler:
    twin, data = job.case.twin("numpyro"), job.arrays()
    large = {name: jax.device_put(x) for name, x in data.items() if np.size(x) > _MAX_CONSTANT}
    kernel = NUTS(
        lambda **arguments: twin(data | arguments),
        dense_mass=job.dense,
        target_accept_prob=job.target_accept,
        init_strategy=init_to_value(values=job.case.starts),
    )

    def chain(key: jax.Array, arguments: Data) -> tuple[Data, jax.Array, jax.Array]:
        def step(state, _):
            state = kernel.sample(state, (), arguments)
            return state, (state.z, state.num_steps, state.diverging)

        first = kernel.init(key, job.warmup, None, (), arguments)
        _, (positions, steps, diverging) = jax.lax.scan(step, first, length=job.warmup + job.draws)
        kept = jax.tree.map(lambda x: x[job.warmup :], positions)
        values = jax.vmap(kernel.postprocess_fn((), arguments))(kept)
        monitored = {name: values[name] for name in job.case.monitored}
        return monitored, steps.sum(), diverging[job.warmup :].sum()

    compiled = jax.jit(chain).lower(jax.random.key(0), large).compile()

    def sample(seed: int) -> Fit:
        keys = list(jax.random.split(jax.random.key(seed), job.chains))
        start = perf_counter()
        chains = [jax.block_until_ready(compiled(key, large)) for key in keys]
        seconds = perf_counter() - start
        values, steps, diverging = zip(*chains, strict=True)
        draws = {name: np.stack([each[name] for each in values]) for name in job.case.monitored}
        return Fit(draws, seconds, seconds / int(np.sum(steps)), int(np.sum(diverging)))

    return sample
