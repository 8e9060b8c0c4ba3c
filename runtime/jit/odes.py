"""The native form of `compiler/ir/odes.py`. Its adjoint solves the sensitivity equations."""

import math
from typing import Any, NamedTuple

from foppl.compiler.ir import integration
from foppl.compiler.ir.integration import PROGRESS, STAGES, TOLERANCE, Solver, advance, start
from foppl.runtime.jit.kernel_code import KernelCode
from foppl.runtime.jit.primitives import allocate, call, is_given, release, shift
from foppl.runtime.jit.structs import Doubles, Integers, Integers32, Struct, native, routine
from foppl.runtime.jit.vectors import copy, inner

# A gradient only steers the sampler, and at this tolerance it takes two thirds of the steps.
GRADIENT_TOLERANCE = 1e-7

for _function in integration.NATIVE:
    native(_function)


class Slopes(Struct):
    """The kernel of a right-hand side, whose inputs are the state, the parameters, the time and a
    weight for each slope. It gives the system's `outputs`, and its term is the weighted sum.
    """

    forward: int
    gradient: int
    memory: Doubles  # to copy, since threads share this record
    slots: int
    data: Doubles
    index: Integers32
    outputs: Integers
    n: int
    switches: int
    parameters: int
    active: int


class CompiledSlopes(NamedTuple):
    program: KernelCode
    arrays: dict[str, Any]
    sizes: dict[str, int]

    def record(self) -> Slopes:
        slots = len(self.arrays["memory"])
        return Slopes(**self.program.addresses, **self.arrays, **self.sizes, slots=slots)


class _Problem(NamedTuple):
    slopes: Slopes
    memory: Doubles
    adjoints: Doubles
    # Column c of the sensitivities is by input `first + c`, in units that make it like the state.
    first: int
    units: Doubles
    switches: Doubles


@native
def _slope(problem: _Problem, t: float, state: Doubles, size: int, out: Doubles) -> float:
    f, memory, adjoints = problem.slopes, problem.memory, problem.adjoints
    n, weights = f.n, shift(memory, f.n + f.parameters + 1)
    copy(memory, state, n)
    memory[n + f.parameters] = t
    if size == n:
        call(f.forward, memory, adjoints, f.data, f.index, 0, 0, 0)
    for i in range(n if size > n else 0):
        weights[i] = 1.0
        call(f.gradient, memory, adjoints, f.data, f.index, 0, 0, 0)
        weights[i] = 0.0
        for by in range(problem.first, n + f.active):
            column = (1 + by - problem.first) * n
            rate = adjoints[by] * problem.units[by] if by >= n else 0.0
            for j in range(n):
                rate += adjoints[j] * state[column + j]
            out[column + i] = rate
    for i in range(n):
        out[i] = memory[f.outputs[i]]
    for i in range(f.switches):
        problem.switches[i] = memory[f.outputs[n + 1 + i]]
    return float(memory[f.outputs[n]])


@native
def _problem(f: Slopes, values: Doubles, first: int) -> _Problem:
    """Its `memory` is to be released."""
    memory = allocate(2 * f.slots + f.n + f.active + f.switches)
    copy(memory, f.memory, f.slots)
    copy(memory, values, f.n + f.parameters)
    units = shift(memory, 2 * f.slots)
    for i in range(f.n + f.active):
        units[i] = abs(values[i]) if 1e-100 < abs(values[i]) < 1e100 else 1.0
    return _Problem(f, memory, shift(memory, f.slots), first, units, shift(units, f.n + f.active))


@native
def _solver(problem: _Problem, size: int, tolerance: float, values: Doubles) -> Solver:
    """Its `state` is to be released."""
    n, m = problem.slopes.n, problem.slopes.switches
    state = allocate((5 + STAGES) * size + n * (2 * n + 3) + PROGRESS + 2 * m)
    copy(state, values, n)
    peaks = shift(state, (5 + STAGES) * size)
    return Solver(
        n=n,
        size=size,
        m=m,
        tolerance=tolerance,
        state=state,
        trial=shift(state, size),
        rate=shift(state, 2 * size),
        trial_rate=shift(state, 3 * size),
        error=shift(state, 4 * size),
        stages=shift(state, 5 * size),
        peaks=peaks,
        signs=shift(peaks, n),
        pivots=shift(peaks, 2 * n),
        jacobian=shift(peaks, 3 * n),
        factors=shift(peaks, n * (n + 3)),
        progress=shift(peaks, n * (2 * n + 3)),
        switches=problem.switches,
        ends=shift(peaks, n * (2 * n + 3) + PROGRESS),
    )


@routine
def ode(f: Slopes, times: Doubles, values: Doubles, path: Doubles, count: int, _: int) -> float:
    n, problem = f.n, _problem(f, values, 0)
    solver = _solver(problem, n, TOLERANCE, values)
    solved = start(solver, _slope, problem, times, count)
    for row in range(count):
        solved = solved and advance(solver, _slope, problem, times[row])
        copy(shift(path, row * n), solver.state, n)
    for i in range(0 if solved else count * n):
        path[i] = math.nan
    release(problem.memory)
    release(solver.state)
    return 0.0


@routine
def ode_adjoint(
    f: Slopes,
    times: Doubles,
    values: Doubles,
    path: Doubles,
    times_bar: Doubles,
    values_bar: Doubles,
    path_bar: Doubles,
    count: int,
    start_moves: int,
) -> float:
    n, first = f.n, 0 if start_moves else f.n
    problem = _problem(f, values, first)
    solver = _solver(problem, n * (1 + n + f.active - first), GRADIENT_TOLERANCE, values)
    for by in range(first, n):
        solver.state[(1 + by) * n + by] = problem.units[by]
    solved, first_rate = start(solver, _slope, problem, times, count), allocate(n)
    copy(first_rate, solver.rate, n)
    for row in range(count):
        solved = solved and advance(solver, _slope, problem, times[row])
        seed = shift(path_bar, row * n)
        for by in range(first, n + f.active):
            column = shift(solver.state, (1 + by - first) * n)
            share = inner(seed, column, n) / problem.units[by] if solved else math.nan
            values_bar[by] += share
            if by < n and is_given(times_bar):
                times_bar[0] -= share * first_rate[by]
        if is_given(times_bar):
            times_bar[row] += inner(seed, solver.rate, n)
    release(problem.memory)
    release(solver.state)
    release(first_rate)
    return 0.0
