"""What a picture holds, before it is written as DOT."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

# An echo is a site at another step of its chain, such as z[t−1] beside z[t].
Role = Literal["latent", "observed", "partly observed", "factor", "echo", "data", "computed"]


@dataclass(eq=False)
class Frame:
    """The outline of a plate."""

    label: str
    outer: Frame | None


@dataclass(eq=False)
class FigureShape:
    name: str
    title: str
    role: Role
    value: str = ""  # that was observed
    caption: list[str] = field(default_factory=list)
    frame: Frame | None = None
    guarded: bool = False
    vector: bool = False
    highlighted: bool = False


@dataclass(eq=False)
class Arrow:
    tail: FigureShape
    head: FigureShape
    from_guard: bool = False
    label: str = ""
    descends: bool = True  # the head must be drawn below the tail, unless they share a row
    upright: bool = False


@dataclass
class Figure:
    shapes: list[FigureShape]  # parents first
    arrows: list[Arrow]
    frames: list[Frame] = field(default_factory=list)  # outer ones first
    rows: list[list[FigureShape]] = field(default_factory=list)  # each is drawn from left to right
    footer: list[FigureShape] = field(default_factory=list)  # drawn below all the rest
