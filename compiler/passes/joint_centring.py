"""Partial non-centring of many latents together, for effects that the data tell apart badly: an
intercept and its effects, groups within groups, the terms of a spline, the steps of a walk.

It is `centring.py` with a matrix H in place of each τ. The likelihood of the deviations e = scale·z
is taken as Gaussian, exp(hᵀe - ½eᵀHe). Latents that share a scale form a group. Each group is taken
given those before it, with those after it integrated out at their usual scales. Its prior is the
same in every direction, so it is turned to y = Uᵀe, whose likelihood has a diagonal precision τ and
the information h - Cy from the groups before. Each y is then standardised as a single latent is.
Any H and h give the same posterior.

If all the observations share an sd, the log likelihood is multiplied by a *gain* squared, which is
the usual sd over that one. So the funnel between that sd and the residuals goes too.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.location_scale import LocationScale
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import elements, table
from foppl.compiler.ir.nodes import Node, Scalar, divide, substitute, total
from foppl.compiler.ir.operations import LOG, sqrt
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.routines import FEEDBACK, PRODUCT
from foppl.compiler.passes.lowering import Lowered, Placement


class JointLikelihood(NamedTuple):
    groups: Sequence[slice]
    rotation: np.ndarray  # U, with a block for each group
    precision: np.ndarray  # τ
    information: np.ndarray  # h
    coupling: np.ndarray  # C, which is zero but below the blocks

    @classmethod
    def of(
        cls, hessian: np.ndarray, h: np.ndarray, groups: Sequence[slice], scales: np.ndarray
    ) -> "JointLikelihood":
        """By block elimination from the last group to the first. `scales` are the usual ones."""
        rest, h = hessian.copy(), h.copy()
        rotation, coupling, precision = np.zeros_like(rest), np.zeros_like(rest), np.zeros_like(h)
        for own in reversed(groups):
            before = slice(own.start)
            values, rotation[own, own] = np.linalg.eigh(rest[own, own])
            precision[own], turn = np.maximum(values, 0.0), rotation[own, own].T
            coupling[own, before], h[own] = turn @ rest[own, before], turn @ h[own]
            gain = coupling[own, before].T / (precision[own] + scales[own] ** -2)
            rest[before, before] -= gain @ coupling[own, before]
            h[before] -= gain @ h[own]
        return cls(groups, rotation, precision, h, coupling @ rotation)

    def coordinates(self, z: np.ndarray, scales: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The inverse of `standardised`, on a row for each draw."""
        scales = scales * gains
        turned, w = z @ self.rotation, 1 / (1 + self.precision * scales**2)
        means = w * scales * (gains * self.information - (turned * scales) @ self.coupling.T)
        return np.asarray((turned - means) / np.sqrt(w))

    def standardised(
        self, us: Sequence[Scalar], scales: Sequence[Scalar], gain: Scalar
    ) -> tuple[list[Scalar], Scalar]:
        """The z of these coordinates, and the log Jacobian."""
        size, numbers = len(us), (self.precision.tolist(), self.information.tolist())
        gained = {scale: gain * scale for scale in scales}
        scales = [gained[scale] for scale in scales]
        ws, weights, alone = [], [], []  # the last as z would be with no group before it
        for u, scale, precision, information in zip(us, scales, *numbers, strict=True):
            ws.append(w := divide(1.0, 1.0 + precision * scale * scale))
            weights.append(w * scale)
            alone.append(weights[-1] * gain * information + sqrt(w) * u)
        by_scale = (table(map(operator.mul, scales, xs)) for xs in (weights, alone))
        solved = FEEDBACK(table(self.coupling.ravel().tolist()), *by_scale, size)
        # Dividing y by its scale would fail where that has rounded to zero.
        sums = elements(solved, 2 * size)[size:]
        turned = [z - weight * cy for z, weight, cy in zip(alone, weights, sums, strict=True)]
        zs = [z for own in self.groups for z in _product(self.rotation[own, own], turned[own])]
        return zs, total(0.5 * LOG(w) for w in ws)


def _product(matrix: np.ndarray, xs: Sequence[Scalar]) -> list[Scalar]:
    return elements(PRODUCT(table(matrix.ravel().tolist()), table(xs), *matrix.shape), len(matrix))


def projected(xs: Sequence[Scalar], basis: np.ndarray) -> Sequence[Scalar]:
    """Onto orthonormal rows. A square basis is the identity."""
    return _product(basis, xs) if len(basis) < len(xs) else xs


def with_projection(
    xs: Sequence[Scalar], basis: np.ndarray, old: Sequence[Scalar], new: Sequence[Scalar]
) -> Sequence[Scalar]:
    """Moved within the span of the basis, from the old projection to the new one."""
    if len(basis) == len(xs):
        return new
    return list(map(operator.add, xs, _product(basis.T, list(map(operator.sub, new, old)))))


def shared_noise(model: Model) -> Scalar:
    """The scale of all the observations, if they have one and it is smooth, or else 1."""
    links = [vertex.link for vertex in model.analysed if vertex.kind == "observe"]
    scales = {
        x.args[-1] if isinstance(x, Distribution) and isinstance(x.family, LocationScale) else 1.0
        for x in links
    }
    scale, smoothness = scales.pop() if len(scales) == 1 else 1.0, model.smoothness
    is_smooth = scale in smoothness.varying and scale not in smoothness.switching
    return scale if is_smooth and range_of(scale).lo > 0 and not range_of(scale).doubtful else 1.0


def reparameterised(
    model: Model, lowered: Lowered, inputs: dict[Node, Scalar], log_jacobian: Scalar
) -> Lowered:
    """With expressions in place of some inputs."""
    first = next(v for v, own in lowered.inputs.items() if not inputs.keys().isdisjoint(own))
    images = dict(inputs)

    def rule(vertex: Vertex, _: Distribution, __: Lowered) -> Placement:
        old = lowered.image(vertex), lowered.placed_terms[vertex]
        value, term = substitute(old, images, stable.rebuild)
        return Placement(
            value, term + log_jacobian if vertex is first else term, lowered.inputs[vertex]
        )

    return Lowered(model, rule)
