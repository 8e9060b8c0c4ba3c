"""Prior and posterior predictive draws."""

from collections.abc import Mapping
from typing import Any

from foppl.compiler.frontend.assigning import to_simulate
from foppl.compiler.frontend.forward import CallHook, build_forward, build_running_freely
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
from foppl.predicting.columns import Values, absent_as_columns, allowing_empty_outcomes, are_equal
from foppl.predicting.format_1 import checked_fit_data, predict_without_fitted_rows
from foppl.predicting.invariance import check_is_fitted_graph
from foppl.predicting.models import Buildable, ProgramModel
from foppl.predicting.predict import predict
from foppl.predicting.python.model import PythonModel
from foppl.python.calls import PythonCall
from foppl.runtime.posterior.draws import data_of
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.settings import Settings
from foppl.runtime.simulation import simulation
from foppl.runtime.simulation.origin import format_1_hash
from foppl.runtime.simulation.simulation import Scenario, Simulation
from foppl.runtime.storage.data_paths import by_path, without
from foppl.saving import FitOrPath, opened


def simulate(
    graph: Graph,
    *,
    posterior: FitOrPath | None = None,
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
    posterior: FitOrPath | None,
    fit_data: Data | Graph,
    values: Mapping[str, Any] | None,
    draws: int | None,
    seed: int | None,
) -> Simulation:
    """As `simulate`, but also from a program's text, which may not compile without its outcomes."""
    settings = Settings.given({"draws": draws, "seed": seed})
    if not isinstance(values, Mapping | None):
        raise OptionError(f"`set` must be a mapping from names to values, but is {values!r}")
    fit = None if posterior is None else opened(posterior, "simulate")
    source = model if isinstance(model, Source) else model.result_span.source
    with room_to_work():
        fitted = _fitted_data(fit, fit_data, source.is_foppl)
        if isinstance(model, Source) or source.is_foppl:
            scenario = _of_program(parse(source), model, data, fit, fitted)
        else:
            scenario = _of_graph(model, data, fit, fitted)
        simulated = simulation.simulate(scenario, fit, values or {}, settings)
    graphs = (model, fit_data, fit.graph if isinstance(fit, Posterior) else None)
    inputs = (graph.inputs for graph in graphs if isinstance(graph, Graph))
    simulated.inputs = paths_in(data, posterior, fit_data, *inputs)
    return simulated


def _fitted_data(fit: Fitted | None, given: Data | Graph, is_foppl: bool) -> Values | None:
    """None if there is no fit, or if it is in format 1 and the user has not given its data."""
    if given is None:
        return None if fit is None or fit.data is None else by_path(fit.data)
    if fit is None or fit.data is not None:
        message = "the fit's data are needed only with a posterior that foppl 0.1.0 saved"
        raise OptionError(message, hint="leave out --fit-data (fit_data= in Python)")
    return checked_fit_data(fit, given, is_foppl)


def _of_program(
    program: core.Program,
    model: Graph | Source,
    data: Data,
    fit: Fitted | None,
    fitted: Values | None,
) -> Scenario:
    compiled = model.data if isinstance(model, Graph) else None
    values = _read(data, program) if compiled is None or data is not None else dict(compiled)
    if fit and fitted is None:  # a file in format 1 knows its data by their hash
        at_hand = (x for x in (compiled, values) if x is not None)
        fitted = next((by_path(x) for x in at_hand if format_1_hash(x) == fit.data_hash), None)
    buildable = ProgramModel(program, values)
    if fit and _has_new_data(buildable, fitted):
        return _prediction(buildable, fit, fitted)
    return _on_own_data(program, values)


def _read(data: Data, program: core.Program) -> dict[str, Value]:
    """The program's data, with `Absent` for each name that they lack."""
    absent: dict[str, Value] = {}

    def on_unknown_name(error: FopplError) -> None:
        assert error.span
        rule = "a simulation can do without a name only if the program just observes it"
        value = Absent(error.message, f"{error.hint}; {rule}", True, error.span)
        absent.setdefault(error.span.text, value)

    return bind_data(data, program, on_unknown_name) | absent


def _on_own_data(program: core.Program, data: Values) -> Scenario:
    """With no new rows, the forms after an `observe` get its fresh draw, if they can take one."""

    def build(given: Values) -> Graph:
        graph = build_forward(program, values := absent_as_columns(given), CallHook())
        graph.data = values
        return graph

    written = allowing_empty_outcomes(build, data)
    if not uses_observed_values(program):
        return Scenario(written)
    try:
        graph = build_running_freely(program, written.data)
    except FopplError as error:
        warning = (
            f"{error.span}: this needs the value of an `observe` to be constant, so the forms after"
            " each `observe` use the value in the data, and not the fresh draw"
        )
        return Scenario(written, warnings=[warning])
    graph.data, graph.site_labels = written.data, graph.site_labels | written.site_labels
    return Scenario(graph, with_outcomes=written)


def _of_graph(graph: Graph, data: Data, fit: Fitted | None, fitted: Values | None) -> Scenario:
    """For a Python model, or for any other graph that has no FOPPL text to compile again."""
    call = graph.call
    if isinstance(call, PythonCall) and call.run:
        model = PythonModel(call, None if data is None else call.checked(data))
        if fit and fit.origin.has_text_of(graph):
            model.data = without(fit.origin.unread, model.data)
        if fit and (data is not None or _has_new_data(model, fitted)):
            return _prediction(model, fit, fitted)
        if data is not None:
            return Scenario(model.build(model.data, CallHook()))
    elif data is not None:
        message = "only a graph from FOPPL text or from a Python model can be given other data"
        raise OptionError(message, hint="give the data to the program, and simulate that")
    elif fitted:
        own = by_path(data_of(graph))
        if not all(are_equal(own[name], fitted[name]) for name in own.keys() & fitted.keys()):
            message = "this graph has other data than the fit, and has lost its function or program"
            hint = "predict from the model itself: pickling, `condition` and `do` leave it behind"
            raise FopplError(message, hint=hint)
    if call and fit and not (isinstance(fit, Posterior) and fit.graph is graph):
        check_is_fitted_graph(graph.rolled, fit)
    to_run = to_simulate(graph)
    warnings = [
        f"the model needs the value of `{name}` to be constant, so what follows from it uses the"
        " value in the data, and not the fresh draw"
        for name in sorted(to_run.structural)[:1]
    ]
    return Scenario(to_run, warnings=warnings)


def _has_new_data(model: Buildable, fitted: Values | None) -> bool:
    if fitted is None:
        return True
    return not all(name in fitted and are_equal(x, fitted[name]) for name, x in model.data.items())


def _prediction(model: Buildable, fit: Fitted, fitted: Values | None) -> Scenario:
    if fitted is None:
        return predict_without_fitted_rows(model, fit)
    return predict(model, fit, fitted)
