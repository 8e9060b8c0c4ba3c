"""The compiler's expressions as trees that a user can walk and evaluate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.export.notation import call_of, text_of
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Previous, VertexArray
from foppl.compiler.ir.arrays import COMPONENTS
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.scans import STATE
from foppl.compiler.ir.tabulated import Cells
from foppl.compiler.views.evaluation import ScalarEvaluator
from foppl.compiler.views.parts import SiteLayout
from foppl.compiler.views.states import State, as_python
from foppl.grammar.errors import OptionError
from foppl.grammar.reader import write_atom

_SHOWN_ROWS = 4


class Immutable:
    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"`{name}` cannot be set, since a graph cannot be changed")
        super().__setattr__(name, value)


class ExpressionView(Immutable):
    """A parameter, a guard or an observed value, or a part of one. `str` gives it as FOPPL.

    Parts are shared, and equal expressions are the same part, so a walk can keep what it has
    found in a dict.
    """

    def __init__(self, x: Scalar) -> None:
        self._x = _unwrapped(x)

    @property
    def op(self) -> str:
        """`"constant"`, `"variable"`, or a function or a family as FOPPL spells it.

        A vector is `"vector"`. A site's expression may also hold `"previous"`, for the latent of
        the row before; `"state"`, for a number that a `loop` passes on; and `"parts"`, whose
        `args` each cover some of the rows.
        """
        x = self._x
        if not isinstance(x, Node) or isinstance(x, Column | Cells):
            return "constant"
        return "variable" if isinstance(x, Vertex) else call_of(x)[0]

    @cached_property
    def args(self) -> tuple[ExpressionView, ...]:
        """The arguments of `op`. A constant and a variable have none."""
        return tuple(map(self._part, call_of(self._x)[1])) if isinstance(self._x, Node) else ()

    def _part(self, x: Scalar) -> ExpressionView:
        return ExpressionView(x)

    @property
    def name(self) -> str | None:
        """Of a variable."""
        return _name(self._x) if isinstance(self._x, Vertex) else None

    @property
    def value(self) -> Any:
        """Of an expression that has no variables, and else None."""
        return None if self.variables or self._is_distribution else self.evaluate({})

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names of the vertices in it; in a site's expression, those of their sites."""
        return frozenset(node.name for node in walk([self._x]) if isinstance(node, Vertex))

    def evaluate(self, state: State) -> Any:
        """Its value: a number, true or false, or an array. A fault, such as `(log -1)`, is NaN."""
        return self._evaluate(state)

    @cached_property
    def _evaluate(self) -> Callable[[State], Any]:
        if self._is_distribution:
            hint = "evaluate its `args`, or use vertex.distribution(state)"
            raise OptionError("a distribution has no value", hint=hint)
        return self._evaluator()

    @property
    def _is_distribution(self) -> bool:
        x = self._x
        shell = walk([x], lambda node: bool(node.shape) or node is x)
        if isinstance(x, Node) and x.op.name in ("get", "vector"):
            return any(isinstance(arg, Distribution) for node in shell for arg in node.args)
        return isinstance(x, Distribution)

    def _evaluator(self) -> Callable[[State], Any]:
        evaluate = ScalarEvaluator(self._x)
        return lambda state: as_python(evaluate(state)[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExpressionView) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> Any:
        return self._x

    def __str__(self) -> str:
        leaves = (node for node in walk([self._x]) if not node.args)
        return text_of(self._x, {leaf: name for leaf in leaves if (name := _name(leaf))})

    def __repr__(self) -> str:
        return f"<expression {self}>"


def _unwrapped(x: Scalar) -> Scalar:
    return x.args[0] if isinstance(x, Node) and x.op is COMPONENTS else x


def _name(leaf: Node) -> str | None:
    if isinstance(leaf, Vertex):
        return leaf.site.name if isinstance(leaf, VertexArray) else leaf.name
    if isinstance(leaf, Column):
        shown = [write_atom(leaf.kind(x)) for x in leaf.entries[:_SHOWN_ROWS].tolist()]
        return f"⟨{' '.join(shown + ['…'] * (len(leaf.entries) > _SHOWN_ROWS))}⟩"
    return f"⟨{leaf.op.name}⟩" if isinstance(leaf, Previous) or leaf.op is STATE else None


class _OfPart(ExpressionView):
    """In the rows of one part of a site."""

    def __init__(self, x: Scalar, part: Vertex, layout: SiteLayout) -> None:
        super().__init__(x)
        self._own, self._layout = part, layout

    def _part(self, x: Scalar) -> ExpressionView:
        return _OfPart(x, self._own, self._layout)

    @cached_property
    def variables(self) -> frozenset[str]:
        nodes = walk([self._x])
        if isinstance(self._own, VertexArray) and any(node.op is STATE for node in nodes):
            nodes += walk(self._own.scan.parts())
        latents = (node.first if isinstance(node, Previous) else node for node in nodes)
        return frozenset(node.site.name for node in latents if isinstance(node, Vertex))

    def _evaluator(self) -> Callable[[State], Any]:
        """What all rows share is not repeated for each."""
        if not any(_name(x) and type(x) is not Vertex for x in walk([self._x])):
            return super()._evaluator()
        evaluate = self._layout.evaluator(self._own, self._x)
        return lambda state: self._layout.assembled({self._own: evaluate(state)})


class _OfParts(ExpressionView):
    def __init__(self, pieces: Mapping[Vertex, Scalar], layout: SiteLayout) -> None:
        super().__init__(np.nan)
        self._pieces, self._layout = pieces, layout

    @property
    def op(self) -> str:
        return "parts"

    @cached_property
    def args(self) -> tuple[ExpressionView, ...]:
        return tuple(_OfPart(x, part, self._layout) for part, x in self._pieces.items())

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(arg.variables for arg in self.args))

    @property
    def _is_distribution(self) -> bool:
        return any(arg._is_distribution for arg in self.args)

    def _evaluator(self) -> Callable[[State], Any]:
        layout = self._layout
        each = {part: layout.evaluator(part, x) for part, x in self._pieces.items()}
        return lambda state: layout.assembled({part: f(state) for part, f in each.items()})

    @property
    def _key(self) -> Any:
        return tuple(self._pieces.items())

    def __str__(self) -> str:
        return f"(parts {' '.join(map(str, self.args))})"


def of_site(pieces: Mapping[Vertex, Scalar], layout: SiteLayout) -> ExpressionView:
    """From an expression for each of some parts."""
    (part, x), *others = pieces.items()
    is_whole = len(layout.parts) == len(pieces) and all(other is x for _, other in others)
    return _OfPart(x, part, layout) if is_whole else _OfParts(pieces, layout)
