"""A reader of Daphne's JSON, as a course would write one. It uses nothing of foppl."""

import math
import operator
import re

import numpy as np
from scipy import special, stats

ALWAYS = {
    "+": lambda *terms: math.fsum(terms),
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": lambda a, b: math.prod([float(a), float(b)]),
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "rest": lambda items: items[1:],
    "exp": math.exp,
    "sqrt": math.sqrt,
    "abs": abs,
    "vector": lambda *items: list(items),
    "hash-map": lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)),
    "get": lambda items, key: items[int(key) if isinstance(items, list) else key],
}
# A distribution is its log density.
IF_THE_SOURCE_USES_THEM = {
    "normal": lambda mean, sd: stats.norm(mean, sd).logpdf,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate).logpdf,
    "uniform": lambda lo, hi: stats.uniform(lo, hi - lo).logpdf,
    "flip": lambda p: stats.bernoulli(p).logpmf,
    "poisson": lambda rate: stats.poisson(rate).logpmf,
    "discrete": lambda weights: lambda k: math.log(weights[int(k)] / sum(weights)),
    "categorical": lambda weights: lambda k: math.log(weights[int(k)] / sum(weights)),
    "dirichlet": lambda alphas: stats.dirichlet(alphas).logpdf,
    "mvn": lambda mean, covariance: stats.multivariate_normal(mean, covariance).logpdf,
    "log": math.log,
    "halve": lambda x: x / 2,
    "halves": lambda x: [x / 2, x / 2],
    "odd?": lambda x: x % 2 == 1,
    "count": len,
    "first": lambda items: items[0],
    "second": lambda items: items[1],
    "last": lambda items: items[-1],
    "append": lambda items, x: [*items, x],
    "sum": sum,
    "softmax": lambda items: special.softmax(items).tolist(),
    "mat-mul": lambda a, b: np.matmul(a, b).tolist(),
    "mat-add": lambda a, b: np.add(a, b).tolist(),
    "mat-tanh": lambda a: np.tanh(a).tolist(),
    "mat-relu": lambda a: np.maximum(a, 0).tolist(),
}


class Reader:
    """Scores one run, in which the `sample`s take `values` in order."""

    def __init__(self, source, values):
        self.keywords = set(re.findall(r":(\w+)", source))
        own = {k: f for k, f in IF_THE_SOURCE_USES_THEM.items() if f"({k} " in source}
        self.primitives, self.functions = ALWAYS | own, {}
        self.values, self.log_joint = iter(values), 0.0

    def graph(self, stored):
        _, graph, result = stored
        known = {}
        for name in graph["V"]:
            assert name.startswith("sample" if name not in graph["Y"] else "observe")
            parents = {p: known[p] for p, children in graph["A"].items() if name in children}
            known[name] = self.evaluate(graph["P"][name], parents)
        return self.evaluate(result, known)

    def program(self, stored):
        *definitions, main = stored
        self.functions = {name: (parameters, body) for _, name, parameters, body in definitions}
        return self.evaluate(main, {})

    def evaluate(self, expression, known):
        match expression:
            case str() if expression in self.keywords:
                return expression
            case str():
                return expression[1:-1] if expression.startswith('"') else known[expression]
            case ["if", test, then, otherwise]:
                return self.evaluate(then if self.evaluate(test, known) else otherwise, known)
            case ["let", [name, value], body]:
                return self.evaluate(body, known | {name: self.evaluate(value, known)})
            case [head, *parts]:
                return self.apply(head, [self.evaluate(part, known) for part in parts])
        return expression

    def apply(self, head, args):
        if head in ("sample", "sample*", "observe", "observe*"):
            log_density, value = args if len(args) == 2 else (*args, next(self.values))
            self.log_joint += float(log_density(value))
            return value
        if head in self.functions:
            parameters, body = self.functions[head]
            return self.evaluate(body, dict(zip(parameters, args, strict=True)))
        return self.primitives[head](*args)
