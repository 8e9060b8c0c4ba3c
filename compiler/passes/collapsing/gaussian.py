"""Normal latents that only reach the means of normal vertices, and those only linearly.

A latent with a flat prior may be among them, if the observations make its posterior proper.

Given the other latents, each of those vertices is a row of a weighted least-squares problem, whose
sparse factorisation integrates them out. For a series, that is a square-root Kalman filter.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Integral, Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.improper import Flat
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Read
from foppl.compiler.ir.arrays import elements, pick, table
from foppl.compiler.ir.least_squares import Row, factorised
from foppl.compiler.ir.nodes import Node, Scalar, divide, total
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.stable import log
from foppl.compiler.passes.collapsing.affine import Form, Forms, TooDense, outside_affine_use

MIN_LATENTS = 20  # fewer are sampled sooner than the problem is set up
MAX_ENTRIES_A_NODE = 20
MAX_FLAT = 100  # the check that they are identified is dense in them

# What a sampler pays for an effective draw of the model as written: gradients for each link in the
# longest chain of latents, and in one gradient, operations for an entry and for a latent.
GRADIENTS_A_LINK, MAX_GRADIENTS = 8, 3000
ENTRY_WORK, LATENT_WORK = 8, 100
MIN_GRADIENTS_LEFT, MAX_GRADIENTS_LEFT = 2, 20  # once they are gone: one for two that are left


class _Residual(NamedTuple):
    """The form is normal around zero, with the sd `constant` · `source`."""

    form: Form
    constant: float
    source: Scalar


def _is_normal(link: Scalar) -> bool:
    return isinstance(link, Distribution) and type(link.family) is Normal


def _is_flat(link: Scalar) -> bool:
    return isinstance(link, Distribution) and type(link.family) is Flat


def _rows(latent: Vertex) -> int:
    """How many it stands for, if it is an example."""
    return latent.row_of[0].rows if latent.row_of else 1


class LinearGaussian:
    def __init__(self, model: Model, candidates: Sequence[Vertex]) -> None:
        self.model, self.latents = model, set[Vertex]()
        normal = [vertex for vertex in candidates if _is_normal(vertex.link)]
        if sum(map(_rows, normal)) >= MIN_LATENTS:
            flat = [vertex for vertex in candidates if _is_flat(vertex.link)]
            candidates = normal + flat if len(flat) <= MAX_FLAT else normal
            latents = set(candidates) - self._not_linear(candidates)
            self.latents = latents if sum(map(_rows, latents)) >= MIN_LATENTS else self.latents

    def _not_linear(self, latents: Sequence[Vertex]) -> set[Scalar]:
        """The nodes that reach something in another way. In φ·xₜ, the larger site is preferred."""
        nodes, switching = self.model.nodes, self.model.smoothness.switching
        sizes = Counter(vertex.site for vertex in latents)
        preference: dict[Scalar, int] = {v: sizes[v.site] * _rows(v) for v in latents}
        for node in nodes:
            if not preference.keys().isdisjoint(node.args):
                preference[node] = max(preference.get(arg, 0) for arg in node.args)
        # In a first look at an array's examples, a read of a series passes for linear.
        linear = Read if any(latent.row_of for latent in latents) else ()
        blocked: set[Scalar] = set()
        for node in reversed(nodes):
            if isinstance(node, Vertex):
                is_free = node in preference and node not in blocked
                is_row = is_free or (node.kind == "observe" and _is_normal(node.link))
                if is_row and not node.guard and switching.isdisjoint(node.expressions()):
                    blocked.update(node.distribution.args[1:], node.expressions()[1:])
                else:
                    blocked.update([node], node.expressions())
            elif node in blocked:
                blocked.update(node.args)
            elif node in preference and not (_is_normal(node) or isinstance(node, linear)):
                blocked.update(outside_affine_use(node, preference))
        return blocked

    def integral(self, repeats: float = 1.0) -> Integral | None:
        """Unless it would cost too much, were each row to stand for `repeats` of them."""
        try:
            problem = _Problem(self.model, self.latents)
            if problem.flat and not problem.is_proper():
                problem = _Problem(self.model, self.latents.difference(problem.flat))
        except TooDense:
            return None
        left = sum(v.size or 1 for v in self.model.latents if v not in problem.forms.of)
        if not problem.priors:
            return None
        gradients = min(max(left // 2, MIN_GRADIENTS_LEFT), MAX_GRADIENTS_LEFT)
        return problem.integral(int(problem.work_as_written(repeats) / gradients / repeats))


class _Problem:
    """The variables are the latents, except that a sum which several nodes read stands in for a
    latent that only the sum reads. So a walk is as sparse by `cumsum` as it is step by step.
    """

    def __init__(self, model: Model, latents: set[Vertex]) -> None:
        self.latents = sorted(latents, key=lambda vertex: vertex.serial)
        self.flat = [latent for latent in self.latents if _is_flat(latent.link)]
        self.forms = forms = Forms(
            latents, MAX_ENTRIES_A_NODE * sum(len(x.args) for x in model.nodes)
        )
        self.priors: dict[Node, _Residual] = {}  # of each variable that is not flat
        self.observations: dict[Vertex, _Residual] = {}
        self.replaced: dict[Node, Node] = {}  # each latent by the sum that stands in for it
        self.sums: dict[Node, Form] = {}  # as they were
        readers = Counter(arg for node in model.nodes for arg in node.args)
        own: dict[Scalar, Node] = {x: x for x in latents if readers[x] == 1}  # which only it reads
        for node in model.nodes:
            if isinstance(node, Vertex):
                self._add_row(node)
            elif not (forms.of.keys().isdisjoint(node.args) or _is_normal(node)):
                forms.extend(node)
                latent = next((own[arg] for arg in reversed(node.args) if arg in own), None)
                if latent and readers[node] == 1:
                    own[node] = latent
                elif latent:
                    self._stand_in(node, latent)

    def _add_row(self, vertex: Vertex) -> None:
        if not _is_normal(vertex.link):
            return
        forms, (mean, sd) = self.forms, vertex.distribution.args
        if vertex in forms.of or mean in forms.of:
            value = forms.form(vertex if vertex.value is None else vertex.value)
            row = _Residual(forms.add(dict(value), forms.form(mean), -1.0), *forms.split([sd]))
            (self.priors if vertex in forms.of else self.observations)[vertex] = row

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
        self.priors[node], forms.of[node] = _Residual(residual, *sd), {(node, 1.0): 1.0}
        self.replaced[latent], self.sums[node] = node, form

    def is_proper(self) -> bool:
        """Whether the observations tell the flat latents apart, at some values of the sources."""
        rng, flat = np.random.default_rng(0), len(self.flat)
        generic: dict[Scalar, float] = defaultdict(lambda: rng.uniform(0.5, 1.0), {1.0: 1.0})
        responses: dict[Node | None, Any] = dict(zip(self.flat, np.eye(flat), strict=True))

        def response(row: _Residual) -> Any:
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

    def work_as_written(self, repeats: float) -> float:
        depths: dict[Node | None, int] = {None: 0}
        for variable, prior in self.priors.items():
            depths[variable] = 1 + max(depths.get(other, 0) for other, _ in prior.form)
        # Rows of one shape merge into sufficient statistics.
        shapes = Counter((*row.form, row.source) for row in self.observations.values())
        entries = sum(min(rows, len(shape)) * len(shape) for shape, rows in shapes.items())
        gradients = min(GRADIENTS_A_LINK * max(2, *depths.values()), MAX_GRADIENTS)
        return gradients * (ENTRY_WORK * entries * repeats + LATENT_WORK * len(self.priors))

    def integral(self, max_work: int) -> Integral | None:
        forms, residuals = self.forms, [*self.priors.values(), *self.observations.values()]
        variables = [*self.flat, *self.priors]
        numbers = {variable: number for number, variable in enumerate([*variables, None])}
        sources: dict[Scalar, int] = {1.0: 0}

        def place(source: Scalar) -> int:
            return sources.setdefault(source, len(sources))

        rows = [
            Row(
                [(numbers[x], place(source), c) for (x, source), c in form.items()],
                place(forms.inverse(forms.times(sd, sd))),
                divide(1.0, constant * constant),  # type: ignore[arg-type]
            )
            for form, constant, sd in residuals
        ]
        if not (routines := factorised(len(variables), rows, max_work)):
            return None
        n, (factorise, draw) = len(variables), routines
        factor = factorise(table(sources), n)
        # The log of an sd is a fault where that is not valid.
        scales = Counter(residual.source for residual in residuals)
        term = pick(factor, 0.0) - total(float(count) * log(sd) for sd, count in scales.items())
        drawn = elements(draw(factor, table(Noise().normal() for _ in range(n)), n), n)
        values: dict[Node | None, Scalar] = dict(zip(numbers, [*drawn, 1.0], strict=True))
        draws = {
            x: self._undone(x, values) if x in self.replaced else values[x] for x in self.latents
        }
        return Integral(list(self.observations), {next(iter(draws)): term}, draws)

    def _undone(self, latent: Node, values: dict[Node | None, Scalar]) -> Scalar:
        node = self.replaced[latent]
        parts = [(x, c * source) for (x, source), c in self.sums[node].items()]
        rest = total(coefficient * values[x] for x, coefficient in parts if x is not latent)
        return divide(values[node] - rest, dict(parts)[latent])
