"""Comparing fits by leave-one-out cross-validation, over all their observed sites."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foppl.grammar.errors import FopplError, OptionError, counted
from foppl.grammar.limits import room_to_work
from foppl.runtime.pointwise.densities import log_likelihood
from foppl.runtime.pointwise.loo import Loo, Pointwise, pointwise
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.storage.archive import Group
from foppl.runtime.storage.archiving import group_of_densities, observed_data
from foppl.runtime.storage.saved import Arrays, SavedPosterior
from foppl.saving import FitOrPath, opened
from foppl.saving.netcdf_file import read_groups
from foppl.saving.reopening import graph_of


class _Scored(NamedTuple):
    """The observations of one fit, with those of all its sites laid end to end."""

    scores: Pointwise
    rows: np.ndarray  # the first index of each
    values: np.ndarray  # NaN for a `factor`, or a vector that counts as one observation


def loo(*fits: FitOrPath | Mapping[str, FitOrPath]) -> Loo:
    """Compare models of the same data by leave-one-out cross-validation.

    Each is a fit or the path of its `.nc` file. One mapping gives them names.
    """
    named: dict[str, FitOrPath] = {}
    for number, fit in enumerate(fits, 1):
        if isinstance(fit, Mapping):
            named |= fit
        else:
            named[os.fspath(fit) if isinstance(fit, str | os.PathLike) else f"fit {number}"] = fit
    if not named:
        raise OptionError("`loo` needs a fit", hint="write foppl.loo(first, second)")
    scored = {name: _scored(name, opened(fit, "loo")) for name, fit in named.items()}
    first = next(iter(scored))
    return Loo({name: _paired(name, own, first, scored[first]) for name, own in scored.items()})


def _arrays(group: Group) -> Arrays:
    return group.coords | {name: values for name, (_, values) in group.variables.items()}


def _groups(name: str, fit: Fitted) -> tuple[Arrays, Arrays]:
    """The groups `log_likelihood` and `observed_data`, from the fit's file or worked out."""
    if isinstance(fit, SavedPosterior):
        _, groups = read_groups(fit.path, ("log_likelihood", "observed_data"))
        if groups["log_likelihood"]:
            return groups["log_likelihood"], groups["observed_data"]
    with room_to_work():
        if (graph := graph_of(fit)) is None:
            message = f"{name} has no log likelihoods, and not all that they are worked out from"
            hint = "save the fit with --log-likelihood (log_likelihood=True in Python)"
            raise FopplError(message, hint=hint)
        densities = group_of_densities(log_likelihood(fit, graph), fit.site_labels)
        return _arrays(densities), _arrays(observed_data(graph.rolled))


def _scored(name: str, fit: Fitted) -> _Scored:
    densities, observed = _groups(name, fit)
    scores, rows, values = [], [], []
    for site, logs in densities.items():
        if logs.ndim > 1:
            shape, ticks = logs.shape[2:], densities.get(f"{site}_dim_0", np.zeros(1, int))
            scores.append(
                pointwise(np.reshape(logs, (logs.shape[0] * logs.shape[1], -1)).astype(float))
            )
            firsts = ticks if ticks.dtype.kind == "i" else np.arange(len(ticks))
            rows.append(np.repeat(firsts, np.prod(shape[1:], dtype=int)))
            is_known = site in observed and observed[site].shape == shape
            values.append(observed[site].ravel() if is_known else np.full(len(rows[-1]), np.nan))
    joined = Pointwise(*map(np.concatenate, zip(*scores, strict=True)))
    return _Scored(joined, np.concatenate(rows), np.concatenate(values))


def _paired(name: str, own: _Scored, first_name: str, first: _Scored) -> Pointwise:
    """The scores of a fit, in the order of the first fit's observations.

    Two models may divide the same rows among their sites in other ways. If their observations do
    not match as they stand, they are matched by row and value.
    """
    hint = "give both models the same rows and outcome, with no transform such as (log y) in one"
    if len(own.rows) != len(first.rows):
        sizes = f"{counted(len(first.rows), 'observation')}, and {name} has {len(own.rows):,}"
        raise FopplError(f"{first_name} has {sizes}", hint=hint)
    by_row = np.empty(len(own.rows), int)
    by_row[np.lexsort((first.values, first.rows))] = np.lexsort((own.values, own.rows))
    for order in (np.arange(len(own.rows)), by_row):
        is_in_step = order is by_row or not np.isnan([own.values, first.values]).any()
        if is_in_step and not (abs(own.values[order] - first.values) > 0).any():
            return Pointwise(*(entries[order] for entries in own.scores))
    raise FopplError(f"{first_name} and {name} observe different values", hint=hint)
