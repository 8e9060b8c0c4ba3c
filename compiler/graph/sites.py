"""Where in the program a vertex comes from, and the name that follows from that."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from foppl.grammar import core
from foppl.grammar.errors import Span
from foppl.grammar.forms import Keyword

FETCHES = ("get", "nth", "first", "second", "last")
_RECODINGS = ("codes", "int", "double", "vec")
_INNER_DRAW = re.compile(r".+\.(sample|observe)(_[0-9]+)?(\[[0-9,]+\])?")
_TRANSFORMS = ("log", "log10", "log1p", "sqrt", "cbrt", "exp", "logit", "abs")


@dataclass(slots=True, eq=False)
class Context:
    """A call or a loop, inside the calls and loops around it."""

    outer: Context | None = None
    span: Span | None = None
    function: str | None = None  # None for a loop
    holder: core.Holder = field(default_factory=core.Holder)
    noun: str = "loop"  # an axis of a broadcast is a loop too

    def nesting(self) -> list[Context]:
        """The calls and loops from the outermost to this one."""
        contexts, context = [], self
        while context.outer:
            contexts.append(context)
            context = context.outer
        return contexts[::-1]

    def holding(self, inner: core.Holder) -> core.Holder:
        return (
            inner
            if inner.name
            else core.Holder(self.holder.name, self.holder.direct and inner.direct)
        )


@dataclass(slots=True)
class CallStack:
    """The calls and loop indexes that led to a place, innermost first."""

    context: Context
    indexes: tuple[int, ...]

    def __iter__(self) -> Iterator[str]:
        indexes, steps = list(self.indexes), list[str]()
        for context in self.context.nesting():
            if context.function:
                steps.insert(0, f"in `{context.function}`, called at {context.span}")
            elif indexes:  # a loop that is between two steps has none
                steps.insert(
                    0, f"at index {indexes.pop(0)} of the {context.noun} at {context.span}"
                )
        return iter(steps if len(steps) <= 10 else [*steps[:5], "…", *steps[-4:]])


@dataclass(slots=True, eq=False)
class Site:
    """One `sample`, `observe` or `factor` form, reached through one chain of calls."""

    name: str
    claim: int  # of sites that want one name, the lowest claim keeps it
    span: Span
    context: Context
    observes: bool = False  # it is an `observe`, so its latents are missing data
    labels: dict[int, list[str | float] | None] = field(default_factory=dict)  # by axis
    holder: core.Holder | None = None  # the binding that it is named after
    levels: list[str | float] | None = None  # that its values are the codes of

    @property
    def loops(self) -> list[Context]:
        """The loops around the site, outermost first: one for each index of its vertices."""
        return [context for context in self.context.nesting() if context.function is None]


def observed_subject(value: core.Expression) -> tuple[str, core.Variable | str | None]:
    """A prefix such as `log-`, and what an observed value is fetched from: a variable, or the
    word that is a map's key."""
    prefix, passed = "", (*FETCHES, *_RECODINGS, *_TRANSFORMS)
    while isinstance(value, core.Primitive) and value.name in passed:
        match value.args:
            case [_, core.Constant(Keyword(word) | str(word)), *_]:
                return prefix, word
        if value.name in _TRANSFORMS:
            prefix += f"{value.name}-"
        value = value.args[0]
    return prefix, value if isinstance(value, core.Variable) else None


def is_inner_draw(name: str) -> bool:
    """Whether a site or a row is named as one that a variable is computed from."""
    return bool(_INNER_DRAW.fullmatch(name))


def is_inside(draw: str, variable: str) -> bool:
    """Whether a site or a row is named after a variable, as `a.sample` and `a_b.sample[0]` are."""
    owner, stem = draw.rpartition(".")[0], variable.partition("[")[0]
    return is_inner_draw(draw) and f"_{stem}_" in f"_{owner}_"


def indexed(stem: str, index: tuple[int, ...]) -> str:
    return f"{stem}[{','.join(map(str, index))}]" if index else stem


def split_name(
    name: str, labels: Mapping[str, Sequence[Sequence[str | float] | None]] | None = None
) -> tuple[str, tuple[int, ...]]:
    """The inverse of `indexed`. A level of a category may stand for its index."""
    stem, _, rest = name.partition("[")
    axes = iter((labels or {}).get(stem, ()))
    parts, index = rest.removesuffix("]").split(","), []
    while parts:
        levels = next(axes, None)
        words, count = list(map(str, levels or ())), len(parts)
        # A level may have commas of its own, so the longest one that fits is taken.
        while count > 1 and ",".join(parts[:count]).strip() not in words:
            count -= 1
        word, parts = ",".join(parts[:count]).strip(), parts[count:]
        if word.isascii() and word.isdigit():
            index.append(int(word))
        elif word.removeprefix("=") in words:
            index.append(words.index(word.removeprefix("=")))
        else:
            return name, ()
    return stem, tuple(index)


class Claimant(Protocol):
    name: str
    claim: int


def make_names_distinct(sites: Sequence[Claimant]) -> None:
    taken = {site.name for site in sites}
    suffixes: dict[Hashable, Iterator[int]] = {}
    for site in sorted(sites, key=lambda site: site.claim):
        if site.name not in suffixes:
            suffixes[site.name] = itertools.count(2)
            continue
        candidates = (f"{site.name}_{suffix}" for suffix in suffixes[site.name])
        site.name = next(name for name in candidates if name not in taken)
        taken.add(site.name)
