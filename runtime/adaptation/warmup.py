"""Warm-up from end to end: a tuning for each mode, the moves between modes, and the thinning.

Nothing adapts after this, and no draw is made twice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foppl.runtime.adaptation.importance import can_serve, importance_proposal
from foppl.runtime.adaptation.independence import independence_proposal
from foppl.runtime.adaptation.mode_jumps import Region, jump_proposal
from foppl.runtime.adaptation.regions import RegionFinder
from foppl.runtime.adaptation.windows import SPARE_WORK, Adapted, Windows, efficiency_of
from foppl.runtime.exploration.survey import Survey
from foppl.runtime.mcmc.chain import ChainDraws, Tuning
from foppl.runtime.mcmc.composition import MIXTURE_PERIOD, STEPS
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.mcmc.integrator import MIN_ROTATED
from foppl.runtime.posterior.summary import FIELDS, summarise_chains
from foppl.runtime.state import WHOLE

PILOT_SHARE = 0.3  # of warm-up, for measuring how well the finished sampler mixes
# Draws of a chain: the fewest to measure by, and the range of a pilot run whose length is free.
# That doubles until it has so many effective draws. With fewer, its ESS was off up to fivefold.
MIN_PILOT, SHORT_PILOT, LONG_PILOT, PILOT_ESS = 50, 100, 800, 150
# Effective draws for each draw: what thinning aims for, and what spares the default run a warning.
GOOD_EFFICIENCY, MIN_EFFICIENCY = 0.3, 0.2
MAX_THINNING, MAX_COSTLY_THINNING = 32, 6
HOPELESS = 0.0125  # at the costly limit, the default run would have 300 effective draws
# Below this efficiency, a doubling gave two or three times the ESS. Past that depth it gave little.
SHORT_EFFICIENCY, MAX_FORCED_DEPTH = 0.7, 4
APART = 1.2  # the R-hat of chains that keep to different modes


@dataclass
class Outcome:
    """How warm-up has set the chains to run."""

    modes: int = 1  # that they jump between
    has_more_modes: bool = False  # than were found, probably
    independence: bool = False
    mixture: bool = False  # of normals, as a proposal
    thinning: int = 1
    rank: int = 0  # of the metric's low-rank term


def warm_up(windows: Windows, survey: Survey, may_thin: bool, may_propose: bool) -> Outcome:
    """Tune the chains of `windows`, and leave each at its first point."""
    settings, moves, chains = windows.driver.settings, windows.moves, windows.chains
    if moves.method.step or not (settings.max_warmup and windows.density.coordinates.size):
        _without_adapting(windows, settings.max_warmup)
        return Outcome()
    pilot_length, may_end = int(PILOT_SHARE * settings.max_warmup), settings.warmup is None
    length = settings.max_warmup - pilot_length
    regions, is_complete = RegionFinder(windows, survey, length, may_end).run()
    _place(windows, regions)
    main = regions[0].adapted
    outcome = Outcome(len(regions), rank=len(main.tuning.metric.factors))

    # A proposal that is fitted to chains that mix slowly may miss mass, and hide that it does.
    is_plain = len(regions) == 1 and not moves.blocks and main.efficiency > MIN_EFFICIENCY
    if is_plain and may_propose and (proposal := independence_proposal(windows, main)):
        outcome.independence = True
        for chain in chains:
            chain.propose_from(*proposal)
    elif len(regions) == 1:
        _lengthen_trajectories(windows, main)
    # What no map fits may have a narrow branch, which chains seldom enter and seem not to miss.
    may_mix = may_propose and not outcome.independence and can_serve(windows)
    if is_plain and may_end and not may_mix:
        if may_thin and not main.is_settled:
            pilot = windows.run(SHORT_PILOT, min(SHORT_PILOT, windows.max_kept))
            _speed_up_mixing(windows, outcome, pilot, may_mix)
        return outcome

    pilot = _pilot(windows, pilot_length)
    # Modes that keep turning up, or that jumps fail to join, may be parts of one slow ridge. Chains
    # then meet without jumps, which would keep each in its own part.
    sampled = [region for region in regions if region.was_sampled] or regions
    has_a_chain_each = len(sampled) <= len(chains)
    if len(regions) > 1 and (not is_complete or (has_a_chain_each and _are_apart(windows, pilot))):
        _place(windows, sampled, may_jump=False)
        if not _are_apart(windows, _pilot(windows, pilot_length)):
            starts = np.array([chain.point for chain in chains])
            return warm_up(windows, Survey([], [], starts=starts), may_thin, may_propose)
        _place(windows, regions)
        outcome.has_more_modes = not is_complete
    if may_thin and pilot.points.shape[1] >= MIN_PILOT:
        _speed_up_mixing(windows, outcome, pilot, may_mix)
    return outcome


def _speed_up_mixing(windows: Windows, outcome: Outcome, pilot: ChainDraws, may_mix: bool) -> None:
    """As far as the pilot run shows a need: by other coordinates, thinning and a fitted mixture."""
    efficiency, work = _efficiency(windows, pilot, outcome.has_more_modes), windows.work(pilot)
    if efficiency < MIN_EFFICIENCY and outcome.modes == 1 and windows.if_slow:
        windows.if_slow(windows, pilot)
    outcome.thinning = _thinning(efficiency, work)
    is_slow = efficiency * MAX_COSTLY_THINNING < MIN_EFFICIENCY
    if may_mix and len(windows.moves.together) and (is_slow or not windows.moves.blocks):
        _add_mixture(windows, outcome, np.concatenate(pilot.points), work)
    for chain in windows.chains:
        chain.native.thinning = outcome.thinning


def _efficiency(windows: Windows, pilot: ChainDraws, within_chains: bool) -> float:
    """Of the pilot run, which goes on while it is too short to tell, if its length is free.

    Chains that are kept to their own modes are measured `within_chains`.
    """
    draws, is_free = windows.diagnosed(pilot), windows.driver.settings.warmup is None
    piece = pilot.points.shape[1]  # as many draws as there is room for
    while True:
        measured = draws - draws.mean(axis=2, keepdims=True) if within_chains else draws
        efficiency, length = efficiency_of(measured), draws.shape[2]
        if not (is_free and efficiency * draws[0].size < PILOT_ESS and 2 * length <= LONG_PILOT):
            return efficiency
        more = [windows.diagnosed(windows.run(piece, piece)) for _ in range(length // piece)]
        draws = np.concatenate([draws, *more], axis=2)


def _lengthen_trajectories(windows: Windows, adapted: Adapted) -> None:
    """In many dimensions, the bulk of them makes a U-turn before the few slow ones have moved."""
    if len(windows.moves.together) >= MIN_ROTATED and adapted.efficiency < SHORT_EFFICIENCY:
        depth = round(math.log2(np.median(adapted.draws.statistics[..., STEPS]) + 1))
        for nuts in filter(None, (chain.native.nuts for chain in windows.chains)):
            nuts.min_depth = min(depth + 1, MAX_FORCED_DEPTH)


def _add_mixture(windows: Windows, outcome: Outcome, points: np.ndarray, work: float) -> None:
    if mixture := importance_proposal(windows, points):
        outcome.mixture = True
        outcome.thinning = max(min(outcome.thinning, int(SPARE_WORK / work), MIXTURE_PERIOD), 1)
        for chain in windows.chains:
            chain.native.mixture = mixture.native(WHOLE)


def _thinning(efficiency: float, work: float) -> int:
    """The iterations for each draw, given the pilot's efficiency and the work of an unthinned run.

    It is what the spare work pays for, or more if a few times the run's work may be enough.
    """
    wanted, needed = (math.ceil(aim / efficiency) for aim in (GOOD_EFFICIENCY, MIN_EFFICIENCY))
    affordable = int(min(wanted, SPARE_WORK / work, MAX_THINNING))
    return max(affordable, min(needed, MAX_COSTLY_THINNING) if efficiency > HOPELESS else 1)


def _without_adapting(windows: Windows, length: int) -> None:
    moves, chains = windows.moves, windows.chains
    tuning = Tuning(Gaussian.standard(len(moves.together)), moves.method.step or 1.0)
    starts = windows.density.starts(windows.driver.own, len(chains))
    for chain, start in zip(chains, starts, strict=True):
        chain.point = start
        chain.tune([tuning])
    windows.run(length, kept=0)


def _place(windows: Windows, regions: Sequence[Region], may_jump: bool = True) -> None:
    """Start the chains in the modes in turn, so that R-hat shows if they stay there."""
    if windows.moves.groups:
        windows.remember(np.vstack([region.points for region in regions]))
    jumps = jump_proposal(regions) if may_jump and len(regions) > 1 else None
    for number, chain in enumerate(windows.chains):
        own = regions[number % len(regions)]
        chain.point = own.points[(number + 1) * len(own.points) // len(windows.chains) - 1]
        chain.tune([region.adapted.tuning for region in (regions if jumps else [own])])
        chain.native.mode_jumps = jumps.native(WHOLE) if jumps else None


def _pilot(windows: Windows, length: int) -> ChainDraws:
    """Its first draws are dropped, since a chain may start in a mode that has next to no mass."""
    return windows.run(length, min(length - length // 5, windows.max_kept))


def _are_apart(windows: Windows, run: ChainDraws) -> bool:
    """As far as can be told."""
    draws = windows.diagnosed(run)
    if draws.shape[2] < MIN_PILOT or len(windows.chains) == 1:
        return True
    return bool(np.fmax.reduce(summarise_chains(draws)[:, FIELDS.index("r_hat")]) > APART)
