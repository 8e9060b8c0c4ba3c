"""The warnings that the draws are too few or too dependent to trust, each with what to try."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.graph.order import places_of
from foppl.compiler.passes.coordinates import transform_for
from foppl.runtime.posterior.draws import Draws
from foppl.runtime.posterior.summary import FIELDS
from foppl.runtime.posterior.warnings import MIN_DRAWS, and_others
from foppl.runtime.settings import CHAIN_DRAWS, MAX_WARMUP, Settings

R_HAT_LIMIT = 1.01
MIN_ESS_A_CHAIN = 100
SHORT_WARMUP = 150  # what Stan's windows need
SHALLOW_DEPTH = 10  # Stan's default
LOW_ACCEPTANCE = 0.6
MIN_DRAWS_TO_BE_STUCK = 10
TOO_FEW_DRAWS = (
    f"there are too few draws to check the fit or to trust its summary. Try --draws {CHAIN_DRAWS}"
)
_SIMPLE_ENGINES = ("gibbs", "metropolis", "hmc", "trace-mh")


class Remedy:
    """What to try when chains mix badly: first of all, to drop the options that may be at fault."""

    def __init__(self, settings: Settings, chosen_engine: str) -> None:
        at_fault = {
            "step-size": settings.step_size is not None,
            "leapfrog-steps": settings.leapfrog_steps is not None,
            "proposal-scale": settings.proposal_scale is not None,
            "proposal": settings.proposal == "prior",
            "max-depth": (settings.max_depth or SHALLOW_DEPTH) < SHALLOW_DEPTH,
            "target-accept": (settings.target_accept or LOW_ACCEPTANCE) < LOW_ACCEPTANCE,
            "warmup": settings.max_warmup < SHORT_WARMUP,
        }
        self.options = [f"--{option}" for option, given in at_fault.items() if given]
        self.draws, self.warmup = settings.chain_draws, settings.max_warmup
        self.other = ", or --engine auto" if chosen_engine in _SIMPLE_ENGINES else ""

    def _more_draws(self, times: float) -> str:
        wanted = max(self.draws * times, CHAIN_DRAWS)
        unit = 10 ** math.floor(math.log10(wanted))
        return f"--draws {math.ceil(wanted / unit) * unit}"

    def for_draws(self, times: float) -> str:
        """Advice for when `times` as many draws would do, unless an option is at fault."""
        if not self.options:
            return f"Try {self._more_draws(times)}{self.other}"
        more = f", with {self._more_draws(1)}" if self.draws < CHAIN_DRAWS else ""
        defaults = "its default" if len(self.options) == 1 else "their defaults"
        return f"Try leaving {' and '.join(self.options)} at {defaults}{more}"

    def for_disagreement(self) -> str:
        if self.options or self.draws < CHAIN_DRAWS:
            return self.for_draws(1)
        return (
            f"Try {self._more_draws(4)} --warmup {4 * max(self.warmup, MAX_WARMUP)}{self.other};"
            " if it stays, the posterior may have several modes"
        )

    def for_stuck_chains(self) -> str:
        if self.options:
            return self.for_draws(1)
        return f"Try another start, with --init or --seed{self.other}"


def convergence_warnings(
    names: Sequence[str],
    rows: np.ndarray,
    missing: np.ndarray,
    remedy: Remedy,
    chains: int,
    draws: int,
) -> Iterator[str]:
    r_hat, bulk, tail = (
        rows[:, FIELDS.index(field)] for field in ("r_hat", "ess_bulk", "ess_tail")
    )
    ess = np.fmin(bulk, tail)
    # Among thousands of well-mixed quantities, a few are past the usual limit by chance alone.
    # The allowance is for draws that are worth half as many independent ones.
    by_chance = (2 * chains + 6 * np.log(max(len(names), 1))) / (chains * draws * (1 - missing) + 1)
    most = 0.1 / np.maximum(1 - missing, 0.01)  # a latent that few runs reach has few draws
    disagree = np.flatnonzero(r_hat > np.maximum(R_HAT_LIMIT, 1 + np.minimum(by_chance, most)))
    if len(disagree):
        worst = int(disagree[r_hat[disagree].argmax()])
        count = len({names[row] for row in disagree.tolist()})
        yield (
            f"the chains disagree about `{names[worst]}`{and_others(count)}: R-hat is"
            f" {r_hat[worst]:#.4g}, above {R_HAT_LIMIT}, so the summary may be wrong."
            f" {remedy.for_disagreement()}"
        )
    wanted = MIN_ESS_A_CHAIN * min(chains, 4) * (1 - missing)
    low = np.flatnonzero(ess < wanted)
    if len(low):
        worst = int(low[ess[low].argmin()])
        count = len({names[row] for row in low.tolist()})
        shortfall = float((wanted[low] / ess[low]).max())
        # The size that a short run shows is too rough to scale; the default run comes first.
        times = 2 * shortfall if 4 * draws > CHAIN_DRAWS else 1
        yield (
            f"the effective sample size of `{names[worst]}`{and_others(count)} is only"
            f" {ess[worst]:.0f}, so its summary is imprecise. {remedy.for_draws(times)}"
        )
    elif len(names) and draws * (1 if np.isnan(r_hat).all() else chains) < MIN_DRAWS:
        yield TOO_FEW_DRAWS


def stuck_warnings(
    model: Model, draws: Draws, columns: np.ndarray, remedy: Remedy
) -> Iterator[str]:
    """Warn of chains that never moved. R-hat and the effective size are undefined for those."""
    chains, length = draws.shape
    if length < MIN_DRAWS_TO_BE_STUCK or not model.latents:
        return
    constant = draws.are_constant()[
        :, columns[: sum(vertex.size or 1 for vertex in model.graph.latents)]
    ]
    stuck = {}
    suspects = set(np.nonzero(constant)[1].tolist())
    for vertex, rows in places_of(model.graph.latents).items() if suspects else ():
        if rows[0] in suspects and is_continuous(vertex) and vertex not in model.solutions.values:
            count = int(constant[:, rows].all(axis=1).sum())
            if count and transform_for(vertex.distribution).size:
                stuck[vertex.name] = count
    if stuck:
        name = max(stuck, key=stuck.__getitem__)
        where = f"{stuck[name]} of the {chains} chains" if chains > 1 else "the chain"
        yield (
            f"`{name}`{and_others(len(stuck))} never moved in {where}, so the draws do not show the"
            f" posterior. {remedy.for_stuck_chains()}"
        )
    elif chains == 1 and constant.all():
        yield (
            "the chain never moved, so either the posterior is certain or the chain is stuck."
            " Try --chains 4"
        )
