"""The model that has been typed so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from foppl.compiler.export.flat import foppl_source
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.compiler.ir.nodes import walk
from foppl.compiling import compile_source, read_model
from foppl.data import names_in
from foppl.files.reading import STANDARD_INPUT
from foppl.grammar.errors import FopplError, Source, counted, printable
from foppl.grammar.forms import Brackets, Form, Symbol
from foppl.grammar.limits import room_to_work
from foppl.grammar.reader import read
from foppl.grammar.syntax_hints import find_hints
from foppl.repl.values import one_run
from foppl.runtime.posterior.posterior import Posterior

SOURCE_NAME = "<repl>"


class Entry(NamedTuple):
    """A form at the top of the program."""

    text: str
    defines: tuple[str, str] | None  # `def` or `defn`, and the name
    mentions: frozenset[str]

    @classmethod
    def of(cls, form: Form) -> "Entry":
        defines = None
        match form:
            case Brackets("(", [Symbol("def" | "defn" | "defdist" as kind), Symbol(name), *_]):
                defines = "def" if kind == "def" else "defn", name
        with room_to_work():
            return cls(form.span.text, defines, frozenset(_symbols(form)))


def _symbols(form: Form) -> Iterator[str]:
    if isinstance(form, Symbol):
        yield form.name
    elif isinstance(form, Brackets):
        for item in form.items:
            yield from _symbols(item)


@dataclass(frozen=True)
class TypedProgram:
    statements: tuple[Entry, ...] = ()
    result: Entry | None = None
    data: tuple[str, ...] = ()  # files
    data_names: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        result = self.result.text if self.result else "nil"
        return "\n".join([*(entry.text for entry in self.statements), result])

    def compile(self) -> Graph:
        return compile_source(Source(SOURCE_NAME, self.text), list(self.data), is_draft=True)

    def with_data(self, files: Sequence[str]) -> "TypedProgram":
        return replace(self, data=tuple(files), data_names=tuple(names_in(files)))

    def adding(self, statement: Entry) -> "TypedProgram":
        return replace(self, statements=(*self.statements, statement))

    def defining(self, new: Entry) -> "TypedProgram":
        """What uses an earlier definition of the name moves after the new one."""
        assert new.defines
        names, before, after = {new.defines[1]}, [], []
        replaces = any(entry.defines == new.defines for entry in self.statements)
        for entry in self.statements:
            if entry.defines == new.defines:
                continue
            if replaces and names & entry.mentions:
                after.append(entry)
                names.update(entry.defines[1:] if entry.defines else ())
            else:
                before.append(entry)
        return replace(self, statements=(*before, new, *after))


class Session:
    """A change takes effect only if the whole program still compiles."""

    def __init__(self) -> None:
        self.program, self._earlier = TypedProgram(), list[TypedProgram]()
        self.graph = self.program.compile()
        self.last_fit: Posterior | None = None
        self.inputs: set[str] = set()  # every file that was read, since `undo` may go back to it

    def _adopt(self, program: TypedProgram, graph: Graph | None = None) -> None:
        self.graph = graph or program.compile()
        self._earlier.append(self.program)
        self.program = program
        self.inputs.update(program.data)

    @property
    def names(self) -> list[str]:
        defined = (entry.defines[1] for entry in self.program.statements if entry.defines)
        return [*defined, *self.program.data_names]

    def definition(self, name: str) -> str | None:
        """The text of a `defn` or `defdist`."""
        texts = (e.text for e in self.program.statements if e.defines == ("defn", name))
        return "\n".join(map(printable, next(texts, "").expandtabs().splitlines())) or None

    @property
    def size(self) -> str:
        graph = self.graph.rolled
        vertices, latents = map(count_of_vertices, (graph.nodes, graph.latents))
        observations = counted(vertices - latents, "observation")
        return f"the model has {counted(latents, 'latent')} and {observations}"

    def enter(self, text: str) -> Iterator[str]:
        """Take each form, and say what came of it."""
        forms = read(Source(SOURCE_NAME, text))
        for hint in find_hints(forms):  # or `1 + 2` would print 1 before it failed
            raise FopplError("FOPPL does not write it this way", hint.span, hint.hint)
        for entry in map(Entry.of, forms):
            yield self._define(entry) if entry.defines else self._evaluate(entry)

    def _define(self, entry: Entry) -> str:
        assert entry.defines
        before = self.size
        again = any(other.defines == entry.defines for other in self.program.statements)
        self._adopt(self.program.defining(entry))
        news = f"{'redefined' if again else 'defined'} {entry.defines[1]}"
        return news if self.size == before else f"{news}; {self.size}"

    def _evaluate(self, entry: Entry) -> str:
        base = self._without_result()
        graph = replace(base, result=entry).compile()
        own, is_random = _made_by_result(graph), any(result_nodes(graph.rolled.value))
        if not (own or is_random):
            return one_run(graph)
        if not is_random and _informs(own):
            self._adopt(self.program.adding(entry))
            return self.size
        value = one_run(graph)
        self._adopt(replace(base, result=entry), graph)
        return f"{value}\n; one draw from the prior; {self.size}"

    def _without_result(self) -> TypedProgram:
        """The program that a new result would follow.

        A result that observes stays as a statement, or the posterior would silently change.
        """
        base, result = replace(self.program, result=None), self.program.result
        return base.adding(result) if result and _informs(_made_by_result(self.graph)) else base

    def load(self, path: str, data: list[str]) -> None:
        files = tuple(data) or self.program.data
        _check_files([path, *files])
        model = read_model(path, list(files))
        graph = model if isinstance(model, Graph) else compile_source(model, files, not data)
        graph.inputs.append(path)
        *statements, result = _result_last(list(map(Entry.of, read(foppl_source(graph)))))
        self._adopt(TypedProgram(tuple(statements), result).with_data(files), graph)
        self.inputs.add(path)

    def use_data(self, files: list[str]) -> None:
        _check_files(files)
        self._adopt(self.program.with_data(files))

    def undo(self) -> None:
        if not self._earlier:
            raise FopplError("there is nothing to undo")
        self.graph = self._earlier[-1].compile()
        self.program = self._earlier.pop()

    def reset(self) -> None:
        self._adopt(TypedProgram())

    @property
    def model(self) -> Graph:
        if not (self.graph.rolled.nodes or self.program.result):
            hint = "type one, such as (sample (normal 0 1)), or `load` a file"
            raise FopplError("there is no model yet", hint=hint)
        return self.graph

    @property
    def posterior(self) -> Posterior:
        if self.last_fit is None:
            raise FopplError("nothing has been fitted yet", hint="type `infer` first")
        if self.last_fit.graph is not self.graph:
            raise FopplError("the model has changed since its fit", hint="type `infer` again")
        return self.last_fit


def _made_by_result(graph: Graph) -> list[Vertex]:
    def start_of(site: Site) -> int:
        """Of the outermost call or loop that leads to it, or else of its own form."""
        return next((x.span for x in site.context.nesting() if x.span), site.span).start

    return [v for v in graph.rolled.nodes if start_of(v.site) >= graph.result_span.start]


def _informs(own: list[Vertex]) -> bool:
    """Whether a form's vertices hold an observation, and are no whole model by themselves."""
    latents = {vertex.site for vertex in own if vertex.kind == "sample"}
    if all(vertex.kind == "sample" for vertex in own):
        return False
    used = walk([part for vertex in own for part in vertex.expressions()])
    return not latents or any(isinstance(x, Vertex) and x.site not in latents for x in used)


def _result_last(entries: list[Entry]) -> list[Entry]:
    """A file may have functions after its result."""
    last = max(number for number, entry in enumerate(entries) if not entry.defines)
    return [*entries[:last], *entries[last + 1 :], entries[last]]


def _check_files(paths: list[str]) -> None:
    if STANDARD_INPUT in paths:
        raise FopplError("standard input is the prompt's own", hint="name a file")
