"""The options of a fit, checked."""

import math
import os
import secrets
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

from foppl.grammar.errors import OptionError

TUNING = (
    "init",
    "target_accept",
    "max_depth",
    "step_size",
    "leapfrog_steps",
    "proposal",
    "proposal_scale",
)
OPTIONS = ("draws", "warmup", "chains", "jobs", "seed", "executor", *TUNING)
PROPOSALS = ("tuned", "prior")
CHAIN_DRAWS = 1000
MAX_WARMUP = 1000

# Steps done and steps in all, for each task.
Progress = Callable[[list[int], int], None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Settings:
    """None stands for the engine's own default."""

    draws: int | None = None
    warmup: int | None = None
    chains: int = 4
    jobs: int = field(default_factory=cores)
    seed: int = field(default_factory=lambda: secrets.randbelow(2**31))
    init: Mapping[str, Any] | None = None
    target_accept: float | None = None
    max_depth: int | None = None
    step_size: float | None = None
    leapfrog_steps: int | None = None
    proposal: str | None = None
    proposal_scale: float | None = None
    executor: Executor | None = None
    progress: Progress | None = None

    @classmethod
    def given(cls, arguments: Mapping[str, Any], progress: Progress | None = None) -> Self:
        """From those of a function's arguments that are options, and are not None."""
        options = {k: v for k, v in arguments.items() if k in OPTIONS and v is not None}
        return cls(**options, progress=progress)

    def __post_init__(self) -> None:
        self._whole("draws", 1, 10**10)
        self._whole("warmup", 0, 10**10)
        self._whole("chains", 1, 10_000)
        self._whole("jobs", 1, 10_000)
        self._whole("seed", 0, 2**128)
        self._whole("max_depth", 1, 30)
        self._whole("leapfrog_steps", 1, 10**9)
        self._between("target_accept", 1.0, "a number between 0 and 1")
        self._between("step_size", math.inf, "a positive number")
        self._between("proposal_scale", math.inf, "a positive number")
        if self.proposal not in (None, *PROPOSALS):
            self._refuse("proposal", " or ".join(PROPOSALS))
        if not isinstance(self.executor, Executor | None):
            self._refuse(
                "executor", "a concurrent.futures.Executor (of Dask: client.get_executor())"
            )
        if not isinstance(self.init, Mapping | None):
            self._refuse("init", "a mapping from names to values")

    def _refuse(self, name: str, wanted: str) -> None:
        raise OptionError(f"`{name}` must be {wanted}, but is {getattr(self, name)!r}")

    def _whole(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        if value is not None:
            if not (isinstance(value, Integral) and least <= int(value) <= most):
                huge = isinstance(value, Integral) and int(value) > most
                self._refuse(
                    name, f"at most {most:,}" if huge else f"a whole number from {least} up"
                )
            setattr(self, name, int(value))

    def _between(self, name: str, top: float, wanted: str) -> None:
        value = getattr(self, name)
        if value is not None:
            huge = isinstance(value, int) and abs(value) > sys.float_info.max
            if huge or not (isinstance(value, Real) and 0 < float(value) < top):
                self._refuse(name, wanted)
            setattr(self, name, float(value))

    @property
    def chain_draws(self) -> int:
        return self.draws or CHAIN_DRAWS

    @property
    def max_warmup(self) -> int:
        """An engine may stop sooner or go on a little, unless `warmup` was given."""
        return MAX_WARMUP if self.warmup is None else self.warmup

    def tuning(self) -> list[str]:
        return [name for name in TUNING if getattr(self, name)]
