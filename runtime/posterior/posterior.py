"""The draws of a fit, their summary, and the warnings about them."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.compiler.graph.values import Value
from foppl.grammar.errors import counted, printable
from foppl.grammar.limits import room_to_work
from foppl.runtime.posterior.conflict import conflict_warnings
from foppl.runtime.posterior.convergence import TOO_FEW_DRAWS, Remedy, convergence_warnings
from foppl.runtime.posterior.draws import Draws, data_of, latent_names
from foppl.runtime.posterior.names import Names, labelled, result_keys, split
from foppl.runtime.posterior.summary import FIELDS, summarise_chains, summarise_weighted
from foppl.runtime.posterior.table import Summary
from foppl.runtime.posterior.warnings import MIN_DRAWS, missing_result_warning

if TYPE_CHECKING:
    from foppl.runtime.simulation.origin import Origin

NOTE_WIDTH = 80


@dataclass
class Fit:
    """What an engine gives. What does not apply to it is None."""

    draws: Draws
    columns: np.ndarray  # of each latent number, then of each row of the result
    chained: bool = True  # or else the draws are independent
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)
    method: list[str] = field(default_factory=list)  # what made each draw, beyond the engine
    acceptance: float | None = None
    divergences: int | None = None
    gradients: int | None = None
    exact: dict[int, tuple[list[float], float]] = field(default_factory=dict)  # by column
    weights: np.ndarray | None = None  # of draws that are still to be resampled
    log_weights: np.ndarray | None = None
    log_evidence: float | None = None
    log_evidence_se: float | None = None
    weight_ess: float | None = None
    mode: Draws | None = None  # one draw, at the maximum that an approximation is centred on
    elbo: float | None = None
    pareto_k: float | None = None
    symmetry: str = ""  # what leaves the posterior as it is, in words
    aligned: Draws | None = None  # the same draws, all under one labelling
    warnings: list[str] = field(default_factory=list)
    explanation: list[str] = field(default_factory=list)


class NamedDraws:
    """Draws, found by name."""

    def __init__(self, fit: Fit, latent: list[str], result: list[str]) -> None:
        self._fit, self._columns = fit, fit.columns
        self.latent_names, self.result_names = latent, result
        self.site_labels: dict[str, Axes] = {}
        self.result_labels: dict[str, Axes] = {}
        self.chains, self.draws = fit.draws.shape
        self.chained = fit.chained  # or else the draws are independent

    @property
    def _draws(self) -> Draws:
        return self._fit.draws

    @cached_property
    def _result_keys(self) -> list[str]:
        return result_keys(self.latent_names, self.result_names, self._columns)

    @cached_property
    def _names(self) -> Names:
        pairs = zip(self._result_keys, self.result_names, strict=True)
        stems = {split(key)[0]: split(name)[0] for key, name in pairs}
        labels = {k: self.result_labels[s] for k, s in stems.items() if s in self.result_labels}
        return Names([*self.latent_names, *self._result_keys], labels | self.site_labels)

    def __getitem__(self, name: str) -> np.ndarray:
        """Shaped (chain, draw, …). A name is a latent or a row of the result; `z` stacks `z[i]`."""
        return self.numbered(self._names.find(name))

    def numbered(self, rows: np.ndarray) -> np.ndarray:
        """The draws of rows by their numbers. The result's rows are numbered after the latents'."""
        values = self._draws.columns(self._columns[rows.ravel()])
        values[..., rows.ravel() < 0] = math.nan
        return values.reshape(values.shape[:2] + rows.shape)

    def as_kept(self, rows: np.ndarray) -> np.ndarray:
        """As `numbered`, but as bytes if the sampler kept them so."""
        return self._draws.as_kept(self._columns[rows])

    def pooled(self, draws: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Some draws of some rows, shaped (draw, row). Draws are numbered through all chains."""
        return self._draws.pooled(draws, self._columns[rows])

    def spread(self, count: int) -> np.ndarray:
        """The numbers of `count` draws that are spread evenly through the chains."""
        return np.asarray(np.arange(count) * (self.chains * self.draws) // count)

    def keys(self) -> list[str]:
        return list(self._names.stems)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        try:
            return self._names.find(name) is not None
        except KeyError:
            return False

    def repeats(self) -> dict[int, int]:
        """For each row of the result that only repeats an earlier row, the number of that row."""
        first: dict[tuple[str, int], int] = {}
        names, columns = [*self.latent_names, *self.result_names], self._columns
        rows = np.flatnonzero(np.isin(columns, columns[len(self.latent_names) :])).tolist()
        keys = ((row, (names[row], int(columns[row]))) for row in rows)
        return {row: at for row, key in keys if (at := first.setdefault(key, row)) != row}

    @property
    def result(self) -> np.ndarray:
        """Shaped (chain, draw, row)."""
        return self._draws.columns(self._columns[len(self.latent_names) :])

    @cached_property
    def _statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of FIELDS for each name, and the share of its draws that are NaN."""
        fit = self._fit
        width = fit.draws.reals.shape[2] + fit.draws.small.shape[2]
        rows, missing = np.empty((width, len(FIELDS))), np.empty(width)
        for column, exact in fit.exact.items():
            rows[column], missing[column] = exact
        weights = np.ones(self.chains * self.draws) if fit.weights is None else fit.weights
        for columns, block in fit.draws.by_column(skipping=fit.exact):
            flat = block.reshape(len(block), -1)
            gaps = np.isnan(flat)
            missing[columns] = gaps @ weights / weights.sum() if gaps.any() else 0.0
            if fit.chained:
                rows[columns] = summarise_chains(block)
            else:
                rows[columns] = summarise_weighted(flat.astype(float), weights)
        return rows[fit.columns], missing[fit.columns]

    @property
    def summary_by_weights(self) -> list[list[float | None]]:
        """The summary of weighted draws, with None for NaN. A saved fit holds it, since its
        resampled draws would understate the Monte Carlo error.
        """
        if self._fit.weights is None:
            return []
        rows = np.column_stack(self._statistics).tolist()
        return [[x if math.isfinite(x) else None for x in row] for row in rows]

    def summary(self) -> Summary:
        """A table with the rows of the result, then those of the other latents."""
        rows, count = self._statistics[0], len(self.latent_names)
        summary = Summary(
            self.result_names,
            rows[count:],
            self.latent_names,
            rows[:count],
            None,
            self._result_keys,
        )
        return summary.with_labels(self.site_labels, self.result_labels)


class Aligned(NamedDraws):
    """Draws whose labels and signs were each chosen to match the other draws."""

    @property
    def symmetry(self) -> str:
        return self._fit.symmetry

    @property
    def note(self) -> str:
        return (
            f"The posterior is symmetric: {self._fit.symmetry} makes no difference to it. The table"
            " above is true to that, so it averages over the equivalent modes. The table below has"
            " the same draws aligned to one of them, and convergence is checked on those."
        )

    def to_dict(self) -> dict[str, Any]:
        summary = self.summary()
        return {"symmetry": self._fit.symmetry, "result": summary.result, "latent": summary.latent}

    def _repr_html_(self) -> str:
        return self.summary().html()

    def __repr__(self) -> str:
        return self.summary().text()


class Weighted(NamedTuple):
    particles: NamedDraws
    log_weights: np.ndarray


class Reported(NamedDraws):
    """Draws that print as their summary, a line of facts and their warnings."""

    @property
    def facts(self) -> str:
        raise NotImplementedError

    @cached_property
    def warnings(self) -> list[str]:
        return self._fit.warnings

    def _with_labels(self, warnings: list[str]) -> list[str]:
        """The warnings, with each row named as the summary shows it."""
        if not warnings:
            return warnings
        labels = labelled(self.latent_names, self.site_labels)
        labels |= labelled(self.result_names, self.result_labels)
        return [
            re.sub(r"`([^`]+)`", lambda name: f"`{labels.get(name[1], name[1])}`", warning)
            for warning in warnings
        ]

    def text(self, whole: bool = False) -> str:
        """Unless `whole`, a long summary is cut short."""
        return f"{self.summary().text(whole)}\n\n{self.facts}"

    def _repr_html_(self) -> str:
        return self.summary().html([self.facts], self.warnings)

    def __str__(self) -> str:
        return "\n".join([self.text(), *(f"warning: {printable(text)}" for text in self.warnings)])


class Fitted(Reported):
    """The draws of a fit, fresh or from a file, with what a prediction must know of their model."""

    origin: "Origin"
    engine: str
    seed: int
    reason: str | None
    elbo: float | None
    is_weighted: bool  # so that its summary is by the weights
    aligned: "Aligned | None" = None
    data_hash = ""  # of a saved fit
    data: Mapping[str, Value] | None  # that it was fitted to; a file in format 1 lacks them

    def text(self, whole: bool = False) -> str:
        if not self.aligned:
            return super().text(whole)
        note = textwrap.fill(printable(self.aligned.note), NOTE_WIDTH)
        tables = self.summary().text(whole), note, self.aligned.summary().text(whole)
        return "\n\n".join([*tables, self.facts])

    def _repr_html_(self) -> str:
        if not self.aligned:
            return super()._repr_html_()
        first = self.summary().html([self.aligned.note])
        return first + self.aligned.summary().html([self.facts], self.warnings)


class Posterior(Fitted):
    """Equally weighted draws of the latents and the result."""

    def __init__(
        self,
        fit: Fit,
        graph: Graph,
        engine: str,
        reason: str | None,
        seed: int,
        seconds: dict[str, float],
        remedy: Remedy,
    ) -> None:
        rolled = graph.rolled
        super().__init__(fit, latent_names(rolled), [row.name for row in rolled.rows])
        self.graph, self._remedy = graph, remedy
        self.site_labels, self.result_labels = rolled.site_labels, rolled.result_labels
        self.gradients = fit.gradients  # how many were taken, warm-up included
        self.engine, self.is_weighted = engine, fit.weights is not None
        self.reason = reason  # why `auto` chose the engine
        self.was_interrupted = False  # so that these are only the draws that it had made
        self.explanation = fit.explanation  # the rewrites that were applied
        self.seed = seed
        self.seconds = seconds
        self.sample_stats = fit.sample_stats
        self.acceptance, self.divergences = fit.acceptance, fit.divergences
        self.log_evidence, self.weight_ess = fit.log_evidence, fit.weight_ess
        self.log_evidence_se = fit.log_evidence_se
        self.elbo, self.pareto_k = fit.elbo, fit.pareto_k

    @cached_property
    def origin(self) -> "Origin":  # type: ignore[override]
        from foppl.runtime.simulation.checksums import digest
        from foppl.runtime.simulation.origin import origin_of
        from foppl.runtime.simulation.replicates import OwnLatents

        graph = self.graph
        with room_to_work():
            return origin_of(
                graph, digest(graph.rolled, OwnLatents(self, graph, 1)) if graph.call else {}
            )

    @property
    def data(self) -> Mapping[str, Value]:  # type: ignore[override]
        return data_of(self.graph)

    @cached_property
    def _draws(self) -> Draws:
        """Weighted particles are resampled systematically, and put in random order."""
        draws, weights = self._fit.draws, self._fit.weights
        if weights is None:
            return draws
        rng, cumulative = np.random.default_rng(self.seed), np.cumsum(weights)
        marks = (np.arange(self.draws) + rng.random()) * (cumulative[-1] / self.draws)
        chosen = np.searchsorted(cumulative, np.minimum(marks, cumulative[-1]))
        return draws.resampled(rng.permutation(chosen))

    @property
    def weighted(self) -> Weighted | None:
        """The particles before they were resampled, under an engine that weighs them."""
        if self._fit.log_weights is None:
            return None
        return Weighted(
            NamedDraws(self._fit, self.latent_names, self.result_names), self._fit.log_weights
        )

    @cached_property
    def mode(self) -> dict[str, Any] | None:
        """Under `laplace`, the value of each name at the mode."""
        if not self._fit.mode:
            return None
        at_mode = NamedDraws(
            Fit(self._fit.mode, self._columns), self.latent_names, self.result_names
        )
        return {name: at_mode[name][0, 0] for name in at_mode}

    @cached_property
    def aligned(self) -> "Aligned | None":  # type: ignore[override]
        """Under label switching or a sign symmetry, the same draws with the labels kept apart."""
        if not self._fit.aligned:
            return None
        fit = Fit(self._fit.aligned, self._columns, symmetry=self._fit.symmetry)
        aligned = Aligned(fit, self.latent_names, self.result_names)
        aligned.site_labels, aligned.result_labels = self.site_labels, self.result_labels
        return aligned

    @cached_property
    def warnings(self) -> list[str]:
        rows, missing = (self.aligned or self)._statistics
        warnings = list(self._fit.warnings)
        if self.chained:
            names, remedy = [*self.latent_names, *self.result_names], self._remedy
            warnings += convergence_warnings(names, rows, missing, remedy, self.chains, self.draws)
        elif self.draws < MIN_DRAWS and not self._fit.exact.keys() >= set(self._columns.tolist()):
            warnings.append(TOO_FEW_DRAWS)
        warnings += conflict_warnings(self.graph.rolled, rows[:, FIELDS.index("q50")])
        warnings += missing_result_warning(self.result_names, missing[len(self.latent_names) :])
        return self._with_labels(warnings)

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
            "mode": self.mode and {name: x.tolist() for name, x in self.mode.items()},
            "aligned": self.aligned and self.aligned.to_dict(),
            **{name: getattr(self, name) for name in figures},
            "log_evidence_se": self.log_evidence_se,
            "warnings": self.warnings,
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        shape = f"{self.chains} × {self.draws:,} draws"
        return f"<foppl.Posterior: {self.engine}, {shape}, seed {self.seed}>"

    @property
    def facts(self) -> str:
        """A line on the fit."""
        chains = f"{counted(self.chains, 'chain')} of " if self.chained else ""
        error = "" if self.log_evidence_se is None else f" ± {self.log_evidence_se:.3f}"
        figures = {
            "acceptance {:.2f}": self.acceptance,
            "divergences {:,}": self.divergences,
            "log evidence {:.3f}" + error: self.log_evidence,
            "effective size of the weights {:,.0f}": self.weight_ess,
            "ELBO {:.3f}": self.elbo,
            "Pareto k̂ {:.2f}": self.pareto_k,
        }
        facts = [f"{self.engine}, {chains}{counted(self.draws, 'draw')}", *self._fit.method]
        facts.append(f"seed {self.seed}")
        facts += [form.format(figure) for form, figure in figures.items() if figure is not None]
        facts.append(f"{sum(self.seconds.values()):.2f} s")
        return ", ".join(facts)

    def to_arviz(self, *, log_likelihood: bool = False) -> Any:
        """An `InferenceData`, or under ArviZ 1 a `DataTree`. LOO needs `log_likelihood`."""
        from foppl.runtime.storage.archiving import archive_of_fit

        return archive_of_fit(self, log_likelihood).to_arviz()
