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
from foppl.runtime.jit.batches import OutputRecorder, record_rows
from foppl.runtime.jit.helpers import ChunkPass, Helpers
from foppl.runtime.jit.kernel_code import KernelCode, RoutineContext
from foppl.runtime.jit.least_squares import PatternFields
from foppl.runtime.jit.rerolling.statements import partition
from foppl.runtime.jit.structs import FunctionAddress
from foppl.runtime.jit.workspace import Control, KernelFunction, Task, Workspace

# LLVM's optimiser takes about a second for this many lines, so a longer module goes without it.
MAX_OPTIMISED_LINES = 30_000
# A pass over the rows is for this many points, if their memories and adjoints take so few numbers.
MAX_POINTS, MAX_NUMBERS_IN_A_PASS = 32, 2**19

_FORWARD = ("forward", "entries", "gradient")  # each gives the value; the quickest comes first
_NO_SLOTS = np.empty(0, np.int64)


class KernelResults(NamedTuple):
    totals: np.ndarray
    outputs: np.ndarray
    gradients: np.ndarray


class Kernel:
    """Native code that computes the sum of some terms, and some outputs, from the inputs.

    The first of `functions` is the one that a workspace runs. Derivatives are by the first
    `continuous` inputs. A kernel that will only run briefly is ready sooner without `optimise`.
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
        settings: int = 0,
    ) -> None:
        self.plan = Plan(partition, inputs, terms, outputs, merge)
        self._continuous, self._optimise, self._settings = continuous, optimise, settings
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
        inputs, settings = target.inputs, target.width - target.size
        return cls(inputs, terms, outputs, functions, target.continuous, merge, settings=settings)

    def require(self, function: Function) -> None:
        """Give the function to the workspaces that are made from now on."""
        if function not in self.functions:
            self._compile([*self.functions, function])

    def _compile(self, functions: Sequence[Function]) -> None:
        writer = FunctionWriter(self.plan, self._continuous, llvm.lanes(), self._settings)
        parts = {function: writer.write(function) for function in functions}
        module, self.takes_logs_of_products = writer.module, writer.takes_logs_of_products
        self.source = module.text()
        self._code = code = KernelCode(
            self.source,
            optimise=self._optimise and len(module.lines) <= MAX_OPTIMISED_LINES,
            functions=[name for names in parts.values() for name in names.values()],
            called=[name[1:] for name in module.declarations if not name.startswith("@llvm.")],
            contexts=self._contexts(),
        )
        self.functions = {
            function: KernelFunction(**{k: FunctionAddress(code, v) for k, v in names.items()})
            for function, names in parts.items()
        }
        self._data, self._index = module.data.array(), module.index.array()
        self._recorders: dict[Control, OutputRecorder] = {}  # for `evaluate`, one for each task
        stages = self.plan.stages
        self._all_entries = np.array([(i, 0, s.steps) for i, s in enumerate(stages)], np.int64)

    def _contexts(self) -> dict[str, RoutineContext]:
        """What the kernel's calls of ODE solvers and sparse factorisations are linked with."""
        bodies = (plate.bodies[0] for stage in self.plan.stages for plate in stage.plates)
        contexts: dict[str, RoutineContext] = {}
        for op in (body.op for body in bodies if is_call(body)):
            if isinstance(op, SystemRoutine):
                contexts[op.system.name] = _compiled(op.system)
            elif isinstance(op, SparseRoutine):
                contexts[str(op.context)] = PatternFields(op.pattern)
        return contexts

    def workspace(
        self, rng: np.random.Generator | None = None, helpers: Helpers | None = None
    ) -> Workspace:
        """Fresh memory to run the kernel on, for one thread."""
        plan, chunks, native = self.plan, self.plan.chunks, self.functions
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
            whole=next(iter(native.values())),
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
    ) -> OutputRecorder:
        """Fills a row of `reals`, and then of `small`, with the outputs of each run."""
        slots, width = self.plan.output_slots, reals.shape[1]
        return OutputRecorder(
            workspace=self.workspace(rng),
            real_slots=slots[:width],
            real_width=width,
            reals=reals,
            byte_slots=slots[width:],
            byte_width=len(slots) - width,
            bytes=np.empty(0, np.int8) if small is None else small,
        )

    def evaluate(self, task: Task, points: np.ndarray, by: np.ndarray = _NO_SLOTS) -> KernelResults:
        """Run it at each row of `points`. The derivatives are by the slots in `by`."""
        count, width = len(points), len(self.plan.output_slots)
        if task.control not in self._recorders:
            self._recorders[task.control] = self.recorder(task.rng, np.empty((0, width)))
        recorder = self._recorders[task.control]
        recorder.workspace.helpers = task.control.helpers
        found = KernelResults(np.zeros(count), np.zeros((count, width)), np.zeros((count, len(by))))
        recorder.reals, recorder.gradients = found.outputs, found.gradients
        recorder.gradient_slots, recorder.gradient_width, recorder.row = by, len(by), 0
        record_rows(recorder, np.ascontiguousarray(points), count, found.totals, task.control)
        return found


@lru_cache(maxsize=32)  # the kernels of one fit share it
def _compiled(system: System) -> RoutineContext:
    """The right-hand side of an ODE is a kernel of its own."""
    from foppl.runtime.jit.odes import CompiledSlopes

    time, *given = (Node(INPUT) for _ in system.inputs)
    weights, outputs = [Node(INPUT) for _ in system.slopes], system.lowered([time, *given])
    term = total(weight * slope for weight, slope in zip(weights, outputs, strict=False))
    inputs, moving = [*given, time, *weights], system.n + system.active
    kernel = Kernel(inputs, [[term]], outputs, ("forward", "gradient"), moving)
    memory, slots = kernel.plan.memory, kernel.plan.output_slots
    sizes = {"parameters": len(given) - system.n, "switches": len(outputs) - system.n - 1}
    return CompiledSlopes(
        kernel._code,
        {"memory": memory, "data": kernel._data, "index": kernel._index, "outputs": slots},
        {"n": system.n, "active": system.active, **sizes},
    )
