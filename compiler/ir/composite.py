"""A formula as one node, so that it is expanded once for a plate and not once for each row."""

from collections.abc import Callable
from functools import cached_property

from foppl.compiler.ir import stable
from foppl.compiler.ir.nodes import INPUT, Node, Op, Scalar, substitute, walk
from foppl.compiler.ir.operations import LOG, LOG1M

_STABLE_LOGS: dict[Op, Callable[[Scalar], Scalar]] = {LOG: stable.log, LOG1M: stable.log1m}


class Composite:
    """Calling it gives a node whose operation expands to `formula`.

    Where the formula takes the log of an argument, that log is a further argument of the node. It
    is thus taken outside, where `stable` can still see what the argument is made of.
    """

    def __init__(self, name: str, formula: Callable[..., Scalar], arity: int) -> None:
        self.name, self.formula, self.arity = name, formula, arity

    def __call__(self, *args: Scalar) -> Scalar:
        for arg in args:
            if isinstance(arg, Node):
                op, logs = self._built
                return Node(op, (*args, *[log(args[position]) for log, position in logs]))
        return self.formula(*args)

    @cached_property
    def _built(self) -> tuple[Op, list[tuple[Callable[[Scalar], Scalar], int]]]:
        holes: list[Scalar] = [Node(INPUT) for _ in range(self.arity)]
        body = self.formula(*holes)
        kinds = {
            node: (_STABLE_LOGS[node.op], holes.index(node.args[0]))
            for node in walk([body])
            if node.op in _STABLE_LOGS and node.args[0] in holes
        }
        logs = list(dict.fromkeys(kinds.values()))
        positions = {hole: position for position, hole in enumerate(holes)}
        positions |= {node: self.arity + logs.index(kind) for node, kind in kinds.items()}

        def expand(*args: Scalar) -> Scalar:
            return substitute([body], {node: args[i] for node, i in positions.items()})[0]

        return Op(self.name, expand, expand=expand), logs
