"""Conditioning and intervening: a new graph in which some variables have given values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy as copy_of
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.builtins.distributions.scoring import unsupported
from foppl.compiler.frontend.given_values import Index, numbers_by_row, with_indexes_for_keys
from foppl.compiler.frontend.intervening import replacements
from foppl.compiler.graph.atoms import exclude_densities_at_atoms, with_zero_weight
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import latent_place
from foppl.compiler.graph.sites import Context, Site, indexed, is_inner_draw, split_name
from foppl.compiler.graph.substitution import ArraySubstitution, Substitution, as_variable
from foppl.compiler.graph.values import describe
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.graph.view import UnrolledView
from foppl.compiler.ir.arrays import Selection, flattened, is_constant, reshaped
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import range_of
from foppl.grammar.errors import FopplError, OptionError


@dataclass(frozen=True)
class Assignment:
    """A number for each of some rows, such as `z[3]`, by their site or variable and index."""

    numbers: Mapping[str, Mapping[Index, float]]
    intervenes: bool

    def rows(self) -> dict[str, float]:
        return {indexed(s, i): x for s, own in self.numbers.items() for i, x in own.items()}

    def __str__(self) -> str:
        given = ", ".join(f"{name} = {describe(x)}" for name, x in self.rows().items())
        return f"{'do' if self.intervenes else 'given'} {given}"


def assigned(graph: Graph, values: Mapping[str, Any], intervenes: bool) -> Graph:
    if not isinstance(values, Mapping):
        message = f"the values must be a mapping from names, but are a {type(values).__name__}"
        raise OptionError(message, hint='write {"rain": True}')
    given, values = deepcopy(dict(values)), dict(with_indexes_for_keys(graph.rolled, values))
    stays_rolled = _may_stay_rolled(graph, values)
    base = graph.rolled if stays_rolled else graph
    assignment = Assignment(numbers_by_row(base, values), intervenes)
    targets = _targets(base, assignment)
    # What was found of an array, such as that no row has a fault, holds inside the ranges only.
    if not all(range_of(x).within(range_of(node)) for node, x in targets.items()):
        stays_rolled, base = False, graph
    changed = [v for v, x in targets.items() if _is_observed_otherwise(v, x)]
    if changed:
        base = graph.symbolic
        _check_not_structural(changed, base)
    new = rewritten(base, assignment)
    new.data, new.inputs, new.compile_seconds = graph.data, [*graph.inputs], graph.compile_seconds
    new.call = copy_of(graph.call)  # which keeps its data, and cannot be made again
    new.find_symbolic = _Derivation(graph, assignment)
    new.recompile = graph.recompile and partial(_recompiled, graph.recompile, given, intervenes)
    if not stays_rolled:
        return new

    def roll_evidence() -> Graph | None:
        evidence = graph.rolled_evidence
        return None if evidence is graph else rewritten(evidence, assignment)

    return UnrolledView(new, partial(rewritten, graph, assignment), roll_evidence)


def _may_stay_rolled(graph: Graph, names: Iterable[str]) -> bool:
    """If each name is of single latents that every run reaches, and that start no chain."""
    stems, rolled = {str(name).partition("[")[0] for name in names}, graph.rolled
    arrays = [vertex for vertex in rolled.nodes if isinstance(vertex, VertexArray)]
    others = [*arrays, *(vertex for array in arrays for vertex in array.start)]
    others += [vertex for vertex in rolled.nodes if vertex.guard or vertex.kind != "sample"]
    sites = {vertex.site.name for vertex in others}
    return rolled is not graph and stems.isdisjoint([*sites, *(x.split(".")[0] for x in sites)])


@dataclass(frozen=True)
class _Derivation:
    """The `find_symbolic` of a graph that comes from another."""

    original: Graph
    assignment: Assignment

    def __call__(self, graph: Graph) -> Graph:
        twin = rewritten(self.original.symbolic, self.assignment, folds=False)
        twin.structural = self.original.symbolic.structural
        return symbolic.from_twin(twin, graph)


def to_simulate(graph: Graph) -> Graph:
    """The form in which an `observe` passes on its fresh draw, and given values stay as given."""
    held, assignments = graph, []
    while isinstance(held.find_symbolic, _Derivation):
        assignments.append(held.find_symbolic.assignment)
        held = held.find_symbolic.original
    uses_observed_values = held.find_symbolic is not None
    for assignment in reversed(assignments):
        held = assigned(held, assignment.rows(), intervenes=True)
    form = held.symbolic if uses_observed_values else held.rolled
    form.result_span = graph.result_span  # by which a fit of `graph` knows it
    return form


def _recompiled(
    recompile: Callable[[Any], Graph], values: Mapping[str, Any], intervenes: bool, data: Any
) -> Graph:
    """By the user's own names, since `effect[york]` may be another row under other data."""
    return assigned(recompile(data), values, intervenes)


