"""Slow, plain ways to a model's density, and the comparisons of the fast ways with them."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import logsumexp

import foppl
from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import finite_values, is_continuous
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.frontend.roll import roll
from foppl.compiler.graph.values import Fault, Vector
from foppl.compiler.ir.arrays import Array, table
from foppl.compiler.ir.nodes import substitute
from foppl.compiler.ir.operations import NOT
from foppl.compiler.passes.centring import Centring
from foppl.compiler.passes.coordinates import unconstrained
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.target import Target
from foppl.data import bind_data
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import Source
from foppl.grammar.limits import room_to_work
from foppl.runtime.jit.blankets import steps_after
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.reference.addresses import Addresses
from foppl.runtime.reference.evaluator import Evaluator
from foppl.runtime.reference.values import to_python


def close(wanted, tolerance=1e-9):
    return pytest.approx(wanted, rel=tolerance, abs=tolerance, nan_ok=True)


def new_task(seed=0):
    return Task(0, np.random.default_rng(seed), Control())


def or_impossible(log_density):
    return -math.inf if math.isnan(log_density) else log_density


class Walk(NamedTuple):
    values: dict
    density: float
    idle: float  # the part of `density` from latents whose guard is false
    result: list


def _is_faulty_test(node):
    return node.op is NOT and isinstance(node.args[0], float)


def walk_graph(graph, choose):
    """One vertex after another. `choose` takes a latent and its distribution."""
    known = {node: math.nan for node in graph.expression_nodes() if _is_faulty_test(node)}
    values, density, idle = {}, 0.0, 0.0
    for vertex in graph.nodes:
        guard, link, x = substitute([vertex.guard or True, vertex.link, vertex.value], known)
        term = 0.0
        if vertex.kind == "sample":
            usable = link if link.valid() else link.default()
            x = known[vertex] = choose(vertex, usable)
            values[vertex.name] = list(x.args) if isinstance(x, Array) else x
            term = log_prob(link if guard else usable, x)
            idle += 0.0 if guard else term
        elif guard:
            term = link if x is None else log_prob(link, x)
        density += term if guard == guard else math.nan
    result = substitute([row.value for row in graph.rows], known)
    return Walk(values, or_impossible(density), idle, list(map(float, result)))


def walk_prior(graph, rng):
    return walk_graph(graph, lambda _, distribution: distribution.draw(Noise(rng)))


def walk_at(graph, values):
    def choose(vertex, _):
        value = values[vertex.name]
        return table(map(float, value)) if vertex.size else float(value)

    return walk_graph(graph, choose)


def _numbers_in(value):
    if isinstance(value, list):
        return [x for item in value for x in _numbers_in(item)]
    return [math.nan if value is None else float(value)]


class _Evaluator(Evaluator):
    """It notes a fault where a graph has a vector, of which a built-in may read no element."""

    lost_a_length = False

    def evaluate(self, form, local, path):
        value = super().evaluate(form, local, path)
        self.lost_a_length |= isinstance(value, Fault) and form in _measured(self.program)
        return value


@lru_cache(maxsize=1)
def _measured(program):
    calls = [form for form in core.forms_of(program) if isinstance(form, core.Primitive)]
    kinds = [("count", 1), ("sum", 1), ("get", 3)]
    return {call.args[0] for call in calls if (call.name, len(call.args)) in kinds}


class Result(list):
    lost_a_length = False


def run_evaluator(program, data, choose, *has_zero_weight):
    """The log joint density and the numbers of the result. `choose` gives a number or a list."""
    log_prior = 0.0

    def scored_choice(address, distribution):
        nonlocal log_prior
        x = choose(address, distribution)
        log_prior += log_prob(distribution, table(x) if isinstance(x, list) else x)
        if isinstance(x, list):
            return Vector(list(x))
        return bool(x) if distribution.family.boolean else x

    run = _Evaluator(program, bind_data(data, program), scored_choice, *has_zero_weight)
    result = Result(_numbers_in(to_python(run.value)))
    result.lost_a_length = run.lost_a_length
    return or_impossible(log_prior + run.log_weight), result


_parsed = lru_cache(maxsize=1)(parse)


def graph_of(source):
    """It shares its parse with `replay`."""
    with room_to_work():
        return roll(_parsed(Source("<string>", source)), {})


def replay(graph, values, data=None):
    addresses = Addresses(graph, _parsed(graph.result_span.source))
    program = _parsed(graph.result_span.source)
    return run_evaluator(
        program,
        data,
        lambda *place: values[addresses.vertex(*place).name],
        addresses.has_zero_weight,
    )


def assert_same_result(found, wanted):
    """A vector that is a fault, or nil, is one NaN to the evaluator, and keeps its length and what
    was put into it in a graph. There its `count` is a number, too.
    """
    if len(found) == len(wanted):
        if getattr(wanted, "lost_a_length", False):
            wanted = [x if x == x else y for x, y in zip(wanted, found, strict=True)]
        assert found == close(wanted)
    else:
        rest = iter(found)
        assert all(any(y == close(x) for y in rest) for x in wanted if x == x)


def assert_slope(function, slope):
    """`function` takes a step from the point. A kink may lie inside the longer step."""
    size = abs(function(0.0))
    estimates = [(function(h) - function(-h)) / (2 * h) for h in (1e-5, 1e-7)]
    errors = [abs(estimate - slope) for estimate in estimates]
    assert min(errors) <= 1e-5 * (1 + abs(slope)) + 1e-9 * size, (slope, estimates)


def assert_gradient(graph, values, rng):
    """Along a random direction, which stays inside each simplex."""
    direction = {}
    for vertex in filter(is_continuous, graph.latents):
        step = rng.normal(size=vertex.size)
        if vertex.distribution.family.name == "dirichlet":
            step = (step - step.mean()) * min(values[vertex.name])
        else:
            step = step * np.minimum(np.abs(values[vertex.name]), 1)
        direction[vertex.name] = step
    gradient = foppl.grad_log_prob(graph, values)

    def along(h):
        moved = {name: values[name] + h * step for name, step in direction.items()}
        return foppl.log_prob(graph, values | moved)

    assert_slope(along, sum(np.sum(gradient[name] * step) for name, step in direction.items()))


def assert_densities_agree(source, data=None, points=3):
    """Gives the number of the points that were possible."""
    return assert_graph_agrees(foppl.compile(source, data), data, points)


def assert_graph_agrees(graph, data=None, points=3, natively=True):
    """With the evaluator. Most of the time goes to compiling the native kernel."""
    rng, possible = np.random.default_rng(0), 0
    for _ in range(points):
        walk = walk_prior(graph, rng)
        density, result = replay(graph, walk.values, data)
        assert walk.density == close(density + walk.idle)
        if natively:
            assert foppl.log_prob(graph, walk.values) == close(walk.density)
        if math.isfinite(density):
            assert_same_result(walk.result, result)
            if natively:
                assert_gradient(graph, walk.values, rng)
            possible += 1
    return possible


class Explored:
    """The density as a chain sees it, with the values of the latents and of the result."""

    def __init__(self, graph, centred=False, summed=False):
        self.graph, self.model = graph, Model(graph)
        rule = Centring(self.model) if centred else unconstrained
        self.lowered = lowered = Lowered(self.model, rule)
        self.centred = rule.coordinates if centred else []
        settings = [*(c.precision for c in self.centred), *(c.information for c in self.centred)]
        discrete = [vertex for vertex in self.model.latents if not is_continuous(vertex)]
        self.target = Target(self.model, lowered, discrete if summed else (), settings)
        self.kernel = Kernel.of(self.target, "gradient", "entries")
        numbers = [x for vertex in graph.latents for x in lowered.numbers(vertex)]
        self.report = self.reporter(numbers + lowered.images([r.value for r in graph.rows]))
        self.task = new_task()

    def reporter(self, outputs):
        return Kernel(self.target.inputs, outputs=self.target.drawn_back(outputs))

    def some_point(self, rng):
        point = rng.normal(0, 0.7, len(self.target.inputs))
        drawn = walk_prior(self.graph, rng).values
        for vertex in self.target.discrete:
            slots = self.target.slots[vertex]
            point[slots] = np.ravel(drawn[vertex.name])[: len(slots)]
        precisions = slice(self.target.size, self.target.size + len(self.centred))
        point[precisions] = np.abs(point[precisions])
        return point

    def density(self, point):
        return self.kernel.evaluate(self.task, point[None]).totals[0]

    def reported(self, points):
        return self.report.evaluate(self.task, points).outputs

    def by_name(self, row):
        numbers = iter(row)
        values = {
            v.name: [next(numbers) for _ in range(v.size)] if v.size else next(numbers)
            for v in self.graph.latents
        }
        return values, list(numbers)

    def log_jacobian(self, point):
        """The last number of a simplex follows from the others."""
        columns, first, size = [], 0, self.target.continuous
        for vertex in self.graph.latents:
            if is_continuous(vertex):
                columns += range(first, first + len(self.lowered.inputs[vertex]))
            first += vertex.size or 1
        steps = 1e-6 * np.eye(size, len(point))
        up, down = (self.reported(point + sign * steps)[:, columns] for sign in (1, -1))
        return np.linalg.slogdet((up - down) / 2e-6).logabsdet

    def assert_gradient(self, point, rng):
        size = self.target.continuous
        [gradient] = self.kernel.evaluate(self.task, point[None], np.arange(size)).gradients
        direction = np.zeros(len(point))
        direction[:size] = rng.normal(size=size)
        assert_slope(lambda h: self.density(point + h * direction), gradient @ direction[:size])

    def assert_blankets(self, point, other):
        """Moves one input at a time to its value in `other`, running only its blanket."""
        partial, whole = self.kernel.workspace(), self.kernel.workspace()
        partial.whole, whole.whole = map(self.kernel.functions.get, ("entries", "gradient"))
        blankets = steps_after(self.kernel.plan, np.arange(self.target.size)[:, None])
        for workspace in (partial, whole):
            workspace.memory[: len(point)] = point
        total = partial.run()
        for slot in range(self.target.size):
            start, stop = blankets.starts[slot : slot + 2]
            partial.all_entries, partial.stages = blankets.entries[3 * start :], stop - start
            before = partial.run()
            partial.memory[slot] = whole.memory[slot] = other[slot]
            moved, wanted = total + (partial.run() - before), whole.run()
            assert or_impossible(moved) == close(or_impossible(wanted), 1e-7)
            if abs(wanted) < 1e6:
                total = wanted
            else:
                partial.memory[slot] = whole.memory[slot] = point[slot]
                partial.run()


def assert_coordinates_agree(source, data=None, centred=False, points=2):
    """The unconstrained density is the natural one times the Jacobian's determinant."""
    explored, rng = Explored(foppl.compile(source, data), centred), np.random.default_rng(0)
    assert len(set(explored.target.inputs)) == len(explored.target.inputs)
    for _ in range(points):
        point = explored.some_point(rng)
        values, result = explored.by_name(explored.reported(point[None])[0])
        assert np.isfinite(np.hstack(list(values.values()))).all()
        walk, density = walk_at(explored.graph, values), explored.density(point)
        if walk.density == -math.inf:
            assert density == -math.inf
            continue
        assert density == close(walk.density + explored.log_jacobian(point), 1e-5)
        assert result == close(walk.result)
        explored.assert_gradient(point, rng)
        if abs(density) < 1e6:
            explored.assert_blankets(point, explored.some_point(rng))
    return explored


