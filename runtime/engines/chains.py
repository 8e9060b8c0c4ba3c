"""The engines with Markov chains: explore, warm up, and then make one run, which is kept."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.grammar.errors import counted
from foppl.runtime.adaptation.warmup import Outcome, warm_up
from foppl.runtime.adaptation.windows import WINDOW, Windows
from foppl.runtime.density.model_density import Given, ModelDensity, for_gradients
from foppl.runtime.driver import Driver
from foppl.runtime.engines.chain_warnings import many_modes_warning, trajectory_warnings
from foppl.runtime.engines.density_engine import DensityEngine
from foppl.runtime.engines.joint_trial import BetterCoordinates, JointTrial
from foppl.runtime.engines.recording import Recording
from foppl.runtime.exploration.survey import NOTHING, Survey, search_of, survey_of
from foppl.runtime.mcmc import composition
from foppl.runtime.mcmc.chain import Chain, ChainDraws, Method, Moves
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.settings import Settings
from foppl.runtime.symmetry.reduction import explore_up_to_symmetry
from foppl.runtime.symmetry.symmetry import Symmetry

MAX_BUFFERED_NUMBERS = 1_000_000  # of a chain's points, before they become draws


class ChainEngine(DensityEngine):
    kind: ClassVar[Literal["nuts", "hmc", "metropolis", "gibbs"]]

    def __init__(
        self,
        model: Model,
        settings: Settings,
        make: Callable[[Model, Given], ModelDensity],
        is_auto: bool = False,
    ) -> None:
        """When it is the choice of `auto`, it may make its draws in whatever way is quickest."""
        super().__init__(model, settings, make)
        self.is_auto = is_auto
        _ = self.density.determined  # so that all compiling is done here
        self.method = Method(
            self.kind,
            settings.max_depth or Method.max_depth,
            settings.leapfrog_steps or 0,
            settings.step_size or settings.proposal_scale,
            settings.target_accept,
        )

    def run(self, driver: Driver) -> Fit:
        self.layout.check_room(self.settings.chains * self.settings.chain_draws)
        survey, symmetry = NOTHING, None
        if self.explores and self.density.coordinates.size:
            survey, symmetry = explore_up_to_symmetry(self.density, driver)
        try:
            windows, outcome = self._warm_up(driver, survey, symmetry)
        except BetterCoordinates as better:
            self.density, self.kernel = better.density, better.density.kernel
            self.details.append("the latents that share scales non-centred jointly")
            windows, outcome = self._warm_up(driver, better.survey, None)
        if symmetry and not _holds_at_draws(symmetry, windows):
            search, symmetry = search_of(self.density, driver), None
            windows, outcome = self._warm_up(driver, survey_of(search, search.run()), None)
        moves, chains = windows.moves, windows.chains
        self._explain(moves, outcome, chains[0].task.control.done)
        fit, statistics = self.draw(driver, chains, symmetry)
        fit.method = self._method(moves, outcome) + ([symmetry.method] if symmetry else [])
        if outcome.has_more_modes:
            fit.warnings.append(many_modes_warning(outcome.modes))
        self._add_statistics(fit, statistics, len(moves.together) > 0, outcome.thinning)
        return fit

    def _warm_up(
        self, driver: Driver, survey: Survey, symmetry: Symmetry | None
    ) -> tuple[Windows, Outcome]:
        settings, moves = self.settings, Moves(self.density, self.method, survey.proposals)
        tasks = driver.tasks(settings.chains, settings.max_warmup + settings.chain_draws)
        chains, align = list(map(moves.chain, tasks)), symmetry.align if symmetry else None
        windows = Windows(self.density, moves, chains, driver, align)
        if survey.modes and len(self.density.centred) and not (symmetry or moves.blocks):
            windows.if_slow = JointTrial(self.density, survey)
        return windows, warm_up(
            windows,
            survey,
            may_thin=self.is_auto or self.kind != "gibbs",
            may_propose=self.is_auto and self.kind == "nuts" and not settings.tuning(),
        )

    def draw(
        self, driver: Driver, chains: Sequence[Chain], symmetry: Symmetry | None = None
    ) -> tuple[Fit, np.ndarray]:
        """The draws and, under a symmetry, the aligned ones; and their statistics, by chain."""
        count, lengths = self.settings.chain_draws, np.zeros(len(chains), int)
        statistics = np.zeros((len(chains), count, composition.STATISTICS))
        batch = MAX_BUFFERED_NUMBERS // (self.density.width + 1) + 1
        tables = 2 if symmetry else 1
        self.layout.check_room(tables * len(chains) * count)
        recordings = [Recording(self.density, self.settings, driver.own) for _ in range(tables)]

        def run(chain: Chain) -> None:
            number, [rng] = chain.task.number, chain.task.rng.spawn(1)
            chain.task.control.done = self.settings.max_warmup
            for (points, rows), gradients in driver.results(_batches, chain, count, batch):
                statistics[number, lengths[number] : lengths[number] + len(rows)] = rows
                views = symmetry.views(points, rng) if symmetry else [points]
                for recording, view in zip(recordings, views, strict=True):
                    recording.add(number, lengths[number], view, rng)
                lengths[number] += len(points)
                chain.state.gradients = gradients
                chain.task.control.done = self.settings.max_warmup + lengths[number]

        def made() -> Fit:
            fit = Fit(recordings[0].draws(lengths), self.layout.columns)
            if symmetry:
                fit.aligned, fit.symmetry = recordings[1].draws(lengths), symmetry.description
            return fit

        self.so_far = lambda: made() if lengths.any() else None
        driver.distribute(run, chains)
        return made(), statistics

    def _explain(self, moves: Moves, outcome: Outcome, warmup: int) -> None:
        if len(moves.singles) and self.kind != "gibbs":
            self.remarks.append(f"{self.sites_at(moves.singles)} updated by Gibbs")
        if moves.proposals:
            slots = np.concatenate([proposal.slots for proposal in moves.proposals])
            self.details.append(f"mixture proposals for {self.sites_at(slots)}")
        if moves.groups:
            self.details.append(f"joint moves for {counted(len(moves.groups), 'group')} of latents")
        if len(moves.together) and not self.method.step:
            low_rank = f" plus rank {outcome.rank}" if outcome.rank else ""
            length = counted(warmup, "iteration")
            self.details.append(f"a diagonal metric{low_rank}, after {length} of warm-up")

    def _method(self, moves: Moves, outcome: Outcome) -> list[str]:
        period, mixed = composition.INDEPENDENCE_PERIOD, composition.MIXTURE_PERIOD
        parts = {
            "independent, with no chain needed": not self.density.coordinates.size,
            f"{period - 1} in {period} by independence Metropolis": outcome.independence,
            "with Gibbs sweeps": len(moves.singles) and self.kind != "gibbs",
            f"with jumps between {outcome.modes} modes": outcome.modes > 1,
            f"{mixed - 1} in {mixed} from a fitted mixture": outcome.mixture,
            f"thinned by {outcome.thinning}": outcome.thinning > 1,
        }
        return [part for part, applies in parts.items() if applies]

    def _add_statistics(self, fit: Fit, statistics: np.ndarray, moved: bool, thinning: int) -> None:
        lp, energy, acceptance, steps, diverged, _ = statistics.transpose(2, 0, 1)
        fit.sample_stats = {"lp": lp}
        if self.kind != "gibbs":
            fit.sample_stats["acceptance_rate"] = acceptance
            fit.acceptance = float(acceptance.mean()) if moved else None
        if self.kind in ("nuts", "hmc"):
            fit.sample_stats |= {"energy": energy, "diverging": diverged > 0, "n_steps": steps}
            fit.divergences, fit.gradients = int(diverged.sum()), self.density.gradients
            longest = thinning * (2**self.method.max_depth - 1) if self.kind == "nuts" else np.inf
            trajectories = thinning * int((steps > 0).sum())
            cut_short = thinning * int((steps >= longest).sum())
            fit.warnings += trajectory_warnings(
                fit.divergences, cut_short, trajectories, self.method
            )


def _batches(chain: Chain, count: int, batch: int) -> Iterator[tuple[ChainDraws, int]]:
    """The chain's draws, a batch at a time, each with its count of gradients so far."""
    for first in range(0, count, batch):
        wanted = min(batch, count - first)
        if not chain.task.control.stop:
            yield chain.advance(wanted, wanted), chain.state.gradients


def _holds_at_draws(symmetry: Symmetry, windows: Windows) -> bool:
    """Test a symmetry at the draws of a short run, which also give it a better pivot."""
    run = windows.run(WINDOW, min(WINDOW, windows.max_kept))
    points = run.points.reshape(-1, windows.density.width)
    symmetry.pivot_on(points)
    return symmetry.holds_at(points, windows.driver.own.rng)


class Nuts(ChainEngine):
    name = kind = "nuts"
    tuning = ("init", "target_accept", "step_size", "max_depth")

    def __init__(self, model: Model, settings: Settings, is_auto: bool = False) -> None:
        super().__init__(model, settings, partial(for_gradients, with_value=is_auto), is_auto)


class Hmc(ChainEngine):
    name = kind = "hmc"
    tuning = ("init", "target_accept", "step_size", "leapfrog_steps")

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, for_gradients)


class Metropolis(ChainEngine):
    name = kind = "metropolis"
    tuning = ("init", "target_accept", "proposal_scale")

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, partial(for_gradients, with_value=True))
