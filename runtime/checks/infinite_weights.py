"""Refusing a log weight of +Inf, beside which every other run would have probability zero."""

from collections.abc import Iterator, Mapping, Sequence

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import distributions_in
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import LOG_PROB
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import PICK, TABLE, reshaped
from foppl.compiler.ir.nodes import ADD, MULTIPLY, SUBTRACT, Node, Scalar, all_of, same, walk, where
from foppl.compiler.ir.ranges import HUGE, range_of
from foppl.compiler.ir.tabulated import TABULATED
from foppl.compiler.passes.coordinates import tried
from foppl.compiler.passes.lowering import Lowered, Placement, Rule
from foppl.grammar.errors import FopplError
from foppl.runtime.checks.prior_runs import is_moderate, prior_runs
from foppl.runtime.jit.workspace import Task

TAIL_STRETCH = 4.0  # of the log odds of a draw's quantile, so that 2% lie past 5 sds of a normal

INFINITE_WEIGHT_HINTS = {
    "factor": "to rule runs out, give them the log weight ##-Inf; to favour them, a finite one",
    "observe": (
        "the density has no bound at this value, as a gamma's or a beta's at 0 with a shape under"
        " 1. If the value is rounded or censored, weigh by its probability, with `cdf`"
    ),
}


def _may_be_infinite_at(link: Scalar, value: Scalar) -> bool:
    """A built-in density is finite, except perhaps at an end of its family's values."""
    known = range_of(value)
    for distribution in distributions_in(link):
        family, (lo, hi, *_) = distribution.family, distribution.family.support.range
        at_an_end = (lo > -HUGE and known.lo <= lo) or (hi < HUGE and known.hi >= hi)
        if not family.knows_its_domain or (at_an_end and not family.discrete):
            return True
    return False


def _rising_args(node: Node) -> Sequence[Scalar] | None:
    """The arguments of which one must be +Inf for the node to be, if there are such."""
    op, args = node.op, node.args
    if op in (ADD, TABLE, ops.log_sum_exp, ops.maximum, ops.minimum):
        return args
    if op is ops.IF:
        return args[1:]
    if op is PICK or (op is SUBTRACT and not range_of(args[1]).doubtful):
        return args[:1]
    if op is MULTIPLY and all(range_of(arg).lo >= 0 for arg in args[:-1]):
        return args
    return None


def _summands(log_weight: Scalar) -> list[Scalar]:
    """The parts of a log weight, one of which is +Inf when it is."""
    parts, seen, pending = [], set(), [log_weight]
    while pending:
        part = pending.pop()
        if part not in seen:
            seen.add(part)
            args = _rising_args(part) if isinstance(part, Node) else None
            parts += [part] if args is None else []
            pending += args or ()
    return parts


def _may_overflow(part: Scalar) -> bool:
    return isinstance(part, Node) and part.op is ops.exp and range_of(part).hi == HUGE


def _may_be_infinite(part: Scalar) -> bool:
    if not isinstance(part, Node):
        return part == ops.INF
    if part.op is LOG_PROB:
        return _may_be_infinite_at(*part.args)
    return range_of(part.args[0] if part.op is ops.LOG else part).doubtful


def _is_suspect(vertex: Vertex) -> bool:
    if vertex.kind == "factor":
        return any(_may_be_infinite(x) or _may_overflow(x) for x in _summands(vertex.link))
    return vertex.value is not None and _may_be_infinite_at(vertex.link, vertex.value)


def _suspects(model: Model) -> Iterator[Vertex]:
    yield from filter(_is_suspect, model.vertices)
    for array in filter(_is_suspect, model.arrays):
        yield from filter(_is_suspect, array.spread())


def _is_doubtful(node: Node) -> bool:
    """The parts of a matrix's formula are no single numbers, so they are not looked at."""
    return isinstance(node, Distribution) or (node.op is not TABULATED and range_of(node).doubtful)


def _flag(vertex: Vertex, lowered: Lowered, by_overflow: bool) -> Scalar:
    """An expression that is 1 where the weight is infinite, and rounding is not to blame.

    So the log of a sum of exps that underflow is excused. With `by_overflow`, a log weight that is
    itself too large for a double is not.
    """
    roots = _summands(vertex.link) if vertex.kind == "factor" else [vertex.link, vertex.value or 0]
    roots = [root for root in roots if not (by_overflow and _may_overflow(root))]
    doubtful = walk(roots, _is_doubtful)
    finite = [
        x
        for x in dict.fromkeys([*roots, *(arg for node in doubtful for arg in node.args)])
        if isinstance(x, Node) and not (x.shape or isinstance(x, Distribution))
        if not range_of(x).doubtful
    ]
    moderate = map(is_moderate, finite, lowered.images(finite))
    return where(all_of(same(lowered.term(vertex), ops.INF), *moderate), 1.0, 0.0)


def _error(vertex: Vertex, runs: str) -> FopplError:
    return vertex.error(
        f"the weight of `{vertex.name}` is infinite {runs}", INFINITE_WEIGHT_HINTS[vertex.kind]
    )


def _from_the_tails(vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
    if not distribution.family.has_cdf:
        return tried(vertex, distribution, lowered)
    log_odds = TAIL_STRETCH * Noise().logistic()
    return Placement(distribution.family.quantile(log_odds, *distribution.args), 0.0)


def refuse_infinite_weights(model: Model, task: Task) -> None:
    """Look for one on runs from the prior, and in its tails too if the program writes ##Inf."""
    suspects = list(_suspects(model))
    written = [v for v in suspects if v.kind == "factor" and ops.INF in _summands(v.link)]
    searches: list[tuple[list[Vertex], Rule]] = [(suspects, tried), (written, _from_the_tails)]
    for vertices, rule in searches:
        if vertices:
            lowered = Lowered(model, rule, lazily=True)
            flags = [_flag(vertex, lowered, by_overflow=rule is tried) for vertex in vertices]
            found = (prior_runs(flags, task) == 1).any(axis=0)
            if found.any():
                raise _error(vertices[int(found.argmax())], "on runs that the prior can reach")


def refuse_infinite_weight_at(model: Model, values: Mapping[Vertex, Sequence[float]]) -> None:
    def given(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
        return Placement(reshaped(values[vertex], distribution.value_shape), 0.0)

    lowered = Lowered(model, given, lazily=True)
    for vertex in _suspects(model):
        if _flag(vertex, lowered, by_overflow=False) == 1:
            raise _error(vertex, "at these values")
