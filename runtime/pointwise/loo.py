"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry,
arXiv:1507.04544).
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foppl.grammar.errors import counted, printable
from foppl.runtime.posterior.pareto import pareto_smoothed
from foppl.runtime.posterior.table import aligned

MAX_PARETO_K = 0.7
FIELDS = ("elpd_loo", "se", "p_loo", "elpd_diff", "dse")


class Pointwise(NamedTuple):
    """An entry for each observation."""

    elpd: np.ndarray  # its log predictive density, given the others
    lpd: np.ndarray  # the same, given all
    is_unreliable: np.ndarray


def pointwise(log_likelihoods: np.ndarray) -> Pointwise:
    """The scores of each observation, from log likelihoods shaped (draw, observation)."""
    draws, count = log_likelihoods.shape
    elpd, lpd, k = np.zeros((3, count))
    for position, logs in enumerate(log_likelihoods.T):
        weights, shape = pareto_smoothed(-logs)
        likelihoods = np.exp(logs - (greatest := logs.max()))
        elpd[position] = greatest + np.log(weights @ likelihoods)
        lpd[position], k[position] = greatest + math.log(likelihoods.mean()), shape or 0.0
    return Pointwise(elpd, lpd, k > min(1 - 1 / math.log10(max(draws, 10)), MAX_PARETO_K))


def _total(terms: np.ndarray) -> tuple[float, float]:
    """The sum of the terms, and its standard error."""
    return float(terms.sum()), math.sqrt(len(terms) * terms.var(ddof=min(len(terms) - 1, 1)))


class Loo:
    """Models in the order of how well they predict each observation from the others."""

    rows: dict[str, dict[str, float]]
    """For each model, best first: `elpd_loo`, its `se`, `p_loo`, how far it is behind the best
    (`elpd_diff`), and the standard error of that (`dse`)."""

    warnings: list[str]
    """Of models for which the estimate cannot be trusted."""

    def __init__(self, models: Mapping[str, Pointwise]) -> None:
        ranked = sorted(models, key=lambda name: -models[name].elpd.sum())
        best = models[ranked[0]].elpd
        self.observations, self.rows, self.warnings = len(best), {}, []
        for name in ranked:
            elpd, lpd, is_unreliable = models[name]
            figures = (*_total(elpd), float((lpd - elpd).sum()), *_total(best - elpd))
            self.rows[name] = dict(zip(FIELDS, figures, strict=True))
            if count := int(is_unreliable.sum()):
                self.warnings.append(
                    f"{name}: the Pareto k̂ is high for {count:,} of"
                    f" {counted(len(elpd), 'observation')}, so its elpd_loo may be too good."
                    " Each of those sways the fit: it is an outlier, or has a latent of its own"
                )

    def text(self) -> str:
        """What `foppl loo` prints."""
        lines = [
            [printable(name), *(f"{x:.1f}" for x in row.values())]
            for name, row in self.rows.items()
        ]
        facts = f"{counted(self.observations, 'observation')}; a higher elpd_loo is better"
        return "\n".join([*aligned([["model", *FIELDS], *lines]), "", facts])

    def to_dict(self) -> dict[str, Any]:
        """What `foppl loo --json` prints."""
        models = [{"name": name, **row} for name, row in self.rows.items()]
        figures = {"observations": self.observations, "models": models}
        return {"version": 1, **figures, "warnings": self.warnings}

    def __repr__(self) -> str:
        return "\n".join([self.text(), *(f"warning: {printable(text)}" for text in self.warnings)])
