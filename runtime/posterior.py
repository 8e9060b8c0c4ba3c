"""The draws of a fit, their summary, and the warnings about them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foppl.grammar.errors import counted
from foppl.runtime.advice import convergence_warnings, missing_result_warning
from foppl.runtime.draws import Draws
from foppl.runtime.names import Names
from foppl.runtime.summary import FIELDS, summarise_chains, summarise_weighted
from foppl.runtime.table import Summary

_NUMBERS_AT_ONCE = 500_000


@dataclass
class Fit:
    """What an engine gives. What does not apply to it is None."""

    draws: Draws
    columns: np.ndarray  # of each latent number, then of each row of the result
    chained: bool = True  # or else the draws are independent
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)
    acceptance: float | None = None
    divergences: int | None = None
    particles: Draws | None = None
    log_weights: np.ndarray | None = None
    log_evidence: float | None = None
    weight_ess: float | None = None
    elbo: float | None = None
    pareto_k: float | None = None
    warnings: list[str] = field(default_factory=list)


class _Named:
    """Draws, found by name."""

    def __init__(
        self, draws: Draws, columns: np.ndarray, latent: list[str], result: list[str]
    ) -> None:
        self._draws, self._columns = draws, columns
        self.latent_names, self.result_names = latent, result

    @cached_property
    def _names(self) -> Names:
        return Names([*self.latent_names, *self.result_names])

    def __getitem__(self, name: str) -> np.ndarray:
        """Shaped (chain, draw, …). A name is a latent or a row of the result; `z` stacks `z[i]`."""
        rows = self._names.find(name)
        values = self._draws.columns(self._columns[rows.ravel()])
        values[..., rows.ravel() < 0] = math.nan
        return values.reshape(values.shape[:2] + rows.shape)

    def keys(self) -> list[str]:
        return list(self._names.stems)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        try:
            return self._names.find(name) is not None
        except KeyError:
            return False

    @property
    def result(self) -> np.ndarray:
        """Shaped (chain, draw, row)."""
        return self._draws.columns(self._columns[len(self.latent_names) :])


class Weighted(NamedTuple):
    particles: _Named
    log_weights: np.ndarray


class Posterior(_Named):
    """Equally weighted draws of the latents and the result."""

    def __init__(
        self,
        fit: Fit,
        latent: list[str],
        result: list[str],
        engine: str,
        reason: str | None,
        seed: int,
        seconds: dict[str, float],
    ) -> None:
        super().__init__(fit.draws, fit.columns, latent, result)
        self._fit = fit
        self.engine = engine
        self.reason = reason  # why `auto` chose the engine
        self.seed = seed
        self.seconds = seconds
        self.sample_stats = fit.sample_stats
        self.acceptance, self.divergences = fit.acceptance, fit.divergences
        self.log_evidence, self.weight_ess = fit.log_evidence, fit.weight_ess
        self.elbo, self.pareto_k = fit.elbo, fit.pareto_k
        self.chains, self.draws = fit.draws.reals.shape[:2]

    @property
    def weighted(self) -> Weighted | None:
        """The particles before they were resampled, under an engine that weighs them."""
        fit = self._fit
        if fit.particles is None or fit.log_weights is None:
            return None
        particles = _Named(fit.particles, fit.columns, self.latent_names, self.result_names)
        return Weighted(particles, fit.log_weights)

    @cached_property
    def _statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of FIELDS for each name, and the share of its draws that are NaN."""
        fit = self._fit
        draws = fit.particles or fit.draws
        width = draws.reals.shape[2] + draws.small.shape[2]
        rows, missing = np.empty((width, len(FIELDS))), np.empty(width)
        weights = (
            None if fit.log_weights is None else np.exp(fit.log_weights - fit.log_weights.max())
        )
        step = max(_NUMBERS_AT_ONCE // (self.chains * self.draws), 8)
        for start in range(0, width, step):
            columns = np.arange(start, min(start + step, width))
            block = np.ascontiguousarray(draws.columns(columns).transpose(2, 0, 1))
            flat = block.reshape(len(block), -1)
            missing[columns] = np.average(np.isnan(flat), axis=1, weights=weights)
            rows[columns] = (
                summarise_chains(block) if weights is None else summarise_weighted(flat, weights)
            )
        return rows[fit.columns], missing[fit.columns]

    @cached_property
    def warnings(self) -> list[str]:
        rows, missing = self._statistics
        names = [*self.latent_names, *self.result_names]
        return [
            *self._fit.warnings,
            *convergence_warnings(names, rows, missing, self.engine, self.chains, self.draws),
            *missing_result_warning(self.result_names, missing[len(self.latent_names) :]),
        ]

    def summary(self) -> Summary:
        """A table with the rows of the result, then those of the other latents."""
        rows, count = self._statistics[0], len(self.latent_names)
        return Summary(self.result_names, rows[count:], self.latent_names, rows[:count])

    def to_dict(self) -> dict[str, Any]:
        """What `foppl infer --json` prints."""
        summary = self.summary()
        figures = ("acceptance", "divergences", "log_evidence", "weight_ess", "elbo", "pareto_k")
        return {
            "version": 1,
            "engine": self.engine,
            "seed": self.seed,
            "result": summary.result,
            "latent": summary.latent,
            **{name: getattr(self, name) for name in figures},
            "warnings": self.warnings,
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        shape = f"{self.chains} × {self.draws:,} draws"
        return f"<foppl.Posterior: {self.engine}, {shape}, seed {self.seed}>"

    def text(self, whole: bool = False) -> str:
        """The summary, and a line on the fit. Unless `whole`, a long summary is cut short."""
        chains = f"{counted(self.chains, 'chain')} of " if self._fit.chained else ""
        figures = {
            "acceptance {:.2f}": self.acceptance,
            "divergences {:,}": self.divergences,
            "log evidence {:.3f}": self.log_evidence,
            "effective size of the weights {:,.0f}": self.weight_ess,
            "ELBO {:.3f}": self.elbo,
            "Pareto k̂ {:.2f}": self.pareto_k,
        }
        facts = [f"{self.engine}, {chains}{counted(self.draws, 'draw')}", f"seed {self.seed}"]
        facts += [form.format(figure) for form, figure in figures.items() if figure is not None]
        return f"{self.summary().text(whole)}\n\n{', '.join(facts)}, {sum(self.seconds.values()):.2f} s"

    def __str__(self) -> str:
        return self.text()
