"""What a fit remembers of its model and data, which a prediction needs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Label, Value
from foppl.compiler.graph.vertex import by_site
from foppl.runtime.runs import to_python


@dataclass
class Origin:
    """Saved files hold these fields, as JSON."""

    source: str
    places: dict[str, list[int]]  # of each latent site in the source
    # Of a Python model, by observed site: a weighted sum of its parameters, and of their sizes.
    checksums: dict[str, list[float]] = field(default_factory=dict)
    # Only format 1 has these: the levels of each column, and some statistics by their text.
    summaries: dict[str, float | list[Label] | str] | None = None

    @property
    def is_format_1(self) -> bool:
        """There a site has the name of the binding that it is in, even if that is computed."""
        return self.summaries is not None

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Origin":
        checksums = record.get("checksums", {})
        return cls(record["source"], record["places"], checksums, record.get("summaries"))


def origin_of(graph: Graph, checksums: dict[str, list[float]]) -> Origin:
    sites = (site for site in by_site(graph.rolled.latents) if not site.observes)
    return Origin(graph.result_span.source.text, {s.name: place_of(s) for s in sites}, checksums)


def place_of(site: Site) -> list[int]:
    """The offsets of the calls and loops that lead to it, and its own. Python names its sites."""
    spans = [*(context.span for context in site.context.nesting()), site.span]
    return [span.start for span in spans if span and span.source.is_foppl]


def format_1_hash(data: Mapping[str, Value]) -> str:
    plain = sorted((name, to_python(value)) for name, value in data.items())
    return hashlib.sha256(ascii(plain).encode()).hexdigest()
