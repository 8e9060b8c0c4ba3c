"""Fitting the joint non-centring of a density's latents to draws from its warm-up."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from foppl.compiler.ir.nodes import Node, Scalar, divide, substitute, walk
from foppl.compiler.passes.joint_centring import (
    JointLikelihood,
    projected,
    reparameterised,
    shared_noise,
    with_projection,
)
from foppl.compiler.passes.target import Target
from foppl.runtime.density.model_density import PROBE_DISTANCE, ModelDensity
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.metric import orthonormal

MAX_SIZE = 400  # directions, since a gradient then costs their square
HESSIANS = 8  # draws at which the curvature is averaged
DIFFERENCE = 1e-4  # in sds
MIN_SCALE = 1e-50  # for the fit, in place of one that has rounded to zero
VAGUE = 100.0  # the scale of a coordinate that has none, in its sds


class ScaleGroup(NamedTuple):
    """Coordinates that share a scale, and the orthonormal directions in which they are moved."""

    slots: list[int]
    basis: np.ndarray  # a row for each direction


class JointCentring:
    """Chooses the latents to non-centre jointly: the smallest groups that share a scale.

    Where the likelihood sees only a few directions of a group, as with more predictors than rows,
    it counts as those. The coordinates that are not non-centred, such as an intercept, are a last
    group. One that a scale depends on is left alone.
    """

    def __init__(self, density: ModelDensity, task: Task, draws: np.ndarray) -> None:
        self.density, self.task, self.draws = density, task, draws
        target, sites = density.target, density.coordinates.sites
        self.noise = target.lowered.image(shared_noise(target.model))
        in_scales = set(walk([self.noise, *(coordinate.scale for coordinate in density.centring)]))
        is_free = np.array([x not in in_scales for x in target.inputs])
        by_scale: dict[bytes, list[int]] = {}
        for number, scales in enumerate(density.scales_at(task, draws).T):
            if is_free[density.centred[number]]:
                by_scale.setdefault(scales.tobytes(), []).append(number)
        scaled = [group for numbers in by_scale.values() if (group := self._group(numbers))]
        by_site: dict[int, list[int]] = {}
        unbent = density.centred[density.kinks == 0].tolist()
        elsewhere = {*unbent, *(slot for group in scaled for slot in group.slots)}
        for slot in range(density.coordinates.continuous):
            if is_free[slot] and slot not in elsewhere:
                by_site.setdefault(sites[slot], []).append(slot)
        sizes = [*(len(group.basis) for group in scaled), *map(len, by_site.values())]
        order = sorted(range(len(sizes)), key=sizes.__getitem__)
        totals = accumulate(sizes[number] for number in order)
        taken = [number for number, total in zip(order, totals, strict=True) if total <= MAX_SIZE]
        unscaled = dict(enumerate(by_site.values(), len(scaled)))
        self.groups = [scaled[number] for number in taken if number not in unscaled]
        self.others = [slot for number in taken for slot in unscaled.get(number, ())]
        self.size = sum(sizes[number] for number in taken)

    def _group(self, numbers: list[int]) -> ScaleGroup | None:
        """The likelihood's gradients span the directions that it sees."""
        density, slots = self.density, self.density.centred[numbers].tolist()
        if len(slots) <= MAX_SIZE and not density.kinks[numbers].any():
            return ScaleGroup(slots, np.eye(len(slots)))
        probes = np.resize(self.draws, (min(len(slots), MAX_SIZE), density.width))
        probes[:, slots] += PROBE_DISTANCE * self.task.rng.normal(size=(len(probes), len(slots)))
        gradients = density.likelihood_gradients(self.task, probes)[1][:, numbers]
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            return None
        basis = orthonormal(gradients / lengths)
        return ScaleGroup(slots, basis) if len(basis) < len(probes) else None

    @property
    def cost(self) -> int:
        """The operations in a gradient of the new density."""
        products = sum(basis.size for slots, basis in self.groups if len(basis) < len(slots))
        return self.density.cost + 2 * self.size**2 + 4 * products

    def applied(self, wanted: np.ndarray) -> tuple[ModelDensity, np.ndarray]:
        """The new density, and some points in its coordinates."""
        density, size, old = self.density, self.density.coordinates.size, self.density.target
        number_of = {slot: number for number, slot in enumerate(density.centred.tolist())}
        settings = self.draws[0, size:].reshape(2, -1).copy()
        for group in self.groups:  # this makes each of their coordinates its z
            settings[:, [number_of[slot] for slot in group.slots]] = 0.0
        count, both = len(self.draws), np.vstack([self.draws, wanted])
        points = density.with_settings(self.task, both, settings.ravel())

        groups = [*self.groups, ScaleGroup(self.others, np.eye(len(self.others)))]
        slots = [slot for group in groups for slot in group.slots]
        origin, unit = np.hstack([self._standardising(g, points[:count]) for g in groups])
        basis = _block_diagonal([group.basis for group in groups])
        numbers = [number_of[slots[0]] for slots, basis in self.groups for _ in basis]
        scales = np.ones((len(points), self.size))
        scales[:, : len(numbers)] = density.scales_at(self.task, both)[:, numbers]
        noise = Kernel(old.inputs, outputs=[self.noise]).evaluate(self.task, both).outputs
        gains = (usual_noise := float(np.median(noise))) / noise
        z = (points[:, slots] - origin) / unit @ basis.T
        steps = np.zeros((self.size, density.width))
        steps[:, slots] = basis * unit
        likelihood = self._likelihood(points[:count], steps, z, scales * gains, gains)
        points += (likelihood.coordinates(z, scales, gains) - z) @ steps
        points[:, slots] = (points[:, slots] - origin) / unit

        constants: dict[Node, Scalar] = dict(
            zip(old.settings, settings.ravel().tolist(), strict=True)
        )
        nodes = [*(density.centring[n].scale for n in numbers), *[1.0] * len(self.others)]
        gain, *nodes = substitute([divide(usual_noise, self.noise), *nodes], dict(constants))
        inputs = [[old.inputs[slot] for slot in group.slots] for group in groups]
        seen = [projected(us, group.basis) for us, group in zip(inputs, groups, strict=True)]
        turned, log_jacobian = likelihood.standardised([u for us in seen for u in us], nodes, gain)
        remaining = iter(turned)
        zs = [
            z
            for us, before, group in zip(inputs, seen, groups, strict=True)
            for z in with_projection(us, group.basis, before, [next(remaining) for _ in before])
        ]
        moved = (a + b * z for a, b, z in zip(origin.tolist(), unit.tolist(), zs, strict=True))
        constants.update(zip((old.inputs[slot] for slot in slots), moved, strict=True))
        log_jacobian += float(np.log(unit).sum())
        lowered = reparameterised(old.model, old.lowered, constants, log_jacobian)
        target = Target(old.model, lowered, old.summed)
        return ModelDensity(target, {}, ["gradient"], {}), points[count:, :size].copy()

    def _standardising(self, group: ScaleGroup, draws: np.ndarray) -> np.ndarray:
        """A row of origins and a row of units, in which the group's prior is a standard normal.

        The directions that the likelihood does not see show the prior's sd.
        """
        (slots, basis), x = group, draws[:, group.slots]
        if slots is self.others:
            return np.array([x.mean(axis=0), VAGUE * x.std(axis=0)])
        unseen, squares = len(slots) - len(basis), ((x - x @ basis.T @ basis) ** 2).sum(axis=1)
        unit = np.sqrt(squares.mean() / unseen) if unseen else 1.0
        return np.repeat([[0.0], [unit]], len(slots), axis=1)

    def _likelihood(
        self,
        draws: np.ndarray,
        directions: np.ndarray,
        z: np.ndarray,
        scales: np.ndarray,
        gains: np.ndarray,
    ) -> JointLikelihood:
        """A Gaussian likelihood from differences of the gradient, at the draws with the most usual
        scales. Each of the `directions` is what a unit of one z adds to a point.
        """
        z, scales = z[: len(draws)], np.maximum(scales[: len(draws)], MIN_SCALE)
        usual, state = np.median(scales, axis=0), self.density.state(self.task)
        steps, hessian, slope = DIFFERENCE * z.std(axis=0), 0.0, 0.0
        offsets = np.vstack([np.zeros(self.size), np.diag(steps)])
        chosen = np.argsort((np.log(scales / usual) ** 2).sum(axis=1))[:HESSIANS]
        for draw in chosen:
            gradients = evaluate(
                state, draws[draw] + offsets @ directions, gradients=True
            ).gradients
            by_z = gradients @ directions[:, : gradients.shape[1]].T
            by_e = (by_z + z[draw] + offsets) / scales[draw]  # without a standard normal's
            hessian -= (by_e[1:] - by_e[0]) / (steps * scales[draw])[:, None] / len(chosen)
            slope += by_e[0] / gains[draw] / len(chosen)
        hessian = np.nan_to_num(hessian + np.transpose(hessian), posinf=0.0, neginf=0.0) / 2
        information = slope + hessian @ (z[chosen] * scales[chosen] / gains[chosen]).mean(axis=0)
        ends = sorted({0, *accumulate(len(group.basis) for group in self.groups), self.size})
        return JointLikelihood.of(hessian, information, [slice(*e) for e in pairwise(ends)], usual)


def _block_diagonal(blocks: list[np.ndarray]) -> np.ndarray:
    return np.block(
        [[a if a is b else np.zeros((len(a), b.shape[1])) for b in blocks] for a in blocks]
    )
