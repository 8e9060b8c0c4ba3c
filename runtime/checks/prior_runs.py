"""Evaluating some expressions on runs from the prior, as many as are quick."""

import numpy as np

from foppl.compiler.ir.nodes import Node, Scalar, all_of
from foppl.compiler.ir.operations import absolute
from foppl.compiler.ir.ranges import range_of
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task

MAX_RUNS = 4000
STEPS_TO_SPEND = 2_000_000
OPERATIONS_A_STEP = 100
EXTREME = 1e100


def prior_runs(outputs: list[Scalar], task: Task) -> np.ndarray:
    """The values of the expressions on runs from the prior, shaped (run, output)."""
    kernel = Kernel(outputs=outputs, optimise=False)
    steps = kernel.plan.steps + kernel.plan.work_in_calls // OPERATIONS_A_STEP + len(outputs)
    count = min(max(STEPS_TO_SPEND // steps, 10), MAX_RUNS)
    return kernel.evaluate(task, np.empty((count, 0))).outputs


def is_moderate(node: Node, x: Scalar) -> Scalar:
    """A mask: whether a value of the node is far from having rounded to 0 or Inf.

    Under a vague prior many values do round so. What follows from those is not the model's doing.
    """
    return all_of(absolute(x) < EXTREME, x > 1 / EXTREME if range_of(node).lo > 0 else True)
