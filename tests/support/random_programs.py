"""Seeded random programs that mix guards, random families, shared values and faults."""

import random
from contextlib import suppress

import foppl

_MAX_ATTEMPTS = 10
# In a template, a capital letter stands for an expression of that kind; E is an empty vector.
_TEMPLATES = {
    "N": [
        *["(sample D)"] * 4,
        *["(if T N N)"] * 3,
        "(+ N N)",
        "(* N 2)",
        "(sqrt N)",
        "(get V I)",
        "(get V I N)",
        "(first V)",
        "(sum V)",
        "(get {0 N 1 N} I)",
        "(do S N)",
        "(do S S N)",
        "(observe D N)",
        "(log-prob D N)",
        "(if T N (first []))",
        "(if T N nil)",
        "(cond T N T N :else N)",
        "(loop 2 N step N)",
        "(sum E)",
        "(count E)",
    ],
    "T": ["(sample (flip 0.5))", "(> N 0)", "(not T)", "(and T T)", "(or T T)", "(= V V)", "I"],
    "I": ["(sample (discrete [1 2]))", "(sample (discrete V))", "(if T I I)", "(if T 1 2)"],
    "V": [
        "[N N]",
        "[N N]",
        "(if T V V)",
        "(get [V V] I)",
        "(put V (min I 1) N)",
        "(foreach 2 [] N)",
        "(foreach 2 [item V] (+ item N))",
        "(sample (dirichlet [1 2]))",
        "(sample (mvn V [[1 0] [0 1]]))",
        "(sample (if T (dirac V) (dirac V)))",
        "(* V N)",
        "(where [T T] V N)",
        "(get V [I I])",
        "(sample (normal V N))",
        "(observe D [N nil])",
        "(mat-mul [V V] V)",
        "(concat E V)",
    ],
    "E": ["(+ E N)", "(if T E E)", "(take 0 V)", "(get V E)", "(where T E N)"],
    "D": [
        *["(normal N 1)"] * 3,
        "(gamma 2 N)",
        "(dirac N)",
        "(discrete V)",
        "(if T D D)",
        "(if T D nil)",
        "(get [D D] I)",
    ],
    "S": [
        "(observe D 1)",
        "(observe D nil)",
        "(when T S)",
        "(when T S S)",
        "(if T S S)",
        "(factor N)",
        "(when T (when (first []) S))",
        "(when T (sample N))",
        "(observe D V)",
        "(observe D E)",
        "(sample (normal E N))",
    ],
}
_LEAVES = {
    "N": ["1", "0.5", "(sample (normal 0 1))"],
    "T": ["(sample (flip 0.5))"],
    "I": ["0", "(sample (bernoulli 0.5))"],
    "V": ["[1 2]", "[1 1]"],
    "E": ["[]"],
    "D": ["(normal 0 1)", "(exponential 1)"],
    "S": ["(observe (normal 0 1) 1)"],
}


def random_program(seed, depth=4):
    choose = random.Random(seed)

    def expression(kind, depth, scope):
        variables = [name for name, known in scope if known == kind]
        if variables and choose.random() < (0.35 if depth else 0.8):
            return choose.choice(variables)
        if not depth:
            return choose.choice(_LEAVES[kind])
        if choose.random() < 0.3:
            bound = (f"x{len(scope)}", choose.choice("NNNTTIVD"))
            value = expression(bound[1], depth - 1, scope)
            return f"(let [{bound[0]} {value}] {expression(kind, depth, [*scope, bound])})"
        template = choose.choice(_TEMPLATES[kind])
        return "".join(expression(c, depth - 1, scope) if c.isupper() else c for c in template)

    parts = " ".join(expression(kind, depth, [("c", "T")]) for kind in "NVN")
    step = "(defn step [_ x y] (if (> x 0) (sample (normal x 1)) y))"
    return f"{step}\n(let [c (sample (flip 0.5))] [{parts}])"


def compiling_program(seed, depth):
    """The first of a seed's programs in which no constant fault reaches a vertex or the result."""
    for attempt in range(_MAX_ATTEMPTS):
        source = random_program(seed + 1000 * attempt, depth)
        with suppress(foppl.FopplError):
            foppl.compile(source)
            return source
    raise AssertionError(f"none of {_MAX_ATTEMPTS} programs compiles; the last is {source}")
