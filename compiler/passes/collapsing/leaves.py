"""Latents whose only children are observations, each of a form that a rule knows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from foppl.compiler.analysis.model import Integral, Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import is_constant
from foppl.compiler.ir.nodes import Scalar, walk, where
from foppl.compiler.ir.operations import NAN


class LatentUse(NamedTuple):
    """How an observation depends on a latent, such as the count in `(binomial n p)`."""

    latent: Scalar
    others: Sequence[Scalar] = ()  # all else that the observation depends on
    element: int = 0  # of a vector, if it reads just one


class Leaves:
    """A rule that takes each latent on its own."""

    prior_may_switch = False  # whether the prior may depend on another discrete latent

    def __init__(self, model: Model, candidates: Sequence[Vertex]) -> None:
        self.model = model
        self.children: dict[Any, list[tuple[Vertex, LatentUse]]] = {
            v: [] for v in candidates if v.guard is None and self.takes(v.distribution)
        }
        self.latents: set[Vertex] = self._with_no_other_use() if self.children else set()

    def _with_no_other_use(self) -> set[Vertex]:
        switching, elsewhere = self.model.smoothness.switching, list[Scalar]()
        for vertex in self.model.analysed:
            use = self._use_in(vertex)
            if use and use.latent in self.children and switching.isdisjoint(use.others):
                self.children[use.latent].append((vertex, use))
                elsewhere += use.others
            else:
                elsewhere += vertex.expressions()
        used = {v for v, children in self.children.items() if children}
        used = {v for v in used if self.prior_may_switch or v.link not in switching}
        return used.difference(walk(elsewhere)) if used else used

    def _use_in(self, vertex: Vertex) -> LatentUse | None:
        link, value = vertex.link, vertex.value
        is_plain = vertex.guard is None and value is not None and is_constant(value)
        return self.use_in(link) if is_plain and isinstance(link, Distribution) else None

    def integral(self) -> Integral | None:
        integral = Integral([], {}, {})
        for latent in (vertex for vertex in self.children if vertex in self.latents):
            prior, children = latent.distribution, self.children[latent]
            term, integral.draws[latent] = self.integrated(prior, children)
            is_valid = prior.surely_valid() or prior.valid()
            integral.terms[latent] = where(is_valid, term, NAN)
            integral.observations.extend(child for child, _ in children)
        return integral

    def takes(self, prior: Distribution) -> bool:
        raise NotImplementedError

    def use_in(self, link: Distribution) -> LatentUse | None:
        raise NotImplementedError

    def integrated(
        self, prior: Distribution, children: list[tuple[Vertex, LatentUse]]
    ) -> tuple[Scalar, Scalar]:
        """The log density of the children, up to a constant, and a draw of the latent."""
        raise NotImplementedError
