"""The quantities of a posterior as pictures need them, and which to show when there are many."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import value_labels
from foppl.grammar.errors import OptionError, printable
from foppl.plotting.scales import Bins, drawable
from foppl.runtime.posterior.names import Names, UnknownName, split
from foppl.runtime.posterior.posterior import NamedDraws
from foppl.runtime.posterior.table import Row, Summary, format_cell, shown_name
from foppl.runtime.posterior.warnings import percent

BINS = 40
LAGS = 25
SHORT_VECTOR = 4  # elements, each of which gets pictures of its own
_INDEX = re.compile(r"\[.*\]", re.DOTALL)


@dataclass(eq=False)
class Quantity:
    """A row of the summary, with its draws."""

    posterior: NamedDraws
    number: int  # among the latents and then the result
    row: Row
    levels: Sequence[str] = ()  # that its values are the codes of

    @property
    def title(self) -> str:
        return printable(shown_name(self.row))

    @property
    def draws(self) -> np.ndarray:
        """Shaped (chain, draw). Weighted draws have been resampled."""
        return self.posterior.numbered(np.array(self.number))

    @property
    def trouble(self) -> float:
        """Greater the worse the chains have mixed."""
        sizes = [size for size in (self.row["ess_bulk"], self.row["ess_tail"]) if size]
        return float(max((self.row["r_hat"] or 1) - 1.01, 0) + 1 / min(sizes, default=math.inf))

    @cached_property
    def bins(self) -> Bins:
        return Bins.of_codes(len(self.levels)) if self.levels else Bins.of(self.draws, BINS)

    @cached_property
    def shares(self) -> np.ndarray:
        """The probability of each bin, among the draws that are not NaN."""
        draws, mean, sd = self.draws, self.row["mean"], self.row["sd"]
        if self.bins.single_numbers == range(2) and sd and math.isclose(sd**2, mean - mean**2):
            return np.array([1 - mean, mean])  # the summary may be exact, which draws are not
        return np.asarray(self.bins.tally(draws) / max(np.count_nonzero(draws == draws), 1))

    @cached_property
    def sameness(self) -> str | None:
        """What to say in place of pictures, when the draws do not vary."""
        values = drawable(self.draws)
        if not values.size:
            return "no draw has a finite value"
        if values.min() < values.max():
            return None
        return f"every draw is {self.levels[int(values[0])] if self.levels else f'{values[0]:.6g}'}"

    @property
    def facts(self) -> str:
        def formatted(field: str) -> str:
            value = self.row[field]
            return f"{value:.3g}" if value and self.bins.scale.log else format_cell(self.row, field)

        if self.levels:
            return f"most likely {self.levels[int(self.shares.argmax())]}"
        if self.bins.single_numbers == range(2):
            return f"mean {formatted('mean')}"
        return f"mean {formatted('mean')}, 95% from {formatted('q2.5')} to {formatted('q97.5')}"

    @property
    def caveats(self) -> list[str]:
        """What the histogram leaves out, or does not show as it is."""
        absent, beyond = float(np.isnan(self.draws).mean()), 1 - float(self.shares.sum())
        caveats = {
            f"no value in {percent(absent)} of the draws": 0 < absent < 1,
            f"{percent(beyond)} beyond the axis": beyond >= 0.001 and absent < 1,
            "log scale": self.bins.scale.log,
        }
        return [caveat for caveat, holds in caveats.items() if holds]

    def autocorrelations(self) -> np.ndarray:
        """From lag 0. They are about the mean of all chains, so chains that disagree stay high."""
        draws = self.bins.scale.warp(self.draws)
        present = np.isfinite(draws)
        centred = np.where(present, draws - draws[present].mean(), 0.0)
        centred /= np.abs(centred).max()
        length = draws.shape[1]

        def covariance(lag: int) -> float:
            pairs = np.count_nonzero(present[:, lag:] & present[:, : length - lag])
            return float((centred[:, lag:] * centred[:, : length - lag]).sum() / max(pairs, 1))

        covariances = np.array([covariance(lag) for lag in range(min(LAGS + 1, length))])
        return np.asarray(np.clip(covariances / covariances[0], -1, 1))


@dataclass(eq=False)
class QuantityGroup:
    """A number, or the elements of one vector."""

    title: str
    members: list[Quantity]

    @property
    def is_long(self) -> bool:
        return len(self.members) > SHORT_VECTOR

    @property
    def is_labelled(self) -> bool:
        """Whether categories index it."""
        return "label" in self.members[0].row

    @property
    def worst(self) -> Quantity:
        return max(self.members, key=lambda member: (member.trouble, bool(member.row["sd"])))

    @property
    def featured(self) -> list[Quantity]:
        return [self.worst] if self.is_long else self.members


def _sections(posterior: NamedDraws, summary: Summary) -> tuple[list[Quantity], list[Quantity]]:
    """A simulation's observations count among its latents."""
    numbers = {name: number for number, name in enumerate(posterior.latent_names)}
    result = enumerate(summary.result, len(posterior.latent_names))
    drawn, repeats = summary.observed + summary.latent, posterior.repeats()
    graph = getattr(posterior, "graph", None)
    levels = level_names(graph) if graph else {}

    def quantity(number: int, row: Row) -> Quantity:
        latent = repeats.get(number, number) if levels else len(numbers)
        site = split(posterior.latent_names[latent])[0] if latent < len(numbers) else None
        return Quantity(posterior, number, row, levels.get(site or "", ()))

    return [quantity(*pair) for pair in result], [quantity(numbers[r["name"]], r) for r in drawn]