def assert_sums_agree(source, data=None, most=20_000, draws=2000):
    """Against the sum over every assignment. Gives what was summed, or None if that is too much."""
    graph, rng = foppl.compile(source, data), np.random.default_rng(0)
    explored = Explored(graph, summed=True)
    summed = sorted(explored.target.summed, key=lambda vertex: vertex.serial)
    hidden = [(node, finite_values(v, 256)) for v in summed for node in explored.lowered.inputs[v]]
    if math.prod(values.size for _, values in hidden) > most:
        return None
    grid = np.array(list(itertools.product(*(least + np.arange(n) for _, (least, n) in hidden))))
    numbers = [x for vertex in graph.latents for x in explored.lowered.numbers(vertex)]
    inputs = [*explored.target.inputs, *(node for node, _ in hidden)]
    joint = Kernel(inputs, [list(explored.lowered.terms.values())], numbers)
    for _ in range(2):
        point = explored.some_point(rng)
        each = joint.evaluate(explored.task, np.hstack([np.tile(point, (len(grid), 1)), grid]))
        wanted = logsumexp(each.totals)
        assert explored.density(point) == close(wanted)
        if math.isfinite(wanted):
            explored.assert_gradient(point, rng)
            drawn = explored.reported(np.tile(point, (draws, 1)))[:, : len(numbers)]
            _assert_drawn_from(drawn, each.outputs, np.exp(each.totals - wanted), rng)
    return {vertex.site.name for vertex in summed}


