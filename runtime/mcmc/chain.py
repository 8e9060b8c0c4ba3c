"""Putting transitions together into chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import POSTERIOR, LogDensity, Weights
from foppl.runtime.mcmc.composition import STATISTICS, Composition, advance, restart
from foppl.runtime.mcmc.gaussian import Gaussian, GaussianMixture
from foppl.runtime.mcmc.gibbs import Sweep
from foppl.runtime.mcmc.hmc import StaticPath
from foppl.runtime.mcmc.independence import MAX_AHEAD, Independence
from foppl.runtime.mcmc.integrator import MAX_HALVINGS, MIN_ROTATED, Integrator, Phase
from foppl.runtime.mcmc.joint_moves import WarmupPoints
from foppl.runtime.mcmc.nuts import NoUTurn, Subtree
from foppl.runtime.mcmc.random_walk import RandomWalk
from foppl.runtime.mcmc.step_size import DualAveraging
from foppl.runtime.mcmc.transport import Transport
from foppl.runtime.state import WHOLE, State

MAX_ENUMERATED = 5000  # values of a coordinate; past that it is slice sampled
MAX_ENUMERATED_IF_PEAKED = 32
EVALUATIONS_AN_UPDATE = 6  # about as many as a slice takes
MAX_JOINT_MOVE = 24  # coordinates, unless a constraint ties more
MAX_RANDOM_STEPS = 100  # for a draw of a random walk, which needs two for each dimension


@dataclass(frozen=True)
class Method:
    """How the continuous coordinates move."""

    kind: Literal["nuts", "hmc", "metropolis", "gibbs"]
    max_depth: int = 10
    leapfrog_steps: int = 0  # on average; 0 lets the step size decide
    step: float | None = None  # a fixed size of step or of slice, with no adaptation
    target_accept: float | None = None

    def acceptance_target(self, dimensions: int) -> float:
        if self.kind == "metropolis":
            # 0.44 in one dimension and 0.234 in many (Gelman et al. 1996)
            return self.target_accept or 0.234 + 0.206 / max(dimensions, 1)
        # Stan's is 0.8. A rotation's error is all from the places where the posterior is not
        # normal, and at that target the chains stuck there more often.
        return self.target_accept or (0.87 if dimensions >= MIN_ROTATED else 0.8)


class Tuning(NamedTuple):
    """For the coordinates that move together."""

    metric: Gaussian
    step: float


class Moves:
    """Which transition moves each coordinate. Gibbs has the discrete ones, and those that only a
    proposal of their own can move. The method has the rest.
    """

    def __init__(
        self,
        density: LogDensity,
        method: Method,
        proposals: Sequence[GaussianMixture] = (),
        tempered: bool = False,
    ) -> None:
        self.density, self.method, self.proposals = density, method, proposals
        coordinates = density.coordinates
        by_gibbs = np.arange(coordinates.size) >= coordinates.continuous * (method.kind != "gibbs")
        for proposal in proposals:
            by_gibbs[proposal.slots] |= not proposal.is_extra
        self.together = np.flatnonzero(~by_gibbs)
        continuous, discrete = np.split(by_gibbs, [coordinates.continuous])
        reals = np.flatnonzero(continuous)
        # The discrete ones go first, or a mixture's means would be fitted to random labels.
        self.singles = np.concatenate([coordinates.continuous + np.flatnonzero(discrete), reals])
        self.groups = [[slot for slot in tie if by_gibbs[slot]] for tie in coordinates.ties]
        everything = np.setdiff1d(np.flatnonzero(by_gibbs), coordinates.held)
        for group in (everything, reals) if len(reals) or method.kind == "gibbs" else ():
            if len(group) <= MAX_JOINT_MOVE:
                self.groups.append(group.tolist())
                break
        self.groups = [group for group in self.groups if len(group) > 1]
        blocks = [
            *self.singles[:, None].tolist(),
            *self.groups,
            *(p.slots.tolist() for p in proposals),
        ]
        self.blocks = density.blocks(blocks, tempered) if blocks else None

    @property
    def work(self) -> float:
        """Of a sweep, in operations."""
        return EVALUATIONS_AN_UPDATE * self.blocks.work if self.blocks else 0.0

    def sweep(self, held: Sequence[int] = ()) -> Sweep:
        coordinates, first = self.density.coordinates, len(self.singles) + len(self.groups)
        values = (coordinates.most - coordinates.least + 1)[self.singles]
        most = np.where(coordinates.peaked[self.singles], MAX_ENUMERATED_IF_PEAKED, MAX_ENUMERATED)
        width = self.method.step if self.method.kind == "gibbs" else None
        return Sweep(
            singles=len(self.singles),
            slots=self.singles,
            is_enumerated=(values <= most).view(np.int8),
            is_held=np.isin(self.singles, held).view(np.int8),
            widths=np.full(len(self.singles), width or 1.0),
            groups=len(self.groups),
            archive=WarmupPoints(),
            proposals=[p.native(first + number) for number, p in enumerate(self.proposals)],
            proposal_count=len(self.proposals),
            scratch=np.empty(max(MAX_ENUMERATED, coordinates.size)),
        )

    def chain(self, task: Task, weights: Weights = POSTERIOR) -> "Chain":
        state = self.density.state(task, weights, self.blocks)
        chain = Chain(task, state, self.together)
        native, method, size = chain.native, self.method, state.continuous
        if self.blocks:
            native.sweep = self.sweep()
        if not len(self.together):
            return chain
        if not method.step:
            native.integrator.max_halvings = MAX_HALVINGS
            native.integrator.rotates = len(self.together) >= MIN_ROTATED
        if method.kind == "nuts":
            stack = np.zeros((method.max_depth + 2, 3, size))
            native.nuts = NoUTurn(
                max_depth=method.max_depth,
                ends=[_phase(size), _phase(size)],
                candidate=_phase(size),
                stack=[Subtree(first=a, last=b, rho=c) for a, b, c in stack],
            )
        elif method.kind == "hmc":
            native.hmc = StaticPath(steps=method.leapfrog_steps, end=_phase(size))
        else:
            steps = min(2 * len(self.together) + 1, MAX_RANDOM_STEPS)
            native.walk = RandomWalk(steps=steps, before=np.empty(size), offset=np.empty(size))
        return chain


def _phase(size: int) -> Phase:
    position, momentum, gradient = np.zeros((3, size))
    return Phase(position=position, momentum=momentum, gradient=gradient)


class ChainDraws(NamedTuple):
    """Some draws of a chain or, with a first axis for them, of several."""

    points: np.ndarray  # the last few
    statistics: np.ndarray


class Chain:
    def __init__(self, task: Task, state: State, together: np.ndarray) -> None:
        self.task, self.state, self._together = task, state, together
        size = state.continuous
        integrator = Integrator(
            state=state,
            size=size,
            start=_phase(size),
            trial=_phase(size),
            back=_phase(size),
            velocity=np.empty(size),
        )
        self.native = Composition(
            state=state, integrator=integrator, sweep=None, thinning=1, before=np.empty(size)
        )

    @property
    def point(self) -> np.ndarray:
        return self.state.x[: self.state.width].copy()

    @point.setter
    def point(self, point: np.ndarray) -> None:
        self.state.x[: self.state.width] = point

    def tune(
        self, tunings: Sequence[Tuning], target_accept: float | None = None, search: bool = False
    ) -> None:
        """One tuning for each mode. With a target, the step size and the slices' widths adapt."""
        native, size = self.native, self.state.continuous
        native.metrics = [t.metric.embedded(self._together, size).native() for t in tunings]
        native.steps = np.array([tuning.step for tuning in tunings])
        adapts = target_accept is not None
        native.averaging = DualAveraging(delta=target_accept) if adapts else None
        if native.sweep:
            native.sweep.is_adapting = adapts
        restart(native, search and len(self._together) > 0)

    @property
    def adapted_step(self) -> float:
        assert self.native.averaging
        return float(np.exp(self.native.averaging.log_average))

    def propose_from(self, transport: Transport, base: GaussianMixture) -> None:
        """From now on, most iterations are independence steps."""
        values, log_proposals = np.empty((2, MAX_AHEAD))
        proposal = base.native(WHOLE)
        self.native.independence = Independence(
            transport=transport.native(),
            base=proposal,
            standard=np.empty((MAX_AHEAD + 1, len(proposal.here))),
            length=len(proposal.here),
            current=np.full(self.state.width, np.nan),
            points=np.empty((MAX_AHEAD, self.state.width)),
            values=values,
            log_proposals=log_proposals,
        )

    def hold(self, slots: Sequence[int]) -> None:
        """Keep these coordinates, and no others, from their single-site updates."""
        if sweep := self.native.sweep:
            sweep.is_held = np.isin(sweep.slots, slots).view(np.int8)

    def remember(self, points: np.ndarray) -> None:
        """Joint moves follow the differences between these."""
        if sweep := self.native.sweep:
            sweep.archive = WarmupPoints(points=points, count=len(points))

    def advance(self, count: int, kept: int) -> ChainDraws:
        """Fewer draws come back if the fit is stopped."""
        points, statistics = np.empty((kept, self.state.width)), np.zeros((count, STATISTICS))
        made = advance(self.native, count, points, kept, statistics)
        return ChainDraws(points[: max(kept - count + made, 0)], statistics[:made])
