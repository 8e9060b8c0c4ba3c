"""Prior and posterior predictive draws."""

from collections.abc import Mapping
from typing import Any

from foppl.compiler.frontend.assigning import to_simulate
from foppl.compiler.frontend.forward import build_forward, build_running_freely
from foppl.compiler.frontend.static_analysis import uses_observed_values
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Absent, Value
from foppl.compiling import check_graph
from foppl.data import Data, bind_data
from foppl.files.reading import paths_in
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, OptionError, Source
from foppl.grammar.limits import room_to_work
from foppl.predicting.extending import check_is_of_the_fit, empty_as_absent, extended
from foppl.predicting.format_1 import without_fitted_rows
from foppl.predicting.models import Function, Model, Program
from foppl.predicting.statistics import Statistics
from foppl.predicting.tables import Values, are_equal, with_absent
from foppl.python.calls import Call
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.settings import Settings
from foppl.runtime.simulation import simulation
from foppl.runtime.simulation.origin import format_1_hash
from foppl.runtime.simulation.simulation import Extended, Simulation
from foppl.runtime.storage.constant_data import by_path, without
from foppl.saving import Fit, opened

_ONLY_OUTCOMES = "a simulation can do without a name only if the program just observes it"


def simulate(
    graph: Graph,
    *,
    posterior: Fit | None = None,
    set: Mapping[str, Any] | None = None,
    data: Data = None,
    fit_data: Data | Graph = None,
    draws: int | None = None,
    seed: int | None = None,
) -> Simulation:
    """Run the program forward, and draw each `observe` afresh.

    A latent comes from `set`, then from `posterior` (a fit, or its `.nc` file), then from its
    prior. `data` takes the place of the graph's own, and may lack what is only observed. With a
    posterior, its rows come after those of the fit. For a Python model it maps names of arguments
    to their values. `fit_data` has the data of a fit saved by 0.1.0, or the graph that was fitted.
    """
    check_graph(graph, "simulate")
    return simulate_model(graph, data, posterior, fit_data, set, draws, seed)


def simulate_model(
    model: Graph | Source,
    data: Data,
    posterior: Fit | None,
    fit_data: Data | Graph,
    values: Mapping[str, Any] | None,
    draws: int | None,
    seed: int | None,
) -> Simulation:
    settings = Settings.given({"draws": draws, "seed": seed})
    if not isinstance(values, Mapping | None):
        raise OptionError(f"`set` must be a mapping from names to values, but is {values!r}")
    fit = None if posterior is None else opened(posterior, "simulate")
    with room_to_work():
        fitted = _fitted_data(fit, model, fit_data)
        source = model if isinstance(model, Source) else model.result_span.source
        if source.is_foppl:
            program = parse(source)
            given = (
                model.data if isinstance(model, Graph) and data is None else _read(data, program)
            )
            to_run = _of_program(program, given, fit, fitted)
        else:
            assert isinstance(model, Graph)
            to_run = _of_graph(model, data, fit, fitted)
        simulated = simulation.simulate(to_run, fit, values or {}, settings)
    graphs = (model, fit_data, fit.graph if isinstance(fit, Posterior) else None)
    simulated.inputs = paths_in(
        data, posterior, fit_data, *(g.inputs for g in graphs if isinstance(g, Graph))
    )
    return simulated


def _fitted_data(fit: Fitted | None, model: Graph | Source, given: Data | Graph) -> Values | None:
    """A file in format 1 has only their hash, which those of the graph at hand may have."""
    if fit is None or fit.data is not None:
        if given is not None:
            message = "the fit's data are needed only with a posterior that foppl 0.1.0 saved"
            raise OptionError(message, hint="leave out --fit-data (fit_data= in Python)")
        return fit and by_path(fit.data or {})  # type: ignore[return-value]
    source = model if isinstance(model, Source) else model.result_span.source
    if given is not None and not isinstance(given, Graph):
        if not source.is_foppl:
            raise OptionError(
                "`fit_data` must be a graph", hint="call the model with the fit's data"
            )
        hashed = data = bind_data(given, parse(Source("the fitted program", fit.origin.source)))
    elif isinstance(graph := given or model, Graph):
        hashed, data = graph.data, graph.call.data if graph.call else graph.data  # type: ignore[assignment]
    else:
        return None
    if format_1_hash(hashed) == fit.data_hash and (given is not None or source.is_foppl):
        return by_path(data)
    if given is not None:
        message = "these are not the data of the fit: their hash differs from that in its file"
        raise FopplError(message, hint="give the very data that were fitted, in the same order")
    return None