def _is_observed_otherwise(node: Node, x: Scalar) -> bool:
    if not isinstance(node, Vertex) or node.value is None:
        return False
    return flattened(node.value, node.value_shape) != flattened(x, node.value_shape)


def _check_not_structural(changed: list[Any], graph: Graph) -> None:
    for vertex in changed:
        if vertex.name in graph.structural:
            message = f"the value of `{vertex.name}` may be built into the graph, as a size is"
            hint = "give it its other value in the data, or in the graph where it is still latent"
            raise OptionError(f"{message}, so it cannot be changed", hint=hint)


# What is given values


def _targets(graph: Graph, assignment: Assignment) -> dict[Node, Scalar]:
    """The vertices and the computed variables that are given values."""
    targets: dict[Node, Scalar] = {}
    for vertex in graph.nodes:
        if own := assignment.numbers.get(vertex.site.name):
            numbers: list[Any] = list(map(own.get, vertex.row_indexes()))
            if None not in numbers:
                targets[vertex] = reshaped(numbers, vertex.value_shape)
            elif set(numbers) != {None}:
                raise OptionError(f"only part of the vector `{vertex.name}` is given")
    for node, name, x in _computed(graph, assignment):
        if not isinstance(node, Node) or (latent_place(node) and not isinstance(node, Vertex)):
            raise OptionError(f"`{name}` is a constant or part of a vector, so it cannot be given")
        draws = [] if assignment.intervenes else _draws_in_arms(node)
        targets |= dict.fromkeys(draws or [node], x)
    return targets


def _computed(graph: Graph, assignment: Assignment) -> Iterator[tuple[Scalar, str, float]]:
    for row in graph.variables:
        stem, index = split_name(row.name)
        if (x := assignment.numbers.get(stem, {}).get(index)) is not None:
            node = row.value
            if isinstance(node, Selection) and node.args[2] != node.args[2]:
                node = node.args[1]  # without the NaN of the runs that do not bind it
            yield node, row.name, x


def _draws_in_arms(x: Scalar) -> list[Node]:
    """Of a variable such as (if c (sample a) (sample b)), which is one draw on each run."""
    arms = _arms(x)
    draws = [arm for arm in arms if isinstance(arm, Vertex) and is_inner_draw(arm.site.name)]
    is_drawn = all(arm in draws or arm != arm for arm in arms)
    return [*draws] if is_drawn and all(draw.guard for draw in draws) else []


def _arms(x: Scalar) -> list[Scalar]:
    is_choice = isinstance(x, Selection) and x.args[0] not in x.args[1:]
    return [end for arm in x.args[1:] for end in _arms(arm)] if is_choice else [x]  # type: ignore[union-attr]


# The new graph


def rewritten(graph: Graph, assignment: Assignment, folds: bool = True) -> Graph:
    """Unless it `folds`, an observed vertex goes on standing for its value."""
    targets = _targets(graph, assignment)
    computed = [
        (node, name, x)
        for node, name, x in _computed(graph, assignment)
        if node in targets and not isinstance(node, Vertex)
    ]
    copier = _Copier(targets, assignment.intervenes, folds)
    if assignment.intervenes:
        copier.known |= replacements(graph, computed)
        nodes, variables = copier.copy_vertices(graph), graph.variables
    else:  # a computed variable that is given becomes a vertex
        nodes = [*copier.copy_vertices(graph), *_constraints(graph, copier, computed)]
        names = {name for _, name, _ in computed}
        variables = [row for row in graph.variables if row.name not in names]
    has_new_alternatives = any(isinstance(node, Vertex) and node.guard for node in targets)
    if folds and (copier.changes_alternatives or has_new_alternatives):
        exclude_densities_at_atoms(nodes)
    new = copier.graph(graph, nodes, graph.value, variables)
    if assignment.numbers:  # the text is no longer all of the model, so nothing may run it again
        span = graph.result_span
        source = replace(span.source, text=f"{span.source.text}\n; {assignment}", is_foppl=False)
        new.result_span = span._replace(source=source)
    return new


