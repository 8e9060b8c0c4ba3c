"""The engines, by name."""

from foppl.runtime.engines.engine import Engine
from foppl.runtime.engines.gibbs import Gibbs
from foppl.runtime.engines.hamiltonian import Hmc, Nuts
from foppl.runtime.engines.weighting import LikelihoodWeighting

ENGINES: dict[str, type[Engine]] = {
    "lw": LikelihoodWeighting,
    "gibbs": Gibbs,
    "hmc": Hmc,
    "nuts": Nuts,
}