def _read(data: Data, program: core.Program) -> dict[str, Value]:
    absent: dict[str, Value] = {}

    def lacking(error: FopplError) -> None:
        assert error.span
        hint = f"{error.hint}; {_ONLY_OUTCOMES}"
        absent.setdefault(error.span.text, Absent(error.message, hint, True, error.span))

    return bind_data(data, program, lacking) | absent


def _of_program(
    program: core.Program, data: Mapping[str, Value], fit: Fitted | None, fitted: Values | None
) -> Extended:
    model = Program(program, data)
    if fit and fitted is None and format_1_hash(data) == fit.data_hash:
        fitted = model.data
    if fit and not (fitted is not None and _are_the_same(model.data, fitted)):
        return _predicted(model, fit, fitted)

    try:
        written = build_forward(program, values := with_absent(dict(data)), Statistics())
    except FopplError as error:
        values = with_absent({**data, **empty_as_absent(dict(data), error)})
        written = build_forward(program, values, Statistics())
    written.data = values
    if not uses_observed_values(program):
        return Extended(written)
    try:
        graph = build_running_freely(program, values)
    except FopplError as error:
        written.warnings.append(
            f"{error.span}: this needs the value of an `observe` to be constant, so the forms after"
            " each `observe` use the value in the data, and not the fresh draw"
        )
        return Extended(written)
    graph.data, graph.site_labels = values, graph.site_labels | written.site_labels
    return Extended(graph, with_outcomes=written)


def _are_the_same(new: Values, fitted: Values) -> bool:
    return all(name in fitted and are_equal(x, fitted[name]) for name, x in new.items())


def _predicted(model: Model, fit: Fitted, fitted: Values | None) -> Extended:
    return without_fitted_rows(model, fit) if fitted is None else extended(model, fit, fitted)


def _of_graph(graph: Graph, data: Data, fit: Fitted | None, fitted: Values | None) -> Extended:
    """One that has no FOPPL text to compile again."""
    call = graph.call
    if isinstance(call, Call) and call.run:
        model = Function(call, None if data is None else call.checked(data))
        if fit and fit.origin.source.split() == graph.result_span.source.text.split():
            model.data = without(fit.origin.unread, model.data)
        if fit and (data is not None or fitted is None or not _are_the_same(model.data, fitted)):
            return _predicted(model, fit, fitted)
        if data is not None:
            return Extended(model.build(model.data, Statistics()).rolled)
    elif data is not None:
        message = "only a graph from FOPPL text or from a Python model can be given other data"
        raise OptionError(message, hint="give the data to the program, and simulate that")
    elif fitted:
        own = by_path(call.data if call else graph.data)
        if not all(are_equal(own[name], fitted[name]) for name in own.keys() & fitted.keys()):
            message = "this graph has other data than the fit, and has lost its function or program"
            hint = "predict from the model itself: pickling, `condition` and `do` leave it behind"
            raise FopplError(message, hint=hint)
    if call and fit and not (isinstance(fit, Posterior) and fit.graph is graph):
        check_is_of_the_fit(graph.rolled, fit)
    form = to_simulate(graph)
    warnings = [
        f"the model needs the value of `{name}` to be constant, so what follows from it uses the"
        " value in the data, and not the fresh draw"
        for name in sorted(form.structural)[:1]
    ]
    return Extended(form, warnings=warnings)
