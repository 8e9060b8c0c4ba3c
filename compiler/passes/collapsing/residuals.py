"""The linear-Gaussian part of a model, as the residuals of a least-squares problem."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Integral, Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.improper import Flat
from foppl.compiler.distributions.multivariate import MultivariateNormal
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import elements, pick, table
from foppl.compiler.ir.least_squares import SparseRow, factorised
from foppl.compiler.ir.nodes import INPUT, Node, Scalar, divide, total, where
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.routines import TRIANGULAR_SOLVE
from foppl.compiler.ir.stable import log
from foppl.compiler.passes.collapsing.affine import AffineForms, Form

MAX_ENTRIES_A_NODE = 20
MAX_TERMS = 8  # of a sum that several nodes read, if it is to be written out in each
MAX_ORDER = 47  # of an `mvn`. A larger covariance is kept as a formula, with no node for an entry


class Residual(NamedTuple):
    """The form is normal around zero, with the sd `constant` · `source`."""

    form: Form
    constant: float = 1.0
    source: Scalar = 1.0


def is_gaussian(link: Scalar) -> bool:
    if not isinstance(link, Distribution):
        return False
    is_small_mvn = isinstance(link.family, MultivariateNormal) and link.size <= MAX_ORDER
    return is_small_mvn or type(link.family) is Normal


def is_flat(link: Scalar) -> bool:
    return isinstance(link, Distribution) and type(link.family) is Flat


class Residuals:
    """The variables are the latents' numbers, except that a sum which several nodes read stands in
    for a latent that only the sum reads. So a walk is as sparse by `cumsum` as it is step by step.
    A running total with no latent of its own, such as that of a walk, is at first a variable with
    an sd of zero. It then takes the place of one of its terms.
    """

    def __init__(self, model: Model, latents: set[Vertex]) -> None:
        self.latents = sorted(latents, key=lambda vertex: vertex.serial)
        self.flat = [latent for latent in self.latents if is_flat(latent.link)]
        sizes = sum(len(node.args) for node in model.nodes)
        sizes += sum(latent.distribution.size**2 for latent in latents)
        self.forms = forms = AffineForms(MAX_ENTRIES_A_NODE * sizes)
        for latent in self.latents:
            if latent.size:
                forms.vectors[latent] = [Node(INPUT) for _ in range(latent.size)]
            for variable in forms.numbers(latent, latent.size):
                forms.add_variable(variable)
        self.priors: dict[Scalar, Residual] = {}  # of each variable that is not flat
        self.observations: dict[Scalar, Residual] = {}
        self._observed: list[Vertex] = []
        self._vectors: dict[Vertex, Sequence[Scalar]] = {}  # the keys of each mvn's residuals
        self._log_determinants: Counter[Scalar] = Counter()
        self._replaced: dict[Node, Node] = {}  # each latent by the sum that stands in for it
        self._sums: dict[Node, Form] = {}  # as they were
        self._shifts: dict[Node, Form] = {}  # what centring added to a variable
        self._totals: dict[Node, Form] = {}  # the residual of each, which is exactly zero
        self._solved: dict[Node, Form] = {}  # each variable that one of those has removed
        readers = Counter(arg for node in model.nodes for arg in node.args)
        # The latent that only a node reads.
        own: dict[Scalar, Node] = {x: x for x in latents if readers[x] == 1 and not x.size}
        for node in model.nodes:
            if isinstance(node, Vertex):
                self._add(node)
            elif any(map(forms.__contains__, node.args)) and not isinstance(node, Distribution):
                forms.extend(node)
                sole = next((own[arg] for arg in reversed(node.args) if arg in own), None)
                if sole and node in forms.of:
                    if readers[node] == 1:
                        own[node] = sole
                    else:
                        self._stand_in(node, sole)
                if readers[node] > 1 and node in forms.of:
                    self._keep_total(node)

    def _add(self, vertex: Vertex) -> None:
        if not is_gaussian(vertex.link):
            return
        forms, (mean, scale), size = self.forms, vertex.distribution.args, vertex.distribution.size
        if vertex.value is None and vertex in forms:
            residuals, keys = self.priors, forms.numbers(vertex, size)
            values = keys
        elif vertex.value is not None and mean in forms:
            residuals, values = self.observations, forms.numbers(vertex.value, size)
            keys = [Node(INPUT) for _ in values]
            self._observed.append(vertex)
        else:
            return
        if size:
            self._vectors[vertex], scale = keys, 1.0
        for key, value, centre in zip(keys, values, forms.numbers(mean, size), strict=True):
            gap = forms.add(dict(forms.form(value)), forms.form(centre), -1.0)
            residuals[key] = Residual(gap, *forms.split([scale]))

    def _stand_in(self, node: Node, latent: Node) -> None:
        """If node = rest + c·latent, then node - rest - c·mean has |c| times the latent's sd."""
        forms, form = self.forms, self.forms.of[node]
        sources = [source for variable, source in form if variable is latent]
        if len(sources) != 1 or latent not in self.priors:
            return
        if all(variable in (latent, None) for variable, _ in form):
            return
        [source], c = sources, form[latent, sources[0]]
        if not (0 < abs(c) < math.inf and range_of(source).lo > 0):
            return
        prior = self.priors.pop(latent)
        residual = forms.add(forms.add({(node, 1.0): 1.0}, form, -1.0), prior.form, c, source)
        residual.pop((latent, source), None)
        sd = abs(c) * prior.constant, forms.times(source, prior.source)
        self.priors[node] = Residual(residual, *sd)
        forms.add_variable(node)
        self._replaced[latent], self._sums[node] = node, form

    def _keep_total(self, node: Node) -> None:
        form = self.forms.of[node]
        variables = {x for x, _ in form if x}
        is_running = len(variables) > 1 and any(map(self._totals.__contains__, variables))
        if is_running or len(variables) > MAX_TERMS:
            self._totals[node] = self.forms.add({(node, 1.0): 1.0}, form, -1.0)
            self.priors[node] = Residual(self._totals[node], 0.0)
            self.forms.add_variable(node)

    def identify_flat(self) -> bool:
        """Whether the observations tell the flat latents apart, at some values of the sources."""
        rng, flat = np.random.default_rng(0), len(self.flat)
        generic: dict[Scalar, float] = defaultdict(lambda: rng.uniform(0.5, 1.0), {1.0: 1.0})
        responses: dict[Scalar | None, Any] = dict(zip(self.flat, np.eye(flat), strict=True))

        def response(row: Residual) -> Any:
            parts = (
                c * generic[s] * responses[x] for (x, s), c in row.form.items() if x in responses
            )
            return -sum(parts, np.zeros(flat))

        with np.errstate(all="ignore"):
            for variable, prior in self.priors.items():
                responses[variable] = response(prior)
            seen = np.reshape([response(row) for row in self.observations.values()], (-1, flat))
            seen = seen / np.linalg.norm(seen, axis=0)
        is_known = seen.size and np.isfinite(seen).all()
        return bool(is_known and np.linalg.matrix_rank(seen, tol=1e-7) == flat)

    def whiten(self) -> None:
        """Makes the residuals of each `mvn` independent, by the inverse of its Cholesky factor."""
        forms, known = self.forms, dict[Any, tuple[list[list[Scalar]], Scalar]]()
        for vertex, keys in self._vectors.items():
            link = vertex.distribution
            if (shared := (link.family, link.args[1])) not in known:
                known[shared] = _inverse_factor(link)
            inverse, log_determinant = known[shared]
            self._log_determinants[log_determinant] += 1
            residuals = self.priors if vertex.value is None else self.observations
            gaps = [residuals[key].form for key in keys]
            for key, weights in zip(keys, inverse, strict=True):
                white: Form = {}
                for weight, gap in zip(weights, gaps, strict=False):
                    forms.add(white, gap, *forms.split([weight]))
                residuals[key] = Residual(white)

    def _users(self) -> dict[Node | None, dict[int, Form]]:
        """The residuals that each variable is in."""
        users: dict[Node | None, dict[int, Form]] = defaultdict(dict)
        for form, _, _ in (*self.priors.values(), *self.observations.values()):
            for variable, _ in form:
                users[variable][id(form)] = form
        return users

    def _solve_totals(self) -> None:
        """Removes one variable for each total: if it runs on, the term that is used least."""
        users = self._users()
        runs_on = {x for node, zero in self._totals.items() for x, _ in zero if x is not node}
        for node, zero in self._totals.items():
            barred = {x for x, source in zero if source != 1.0 or x in self._totals}
            terms = [x for x, _ in zero if x and x in self.priors and x not in barred]
            terms = terms if node in runs_on else []
            v = min(terms, key=lambda x: len(users[x]), default=node)
            c = zero[v, 1.0]
            self._solved[v] = {key: -d / c for key, d in zero.items() if key[0] is not v}
            zero.clear()
            for form in users[v].values():
                for key in [key for key in form if key[0] is v]:
                    self.forms.add(form, self._solved[v], form.pop(key), key[1])
                for x, _ in self._solved[v]:
                    users[x][id(form)] = form
            self.priors[node] = self.priors[v]
            del self.priors[v]

    def centre(self) -> None:
        """Hierarchical centring. If each observation of v has v + u, that sum becomes the variable.

        The observations then have fewer entries, and u has them only in the prior of v.
        """
        self._solve_totals()
        observed: dict[Node, list[Form]] = defaultdict(list)
        for form, _, _ in self.observations.values():
            for variable, source in form:
                if variable and source == 1.0:
                    observed[variable].append(form)
        users = self._users()
        for v in sorted(observed, key=lambda v: len(observed[v])):
            rows = [form for form in observed[v] if (v, 1.0) in form]
            if len(rows) < 2 or not (shift := _always_beside(v, rows)):
                continue
            self._shifts[v] = shift
            for form in users[v].values():
                for source, c in [(source, c) for (x, source), c in form.items() if x is v]:
                    self.forms.add(form, shift, -c, source)
                for u, _ in shift:
                    users[u][id(form)] = form

    def integral(self, max_work: int) -> Integral | None:
        forms, residuals = self.forms, [*self.priors.values(), *self.observations.values()]
        variables = [*reversed(self.priors), *self.flat]
        numbers = {variable: number for number, variable in enumerate([*variables, None])}
        sources: dict[Scalar, int] = {1.0: 0}

        def place(source: Scalar) -> int:
            return sources.setdefault(source, len(sources))

        rows = [
            SparseRow(
                [(numbers[x], place(source), c) for (x, source), c in form.items()],
                place(forms.times(sd, sd)),
                constant * constant,
            )
            for form, constant, sd in residuals
        ]
        if not (routines := factorised(len(variables), rows, max_work)):
            return None
        n, (factorise, draw) = len(variables), routines
        factor = factorise(table(sources), n)
        # The log of an sd is a fault where that is not valid.
        sds = Counter(residual.source for residual in residuals)
        logs = [*((log(sd), count) for sd, count in sds.items()), *self._log_determinants.items()]
        term = pick(factor, 0.0) - total(float(count) * x for x, count in logs)
        drawn = elements(draw(factor, table(Noise().normal() for _ in range(n)), n), n)
        values: dict[Scalar | None, Scalar] = dict(zip(numbers, [*drawn, 1.0], strict=True))
        for variable, shift in reversed(self._shifts.items()):
            values[variable] -= total(c * values[x] for (x, _), c in shift.items())
        for variable, form in reversed(self._solved.items()):
            values[variable] = total(c * source * values[x] for (x, source), c in form.items())
        draws = {latent: self._value(latent, values) for latent in self.latents}
        return Integral(self._observed, {self.latents[0]: term}, draws)

    def _value(self, latent: Vertex, values: dict[Scalar | None, Scalar]) -> Scalar:
        """From the values of the variables."""
        if latent.size:
            return table(values[variable] for variable in self.forms.vectors[latent])
        if not (node := self._replaced.get(latent)):
            return values[latent]
        parts = [(x, c * source) for (x, source), c in self._sums[node].items()]
        rest = total(coefficient * values[x] for x, coefficient in parts if x is not latent)
        return divide(values[node] - rest, dict(parts)[latent])


def _always_beside(variable: Node, rows: list[Form]) -> Form:
    """The other variables that each row has in the same fixed proportion to this one."""
    first, *others = rows
    beside = [(x, source) for x, source in first if source == 1.0 and x and x is not variable]
    found: Form = {key: first[key] / first[variable, 1.0] for key in beside}
    for row in others:
        found = {key: r for key, r in found.items() if row.get(key) == r * row[variable, 1.0]}
    return found


def _inverse_factor(link: Distribution) -> tuple[list[list[Scalar]], Scalar]:
    """The rows of L⁻¹ up to the diagonal, and log det L, which is a fault if L is not valid."""
    family: Any = link.family
    n, matrix = link.size, link.args[1]
    units = (table(unit) for unit in np.eye(n).tolist())
    columns = [TRIANGULAR_SOLVE(family.factor(matrix), unit, n) for unit in units]
    rows = [[pick(column, float(i)) for column in columns[: i + 1]] for i in range(n)]
    return rows, where(family.consistent(*link.args), family.log_determinant(matrix), NAN)
