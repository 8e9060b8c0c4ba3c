"""A plan compiled to native code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.least_squares import SparseRoutine
from foppl.compiler.ir.nodes import INPUT, Node, Scalar, total
from foppl.compiler.ir.odes import System, SystemRoutine
from foppl.compiler.llvm.functions import Function, FunctionWriter
from foppl.compiler.loops.plan import Plan
from foppl.compiler.passes.lowering import terms_by_site
from foppl.compiler.passes.target import Target
from foppl.runtime.jit import llvm
from foppl.runtime.jit.batches import Recorder, record_rows
from foppl.runtime.jit.helpers import ChunkPass, Helpers
from foppl.runtime.jit.least_squares import PatternFields
from foppl.runtime.jit.program import Context, Program
from foppl.runtime.jit.rerolling import partition
from foppl.runtime.jit.structs import Symbol
from foppl.runtime.jit.workspace import Control, KernelFunction, Task, Workspace

# LLVM's optimiser takes about a second for this many lines, so a longer module goes without it.
MAX_OPTIMISED_LINES = 30_000
# A pass over the rows is for this many points, if their memories and adjoints take so few numbers.
MAX_POINTS, MAX_NUMBERS_IN_A_PASS = 32, 2**19

_FORWARD = ("forward", "entries", "gradient")  # each gives the value, the first soonest
_NO_SLOTS = np.empty(0, np.int64)

# NumPy's samplers of counts take and give integers, and the binomial wants room for its set-up.
_SAMPLERS = {
    "@gamma_if_rejected": """
define internal double @gamma_if_rejected(ptr %rng, double %tried, double %shape) {
  %accepted = fcmp ogt double %tried, 0.0
  br i1 %accepted, label %keep, label %again
keep:
  ret double %tried
again:
  %draw = call double @random_standard_gamma(ptr %rng, double %shape)
  ret double %draw
}""",
    "@draw_poisson": """
declare i64 @random_poisson(ptr, double)
define internal double @draw_poisson(ptr %rng, double %rate) {
  %count = call i64 @random_poisson(ptr %rng, double %rate)
  %number = sitofp i64 %count to double
  ret double %number
}""",
    "@draw_binomial": """
