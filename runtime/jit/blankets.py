"""The steps of a plan that depend on some slots, or that those slots depend on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foppl.compiler.loops.plan import Plan
from foppl.runtime.jit.reach import Blankets, Reach, find_entries


def steps_after(
    plan: Plan, groups: Sequence[Any] | np.ndarray, leaving_out: Sequence[int] = ()
) -> Blankets:
    """The steps that depend on each group of slots. `leaving_out` may give, for each group, the
    number of a statement to skip.
    """
    if not len(groups):
        return Blankets(entries=np.empty(0, np.int64))
    sources, targets, step_of = _flow(plan)
    skipped = step_of[leaving_out] if leaving_out else np.full(len(groups), -1)
    return _search(plan, sources, targets, groups, skipped)


def steps_before(plan: Plan, groups: Sequence[Any]) -> Blankets:
    sources, targets, _ = _flow(plan)
    return _search(plan, targets, sources, groups, np.full(len(groups), -1))


def _flow(plan: Plan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges of a graph of the steps and then the slots, and the step of each statement."""
    slot_0, first = plan.steps, 0
    edges = [(slot_0 + elements, slot_0 + blocks) for elements, blocks in plan.block_links]
    step_of = np.full(plan.statements + 1, -1)
    for stage in plan.stages:
        for position, plate in enumerate(stage.plates):
            steps = first + np.flatnonzero(stage.step_plates == position)
            step_of[plate.numbers] = steps
            edges += [(slot_0 + column.entries[: plate.rows], steps) for column in plate.reads()]
            edges += [(steps, slot_0 + target.entries) for target in plate.targets]
        first += stage.steps
    none = np.empty(0, np.int64)
    sources, targets = (np.concatenate(ends) for ends in zip((none, none), *edges, strict=True))
    return sources, targets, step_of


def _search(
    plan: Plan, sources: np.ndarray, targets: np.ndarray, groups: Any, skipped: np.ndarray
) -> Blankets:
    nodes = plan.steps + len(plan.memory)
    sizes = np.array([stage.steps for stage in plan.stages], np.int64)
    seeds = plan.steps + np.array([slot for group in groups for slot in group], np.int64)
    first_seed = np.cumsum([0, *map(len, groups)])
    reach = Reach(
        first_edge=np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=nodes))]),
        neighbours=targets[np.argsort(sources, kind="stable")],
        steps=plan.steps,
        stage_of=np.repeat(np.arange(len(sizes)), sizes),
        stage_start=np.cumsum(sizes) - sizes,
        found=np.empty(nodes, np.int64),
        count=len(sources),
    )
    starts = np.zeros(len(groups) + 1, np.int64)
    while reach.count > reach.capacity or not reach.capacity:  # the first guess may be too small
        reach.capacity, reach.count = reach.count + 1, 0
        reach.entries, reach.visited_by = np.empty(3 * reach.capacity, np.int64), np.full(nodes, -1)
        find_entries(reach, first_seed, seeds, skipped, starts[1:], len(groups))
    return Blankets(entries=reach.entries[: 3 * reach.count].copy(), starts=starts)