def _assert_drawn_from(drawn, outcomes, probabilities, rng):
    """Random waves of the whole row, so that the dependence between its numbers counts too."""
    outcomes, probabilities = outcomes[probabilities > 0], probabilities[probabilities > 0]
    waves = rng.normal(size=(drawn.shape[1], 8)) * (rng.random((drawn.shape[1], 8)) < 0.5)
    found, possible = np.cos(drawn @ waves), np.cos(outcomes @ waves)
    mean = probabilities @ possible
    error = np.sqrt(probabilities @ (possible - mean) ** 2 / len(drawn))
    assert (abs(found.mean(axis=0) - mean) <= 5 * error + 10 / len(drawn)).all()


def _values_of(distribution):
    lo, hi = distribution.family.bounds(*distribution.args)
    values = np.arange(lo, hi + 1, dtype=float).tolist()
    if distribution.family.support.rank:
        vectors = map(list, itertools.product(values, repeat=distribution.size))
        return [x for x in vectors if log_prob(distribution, table(x)) > -math.inf]
    return [x for x in values if log_prob(distribution, x) > -math.inf]


def every_run(source, data=None):
    """The log density and the result of each run of the evaluator."""
    program, pending = parse(Source("<string>", source)), [[]]
    while pending:
        made, turns = pending.pop(), itertools.count()

        def choose(_, distribution, made=made, turns=turns):
            if (turn := next(turns)) == len(made):
                first, *others = _values_of(distribution)
                pending.extend([*made, other] for other in others)
                made.append(first)
            return made[turn]

        yield run_evaluator(program, data, choose)


def assert_exact_agrees(source, data=None, most=300):
    """Gives whether the runs were few enough to go through."""
    runs = list(itertools.islice(every_run(source, data), most + 1))
    if len(runs) > most:
        return False
    graph, runs = foppl.compile(source, data), [run for run in runs if run[0] > -math.inf]
    if not runs:
        with pytest.raises(foppl.FopplError, match="no possible run"):
            foppl.infer(graph, "exact", draws=10, seed=0)
        return True
    posterior = foppl.infer(graph, "exact", draws=10, seed=0)
    logs = np.array([density for density, _ in runs])
    assert posterior.log_evidence == close(logsumexp(logs))
    rows = posterior.summary().result
    for position, row in enumerate(rows):
        values = np.array([r[position] if position < len(r) else math.nan for _, r in runs])
        present = ~np.isnan(values)
        if present.any() and np.isfinite(values[present]).all() and row["mcse"] == 0:
            weights = np.exp(logs[present] - logsumexp(logs[present]))
            mean = weights @ values[present]
            sd = math.sqrt(weights @ (values[present] - mean) ** 2)
            assert (row["mean"], row["sd"]) == close((mean, sd), 1e-7)
    return True