class _Copier(ArraySubstitution):
    def __init__(self, targets: Mapping[Node, Scalar], intervenes: bool, folds: bool) -> None:
        super().__init__()
        self.targets, self.intervenes, self.folds = targets, intervenes, folds
        # Whether a discrete alternative can give an observed value must then be decided again.
        self.changes_alternatives = intervenes or any(
            _is_observed_otherwise(node, x) for node, x in targets.items()
        )

    def copy_vertices(self, graph: Graph) -> list[Vertex]:
        copies = {old: new for old in graph.nodes if (new := self._copy(old))}
        for old in graph.latents:
            if isinstance(old, VertexArray):
                self.known[old].start = [copies[v] for v in old.start if v in copies]
        return list(copies.values())

    def _copy(self, old: Vertex) -> Vertex | None:
        """Notes what stands for the vertex in later expressions."""
        given = self.targets.get(old)
        if self.intervenes and given is not None:
            if isinstance(given, Node):  # a `dirac` of a vector is no vertex
                self.known[old] = given
                return None
            new = Vertex("observe", Distribution(DIRAC, (given,)), given, None, old.site, old.index)
        elif (guard := self.guard(old.guard)) is False:
            self.known[old] = NAN
            return None
        else:
            new = self._with_images(old, given, guard if isinstance(guard, Node) else None)
        if new.value is not None and is_constant(new.value):
            self.known[old] = new.value if self.folds else as_variable(new)
        else:
            self.known.setdefault(old, new)  # `do` may have fixed a draw inside a variable
        return new

    def _with_images(self, old: Vertex, given: Scalar | None, guard: Node | None) -> Vertex:
        link, value = self.scalar(old.link), old.value if given is None else given
        value = None if value is None else self.scalar(value)
        if self.changes_alternatives and old.kind == "observe":
            link = with_zero_weight(link, value, excluded=False)
        is_changed = link is not old.link or given is not None
        if isinstance(link, Distribution) and is_changed and not guard:
            _check(old, link, value)
        kind = old.kind if given is None else "observe"
        new = Vertex(kind, link, value, guard, old.site, old.index, old.arm if guard else 0)
        new.observed_tests = self.vertices(old.observed_tests)
        return self.array(old, new) if isinstance(old, VertexArray) else new


def _check(vertex: Vertex, link: Distribution, value: Scalar | None) -> None:
    """As the compiler does for constants, since later passes take them to be valid."""
    if link.valid() is False:
        message = f"with these values, the parameters of `{vertex.name}` are not valid"
        raise vertex.error(message, "give values for which the model is defined")
    if value is not None and (fault := unsupported(link, value)):
        hint = "give a value that it can take, or intervene with `do`"
        raise vertex.error(f"for `{vertex.name}`, {fault.message}", hint)


def _constraints(
    graph: Graph, copy: Substitution, computed: Iterable[tuple[Scalar, str, float]]
) -> Iterator[Vertex]:
    """To condition on a computed variable is to observe a `dirac` of it."""
    sites: dict[str, Site] = {}
    for node, name, x in computed:
        draw = [node for node in walk([node]) if isinstance(node, Vertex)][-1]
        stem, index = split_name(name)
        if stem not in sites:
            context = Context()
            for _ in index:
                context = Context(context, draw.site.span)
            sites[stem] = Site(stem, 0, draw.site.span, context, observes=True)
        row = next(row.value for row in graph.variables if row.name == name)
        guard = row is node or copy.guard(row.args[0])  # type: ignore[arg-type, union-attr]
        link = Distribution(DIRAC, (copy.scalar(node),))
        if guard is True and link.supports(x) is False:
            raise FopplError(f"`{name}` cannot have this value, given the others")
        if guard:
            test = guard if isinstance(guard, Node) else None
            yield Vertex("observe", link, x, test, sites[stem], index, draw.arm if test else 0)
