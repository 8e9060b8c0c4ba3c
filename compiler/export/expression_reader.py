"""The expressions in a graph's JSON back as values. They name vertices such as `z[3]`."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.broadcasting import depth_of
from foppl.compiler.frontend.builtins.distributions.constructors import constructor
from foppl.compiler.frontend.unroll import unroll
from foppl.compiler.graph.alternatives import as_array, vector_of
from foppl.compiler.graph.values import Fault, Value
from foppl.compiler.ir.arrays import Array, select
from foppl.compiler.ir.nodes import INPUT, Node, Scalar
from foppl.compiler.ir.operations import NOT
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, Source
from foppl.grammar.forms import Brackets, Literal, Symbol
from foppl.grammar.reader import CLOSERS, read

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\([^\s()\[\]{}"]*|[^\s,()\[\]{}"]+(?:\[[0-9,]+\])?|[^\s,]')
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")
_DEFN = re.compile(r"\(defn (slope_[0-9a-f]+) ")


class ExpressionReader:
    """A graph can be far larger than a program may be, and needs none of a program's places."""

    def __init__(self, definitions: Mapping[str, str], families: list[str]) -> None:
        self.names: dict[str, Value] = {name: name for name in _DEFN.findall("\n".join(families))}
        self._definitions, self._unread = definitions, iter(definitions.items())
        self._functions: dict[str, tuple[Callable[..., Value], int, int | None]] = {
            **{
                f"({name}": (own.apply, own.min_args, own.max_args)
                for name, own in BUILTINS.items()
            },
            **{f"({name}": function for name, function in _own_families(families).items()},
            "[": (BUILTINS["vector"].apply, 0, None),
            "{": (BUILTINS["hash-map"].apply, 0, None),
            "(ode": (partial(_ode, families), 3, 4),
            "(not": (_not, 1, 1),
            "(if": (_if, 3, 3),
            "(and": (partial(_connect, lambda a, b: _if(a, b, a)), 1, None),
            "(or": (partial(_connect, lambda a, b: _if(a, a, b)), 1, None),
        }

    def value(self, text: str) -> Value:
        opened: list[tuple[str, list[Value]]] = []
        args: list[Value] = []
        for token in _TOKEN.findall(text):
            if token[0] in CLOSERS:
                opened.append((token, args))
                args = []
            elif opened and token == CLOSERS[opened[-1][0][0]]:
                opener, outer = opened.pop()
                outer.append(self._call(opener, args))
                args = outer
            else:
                args.append(self.names[token] if token in self.names else self._atom(token))
        if opened or len(args) != 1:
            raise FopplError(f"`{text[:40]}` is not one whole expression")
        return args[0]

    def _call(self, opener: str, args: list[Value]) -> Value:
        if opener not in self._functions:
            raise FopplError(f"unknown function `{opener[1:]}`")
        function, least, most = self._functions[opener]
        builtin = BUILTINS.get("hash-map" if opener == "{" else opener[1:])
        is_unpaired = builtin and builtin.in_pairs and (len(args) - least) % 2
        if is_unpaired or len(args) < least or (most is not None and len(args) > most):
            raise FopplError(f"`{opener} …` has a wrong number of arguments")
        return function(*args)

    def _atom(self, token: str) -> Value:
        if _NUMBER.fullmatch(token):
            return float(token)
        if token in self._definitions:  # each comes after those that it uses
            for name, text in self._unread:
                self.names[name] = self.value(text)
                if name == token:
                    return self.names[name]
        match read(Source("", token)):
            case [Literal(atom)]:
                self.names[token] = atom if atom == atom else Fault("##NaN is not a number")
                return self.names[token]
        raise FopplError(f"unknown name `{token}`")


def _scalar(value: Value) -> Scalar:
    found = as_array(value, depth_of(value), "each part of `if`")
    return math.nan if isinstance(found, Fault) else found


def _if(test: Value, then: Value, otherwise: Value) -> Value:
    """A graph's `if` is between numbers or whole arrays, and stays so."""
    chosen = select(*map(_scalar, (test, then, otherwise)))
    return vector_of(chosen) if isinstance(chosen, Array) else chosen


def _not(test: Value) -> Value:
    """A faulty test is a node, since it can be part of a guard."""
    return Node(NOT, (_scalar(test),))


def _connect(pair: Callable[[Value, Value], Value], *tests: Value) -> Value:
    return reduce(pair, tests)


def _ode(definitions: list[str], name: Value, *args: Value) -> Value:
    """It is compiled by a program that makes just this call."""
    if not (isinstance(name, str) and _DEFN.match(f"(defn {name} ")):
        raise FopplError("`ode` needs the name of a function")
    given = {f"arg{i}": arg for i, arg in enumerate(args)}
    source = "\n".join([*definitions, f"(ode {name} {' '.join(given)})"])
    return unroll(parse(Source("families", source)), given).value


def _own_families(texts: list[str]) -> dict[str, tuple[Callable[..., Value], int, int]]:
    """Each `defdist` is compiled by a program that calls it."""
    definitions, arities = "\n".join(texts), {}
    for form in read(Source("families", definitions)):
        match form:
            case Brackets("(", [Symbol("defdist"), Symbol(name), Brackets("[", parameters), *_]):
                arities[name] = len(parameters)
    if not arities:
        return {}
    calls = " ".join(f"({name}{' x' * arity})" for name, arity in arities.items())
    program = parse(Source("families", f"{definitions}\n[{calls}]"))
    examples: Any = unroll(program, {"x": Node(INPUT)}).value
    return {
        name: (constructor(example.family), arity, arity)
        for (name, arity), example in zip(arities.items(), examples, strict=True)
        if isinstance(example, Distribution)
    }