declare i64 @random_binomial(ptr, double, i64, ptr)
define internal double @draw_binomial(ptr %rng, double %n, double %p) {
  %setup = alloca [32 x i64]
  store i64 0, ptr %setup
  %trials = fptosi double %n to i64
  %count = call i64 @random_binomial(ptr %rng, double %p, i64 %trials, ptr %setup)
  %number = sitofp i64 %count to double
  ret double %number
}""",
}


class Evaluated(NamedTuple):
    totals: np.ndarray
    outputs: np.ndarray
    gradients: np.ndarray


class Kernel:
    """Native functions of `inputs`. The first function named is the one that runs the whole
    plan. One that is only run briefly is done sooner if it is not to `optimise`.
    """

    def __init__(
        self,
        inputs: Sequence[Node] = (),
        terms: Sequence[Sequence[Scalar]] = (),
        outputs: Sequence[Scalar] = (),
        functions: Sequence[Function] = ("forward",),
        continuous: int = 0,
        merge: bool = True,
        optimise: bool = True,
    ) -> None:
        self.plan = Plan(partition, inputs, terms, outputs, merge)
        self._continuous, self._optimise = continuous, optimise
        self._compile(functions)

    @classmethod
    def of(
        cls,
        target: Target,
        *functions: Function,
        outputs: Sequence[Scalar] = (),
        merge: bool = True,
    ) -> "Kernel":
        terms = terms_by_site([*target.terms, *target.array_terms])
        return cls(target.inputs, terms, outputs, functions, target.continuous, merge)

    def require(self, function: Function) -> None:
        """Give the function to the workspaces that are made from now on."""
        if function not in self._functions:
            self._compile([*self._functions, function])

    def _compile(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        writer = FunctionWriter(self.plan, self._continuous, llvm.lanes())
        parts = {function: writer.write(function) for function in functions}
        module, self.takes_logs_of_products = writer.module, writer.takes_logs_of_products
        if "@gamma_if_rejected" in module.declarations:
            module.declare("double", "@random_standard_gamma", "ptr, double", pure=False)
        declared = [_SAMPLERS.get(name, text) for name, text in module.declarations.items()]
        self.source = "\n".join([*declared, *module.lines])
        called = [name[1:] for name in module.declarations if not name.startswith("@llvm.")]
        optimise = self._optimise and len(module.lines) <= MAX_OPTIMISED_LINES
        names = [name for own in parts.values() for name in own]
        self._program = Program(self.source, optimise, names, called, self._contexts())
        self._native: dict[Function, KernelFunction] = {}
        for function, own in parts.items():
            start, chunk, finish = [*(Symbol(self._program, name) for name in own), 0, 0][:3]
            self._native[function] = KernelFunction(start=start, chunk=chunk, finish=finish)
        self._data = module.data.array()
        self._index = module.index.array()
        self._recorders: dict[Control, Recorder] = {}  # for `evaluate`, one for each task
        stages = self.plan.stages
        self._all_entries = np.array([(i, 0, s.steps) for i, s in enumerate(stages)], np.int64)

    def _contexts(self) -> dict[str, Context]:
        """Of the routines that carry their own."""
        bodies = (plate.bodies[0] for stage in self.plan.stages for plate in stage.plates)
        contexts: dict[str, Context] = {}
        for op in (body.op for body in bodies if is_call(body)):
            if isinstance(op, SystemRoutine):
                contexts[op.system.name] = _compiled(op.system)
            elif isinstance(op, SparseRoutine):
                contexts[str(op.context)] = PatternFields(op.pattern)
        return contexts

    def workspace(
        self,
        rng: np.random.Generator | None = None,
        function: Function | None = None,
        helpers: Helpers | None = None,
    ) -> Workspace:
        """Fresh memory to run the kernel on, for one thread."""
        plan, chunks, native = self.plan, self.plan.chunks, self._native
        size, points = len(plan.memory), 1
        if chunks:
            numbers = 2 * size + chunks.count * len(chunks.slots)
            points = min(max(MAX_NUMBERS_IN_A_PASS // numbers, 1), MAX_POINTS)
        workspace = Workspace(
            memory=np.tile(plan.memory, points),
            adjoints=np.zeros(points * size),
            size=size,
            points=points,
            totals=np.zeros(points),
            data=self._data,
            index=self._index,
            rng=rng,
            inputs=plan.inputs,
            whole=native[function or self._functions[0]],
            forward=native[next(name for name in _FORWARD if name in native)],
            entries=native["entries"].start if "entries" in native else 0,
            all_entries=self._all_entries,
            stages=len(self._all_entries),
            helpers=helpers,
        )
        if chunks:
            workspace.chunk_pass = ChunkPass(
                chunks=chunks.count,
                memory=workspace.memory,
                size=size,
                data=self._data,
                index=self._index,
                totals=np.zeros(points * chunks.count),
                adjoints=np.zeros(points * chunks.count * len(chunks.slots)),
                width=len(chunks.slots),
                slots=chunks.slots,
                taken=np.zeros(1, np.int64),
                helpers=np.zeros(chunks.count, np.int64),
            )
        return workspace

    def recorder(
        self,
        rng: np.random.Generator,
        reals: np.ndarray,
        small: np.ndarray | None = None,
    ) -> Recorder:
        """Fills a row of `reals`, and then of `small`, with the outputs of each run."""
        slots, width = self.plan.output_slots, reals.shape[1]
        return Recorder(
            workspace=self.workspace(rng),
            real_slots=slots[:width],
            real_width=width,
            reals=reals,
            byte_slots=slots[width:],
            byte_width=len(slots) - width,
            bytes=np.empty(0, np.int8) if small is None else small,
        )

    def evaluate(self, task: Task, points: np.ndarray, by: np.ndarray = _NO_SLOTS) -> Evaluated:
        """At each row of inputs, with the derivatives by some slots."""
        count, width = len(points), len(self.plan.output_slots)
        if task.control not in self._recorders:
            self._recorders[task.control] = self.recorder(task.rng, np.empty((0, width)))
        recorder = self._recorders[task.control]
        found = Evaluated(np.zeros(count), np.zeros((count, width)), np.zeros((count, len(by))))
        recorder.reals, recorder.gradients = found.outputs, found.gradients
        recorder.gradient_slots, recorder.gradient_width, recorder.row = by, len(by), 0
        record_rows(recorder, np.ascontiguousarray(points), count, found.totals, task.control)
        return found


@lru_cache(maxsize=32)  # the kernels of one fit share it
def _compiled(system: System) -> Context:
    """The right-hand side of an ODE is a kernel of its own."""
    from foppl.runtime.jit.odes import CompiledSlopes

    time, *given = (Node(INPUT) for _ in system.inputs)
    weights, outputs = [Node(INPUT) for _ in system.slopes], system.lowered([time, *given])
    term = total(weight * slope for weight, slope in zip(weights, outputs, strict=False))
    inputs, moving = [*given, time, *weights], system.n + system.active
    kernel = Kernel(inputs, [[term]], outputs, ("forward", "gradient"), moving)
    memory, slots = kernel.plan.memory, kernel.plan.output_slots
    return CompiledSlopes(
        kernel._program,
        {"memory": memory, "data": kernel._data, "index": kernel._index, "outputs": slots},
        {"n": system.n, "parameters": len(given) - system.n, "active": system.active},
    )
