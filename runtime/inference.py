"""From a graph to a posterior, by any engine."""

import time

from foppl.compiler.graph import Graph
from foppl.grammar.errors import OptionError, did_you_mean
from foppl.grammar.limits import room_to_work
from foppl.runtime.density.smoothness import Smoothness
from foppl.runtime.driver import Driver
from foppl.runtime.engines import ENGINES
from foppl.runtime.engines.auto import choose
from foppl.runtime.native.library import library
from foppl.runtime.posterior import Posterior
from foppl.runtime.prior import fault_warnings
from foppl.runtime.settings import Settings

ENGINE_NAMES = ("auto", *ENGINES)


def infer(graph: Graph, name: str, settings: Settings) -> Posterior:
    if name not in ENGINE_NAMES:
        hint = did_you_mean(str(name), ENGINE_NAMES) or f"the engines are {', '.join(ENGINE_NAMES)}"
        raise OptionError(f"there is no engine `{name}`", hint=hint)
    start = time.perf_counter()
    library()
    driver, reason = Driver(settings), None
    with room_to_work():
        smoothness = Smoothness(graph)
        for vertex in filter(smoothness.pins, graph.nodes):
            message = "inference cannot condition on a `dirac` of this continuous expression"
            raise vertex.error(message, "observe a narrow normal, such as (normal expression 0.01)")
        if name == "auto":
            name, reason = choose(graph, smoothness)
        settings.check_tuning(name, ENGINES[name].tuning)
        engine = ENGINES[name](graph, settings)
        faults = driver.run_one(lambda task: list(fault_warnings(graph, task)))
        prepared = time.perf_counter()
        fit = engine.run(driver)
    seconds = {
        "compile": graph.compile_seconds,
        "prepare": prepared - start,
        "sample": time.perf_counter() - prepared,
    }
    fit.warnings = [*graph.warnings, *faults, *fit.warnings]
    latent = [name for vertex in graph.latents for name in vertex.row_names()]
    return Posterior(
        fit, latent, [row.name for row in graph.rows], name, reason, settings.seed, seconds
    )
