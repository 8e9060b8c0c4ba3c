"""The search where there are discrete coordinates or discontinuities: Gibbs sweeps alternate with
the optimiser. It ends at draws and not at maxima, so only warm-up can tell which belong together.
"""

import math
from functools import cached_property

import numpy as np

from foppl.runtime.exploration.modes import GRADIENTS_A_START, Mode, ModeSearch, negligible
from foppl.runtime.mcmc.chain import Method, Moves
from foppl.runtime.mcmc.gibbs import sweep_points

SWEEPS = 12  # from each start, or more


class SweepSearch(ModeSearch):
    ends_at_maxima = False

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.density, Method("nuts" if self.density.is_smooth else "gibbs"))

    def search_from(self, starts: np.ndarray) -> bool:
        density, moves, values = self.density, self.moves, np.empty(len(starts))
        sweep, state = moves.sweep(self.held), density.state(self.task, blocks=moves.blocks)
        sweep.is_adapting = True
        # Given n labels, what they share moves by about 1 / √n of its range in each round.
        wanted = math.isqrt(density.coordinates.size - state.continuous)
        affordable = self.budget / (max(len(starts), 1) * GRADIENTS_A_START * density.cost)
        rounds = max(min(wanted, int(affordable)), 2)
        sweeps = math.ceil(SWEEPS / rounds)
        for _ in range(rounds):
            if state.continuous:
                optima = starts.copy()
                converged = self.are_maxima(optima, self.optimise(optima))
                starts[converged] = optima[converged]
            sweep_points(sweep, state, sweeps, starts, len(starts), values)
            self.work += sweeps * len(starts) * moves.work
        self.driver.check()
        self.modes += (Mode(point, v, log_mass=v) for point, v in zip(starts, values, strict=True))
        return True

    def with_mass(self) -> list[Mode]:
        """The widths are unknown, so a draw may be far lower only because its mode is wider."""
        least = self.modes[0].value - 2 * negligible(self.density.coordinates.size)
        highest = {mode.point[self.held].tobytes(): id(mode) for mode in reversed(self.modes)}
        return [m for m in self.modes if m.value >= least or id(m) in highest.values()]
