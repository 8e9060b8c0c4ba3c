"""What an engine is."""

from typing import ClassVar

from foppl.compiler.graph import Graph
from foppl.runtime.driver import Driver
from foppl.runtime.posterior import Fit
from foppl.runtime.settings import Settings


class Engine:
    """Making one analyses the graph and compiles its kernels; `run` does the sampling."""

    tuning: ClassVar[tuple[str, ...]] = ()  # the tuning options that apply to it

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.graph, self.settings = graph, settings

    def run(self, driver: Driver) -> Fit:
        raise NotImplementedError
