"""Random loops over expressions, whose rows read one another in every kind of pattern."""

import numpy as np
from density_checks import assert_slope, close, new_task

from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import pick, select, table
from foppl.compiler.ir.nodes import MULTIPLY, divide, substitute, total
from foppl.compiler.passes.coordinates import new_inputs
from foppl.runtime.jit.blankets import steps_after
from foppl.runtime.jit.kernel import Kernel

# Of three earlier values and a constant. Each keeps its value moderate and its slope gentle.
STEPS = [
    lambda a, b, c, x: 0.5 * a + 0.3 * b,
    lambda a, b, c, x: ops.sin(0.6 * a + x),
    lambda a, b, c, x: 0.4 * ops.tanh(a * b) + 0.2 * c,
    lambda a, b, c, x: divide(a, 2.0 + ops.exp(x * b)),
    lambda a, b, c, x: 0.5 * ops.log_sum_exp(a, b, c, x) - 0.5,
    lambda a, b, c, x: select(ops.IS_GREATER(a, x), 0.5 * ops.sqrt(a - x + 1.0), 0.7 * b),
    lambda a, b, c, x: 0.8 * pick(table([a, b, x, c, a]), select(ops.IS_LESS(c, x), 1.0, 4.0)),
    lambda a, b, c, x: ops.softplus(0.3 * a * x) - ops.sigmoid(b),
    lambda a, b, c, x: 0.3 * ops.sqrt(x * x * (2.0 + ops.sin(a))) + 0.2 * b,
]
TERMS = [
    lambda a, b, c, x: -0.5 * ((d := a + x * b - x) * d),
    lambda a, b, c, x: x * a - 2.0 * ops.LOG(3.0 + ops.sin(b)),
    lambda a, b, c, x: -ops.softplus(MULTIPLY(x, a, c)),
    lambda a, b, c, x: a,
]


def source_pattern(rng, rows):
    """For each row, a position in a series. One past the series' end means its newest value."""
    row, kind = np.arange(rows), rng.integers(8)
    regular = [row, row - 1, row - 2, 0 * row, row // 2, rows - 1 - row]
    positions = regular[kind] if kind < 6 else row - rng.integers(0, (2, rows)[kind - 6], rows)
    if rng.random() < 0.2:
        positions[rng.choice([0, rows // 2, -1])] = rng.integers(rows)
    return np.maximum(positions, 0)


def random_loops(rng):
    """The inputs, the groups of terms, and some outputs."""
    rows = rng.choice([2, 5, 6, 12, 17, 23, 33, 50, 63, 100])
    series, terms = [new_inputs(rng.choice([1, 3])), new_inputs(rows)], []
    inputs = [*series[0], *series[1]]

    def statement(formulas):
        sources = [(series[rng.integers(len(series))], source_pattern(rng, rows)) for _ in range(3)]
        options = rng.choice(formulas, 2)
        which = [np.zeros(rows, int), np.arange(rows) % 2, rng.integers(0, 2, rows)]
        xs = [rng.normal(size=rows), rng.integers(0, 2, rows), np.ones(rows)][rng.integers(3)]
        which = which[rng.choice([0, 0, 0, 1, 2])]
        return lambda row: options[which[row]](
            *(values[min(at[row], len(values) - 1)] for values, at in sources), float(xs[row])
        )

    for _ in range(rng.integers(1, 3)):
        written = [[inputs[0]] for _ in range(rng.integers(1, 4))]
        series += written
        steps = [statement(STEPS) for _ in written]
        for row in range(rows):
            for values, step in zip(written, steps, strict=True):
                values.append(step(row))
        series.append([total(written[0]) * (1 / rows)])
        terms += [list(map(statement(TERMS), range(rows))) for _ in range(rng.integers(1, 4))]
    return inputs, terms, [values[-1] for values in series]


def assert_loops_agree(seed):
    rng, task = np.random.default_rng(seed), new_task()
    inputs, terms, outputs = random_loops(rng)
    kernel = Kernel(inputs, terms, outputs, ["gradient", "entries"], len(inputs))
    point, direction = rng.normal(0, 0.7, (2, len(inputs)))

    def whole(point):
        return kernel.evaluate(task, point[None], np.arange(len(inputs)))

    found, known = whole(point), dict(zip(inputs, point.tolist(), strict=True))
    assert found.totals[0] == close(sum(sum(substitute(group, known)) for group in terms))
    assert found.outputs[0] == close(substitute(outputs, known))
    assert_slope(lambda h: whole(point + h * direction).totals[0], found.gradients[0] @ direction)

    workspace = kernel.workspace()
    workspace.whole = kernel.functions["entries"]
    workspace.memory[: len(inputs)] = point
    running = workspace.run()
    for slot in [0, *rng.integers(len(inputs), size=4)]:
        workspace.all_entries = entries = steps_after(kernel.plan, [[slot]]).entries
        workspace.stages = len(entries) // 3
        running -= workspace.run()
        workspace.memory[slot] = point[slot] = rng.normal()
        running += workspace.run()
        assert running == close(whole(point).totals[0])