def level_names(graph: Graph) -> dict[str, list[str]]:
    """Of the sites whose values are the codes of a few categories."""
    found = value_labels(graph.rolled.nodes).items()
    return {site: [printable(str(x)) for x in own] for site, own in found if len(own) <= BINS}


def _grouped(quantities: list[Quantity]) -> list[QuantityGroup]:
    members: dict[str, list[Quantity]] = {}
    for quantity in quantities:
        members.setdefault(_INDEX.sub("", quantity.row["name"]), []).append(quantity)
    return [QuantityGroup(printable(stem), found) for stem, found in members.items()]


def all_groups(posterior: NamedDraws) -> tuple[list[QuantityGroup], list[QuantityGroup]]:
    """Those of the result, and those of the other latents."""
    summary = posterior.summary()
    result, latent = _sections(posterior, summary)
    others = set(map(id, summary.observed + summary.other_latents))
    return _grouped(result), _grouped(
        [quantity for quantity in latent if id(quantity.row) in others]
    )


def named_groups(posterior: NamedDraws, names: Sequence[str]) -> list[QuantityGroup]:
    """As in the summary, a key of the result comes before a latent of the same name."""
    result, latent = _sections(posterior, posterior.summary())
    repeats = posterior.repeats()
    keys = {split(own.row["name"])[0] for own in result if own.number not in repeats}
    latent = [own for own in latent if split(own.row["name"])[0] not in keys]
    quantities, labels = result + latent, posterior.site_labels | posterior.result_labels
    known = Names([quantity.row["name"] for quantity in quantities], labels)
    try:
        found = [(name, known.find(name).ravel().tolist()) for name in names]
    except UnknownName as error:
        raise OptionError(error.message, hint=error.hint) from None
    return [
        QuantityGroup(printable(name), [quantities[row] for row in rows if row >= 0])
        for name, rows in found
    ]


def chosen(groups: list[QuantityGroup], limit: int) -> list[QuantityGroup]:
    """The first ones, and of the rest those that mixed worst."""
    first = limit * 3 // 4
    rest = sorted(groups[first:], key=lambda group: -group.worst.trouble)[: limit - first]
    return groups[:first] + [group for group in groups[first:] if group in rest]


def evenly(count: int, limit: int) -> np.ndarray:
    """The indexes of all of so many things, or of evenly spaced ones."""
    return np.arange(0, count, max(math.ceil(count / limit), 1))
