"""From a graph to a posterior, by any engine."""

import time

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.graph.graph import Graph
from foppl.grammar.errors import OptionError, did_you_mean
from foppl.grammar.limits import room_to_work
from foppl.runtime.checks.faults import fault_warnings
from foppl.runtime.checks.improper import improper_warnings, refuse_unconstrained
from foppl.runtime.checks.infinite_weights import refuse_infinite_weights
from foppl.runtime.checks.normalisation import refuse_unnormalised
from foppl.runtime.checks.singular import (
    refuse_if_sometimes_singular,
    refuse_singular_choices,
    refuse_singular_draws,
)
from foppl.runtime.driver import Driver
from foppl.runtime.engines import ENGINES, engine_named
from foppl.runtime.engines.auto import choose
from foppl.runtime.engines.engine import Unsuited
from foppl.runtime.explanation import explain
from foppl.runtime.jit.library import library
from foppl.runtime.posterior.convergence import Remedy, stuck_warnings
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.settings import Settings

ENGINE_NAMES = ("auto", *ENGINES)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after some draws had been made."""

    def __init__(self, posterior: Posterior) -> None:
        super().__init__()
        self.posterior = posterior


def _check_tuning(name: str, settings: Settings) -> None:
    for option in settings.tuning():
        if option not in engine_named(name).tuning:
            others = " or ".join(other for other in ENGINES if option in engine_named(other).tuning)
            message = f"`{option}` does not apply to the engine `{name}`"
            raise OptionError(message, hint=f"leave it out, or choose the engine {others}")


def check_engine(name: str) -> None:
    if name not in ENGINE_NAMES:
        hint = did_you_mean(str(name), ENGINE_NAMES) or f"the engines are {', '.join(ENGINE_NAMES)}"
        raise OptionError(f"there is no engine `{name}`", hint=hint)


def infer(graph: Graph, name: str, settings: Settings) -> Posterior:
    check_engine(name)
    with room_to_work():  # the engine's nodes are freed before the collector can scan them
        return _infer(graph, name, settings)


def _infer(graph: Graph, name: str, settings: Settings) -> Posterior:
    start = time.perf_counter()
    library()
    driver, reason = Driver(settings), None
    model = Model(graph, arrays=Arrays.ALL if name == "auto" else engine_named(name).arrays)
    refuse_unconstrained(model)
    refuse_unnormalised(model.graph)
    if name == "auto":
        engine, reason = choose(model, settings)
        _check_tuning(engine.name, settings)
    else:
        _check_tuning(name, settings)
        engine = engine_named(name)(model, settings)
    refuse_infinite_weights(model, driver.own)
    refuse_singular_choices(model, driver.own)
    remedy = Remedy(settings, name)
    faults = list(fault_warnings(model, driver.own))
    prepared = time.perf_counter()

    def seconds() -> dict[str, float]:
        phases = {"prepare": prepared - start, "sample": time.perf_counter() - prepared}
        return {"compile": graph.compile_seconds, **phases}

    try:
        fit = driver.supervise(lambda: engine.run(driver))
    except Unsuited:
        refuse_if_sometimes_singular(model)
        raise
    except KeyboardInterrupt:
        if not (part := engine.so_far()):
            raise
        part.warnings.insert(0, "the fit was interrupted, and these are the draws that it had made")
        posterior = Posterior(part, graph, engine.name, reason, settings.seed, seconds(), remedy)
        posterior.was_interrupted = True
        raise Interrupted(posterior) from None
    taken = seconds()
    fit.warnings = [*graph.warnings, *faults, *improper_warnings(model, fit), *fit.warnings]
    if fit.chained:
        fit.warnings += stuck_warnings(model, fit.aligned or fit.draws, fit.columns, remedy)
    if reason:
        reason = "; ".join([reason, *engine.remarks])
    fit.explanation = explain(engine)
    posterior = Posterior(fit, graph, engine.name, reason, settings.seed, taken, remedy)
    refuse_singular_draws(model, posterior)
    return posterior
