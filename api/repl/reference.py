"""What `help` says of a built-in or a form."""

from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.name_hints import CONVENTIONS, usage

_SHAPES = ("", "a vector, each element ", "a square matrix, each element ")
_DEFINITIONS = {
    "def": "(def name value)",
    "defn": "(defn name [parameter …] body …)",
    "defdist": "(defdist name [parameter …] x :support [lo hi] :log-prob e :draw e)",
}
_MEANINGS = {
    "def": "Names a value for the rest of the program.",
    "defn": "Defines a function, which may not call itself.",
    "defdist": "Defines a continuous family by its log density at x.",
    "sample": "Draws a latent variable from the distribution.",
    "observe": "Conditions on the value having come from the distribution, and gives the value.",
    "factor": "Adds to the log weight of the run.",
    "let": "Names the values in order, for use in the body.",
    "if": "Runs one arm. false, nil and 0 are false.",
    "when": "Runs the body if the test holds, and otherwise gives nil.",
    "cond": "Gives the value after the first test that holds.",
    "do": "Runs the forms in order, and gives the value of the last.",
    "foreach": "Goes through the vectors side by side, and gives a vector. The count is optional.",
    "for": "Gives a vector, with the body's value for each combination of elements.",
    "loop": "Calls (function i value argument …) for each i below count, on the previous value.",
    "ode": "The state at each time, where (function t state argument …) is its derivative.",
    "get": "The element at an index from 0, or at a key. The default is optional.",
    "range": "The numbers from start, without end. (range n) is 0 to n − 1.",
    "where": "Chooses element by element, and evaluates both alternatives.",
    "levels": "The distinct values of a column, in order.",
    "codes": "Each entry's index among the levels, from 0. The levels are optional.",
    "sd": "The standard deviation, dividing by n − 1.",
    "truncated": "The distribution between two ends, which may be ##-Inf or ##Inf.",
    "censored": "A value at an end stands for all the mass beyond it.",
    "mixture": "A draw from one of the distributions, chosen by the weights.",
    "zero-sum-normal": "n independent normal draws, less their mean.",
    "icar": "Values on n nodes that are alike along the edges, and sum to zero.",
    "quantile": "The value below which a share p of the numbers lie.",
    "b-spline": "A row of n cubic basis functions for each x. The reference is optional.",
    "days": "The days from 1970-01-01 to each date.",
    "ordered": "The distribution of n sorted draws.",
    "lkj-cholesky": "The lower Cholesky factor of an n×n correlation matrix; eta = 1 is uniform.",
}


def reference(name: str) -> str | None:
    form = _DEFINITIONS.get(name) or usage(name)
    if not form:
        return None
    lines = [_MEANINGS[name]] if name in _MEANINGS else []
    if family := FAMILIES.get(name):
        kind = "discrete" if family.discrete else "continuous"
        lines.append(f"A {kind} family, for `sample` and `observe`.")
        width = max(map(len, family.parameters), default=0)
        for parameter, domain in family.parameters.items():
            lines.append(f"{parameter:{width}}  {_SHAPES[domain.rank]}{domain.wording}")
        lines += [f"It needs {family.requirement}."] if family.requirement else []
    lines += [f"Note: {CONVENTIONS[name]}."] if name in CONVENTIONS else []
    return "\n  ".join([form, *lines])
