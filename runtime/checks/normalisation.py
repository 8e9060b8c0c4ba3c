"""Refusing a `defdist` whose integral would bias the fit, or whose :draw is not of its density."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from foppl.compiler.analysis.vertices import ancestry, distributions_of
from foppl.compiler.distributions import Distribution, Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.distributions.ordered import Ordered
from foppl.compiler.distributions.user_defined import UserDefined
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import with_examples
from foppl.compiler.ir import stable
from foppl.compiler.ir.nodes import INPUT, Node, Scalar, substitute
from foppl.runtime.checks.quadrature import Quadrature, integrate
from foppl.runtime.driver import Driver
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.posterior.observations import later_arms
from foppl.runtime.settings import Settings

PRIOR_DRAWS = 12  # of the parameters, for each row that is examined
ROWS = (0, 1, 2)  # of a site. Later ones may have long chains of ancestors
TOLERANCE = 1e-3  # of a log integral; the quadrature's own error is under a tenth of it
DRAWS = 4000
MAX_DISTANCE = 0.055  # Kolmogorov's; a right :draw is past it with a chance of 6e-11

_FACTOR = "for a weight that is no density, use `factor`"


def refuse_unnormalised(graph: Graph) -> None:
    """A constant integral cancels out of a posterior, unless a latent chooses the family."""
    vertices = with_examples(graph.nodes)
    sites = by_site(vertex for vertex in vertices if vertex.kind != "factor")
    rows = [own[row] for own in sites.values() for row in ROWS if row < len(own)]
    uses = [(v, d) for v in rows for d in distributions_of(v) if _defined(d.family)]
    if not uses:
        return
    driver = Driver(Settings.given({"seed": 0}))
    families: dict[UserDefined, _Formulas] = {}
    arms, rng = later_arms(vertices), np.random.default_rng(0)
    rivals: dict[Vertex, list[Vertex]] = {}
    for arm, first in arms.items():
        rivals.setdefault(first, [first]).append(arm)
    found: dict[tuple[Vertex, Family], list[float]] = {}
    for vertex, distribution in uses:
        family = _defined(distribution.family)
        assert family
        if family not in families:
            families[family] = _Formulas(family, driver)
        leader = arms.get(vertex, vertex)
        logs = found.setdefault((leader, family), [])
        logs += families[family].log_integrals(_prior_parameters(distribution, rng), vertex)
        members = rivals.get(leader, [vertex])
        is_chosen = (vertex.guard and not members[1:]) or any(
            not isinstance(v.link, Distribution) or _defined(v.link.family) is not family
            for v in members
        )
        _check_integrals(logs, bool(is_chosen), vertex, family)


def _defined(family: Family) -> UserDefined | None:
    family = family.base if isinstance(family, Ordered) else family
    return family if isinstance(family, UserDefined) else None


def _check_integrals(logs: list[float], is_chosen: bool, vertex: Vertex, family: Family) -> None:
    subject = f"`{family.name}` is not normalised: its density integrates to"
    if logs and max(logs) - min(logs) > TOLERANCE:
        least, most = _format_exp(min(logs)), _format_exp(max(logs))
        message = f"{subject} {least} or {most} as its parameters move, which would bias them"
    elif is_chosen and logs and abs(logs[0]) > TOLERANCE:
        message = (
            f"{subject} {_format_exp(logs[0])}, which would bias the random choice that leads here"
        )
    else:
        return
    raise vertex.error(message, f"subtract the log of the integral in :log-prob; {_FACTOR}")


def _format_exp(log: float) -> str:
    return f"{math.exp(log):.4g}" if abs(log) < 700 else f"exp({log:.4g})"


def _prior_parameters(
    distribution: Distribution, rng: np.random.Generator
) -> Iterator[tuple[float, ...]]:
    """Parameters drawn together from their priors, since a formula may rely on their relations."""
    nodes = ancestry(distribution.args, lambda vertex: [vertex.link], lambda _: True)
    latents = [node for node in nodes if isinstance(node, Vertex)]
    for _ in range(PRIOR_DRAWS if latents else 1):
        known: dict[Node, Scalar] = {}
        for latent in latents:
            [link] = substitute([latent.link], known, stable.rebuild)
            known[latent] = _some_value(link, rng)
        parameters: Any = substitute(distribution.args, known, stable.rebuild)
        if all(not isinstance(x, Node) and math.isfinite(x) for x in parameters):
            yield tuple(map(float, parameters))


def _some_value(link: Scalar, rng: np.random.Generator) -> Scalar:
    if not isinstance(link, Distribution) or not link.is_constant():
        return math.nan
    if link.family.drawable:
        return link.draw_or_fault(Noise(rng))
    lo, hi, *_ = link.sure_support()
    centre = min(max(0.0, lo), hi)
    return math.nan if link.value_shape else rng.uniform(max(lo, centre - 2), min(hi, centre + 2))


class _Formulas:
    """The density and the draws of a family, for any parameters."""

    def __init__(self, family: UserDefined, driver: Driver) -> None:
        self.family, self.driver = family, driver
        x, *self.inputs = (Node(INPUT) for _ in range(1 + len(family.parameters)))
        self.density = Kernel([x, *self.inputs], outputs=[family.log_density(x, *self.inputs)])
        self.has_checked_draws = not family.drawable
        self.known: dict[tuple[float, ...], Quadrature | None] = {}

    def log_integrals(self, cases: Iterator[tuple[float, ...]], vertex: Vertex) -> Iterator[float]:
        """The log of the integral at each set of parameters for which the quadrature converges."""
        for parameters in cases:
            if parameters not in self.known:
                ends: Any = self.family.bounds(*parameters)
                density = partial(self._log_density, parameters)
                self.known[parameters] = integrate(density, ends[0], ends[1], parameters)
            if integral := self.known[parameters]:
                if not self.has_checked_draws:
                    self._check_draws(parameters, integral, vertex)
                yield integral.log

    def _log_density(self, parameters: Sequence[float], x: np.ndarray) -> np.ndarray:
        points = np.column_stack([x, np.broadcast_to(parameters, (len(x), len(parameters)))])
        return self.density.evaluate(self.driver.own, points).outputs[:, 0]

    def _check_draws(
        self, parameters: Sequence[float], integral: Quadrature, vertex: Vertex
    ) -> None:
        self.has_checked_draws = True
        kernel = Kernel(self.inputs, outputs=[self.family.unchecked_draw(Noise(), *self.inputs)])
        draws = kernel.evaluate(self.driver.own, np.tile(parameters, (DRAWS, 1))).outputs[:, 0]
        shares = np.searchsorted(np.sort(draws), integral.edges, "right") / DRAWS
        if abs(shares - integral.cdf).max() > MAX_DISTANCE:
            call = " ".join([self.family.name, *(f"{x:.4g}" for x in parameters)])
            message = f"the :draw of ({call}) does not follow its :log-prob"
            raise vertex.error(message, "correct one of them, or leave :draw out")
