"""What a fit remembers of its model and data, so that its draws go to the right latents later."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from foppl.compiler.forward import Summaries, summaries_of
from foppl.compiler.graph import Graph
from foppl.compiler.sites import Site
from foppl.compiler.values import Value
from foppl.grammar.desugar import parse
from foppl.grammar.limits import room_to_work
from foppl.runtime.observations import by_site, observed_numbers
from foppl.runtime.runs import to_python


@dataclass
class Origin:
    """Saved files hold these fields, as JSON."""

    source: str
    places: dict[str, list[int]]  # of each latent site in the source
    # For each site with a latent for each row of data: the sites that observe those rows.
    rows_of: dict[str, list[str]]
    digests: dict[str, tuple[int, str]]  # of those: how many numbers they observed, and a hash
    summaries: Summaries

    def has_same_rows(self, site: str, observed: Mapping[str, dict[str, float]]) -> bool:
        """Whether the observations begin with those that a site's latents were fitted to."""
        return all(
            _digest(observed.get(other, {}), self.digests[other][0]) == tuple(self.digests[other])
            for other in self.rows_of.get(site, ())
        )


def origin_of(graph: Graph) -> Origin:
    source, rows_of, observed = graph.result_span.source, _rows_of(graph), observed_numbers(graph)
    sites = dict.fromkeys(site for sites in rows_of.values() for site in sites)
    with room_to_work():
        summaries = summaries_of(parse(source), graph.data) if source.is_foppl else {}
    return Origin(
        source.text,
        {site.name: place_of(site) for site in by_site(graph.latents) if not site.observes},
        rows_of,
        {site: _digest(observed[site], len(observed[site])) for site in sites},
        summaries,
    )


def place_of(site: Site) -> list[int]:
    """The offsets of the calls and loops that lead to it, and its own. Python names its sites."""
    spans = [*(context.span for context in site.context.nesting()), site.span]
    return [span.start for span in spans if span and span.source.is_foppl]


def data_hash(data: Mapping[str, Value]) -> str:
    return _hash(sorted((name, to_python(value)) for name, value in data.items()))


def _hash(plain: object) -> str:
    return hashlib.sha256(ascii(plain).encode()).hexdigest()


def _digest(numbers: dict[str, float], count: int) -> tuple[int, str]:
    return count, _hash(list(numbers.values())[:count])


def _rows_of(graph: Graph) -> dict[str, list[str]]:
    rows = {
        site: max(vertex.row_indexes()[-1][0] for vertex in vertices) + 1
        for site, vertices in by_site(graph.nodes).items()
        if vertices[0].row_indexes()[0]
    }
    observed = [site for site in rows if site.observes]

    def in_step(latent: Site, other: Site) -> bool:
        if latent.loops and latent.loops[:1] == other.loops[:1]:
            return True
        # A series often has one state more than it has rows, or one step fewer.
        return abs(rows[latent] - rows[other]) <= (rows[other] > 10)

    found = {
        latent.name: [site.name for site in observed if in_step(latent, site)]
        for latent in rows
        if not latent.observes
    }
    return {name: sites for name, sites in found.items() if sites}
