"""A fit back from its archive."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from foppl.grammar.errors import counted
from foppl.runtime.posterior.draws import Draws
from foppl.runtime.posterior.posterior import Aligned, Fit, Fitted
from foppl.runtime.posterior.summary import FIELDS
from foppl.runtime.simulation.origin import Origin
from foppl.runtime.storage import constant_data
from foppl.runtime.storage.archive import SAMPLE_DIMS

Arrays: TypeAlias = Mapping[str, np.ndarray]  # the variables and the coordinates of a group

GROUPS = ("posterior", "aligned_posterior", "constant_data")  # that it needs


class SavedPosterior(Fitted):
    """A fit from a file. It is indexed and summarised like a posterior, and serves `simulate`,
    `report` and `loo`.
    """

    def __init__(self, attrs: Mapping[str, Any], groups: Mapping[str, Arrays], path: str) -> None:
        record = json.loads(attrs["foppl_record"])
        rows = [*record["latent"], *record["result"]]
        names = [[row[0] for row in record[key]] for key in ("latent", "result")]
        fit = Fit(
            *_draws(rows, groups["posterior"]), record["chained"], warnings=record["warnings"]
        )
        if summary := record.get("summary"):
            known = np.array(summary, float).reshape(len(rows), len(FIELDS) + 1).tolist()
            fit.exact = {
                c: (r[:-1], r[-1]) for c, r in zip(fit.columns.tolist(), known, strict=True)
            }
        super().__init__(fit, *names)
        self.site_labels, self.result_labels = record["site_labels"], record["result_labels"]
        self.origin = Origin.from_record(record["origin"])
        self.data, self.data_hash, self.path = None, str(attrs["data_hash"]), path
        if not self.origin.is_format_1:
            self.data = constant_data.restored(record["data"], groups["constant_data"])
        self.engine, self.seed = record["engine"], int(attrs["seed"])
        self.reason, self.elbo = record.get("reason"), record.get("elbo")
        self.is_weighted = bool(summary)
        size = f"{counted(self.chains, 'chain')} of {counted(self.draws, 'draw')}"
        self._facts: str = record.get("facts", f"{self.engine}, {size}, seed {self.seed}")
        if groups["aligned_posterior"]:
            fit = Fit(*_draws(rows, groups["aligned_posterior"]), symmetry=record["symmetry"])
            self.aligned = Aligned(fit, *names)
            self.aligned.site_labels = self.site_labels
            self.aligned.result_labels = self.result_labels

    @property
    def facts(self) -> str:
        return self._facts

    def __repr__(self) -> str:
        return f"<foppl.SavedPosterior: {self.facts}>"


def _draws(rows: Sequence[Any], arrays: Arrays) -> tuple[Draws, np.ndarray]:
    """The draws, and the column of each row. A row is a name, a variable and a position in it."""
    shape = [len(arrays[dim]) for dim in SAMPLE_DIMS]
    variables = dict.fromkeys(variable for _, variable, _ in rows)
    by_type = sorted(variables, key=lambda name: arrays[name].dtype == np.int8)
    tables = {name: arrays[name].reshape(*shape, -1) for name in by_type}
    starts = np.cumsum([0, *(table.shape[2] for table in tables.values())]).tolist()
    start_of = dict(zip(tables, starts, strict=False))
    columns = np.array([start_of[name] + position for _, name, position in rows], np.int64)
    if any(position >= tables[name].shape[2] for _, name, position in rows):
        raise ValueError("an array has lost rows")
    reals, small = [np.empty((*shape, 0))], [np.empty((*shape, 0), np.int8)]
    for table in tables.values():
        (small if table.dtype == np.int8 else reals).append(table)
    draws = Draws(np.concatenate(reals, axis=2), np.concatenate(small, axis=2))
    _share_columns([name for name, _, _ in rows], columns, draws)
    return draws, columns


def _share_columns(names: list[str], columns: np.ndarray, draws: Draws) -> None:
    """Give a row of the result its latent's column, where the file stores it as a copy."""
    first: dict[str, int] = {}
    for row, (name, column) in enumerate(zip(names, columns.tolist(), strict=True)):
        if (other := first.setdefault(name, column)) != column:
            both = draws.columns(np.array([other, column]))
            if np.array_equal(both[..., 0], both[..., 1], True):
                columns[row] = other
