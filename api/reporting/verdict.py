"""What a reader must know before trusting the fit, in plain words."""

import htpy as h

from foppl.grammar.errors import counted, printable
from foppl.reporting.predictive import Check
from foppl.runtime.posterior.posterior import Fitted

MAX_MISFITS = 5

# A term that a warning may use, and what it means.
_TERMS = {
    "never moved": "The sampler refused every step that it tried, so it only repeats its start.",
    "too few draws": "The checks compare parts of the draws with one another, and need hundreds.",
    "conflict": (
        "The prior all but rules out the values that the data favour. The answer is a compromise"
        " that may be far from both."
    ),
    "reweighting": (
        "This engine fits a simple shape to the posterior. Weighing its draws by how well that"
        " shape fits at each shows where it falls short."
    ),
    "R-hat": (
        "Each chain explores the posterior on its own, so all should end up with one answer."
        " R-hat is 1 when they do."
    ),
    "effective sample size": (
        "Each draw of a chain is like the one before it. The effective size is how many"
        " independent draws they are worth, and some hundreds are needed."
    ),
    "diverged": (
        "The sampler met a region too narrow or steep for its steps, and turned back."
        " What lies there is missing from the draws."
    ),
    "cut short": "The sampler was stopped while still moving. That makes it slow, but not wrong.",
    "weights have collapsed": (
        "This engine guesses from the prior, and weighs each guess by how well it fits the data."
        " A few guesses got nearly all the weight, so the answer rests on those few."
    ),
    "Pareto k̂": (
        "This engine fits a simple shape to the posterior. k̂ is large when the true posterior"
        " reaches well beyond that shape."
    ),
    "modes": "A mode is a peak of the posterior: one explanation of the data, apart from others.",
}


def _prose(text: str) -> list[h.Node]:
    """A sentence, with what it has between backquotes as code."""
    parts = printable(f"{text[:1].upper()}{text[1:]}.").split("`")
    return [h.code[part] if number % 2 else part for number, part in enumerate(parts)]


def _warning(text: str) -> h.Element:
    meaning = next((meaning for term, meaning in _TERMS.items() if term in text), None)
    return h.li[_prose(text), meaning and h.p(".aside")[meaning]]


def _misfit(check: Check) -> str | None:
    clauses = [statistic.finding for statistic in check.statistics if statistic.is_surprising]
    if not clauses:
        return None
    return f"`{check.title}` is unlike nearly all of its replicates: {', '.join(clauses)}"


def _assurance(posterior: Fitted) -> str:
    if posterior.engine == "exact":
        return "The posterior was worked out by summing over every case."
    if posterior.elbo is not None:
        return (
            "Even so, this engine only approximates the posterior, and often makes it too narrow."
        )
    if not posterior.chained:
        return "The weight is spread over enough draws."
    if posterior.chains == 1:
        return "With one chain, though, there is no other to check it against."
    return "The chains agree with one another, and hold enough information for the summary."


def verdict(posterior: Fitted, checks: list[Check]) -> h.Node:
    warnings, misfits = posterior.warnings, list(filter(None, map(_misfit, checks)))
    if warnings:
        heading = f"Read {counted(len(warnings), 'warning')} before using these numbers"
        on_fit = h.div(".notice.bad")[h.h2[heading], h.ul[map(_warning, warnings)]]
    else:
        look = ".notice" if misfits else ".notice.good"
        on_fit = h.div(look)[h.h2["The fit gave no warnings"], h.p[_assurance(posterior)]]
    on_model = h.div(".notice.bad")[
        h.h2["The model does not reproduce all of the data"],
        h.ul[(h.li[_prose(misfit)] for misfit in misfits[:MAX_MISFITS])],
        h.p(".aside")[
            "Another family of distribution, or another predictor, may fit better. See the ",
            h.a(href="#predictive")["predictive check"],
            ".",
        ],
    ]
    return h.section("#warnings")[[on_fit, on_model] if misfits else on_fit]
