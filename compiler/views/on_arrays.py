"""Evaluating expressions over an axis with NumPy. The rows are the last axis of each value."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Previous, VertexArray, is_row_leaf
from foppl.compiler.ir.arrays import PICK, TABLE
from foppl.compiler.ir.columns import ON_ARRAYS, Column, users_of
from foppl.compiler.ir.nodes import INPUT, Node, Op, Scalar, walk
from foppl.compiler.ir.operations import IF, NAN
from foppl.compiler.ir.scans import STATE
from foppl.compiler.views.evaluation import (
    Function,
    ScalarEvaluator,
    StraightLineCode,
    in_stable_form,
    on_numbers,
)
from foppl.compiler.views.states import RowReader, State, as_python, indexes_of

_CHUNK = 16_384  # rows at a time, so that the intermediate values stay in the cache
_NUMPY_NAMES = {"c-pow": "power"}
_SCIPY_NAMES = {"lgamma": "gammaln", "erf": "erf"}

Chains = Mapping[Node, VertexArray]  # the latent array that each `Previous` is the row before of


def _differs_by_row(node: Node) -> bool:
    return is_row_leaf(node) or node.op.random


def _inner_nodes(roots: Sequence[Scalar]) -> list[Node]:
    return [node for node in users_of(_differs_by_row, walk(roots)) if not is_row_leaf(node)]


def stable_by_row(x: Scalar) -> Scalar:
    return in_stable_form(x, _inner_nodes([x]))


def row_indexes(array: VertexArray) -> np.ndarray:
    """A row for each of its vertices. The terms of one `factor` are one vertex."""
    return array.indexes if array.index else array.indexes[:1]


class RowEvaluator:
    """The value of an expression in each row of an array."""

    def __init__(self, root: Scalar, array: VertexArray, chains: Chains) -> None:
        self._array, self._chains = array, chains
        self._rng: Any = None
        root = stable_by_row(root)
        self._steps = StraightLineCode([root], _inner_nodes([root]), self._function_of)
        self._readers = list(map(self._reader, self._steps.inputs))
        self._scans = any(node.op is STATE for node in self._steps.inputs)

    def _function_of(self, node: Node) -> Function:
        return partial(self._draw, node.op) if node.op.random else _on_arrays(node)

    def _draw(self, op: Op, *args: Any) -> np.ndarray:
        if op.name == "binomial":
            args = (np.asarray(args[0]).astype(np.int64), args[1])
        return np.asarray(getattr(self._rng, op.name)(*args, size=self._count), float)

    def _reader(self, node: Node) -> Callable[[State], Any]:
        if isinstance(node, Column):
            return lambda _: np.asarray(node.entries, float)
        if isinstance(node, VertexArray):
            rows = RowReader(node.site, row_indexes(node))
            return rows if node.guard or node.kind != "sample" else rows.required
        if isinstance(node, Previous):
            first, rest = self._reader(node.first), self._reader(self._chains[node])
            return lambda state: np.concatenate([first(state), rest(state)[:-1]])
        if node.op is STATE:
            return lambda _: None
        if _is_of_one_site(node):
            latents: Any = node.args
            rows = RowReader(latents[0].site, indexes_of(latents))
            return lambda state: rows.required(state)[:, None]
        evaluate = ScalarEvaluator(node)
        return lambda state: np.asarray(as_python(evaluate(state)[0]), float)[..., None]

    def _scanned(self, state: State) -> dict[Scalar, np.ndarray]:
        """The state that each row of a scan is given. A recurrence has to go row by row."""
        scan, rows = self._array.scan, self._array.rows
        step = StraightLineCode(scan.updates, _inner_nodes(scan.updates), on_numbers)
        columns = [
            self._reader(node)(state).tolist()
            if is_row_leaf(node)
            else [*ScalarEvaluator(node)(state)] * rows
            for node in step.inputs
            if node.op is not STATE
        ]
        order = [*(node for node in step.inputs if node.op is not STATE), *scan.state]
        places, history = (
            list(map(order.index, step.inputs)),
            [ScalarEvaluator(*scan.initial)(state)],
        )
        for _, *cells in zip(range(rows - 1), *columns, strict=False):
            cells += history[-1]
            history.append(step([cells[place] for place in places]))
        return dict(zip(scan.state, np.array(history, float).T, strict=True))

    def __call__(self, state: State, rng: np.random.Generator | None = None) -> np.ndarray:
        inputs = [read(state) for read in self._readers]
        if self._scans:
            inputs = list(map(self._scanned(state).get, self._steps.inputs, inputs))
        chunks, self._rng = [], rng
        with np.errstate(all="ignore"):
            for start in range(0, self._array.rows, _CHUNK):
                self._count = min(_CHUNK, self._array.rows - start)
                rows = slice(start, start + _CHUNK)
                [x] = self._steps([x if x.shape[-1] == 1 else x[..., rows] for x in inputs])
                chunks.append(np.broadcast_to(x, (*np.shape(x)[:-1], self._count)))
        return np.concatenate(chunks, axis=-1, dtype=float)


def _is_of_one_site(node: Node) -> bool:
    """Whether it is a table of latents that a state must have."""
    if node.op is not TABLE:
        return False
    sites = {
        x.site if type(x) is Vertex and x.kind == "sample" and not x.guard else None
        for x in node.args
    }
    return len(sites) == 1 and None not in sites


def runs_on_arrays(roots: Sequence[Scalar]) -> bool:
    """Whether NumPy can take all rows at once. It cannot if linear algebra differs by row."""
    nodes = _inner_nodes(list(map(stable_by_row, roots)))
    return all(node.op in (TABLE, PICK, IF) or (node.op.fold and not node.shape) for node in nodes)


def _on_arrays(node: Node) -> Function:
    if node.op is TABLE:
        return lambda *items: np.stack(np.broadcast_arrays(*map(np.atleast_1d, items)))
    return _pick if node.op is PICK else _elementwise(node.op, len(node.args))


def _pick(array: np.ndarray, index: Any) -> np.ndarray:
    if np.ndim(array) < 2:  # a fault in place of the vector
        return np.full(1, NAN)
    exists = (index >= 0) & (index < len(array)) & (index == np.floor(index))
    places = np.where(exists, index, 0).astype(np.intp).reshape(*[1] * (array.ndim - 1), -1)
    return np.where(exists, np.take_along_axis(array, places, 0)[0], NAN)


@cache
def _elementwise(op: Op, arity: int) -> Function:
    function: Any = ON_ARRAYS.get(op)
    if not function and op.expand:
        holes = [Node(INPUT) for _ in range(arity)]
        body = op.expand(*holes)
        steps = StraightLineCode([body], [node for node in walk([body]) if node.args], _on_arrays)
        places = list(map(holes.index, steps.inputs))
        return lambda *args: steps([args[place] for place in places])[0]
    if op.name in _SCIPY_NAMES:
        from scipy import special

        function = getattr(special, _SCIPY_NAMES[op.name])
    elif not function:
        own = getattr(np, _NUMPY_NAMES.get(op.name, op.name), None)
        function = own if isinstance(own, np.ufunc) else np.vectorize(op.fold or float, [float])
    return lambda *args: np.asarray(function(*args), float)
