"""Prior and posterior predictive draws."""

from foppl.compiler.graph import Graph
from foppl.grammar.limits import room_to_work
from foppl.runtime import simulation
from foppl.runtime.posterior import Fitted
from foppl.runtime.settings import Settings
from foppl.runtime.simulation import Simulation


def simulate(
    graph: Graph,
    *,
    posterior: Fitted | None = None,
    draws: int | None = None,
    seed: int | None = None,
) -> Simulation:
    """Run the program forward, and draw each `observe` afresh."""
    settings = Settings(draws=draws) if seed is None else Settings(draws=draws, seed=seed)
    with room_to_work():
        return simulation.simulate(graph, posterior, settings)
