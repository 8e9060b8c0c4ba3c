"""The true answers of a small model, by quadrature of the reference evaluator's density."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from quadrature import Axis, first_boxes, refined

from foppl.compiler.distributions.family import log_prob
from foppl.compiler.graph.values import Vector
from foppl.grammar.desugar import parse
from foppl.grammar.errors import Source
from foppl.runtime.reference.evaluator import Evaluator

MEAN_ERROR, SD_ERROR = 0.2, 0.25  # beyond which a fit is wrong, in true sds
EVENT_ERROR = 0.002  # allowed besides, in a probability
TOLERANCES = (3e-3, 3e-4, 3e-5, 3e-6)
AGREEMENT = 0.01  # between the answers at two successive tolerances, in sds
# A quantity is clipped to the widest of these quantiles that leaves its kurtosis under the limit.
# The sd of 4,000 independent draws then has a relative error √((40 − 1) / 16,000) = SD_ERROR / 5.
CLIPPED_SHARES, MAX_KURTOSIS = (1e-4, 1e-3, 1e-2, 3e-2, 0.1, 0.25), 40
VISIBLE_SHARE = 0.01  # a tail that is clipped must still be visited, if it has this much mass


@dataclass
class Block:
    """A part of a model whose posterior does not depend on the other parts.

    Each of `cases` is one setting of the discrete latents. It gives each quantity a value or an
    `Axis`, with those that are sampled first and in the program's order. The log likelihood is
    `copies` times that of `short_body` on `short_data`, which is cheaper to evaluate.
    """

    bindings: str
    body: str = ""
    data: dict = field(default_factory=dict)
    cases: list = field(default_factory=list)
    short_body: str | None = None
    short_data: dict | None = None
    copies: float = 1.0
    definitions: str = ""


class Answer(NamedTuple):
    """The mean and sd of a quantity once it is clipped to [low, high]."""

    mean: float
    sd: float
    low: float
    high: float
    is_event: bool
    must_reach: tuple[float, float] | None  # some draw is this low, and some draw this high

    def fault(self, draws):
        """What is wrong with some draws, or None."""
        clipped = np.clip(draws, self.low, self.high)
        mean, sd, rounding = clipped.mean(), clipped.std(), 1e-9 * abs(self.mean) + 1e-12
        allowed = MEAN_ERROR * self.sd + EVENT_ERROR * self.is_event + rounding
        spread_is_right = self.is_event or abs(sd - self.sd) <= SD_ERROR * self.sd + rounding
        if not (abs(mean - self.mean) <= allowed and spread_is_right):
            return (
                f"is {mean:.5g} (sd {sd:.3g}), not {self.mean:.5g} (sd {self.sd:.3g}),"
                f" when clipped to [{self.low:.5g}, {self.high:.5g}]"
            )
        if self.must_reach:
            low, high = self.must_reach
            if draws.min() > low or draws.max() < high:
                return (
                    f"stays in [{draws.min():.5g}, {draws.max():.5g}], though {VISIBLE_SHARE:.0%}"
                    f" of the mass is beyond each end of [{low:.5g}, {high:.5g}]"
                )
        return None


class Marginal:
    """A distribution as weighted values."""

    def __init__(self, values, log_masses):
        order = np.argsort(values)
        weights = np.exp(log_masses - log_masses.max())
        self.values, self.weights = values[order], weights[order] / weights.sum()

    def quantile(self, share):
        return self.values[np.searchsorted(np.cumsum(self.weights), share)]

    def interval(self, share):
        return float(self.quantile(share)), float(self.quantile(1 - share))

    def moments(self, low, high):
        """The mean, sd and kurtosis after clipping."""
        if low == high:
            return low, 0.0, 1.0
        clipped = np.clip(self.values, low, high)
        mean = float(self.weights @ clipped)
        sd = math.sqrt(self.weights @ (clipped - mean) ** 2)
        return mean, sd, self.weights @ ((clipped - mean) / sd) ** 4 if sd else 1.0

    def answer(self):
        if np.isin(self.values, (0, 1)).all():
            return Answer(*self.moments(0.0, 1.0)[:2], 0.0, 1.0, True, None)
        for share in CLIPPED_SHARES:
            low, high = self.interval(share)
            mean, sd, kurtosis = self.moments(low, high)
            if kurtosis <= MAX_KURTOSIS:
                break
        must_reach = self.interval(VISIBLE_SHARE) if share > VISIBLE_SHARE else None
        return Answer(mean, sd, low, high, False, must_reach)

    def confirms(self, answer):
        mean, sd, _ = self.moments(answer.low, answer.high)
        error = max(abs(mean - answer.mean), abs(sd - answer.sd))
        return error <= AGREEMENT * (answer.sd + EVENT_ERROR * answer.is_event)


def _log_density(block, case):
    """As a function of the case's continuous latents."""
    text = f"{block.definitions}(let [{block.bindings}] {block.short_body or block.body} 0)"
    program = parse(Source("<block>", text))
    data = {
        name: Vector(list(map(float, v))) for name, v in (block.short_data or block.data).items()
    }

    def log_density(*point):
        free, log_priors = iter(point), []
        values = (next(free) if isinstance(value, Axis) else value for value in case.values())

        def choose(_, distribution):
            value = next(values)
            log_priors.append(log_prob(distribution, float(value)))
            return value

        return block.copies * Evaluator(program, data, choose).log_weight + sum(log_priors)

    return log_density


def _marginals(block, tolerances):
    """Of each quantity, at each tolerance in turn."""
    axes = [{n: v for n, v in case.items() if isinstance(v, Axis)} for case in block.cases]
    densities = [_log_density(block, case) for case in block.cases]
    boxes = [
        first_boxes(density, list(own.values())) if own else []
        for density, own in zip(densities, axes, strict=True)
    ]
    for tolerance in tolerances:
        boxes = [own and refined(own, tolerance) for own in boxes]
        parts = {name: [] for name in block.cases[0]}
        for case, own_axes, own, density in zip(block.cases, axes, boxes, densities, strict=True):
            log_mass = np.logaddexp.reduce([box.log_mass for box in own]) if own else density()
            for name, value in case.items():
                if name in own_axes:
                    parts[name] += [box.marginal(list(own_axes).index(name)) for box in own]
                else:
                    parts[name].append(([float(value)], [log_mass]))
        yield {
            name: Marginal(*map(np.concatenate, zip(*pairs, strict=True)))
            for name, pairs in parts.items()
        }


def converged_marginals(block, tolerances=TOLERANCES):
    """The first whose answers the tolerance before confirms."""
    coarse = None
    for fine in _marginals(block, tolerances):
        if coarse and all(coarse[name].confirms(fine[name].answer()) for name in fine):
            return fine
        coarse = fine
    raise AssertionError(f"the quadrature does not converge for {block.bindings}")


def answers_of(blocks, cache: Path | None = None):
    """By name. A cached file is found by the blocks and by the code of the quadrature."""
    blocks = [block for block in blocks if block.cases]
    if cache:
        code = [Path(__file__).read_text(), Path(__file__).with_name("quadrature.py").read_text()]
        key = hashlib.sha256(repr([*map(asdict, blocks), code]).encode()).hexdigest()
        path = cache / f"{key[:24]}.json"
        if path.exists():
            return {name: Answer(*row) for name, row in json.loads(path.read_text()).items()}
    answers = {
        name: marginal.answer()
        for block in blocks
        for name, marginal in converged_marginals(block).items()
    }
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(answers))
        path.with_suffix(".part").replace(path)
    return answers
