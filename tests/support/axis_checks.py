"""A program whose sites have axes, held against the same program unrolled."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from density_checks import close, graph_of, new_task, or_impossible, replay, walk_prior

import foppl
from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.frontend.unroll import unroll
from foppl.compiler.graph.order import places_of
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.data import bind_data
from foppl.grammar.desugar import parse
from foppl.grammar.errors import Source
from foppl.grammar.limits import room_to_work
from foppl.runtime.engines.chains import Nuts
from foppl.runtime.posterior.draws import latent_names
from foppl.runtime.settings import Settings


@contextmanager
def rolling_from(rows):
    """So that short programs, which are quick to unroll, take the ways of long ones."""
    with (
        patch("foppl.compiler.graph.vertex_arrays.MIN_ROWS", rows),
        patch("foppl.compiler.graph.vertex_arrays.MIN_ROWS_A_LOOP", rows),
    ):
        yield


def arrays_of(graph):
    return [vertex for vertex in graph.rolled.nodes if isinstance(vertex, VertexArray)]


def _unrolled(source, data):
    with room_to_work():
        program = parse(Source("<string>", source))
        return unroll(program, bind_data(data, program))


def _graph_or_message(make, source, data):
    try:
        return make(source, data)
    except foppl.FopplError as error:
        return str(error)


def _names(graph):
    results = [row.name for row in graph.rows]
    return latent_names(graph), results, graph.site_labels, graph.result_labels, graph.warnings


def assert_rolling_agrees(source, data=None):
    """In its error, or its names, density, gradient and result. Gives how many arrays."""
    graph, plain = (_graph_or_message(make, source, data) for make in (foppl.compile, _unrolled))
    if isinstance(graph, str) or isinstance(plain, str):
        assert graph == plain
        return 0
    return assert_graphs_agree(graph, plain)


def assert_arrays_have_the_evaluators_density(source):
    """By NumPy, with no native kernel. Gives whether the graph has arrays, and a possible run."""
    graph = _graph_or_message(lambda text, _: graph_of(text), source, None)
    if isinstance(graph, str):
        assert graph == _graph_or_message(_unrolled, source, None)
        return False
    walk = walk_prior(graph, np.random.default_rng(0))
    density, _ = replay(graph, walk.values)
    terms = (np.sum(site.log_prob(walk.values)) for site in graph.sites.values())
    assert or_impossible(sum(terms)) == close(density + walk.idle)
    assert _names(graph.rolled) == _names(graph)
    return bool(arrays_of(graph.compact)) and np.isfinite(density)


def assert_graphs_agree(graph, plain):
    assert _names(graph.rolled) == _names(graph.rolled_evidence) == _names(plain)
    assert repr(graph) == repr(plain)
    if graph.rolled is graph:
        return 0
    models = [Model(graph, arrays=Arrays.ALL), Model(plain)]
    assert bool(models[0].first_jump) == bool(models[1].first_jump)
    # A few indicators would be left unsummed, and which those are depends on the arrays.
    with patch("foppl.runtime.density.model_density.indicators_of", return_value={}):
        engines = together, apart = [Nuts(model, Settings(warmup=0)) for model in models]
    drawn = [sum(vertex.size or 1 for vertex in engine.model.barren) for engine in engines]
    if drawn[0] != drawn[1]:
        # An array is kept whole or not at all, and a finite one is summed out in any case.
        assert drawn[0] < drawn[1] and together.model.latent_arrays
        return 0
    targets = [engine.density.target for engine in engines]
    assert (targets[0].size, targets[0].continuous) == (targets[1].size, targets[1].continuous)
    rng, continuous = np.random.default_rng(2), targets[0].continuous
    points = [np.zeros((3, target.width)) for target in targets]
    order = _slots_in_order(targets[0])
    points[0][:, order] = points[1][:, :continuous] = rng.uniform(0, 1, (3, continuous))
    found, expected = _evaluated(engines, points, order)
    # An array may have other coordinates than its rows, which agree while the settings are zero.
    centred = order.argsort()[together.density.centred], apart.density.centred
    is_alike = np.array_equal(*map(np.sort, centred))
    pairs = zip((found, expected), centred, strict=True)
    parts = (each.outputs.reshape(12, len(slots))[:, slots.argsort()] for each, slots in pairs)
    if is_alike and np.allclose(*parts):
        settings = rng.uniform(0, 1, (2, continuous))
        for own, slots in zip(points, centred, strict=True):
            own[1:, targets[0].size :] = settings[:, slots].ravel()
        found, expected = _evaluated(engines, points, order)
    possible = np.isfinite(expected.totals)
    np.testing.assert_allclose(found.totals, expected.totals, rtol=1e-10)
    gradients = (each.gradients[possible] for each in (found, expected))
    np.testing.assert_allclose(*gradients, rtol=1e-8, atol=1e-9)
    if not (apart.model.barren or apart.density.target.summed):
        reports = (
            engine.density.report.evaluate(new_task(), own).outputs[:, engine.layout.columns]
            for engine, own in zip(engines, points, strict=True)
        )
        np.testing.assert_allclose(*reports, rtol=1e-9, atol=1e-12)
    return (len(models[0].arrays) or 1) if possible.all() else 0


def _slots_in_order(target):
    """The continuous slots of a graph with arrays, in the order of those of the unrolled one."""
    places = places_of(target.model.graph.latents)
    pairs = [
        (places[vertex][row if isinstance(vertex, VertexArray) else 0], slot)
        for vertex, slots in target.slots.items()
        for row, slot in enumerate(slots)
    ]
    return np.array([slot for _, slot in sorted(pairs) if slot < target.continuous], int)


def _evaluated(engines, points, order):
    slots = order, np.arange(len(order))
    return [e.kernel.evaluate(new_task(), *x) for e, *x in zip(engines, points, slots, strict=True)]
