"""The model on the fit's rows alone, against which a prediction is built and checked."""

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.predicting.columns import Values
from foppl.predicting.models import Buildable
from foppl.predicting.statistics import CallRecorder, KeptStatistics
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.simulation.fitted_draws import FittedDraws
from foppl.runtime.simulation.forward import Given


class Baseline:
    def __init__(self, model: Buildable, fit: Fitted, data: Values) -> None:
        self.model, self.fit, self.data = model, fit, data
        recorder = CallRecorder()
        self.graph = model.build(data, recorder)
        self.calls, self.history = recorder.calls, recorder.history

    @property
    def has_plain_result(self) -> bool:
        """Whether it holds only vertices and constants, and so computes nothing from the rows."""
        return all(isinstance(row.value, Vertex | float) for row in self.graph.rows)

    def rebuilt(self, changes: Values, hook: KeptStatistics | None = None) -> Graph:
        """The model with some of its data changed, and its statistics as they were in the fit."""
        return self.model.build(self.data | changes, hook or KeptStatistics(self.calls))

    def first_draw(self, graph: Graph) -> Given:
        """The fit's first draw, for the latents of this graph or of one with further rows."""
        return FittedDraws(graph, self.fit, self.graph).values(1)
