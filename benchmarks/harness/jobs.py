"""What a sampler is asked to do, and what it hands back. A peer's Python imports this too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from harness.cases import Case, Data

USUAL_LENGTH = 1000


@dataclass(frozen=True)
class Job:
    """The options from `dense` on are each for the samplers that have such a thing."""

    sampler: str
    case: Case
    data: Data
    seeds: Sequence[int]
    chains: int = 4
    warmup: int = USUAL_LENGTH
    draws: int = USUAL_LENGTH
    dense: bool = False
    target_accept: float = 0.8
    engine: Literal["auto", "nuts", "gibbs"] = "auto"

    def foppl_options(self) -> dict[str, str | int]:
        """The usual warm-up is left unsaid, since by default foppl may end it early."""
        options = {"engine": self.engine, "chains": self.chains, "draws": self.draws, "jobs": 1}
        return options if self.warmup == USUAL_LENGTH else {**options, "warmup": self.warmup}

    def arrays(self) -> Data:
        return {
            name: np.array(value) if isinstance(value, list) else value
            for name, value in self.data.items()
        }


@dataclass(frozen=True)
class Fit:
    draws: dict[str, np.ndarray]  # shaped (chain, draw, …)
    seconds: float  # of warm-up and sampling, in all chains
    seconds_a_gradient: float | None = None
    divergences: int | None = None

    def scalars(self) -> dict[str, np.ndarray]:
        """The draws of each number, under the name that foppl gives it."""
        return {
            f"{name}[{','.join(map(str, index))}]" if index else name: values[(..., *index)]
            for name, values in self.draws.items()
            for index in np.ndindex(values.shape[2:])
        }


Sampler = Callable[[int], Fit]
