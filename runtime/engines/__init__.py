"""The engines, by name."""

from foppl.runtime.engines.engine import Engine
from foppl.runtime.engines.exact import Exact
from foppl.runtime.engines.gibbs import Gibbs
from foppl.runtime.engines.hamiltonian import Hmc, Metropolis, Nuts
from foppl.runtime.engines.traces import TraceMetropolis, TraceWeighting
from foppl.runtime.engines.variational import Variational
from foppl.runtime.engines.weighting import LikelihoodWeighting

ENGINES: dict[str, type[Engine]] = {
    engine.name: engine
    for engine in (
        Nuts,
        Hmc,
        Gibbs,
        Metropolis,
        LikelihoodWeighting,
        Variational,
        Exact,
        TraceWeighting,
        TraceMetropolis,
    )
}
