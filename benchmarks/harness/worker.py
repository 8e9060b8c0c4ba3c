"""The process that runs a job, in the Python that has its sampler.

Each fit is saved as soon as it ends, so that a time limit loses only the one under way.
"""

import importlib
import pickle
import sys
import time
from pathlib import Path


def main(folder: Path) -> None:
    job = pickle.loads((folder / "job").read_bytes())
    sampler = importlib.import_module(f"harness.samplers.{job.sampler}")
    imported = time.time()
    sample = sampler.build(job, folder)
    for number, seed in enumerate(job.seeds):
        unfinished = folder / "unfinished"
        unfinished.write_bytes(pickle.dumps((sample(seed), imported, time.time())))
        unfinished.rename(folder / f"{number:06}.fit")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
