"""Hamiltonian Monte Carlo on the continuous latents, in turn with Gibbs sweeps of the others."""

import math

import numpy as np

from foppl.compiler.graph import Graph
from foppl.runtime.advice import trajectory_warnings
from foppl.runtime.density.coordinates import free
from foppl.runtime.density.smoothness import is_continuous
from foppl.runtime.density.target import Target
from foppl.runtime.draws import Layout
from foppl.runtime.driver import Driver, Task
from foppl.runtime.engines.engine import Engine
from foppl.runtime.engines.metric import Metric, estimate
from foppl.runtime.engines.starts import Starts
from foppl.runtime.engines.sweeps import Sweeps
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native import hamiltonian as native
from foppl.runtime.native.dynamics import Point, System
from foppl.runtime.native.trajectories import Subtree, Trajectory
from foppl.runtime.posterior import Fit
from foppl.runtime.settings import CHAIN_DRAWS, MOST_WARMUP, Settings


class Nuts(Engine):
    tuning: tuple[str, ...] = ("init", "target_accept", "step_size", "max_depth")
    no_u_turn = True

    def __init__(self, graph: Graph, settings: Settings) -> None:
        super().__init__(graph, settings)
        self.target = target = Target(graph, free)
        discrete = [vertex for vertex in graph.latents if not is_continuous(vertex)]
        self.kernel = target.kernel("gradient", *(["entries"] if discrete else []))
        self.sweeps = Sweeps(target, self.kernel, discrete, 1.0)
        self.starts = Starts(target, self.kernel, settings.init)
        self.layout = Layout(graph, target.lowered)
        self.report = Kernel(target.inputs, outputs=self.layout.outputs)
        self.depth = settings.max_depth or 10

    def run(self, driver: Driver) -> Fit:
        settings = self.settings
        count = settings.draws or CHAIN_DRAWS
        warmup = MOST_WARMUP if settings.warmup is None else settings.warmup
        draws = self.layout.allocate(settings.chains, count)
        statistics = np.empty((settings.chains, count, native.STATISTICS))
        size = self.target.continuous

        def run_chain(task: Task) -> int:
            machine = self.kernel.machine(task.rng)
            [start] = self.starts.find(task, 1)
            machine.memory[: len(start)] = start
            system = System(machine=machine, size=size, scratch=np.empty(size))
            points = [Point(position=a, momentum=b, force=c) for a, b, c in np.zeros((4, 3, size))]
            subtrees = [
                Subtree(first=a, last=b, total=c) for a, b, c in np.zeros((self.depth + 2, 3, size))
            ]
            points[0].position[:] = start[:size]
            trajectory = Trajectory(
                system=system,
                control=task.control,
                point=points[0],
                ends=points[1:3],
                candidate=points[3],
                subtrees=subtrees,
                most_depth=self.depth,
            )
            step = native.StepSize(
                target=settings.target_accept or 0.8,
                value=settings.step_size or 1.0,
                adapting=not settings.step_size,
            )
            chain = native.Chain(
                trajectory=trajectory,
                step=step,
                sweep=self.sweeps.sweep(machine, task),
                no_u_turn=self.no_u_turn,
                leapfrog_steps=settings.leapfrog_steps or 0,
                recorder=self.report.recorder(
                    task.rng, draws.reals[task.number], draws.small[task.number]
                ),
                statistics=statistics[task.number],
            )
            metric = Metric.diagonal(np.ones(size))
            for window in [10, 15, 25, 50, 100, 200, 500, 100]:
                system.scales, system.directions, system.stretches, system.rank = (
                    metric.scales,
                    metric.directions,
                    metric.factors - 1,
                    len(metric.factors),
                )
                native.restart(chain)
                positions, forces = np.empty((2, window, size))
                native.warm_up(chain, window, positions, forces, window)
                metric = estimate(positions, metric.gradients(forces), metric, window > 20)
            step.adapting, step.value = 0, math.exp(step.log_average)
            native.draw(chain, count)
            return system.gradients

        self.gradients = sum(driver.run(run_chain, settings.chains, warmup + count))
        divergences = int(statistics[..., native.DIVERGED].sum())
        return Fit(
            draws,
            self.layout.columns,
            {"n": np.array(self.gradients)},
            acceptance=float(statistics[..., native.ACCEPTANCE].mean()),
            divergences=divergences,
            warnings=list(trajectory_warnings(divergences, 0, count)),
        )


class Hmc(Nuts):
    tuning = ("init", "target_accept", "step_size", "leapfrog_steps")
    no_u_turn = False
