"""The engines, by name. Each is imported when it is used, since imports are most of a small fit."""

from pkgutil import resolve_name

from foppl.runtime.engines.engine import Engine

ENGINES = {
    "nuts": "chains:Nuts",
    "hmc": "chains:Hmc",
    "gibbs": "gibbs:Gibbs",
    "metropolis": "chains:Metropolis",
    "lw": "weighting:LikelihoodWeighting",
    "smc": "smc:Smc",
    "vi": "variational:Variational",
    "laplace": "laplace:LaplaceApproximation",
    "exact": "exact:Exact",
    "trace-lw": "traces:TraceWeighting",
    "trace-mh": "traces:TraceMetropolis",
}


def engine_named(name: str) -> type[Engine]:
    engine: type[Engine] = resolve_name(f"{__name__}.{ENGINES[name]}")
    return engine
