"""Fitting one graph with each engine in turn, within a time limit."""

import math
import time
from dataclasses import replace

from foppl.comparing.comparison import Answer, Comparison
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.grammar.errors import FopplError, OptionError
from foppl.progress import progress_bars
from foppl.runtime import inference
from foppl.runtime.engines import ENGINES
from foppl.runtime.engines.traces import PARTICLES, TraceMetropolis, TraceWeighting
from foppl.runtime.jit.library import library
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.settings import Settings

MIN_LIMIT = 10.0  # seconds
PATIENCE = 3  # times as long as the first engine took
TRACE_SECONDS_A_VERTEX = 2e-5  # about the least that the evaluator needs


class _TooSlow(FopplError):
    def __init__(self, message: str) -> None:
        super().__init__(message, hint="allow more seconds with --limit")


class Contest:
    def __init__(self, graph: Graph, settings: Settings, progress: bool) -> None:
        self.graph, self.settings, self.progress = graph, settings, progress
        self.answers: dict[str, Answer] = {}
        self.refusals: dict[str, FopplError] = {}
        library()  # or the first engine's time would hold its loading

    def run_all(self, limit: float | None) -> None:
        """The choice of `auto` goes first, and takes the time that it needs."""
        first = self._fit("auto", math.inf)
        if limit is None:
            limit = max(MIN_LIMIT, math.ceil(PATIENCE * (first.seconds or 0)))
        self.run([name for name in ENGINES if name != first.engine], limit)

    def run(self, engines: list[str], limit: float) -> None:
        for name in engines:
            try:
                self._fit(name, limit)
            except OptionError:
                raise
            except FopplError as error:
                self.refusals[name] = error
        if not self.answers:
            raise next(iter(self.refusals.values()))

    def _fit(self, name: str, limit: float) -> Answer:
        self._check_trace_cost(name, limit)
        deadline = time.monotonic() + limit
        with progress_bars(self.progress) as show:

            def watch(done: list[int], steps: int) -> None:
                if time.monotonic() > deadline:
                    raise _TooSlow(f"it was stopped at the --limit of {limit:g} s")
                if show:
                    show(done, steps)

            posterior = inference.infer(self.graph, name, replace(self.settings, progress=watch))
        return self.answers.setdefault(posterior.engine, _answer(posterior))

    def _check_trace_cost(self, name: str, limit: float) -> None:
        settings = self.settings
        runs = {
            TraceWeighting.name: settings.draws or PARTICLES,
            TraceMetropolis.name: settings.chains * (settings.max_warmup + settings.chain_draws),
        }
        vertices = count_of_vertices(self.graph.rolled.nodes)
        seconds = runs.get(name, 0) * vertices * TRACE_SECONDS_A_VERTEX
        if seconds > limit:
            message = f"in plain Python it would take about {seconds:,.0f} s"
            raise _TooSlow(f"{message}, past the --limit of {limit:g} s")

    @property
    def left_out(self) -> dict[str, str]:
        return {
            name: error.message.replace(f"the engine `{name}`", "it")
            for name, error in self.refusals.items()
        }

    def comparison(self) -> Comparison:
        """The reference is exact if it can be; otherwise the first with the fewest warnings."""

        def doubt(answer: Answer) -> tuple[bool, bool, int]:
            return (
                answer.engine != "exact",
                answer.engine in ("vi", "laplace"),
                len(answer.warnings),
            )

        answers = list(self.answers.values())
        reference = min(answers, key=doubt).engine
        return Comparison(answers, reference, self.left_out, self.settings.seed)


def _answer(posterior: Posterior) -> Answer:
    summary = posterior.summary()
    rows = [*summary.result, *summary.other_latents]
    sizes = [row["ess_bulk"] for row in rows if row["ess_bulk"] is not None and row["sd"]]
    return Answer(
        posterior.engine,
        rows,
        posterior.seconds["prepare"] + posterior.seconds["sample"],
        min(sizes, default=posterior.weight_ess),
        posterior.log_evidence,
        posterior.warnings,
    )
