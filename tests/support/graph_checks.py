"""What the tests of the compiler share: evaluating a graph slowly, and comparing two graphs."""

import numpy as np

import foppl
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.export.desugared import write_program
from foppl.compiler.export.flat import as_program
from foppl.compiler.ir.arrays import table
from foppl.compiler.ir.nodes import substitute
from foppl.grammar.desugar import parse
from foppl.grammar.errors import Source


def desugar(source):
    return write_program(parse(Source("<string>", source)))


def evaluate(graph, expressions, values):
    """`expressions` as numbers, given a value for each latent in order."""
    bound = {
        vertex: table(map(float, value)) if vertex.size else float(value)
        for vertex, value in zip(graph.latents, values, strict=True)
    }
    return substitute(expressions, bound)


def result_at(graph, *values):
    return [float(x) for x in evaluate(graph, [row.value for row in graph.rows], values)]


def scores_at(graph, values):
    """Each vertex's guard and log density, whether or not that guard holds."""
    parts = []
    for vertex in graph.nodes:
        subject = vertex if vertex.kind == "sample" else vertex.value
        parts += [vertex.guard or True, vertex.link, subject]
    numbers = evaluate(graph, parts, values)
    return [
        (guard if guard != guard else bool(guard), link if x is None else log_prob(link, x))
        for guard, link, x in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
    ]


def _some_value(vertex, random):
    support = vertex.distribution.family.support.range
    if support.whole:
        return random.integers(0, 2 if support.hi == 1 else 3, vertex.size)
    if vertex.size and support.hi == 1:
        return random.dirichlet(np.ones(vertex.size))
    return random.uniform(max(support.lo, -1), 1, vertex.size)


def some_values(graph, random):
    return [_some_value(vertex, random) for vertex in graph.latents]


def _outline(graph):
    position = {name: index for index, name in enumerate(graph.vertices)}
    assert len(position) == len(graph.nodes)
    kinds = [(vertex.kind, vertex.guard is None) for vertex in graph.nodes]
    return kinds, [(position[parent], position[child]) for parent, child in graph.arcs]


def _is_in_support(graph, scores):
    """Folding may rely on it: an index from (discrete [1 1]) is never 2."""
    own = (score for v, (_, score) in zip(graph.nodes, scores, strict=True) if v.kind == "sample")
    return all(score != -np.inf for score in own)


def assert_same_graph(graph, other, points=6):
    assert _outline(other) == _outline(graph)
    random = np.random.default_rng(0)
    for _ in range(points):
        values = some_values(graph, random)
        found, wanted = (np.array(scores_at(g, values), float) for g in (other, graph))
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-300)
        if _is_in_support(graph, wanted):
            found, wanted = (result_at(g, *values) for g in (other, graph))
            np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-300)


def assert_flat_round_trip(source, data=None, points=6):
    graph = foppl.compile(source, data)
    text = as_program(graph)
    assert_same_graph(graph, foppl.compile(text), points)
    return text


def assert_desugared_round_trip(source, data=None, points=6):
    text = desugar(source)
    assert_same_graph(foppl.compile(source, data), foppl.compile(text, data), points)
    return text
