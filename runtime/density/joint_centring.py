"""Fitting the joint non-centring of a density's latents to draws from its warm-up."""

from itertools import accumulate, pairwise

import numpy as np

from foppl.compiler.ir.nodes import Node, Scalar, substitute, walk
from foppl.compiler.passes.joint_centring import JointLikelihood, reparameterised
from foppl.compiler.passes.target import Target
from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import evaluate

MAX_SIZE = 400  # coordinates, since a gradient then costs their square
HESSIANS = 8  # draws at which the curvature is averaged
DIFFERENCE = 1e-4  # in sds
MIN_SCALE = 1e-50  # for the fit, in place of one that has rounded to zero
VAGUE = 100.0  # the scale of a coordinate that has none, in its sds


class JointCentring:
    """Chooses the latents to non-centre jointly: the smallest groups that share a scale.

    The coordinates that are not non-centred, such as an intercept, are a last group. One that a
    scale depends on is left alone.
    """

    def __init__(self, density: ModelDensity, task: Task, draws: np.ndarray) -> None:
        self.density, self.task, self.draws = density, task, draws
        inputs, sites = density.target.inputs, density.coordinates.sites
        in_scales = set(walk(coordinate.scale for coordinate in density.centring))
        unbent = density.centred[density.kinks == 0]
        by_scale: dict[bytes, list[int]] = {}
        all_scales = density.scales_at(task, draws)[:, density.kinks == 0]
        for slot, scales in zip(unbent.tolist(), all_scales.T, strict=True):
            by_scale.setdefault(scales.tobytes(), []).append(slot)
        by_site: dict[int, list[int]] = {}
        for slot in np.setdiff1d(np.arange(density.coordinates.continuous), unbent):
            by_site.setdefault(sites[slot], []).append(slot)
        kinds = [(g, True) for g in by_scale.values()] + [(g, False) for g in by_site.values()]
        free = [([s for s in g if inputs[s] not in in_scales], scaled) for g, scaled in kinds]
        free.sort(key=lambda pair: len(pair[0]))
        sizes = accumulate(len(group) for group, _ in free)
        taken = [pair for pair, size in zip(free, sizes, strict=True) if size <= MAX_SIZE]
        self.groups = [group for group, scaled in taken if scaled and group]
        self.others = [slot for group, scaled in taken if not scaled for slot in group]
        self.size = sum(map(len, self.groups)) + len(self.others)

    @property
    def cost(self) -> int:
        """The operations in a gradient of the new density."""
        return self.density.cost + 2 * self.size**2

    def applied(self, wanted: np.ndarray) -> tuple[ModelDensity, np.ndarray]:
        """The new density, and some points in its coordinates."""
        density, size, others = self.density, self.density.coordinates.size, self.others
        scaled = [slot for group in self.groups for slot in group]
        number_of = {slot: number for number, slot in enumerate(density.centred.tolist())}
        numbers = [number_of[slot] for slot in scaled]
        settings = self.draws[0, size:].reshape(2, -1).copy()
        settings[:, numbers] = 0.0  # which makes each of those coordinates its z
        count, both = len(self.draws), np.vstack([self.draws, wanted])
        points = density.with_settings(self.task, both, settings.ravel())

        slots, origin, unit = scaled + others, np.zeros(self.size), np.ones(self.size)
        origin[len(scaled) :] = points[:count, others].mean(axis=0)
        unit[len(scaled) :] = VAGUE * points[:count, others].std(axis=0)
        scales = np.ones((len(points), self.size))
        scales[:, : len(scaled)] = density.scales_at(self.task, both)[:, numbers]
        z = (points[:, slots] - origin) / unit
        likelihood = self._likelihood(points, slots, z[:count], scales[:count], unit)
        points[:, slots] = likelihood.coordinates(z, scales)

        old, inputs = density.target, [density.target.inputs[slot] for slot in slots]
        nodes = [*(density.centring[number].scale for number in numbers), *[1.0] * len(others)]
        constants: dict[Node, Scalar] = dict(
            zip(old.settings, settings.ravel().tolist(), strict=True)
        )
        zs, log_jacobian = likelihood.standardised(inputs, substitute(nodes, dict(constants)))
        moved = (a + b * x for a, b, x in zip(origin.tolist(), unit.tolist(), zs, strict=True))
        constants.update(zip(inputs, moved, strict=True))
        log_jacobian += float(np.log(unit).sum())
        lowered = reparameterised(old.model, old.lowered, constants, log_jacobian)
        target = Target(old.model, lowered, old.summed)
        return ModelDensity(target, {}, ["gradient"], {}), points[count:, :size].copy()

    def _likelihood(
        self,
        points: np.ndarray,
        slots: list[int],
        z: np.ndarray,
        scales: np.ndarray,
        unit: np.ndarray,
    ) -> JointLikelihood:
        """A Gaussian likelihood from differences of the gradient, at the draws with the most usual
        scales.
        """
        scales = np.maximum(scales, MIN_SCALE)
        usual, state = np.median(scales, axis=0), self.density.state(self.task)
        steps, hessian, slope = DIFFERENCE * z.std(axis=0), 0.0, 0.0
        offsets = np.vstack([np.zeros(self.size), np.diag(steps)])
        chosen = np.argsort((np.log(scales / usual) ** 2).sum(axis=1))[:HESSIANS]
        for draw in chosen:
            nearby = np.tile(points[draw], (len(offsets), 1))
            nearby[:, slots] += offsets * unit
            by_z = evaluate(state, nearby, gradients=True).gradients[:, slots] * unit
            by_e = (by_z + z[draw] + offsets) / scales[draw]  # without a standard normal's
            hessian -= (by_e[1:] - by_e[0]) / (steps * scales[draw])[:, None] / len(chosen)
            slope += by_e[0] / len(chosen)
        hessian = np.nan_to_num(hessian + np.transpose(hessian), posinf=0.0, neginf=0.0) / 2
        information = slope + hessian @ (z * scales)[chosen].mean(axis=0)
        ends = sorted({0, *accumulate(map(len, self.groups)), self.size})
        return JointLikelihood.of(hessian, information, [slice(*e) for e in pairwise(ends)], usual)
