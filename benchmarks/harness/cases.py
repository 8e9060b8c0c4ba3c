"""A benchmark case: a model, the values that it is judged on, and a simulator of its data."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Data = dict[str, Any]
# NumPy freezes the streams of RandomState but not of Generator, and references outlive releases.
Random = np.random.RandomState
Simulator = Callable[[Random, int], Data]

_DATA_SEED = 1
_DECIMALS = 4  # so that the last bits of a platform's exp and log do not reach the data


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    monitored: tuple[str, ...]
    simulator: Simulator
    starts: Data  # where the peers start, in a model with relabelled modes

    @property
    def model(self) -> Path:
        return self.folder / "models" / f"{self.name}.foppl"

    @property
    def stan_model(self) -> Path:
        return self.folder / "stan" / f"{self.name}.stan"

    @property
    def reference(self) -> Path:
        return self.folder / "references" / f"{self.name}.json"

    def twin(self, library: str) -> Callable[[Data], Any]:
        """The model as a function of its data, for `numpyro`, `pymc` or `jags`."""
        return getattr(import_module(f"{self.folder.name}.{library}_twins"), self.name)

    def simulate_arrays(self, size: int) -> Data:
        return self.simulator(Random(_DATA_SEED), size)

    def simulate(self, size: int = 1) -> Data:
        """Data as plain numbers and lists, which JSON can hold."""
        return {name: _plain(np.asarray(x)) for name, x in self.simulate_arrays(size).items()}

    def data(self, folder: Path | None) -> Data:
        """From the case's JSON file in the folder, or simulated if there is no folder."""
        return json.loads((folder / f"{self.name}.json").read_text()) if folder else self.simulate()


class Suite(dict[str, Case]):
    """Cases by name, whose files lie under one folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def case(self, *monitored: str, starts: Data | None = None) -> Callable[[Simulator], Simulator]:
        """Register a simulator, which is named after its model."""

        def register(simulator: Simulator) -> Simulator:
            name = simulator.__name__
            self[name] = Case(name, self.folder, monitored, simulator, starts or {})
            return simulator

        return register


def digest(data: Data) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def markov_chain(random: Random, moves: list[list[float]], length: int) -> np.ndarray:
    states = [random.randint(len(moves))]
    thresholds = np.cumsum(moves, axis=1)
    for uniform in random.rand(length - 1):
        states.append(int(np.searchsorted(thresholds[states[-1]], uniform)))
    return np.array(states)


def _plain(array: np.ndarray) -> Any:
    return (array.round(_DECIMALS) if array.dtype.kind == "f" else array.astype(int)).tolist()
