"""Gibbs sampling: one latent at a time, at the cost of its Markov blanket."""

import numpy as np

from foppl.compiler.graph import Graph
from foppl.grammar.errors import OptionError
from foppl.runtime.density.coordinates import free, natural
from foppl.runtime.density.target import Target
from foppl.runtime.draws import Layout
from foppl.runtime.driver import Driver, Task
from foppl.runtime.engines.engine import Engine
from foppl.runtime.engines.starts import Starts
from foppl.runtime.engines.sweeps import PriorSweeps, Sweeps
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native.batches import Recorder
from foppl.runtime.native.gibbs import Sweep, gibbs_sweeps
from foppl.runtime.posterior import Fit
from foppl.runtime.settings import CHAIN_DRAWS, MOST_WARMUP, Settings

TRIES = 6
SWEEPS_A_TRY = 12


class Gibbs(Engine):
    tuning = ("init", "proposal", "proposal_scale")

    def __init__(self, graph: Graph, settings: Settings) -> None:
        super().__init__(graph, settings)
        self.from_prior = settings.proposal == "prior"
        if self.from_prior and settings.proposal_scale:
            raise OptionError("`proposal_scale` does not apply to proposals from the prior")
        target = Target(graph, natural if self.from_prior else free)
        self.kernel = target.kernel("entries")
        self.sweeps = (
            PriorSweeps(target, self.kernel)
            if self.from_prior
            else Sweeps(target, self.kernel, graph.latents, settings.proposal_scale or 1.0)
        )
        self.starts = Starts(target, self.kernel, settings.init)
        self.layout = Layout(graph, target.lowered)
        self.report = Kernel(target.inputs, outputs=self.layout.outputs)

    def run(self, driver: Driver) -> Fit:
        settings = self.settings
        count = settings.draws or CHAIN_DRAWS
        warmup = MOST_WARMUP if settings.warmup is None else settings.warmup
        draws = self.layout.allocate(settings.chains, count)

        def chain(task: Task) -> float:
            recorder = self.report.recorder(
                task.rng, draws.reals[task.number], draws.small[task.number]
            )
            sweep = self.sweeps.sweep(self.kernel.machine(task.rng), task)
            sweep.adapting = settings.proposal_scale is None
            self._start(sweep, recorder, task, explore=warmup > 0 and not settings.init)
            task.control.done = 0
            gibbs_sweeps(sweep, warmup, recorder, False)
            sweep.adapting = sweep.accepted = 0
            gibbs_sweeps(sweep, count, recorder, True)
            return sweep.accepted / max(count * sweep.sites, 1)

        acceptance = float(np.mean(driver.run(chain, settings.chains, warmup + count)))
        return Fit(draws, self.layout.columns, acceptance=acceptance if self.from_prior else None)

    def _start(self, sweep: Sweep, recorder: Recorder, task: Task, explore: bool) -> None:
        """Give several starts a few sweeps each, then take one by its density.

        That leaves poor local modes behind, while modes of like height are each taken by some
        chain, so that R-hat can see them.
        """
        machine = sweep.machine
        points = self.starts.find(task, TRIES if explore else 1)
        scores = task.rng.gumbel(size=len(points))
        for number, point in enumerate(points if explore else ()):
            self._move_to(sweep, point)
            gibbs_sweeps(sweep, SWEEPS_A_TRY, recorder, False)
            point[:] = machine.memory[: machine.inputs]
            scores[number] += machine.run()
        self._move_to(sweep, points[np.nan_to_num(scores, nan=-np.inf).argmax()])

    def _move_to(self, sweep: Sweep, point: np.ndarray) -> None:
        for machine in (sweep.machine, sweep.proposer) if self.from_prior else (sweep.machine,):
            machine.memory[: len(point)] = point
        sweep.machine.run()
