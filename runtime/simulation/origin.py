"""What a fit remembers of its model and data, which a prediction needs."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import Any

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Label, Value
from foppl.compiler.graph.vertex import by_site
from foppl.runtime.reference.values import to_python


@dataclass
class Origin:
    """Saved files hold these fields, as JSON."""

    source: str
    name: str  # of its file, without the folder
    is_foppl: bool  # or else the text is only to be read
    places: dict[str, list[int]]  # of each latent site in the source
    # Of a Python model, by observed site: a weighted sum of its parameters, and of their sizes.
    checksums: dict[str, list[float]] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # its columns that a saved fit leaves out
    # Only format 1 has these: the levels of each column, and some statistics by their text.
    summaries: dict[str, float | list[Label] | str] | None = None

    @property
    def is_format_1(self) -> bool:
        """In format 1 a site has the name of the binding that it is in, even a computed one."""
        return self.summaries is not None

    def has_text_of(self, graph: Graph) -> bool:
        """Whether the graph is from the same text, apart from its spacing."""
        return self.source.split() == graph.result_span.source.text.split()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Origin":
        own = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        return cls(**{"name": "", "is_foppl": True, **own})


def origin_of(graph: Graph, checksums: dict[str, list[float]]) -> Origin:
    sites = (site for site in by_site(graph.rolled.latents) if not site.observes)
    source, places = graph.result_span.source, {site.name: place_of(site) for site in sites}
    return Origin(source.text, PurePath(source.name).name, source.is_foppl, places, checksums)


def place_of(site: Site) -> list[int]:
    """The offsets in the text of the calls and loops that lead to a site, and then its own.

    A site of a Python model has none, since the user names it.
    """
    spans = [*(context.span for context in site.context.nesting()), site.span]
    return [span.start for span in spans if span and span.source.is_foppl]


def identity_of(site: Site) -> Hashable:
    """What tells a site from others on any data. Its name may depend on the data."""
    return tuple(place_of(site)) or site.name


def format_1_hash(data: Mapping[str, Value]) -> str:
    plain = sorted((name, to_python(value)) for name, value in data.items())
    return hashlib.sha256(ascii(plain).encode()).hexdigest()
