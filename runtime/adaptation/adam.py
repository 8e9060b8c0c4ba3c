"""Stochastic ascent of the ELBO for a normal with independent coordinates."""

import math

from foppl.runtime.jit.primitives import normal
from foppl.runtime.jit.structs import Doubles, Struct, routine
from foppl.runtime.state import State, log_density_and_gradient


class Adam(Struct):
    """Kingma and Ba (2015). Each array has the means, then the logs of the sds."""

    state: State
    parameters: Doubles
    gradient: Doubles
    first: Doubles
    second: Doubles
    sums: Doubles  # of the parameters, over the steps
    t: int


@routine
def ascend(adam: Adam, steps: int, rate: float) -> None:
    """Take steps of Adam, each on two mirrored draws. A mean moves in units of its sd."""
    state, size = adam.state, adam.state.continuous
    parameters, gradient = adam.parameters, adam.gradient
    for _ in range(steps):
        if state.control.stop:
            return
        for i in range(size):
            state.x[i] = parameters[i] + math.exp(parameters[size + i]) * normal(state.rng)
            gradient[i] = gradient[size + i] = 0.0
        for _ in range(2):
            possible = log_density_and_gradient(state) > -math.inf
            for i in range(size):
                sd = math.exp(parameters[size + i])
                noise = (state.x[i] - parameters[i]) / sd
                # With the entropy's derivative taken along the path, a perfect fit has no noise.
                slope = sd * state.gradient[i] + noise if possible else 0.0
                gradient[i] += slope
                gradient[size + i] += slope * noise
                state.x[i] = parameters[i] - sd * noise
        adam.t += 1
        early_first, early_second = 1.0 - 0.9 ** float(adam.t), 1.0 - 0.999 ** float(adam.t)
        for i in range(2 * size):
            adam.first[i] += 0.1 * (gradient[i] - adam.first[i])
            adam.second[i] += 0.001 * (gradient[i] * gradient[i] - adam.second[i])
            step = adam.first[i] / early_first / (math.sqrt(adam.second[i] / early_second) + 0.1)
            if abs(step) < math.inf:
                parameters[i] += rate * step * (math.exp(parameters[size + i]) if i < size else 1.0)
            adam.sums[i] += parameters[i]
        state.control.done += 1
