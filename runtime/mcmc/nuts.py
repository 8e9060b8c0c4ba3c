"""The No-U-Turn sampler, in the multinomial form of Betancourt (arXiv:1701.02434, appendix A).

The trajectory doubles, forward or backward at random, until it turns back on itself. The next
state is drawn from it in proportion to the weights exp(-H): uniformly progressively within the new
half (A.3.1), and with a bias towards that half when it joins the old one (A.3.2).

Three things differ from the paper. The recursion is a stack of finished subtrees, which merge as
the digits do in binary counting. As in Stan, a U-turn is also looked for across the seam of two
subtrees. And one counts only in a subtree of at least `min_depth`.
"""

from foppl.runtime.jit.primitives import uniform
from foppl.runtime.jit.structs import Doubles, Struct, native, native_sum
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.integrator import (
    Integrator,
    Phase,
    begin,
    branch,
    copy_point,
    extend,
    finish,
)


class Subtree(Struct):
    """The momenta at its two ends, in the order that they were made, and ρ, the sum of all."""

    first: Doubles
    last: Doubles
    rho: Doubles


class NoUTurn(Struct):
    min_depth: int
    max_depth: int
    ends: list[Phase]  # backward and forward
    candidate: Phase  # drawn from the new half
    stack: list[Subtree]  # the first is the whole trajectory


@native
def _start_subtree(subtree: Subtree, momentum: Doubles, size: int) -> None:
    copy(subtree.first, momentum, size)
    copy(subtree.last, momentum, size)
    copy(subtree.rho, momentum, size)


@native_sum
def _merge(old: Subtree, first: Doubles, last: Doubles, rho: Doubles, size: int) -> bool:
    """Join a newer subtree to `old`. Gives whether there is a U-turn (A.4.2): in the two together,
    or in either one with the nearest point of the other.
    """
    old_first, old_last, old_rho = old.first, old.last, old.rho
    a = b = c = d = e = f = 0.0
    for i in range(size):
        both, early, late = old_rho[i] + rho[i], old_rho[i] + first[i], old_last[i] + rho[i]
        a += both * old_first[i]
        b += both * last[i]
        c += early * old_first[i]
        d += early * first[i]
        e += late * old_last[i]
        f += late * last[i]
        old_rho[i] = both
    copy(old_last, last, size)
    return min(a, b, c, d, e, f) <= 0.0


@native
def _build_half(
    nuts: NoUTurn, integrator: Integrator, end: Phase, step: float, leaves: int
) -> float:
    """Leave the new half second on the stack, and a draw from it as the candidate. Gives its
    weight, or 0 if it must be thrown away.
    """
    state, size, stack = integrator.state, integrator.size, nuts.stack
    weight, top = 0.0, 0
    for leaf in range(leaves):
        leaf_weight = extend(integrator, end, step)
        if leaf_weight == 0.0 or state.control.stop:
            return 0.0
        weight += leaf_weight
        if leaf == 0 or uniform(state.rng) * weight < leaf_weight:
            copy_point(nuts.candidate, end, size)
        if leaf % 2 == 0:
            top += 1
            _start_subtree(stack[top], end.momentum, size)
            continue
        has_turned = _merge(stack[top], end.momentum, end.momentum, end.momentum, size)
        if has_turned and nuts.min_depth <= 1:
            return 0.0
        pairs, depth = leaf // 2, 1
        while pairs % 2:
            newer = stack[top]
            top, pairs, depth = top - 1, pairs // 2, depth + 1
            has_turned = _merge(stack[top], newer.first, newer.last, newer.rho, size)
            if has_turned and nuts.min_depth <= depth:
                return 0.0
    return weight


@native
def nuts_transition(nuts: NoUTurn, integrator: Integrator, step: float) -> None:
    begin(integrator)
    rng, size = integrator.state.rng, integrator.size
    whole, half = nuts.stack[0], nuts.stack[1]
    branch(integrator, nuts.ends[0])
    branch(integrator, nuts.ends[1])
    _start_subtree(whole, integrator.start.momentum, size)
    weight, last_side = 1.0, 1
    for depth in range(nuts.max_depth):
        side = int(uniform(rng) < 0.5)
        if side != last_side:
            whole.first, whole.last, last_side = whole.last, whole.first, side
        signed_step = step if side else -step
        new_weight = _build_half(nuts, integrator, nuts.ends[side], signed_step, 1 << depth)
        if new_weight == 0.0:
            break
        if uniform(rng) * weight < new_weight:
            copy_point(integrator.start, nuts.candidate, size)
        weight += new_weight
        if _merge(whole, half.first, half.last, half.rho, size) and nuts.min_depth <= depth + 1:
            break
    integrator.acceptance /= integrator.steps
    finish(integrator)
