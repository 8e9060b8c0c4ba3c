"""Which site of a fit is the same latent as each site of a graph."""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import reduce
from typing import TypeVar

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Context, Site
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, Source
from foppl.runtime.posterior.site_arrays import SiteArray, site_arrays
from foppl.runtime.simulation.origin import Origin, identity_of, place_of

_Item = TypeVar("_Item")


def fitted_names(sites: list[Site], source: Source, origin: Origin) -> dict[Site, str | None]:
    """The name that each site has in the fit, or None.

    Sites are matched by their places if the text is the same, since names can depend on the data,
    and otherwise by name. Format 1 named a draw after the binding that it is in, so there the
    bindings are matched.
    """
    places = {site: place_of(site) for site in sites}
    by_name = {site: site.name if site.name in origin.places else None for site in sites}
    if not (all(places.values()) and all(origin.places.values())):
        return by_name
    if origin.source == source.text:
        at_place = {name: tuple(place) for name, place in origin.places.items()}
        return _paired({site: tuple(place) for site, place in places.items()}, at_place)
    if not origin.is_format_1:
        return by_name
    holders = {site: site.holder for site in sorted(sites, key=places.__getitem__)}
    return _paired(holders, _fitted_holders(origin))


def _paired(
    sites: Mapping[Site, Hashable], fitted: Mapping[str, Hashable]
) -> dict[Site, str | None]:
    """Sites and names that share a key are paired in order, if there are as many of each."""
    found: dict[Site, str | None] = dict.fromkeys(sites)
    names = _grouped(fitted)
    for key, group in _grouped(sites).items():
        if len(names.get(key, ())) == len(group):
            found.update(zip(group, names[key], strict=True))
    return found


def _grouped(keys: Mapping[_Item, Hashable]) -> dict[Hashable, list[_Item]]:
    groups: dict[Hashable, list[_Item]] = {}
    for item, key in keys.items():
        groups.setdefault(key, []).append(item)
    return groups


def _fitted_holders(origin: Origin) -> dict[str, core.Holder | None]:
    """The binding that each site is in, in the order of the text."""
    try:
        forms = core.forms_of(parse(Source("the fitted program", origin.source)))
    except FopplError:
        return {}
    holder_at = {f.span.start: f.holder for f in forms if isinstance(f, core.Call | core.Sample)}
    holders: dict[str, core.Holder | None] = {}
    for name, place in sorted(origin.places.items(), key=lambda entry: entry[1]):
        nested = (holder_at[offset] for offset in place if offset in holder_at)
        holder = reduce(
            lambda outer, inner: Context(holder=outer).holding(inner), nested, core.Holder()
        )
        holders[name] = holder if holder.name else None
    return holders


def sites_by_identity(graph: Graph) -> dict[Hashable, SiteArray]:
    """The sites, under keys that stay the same when the graph is built on other data.

    A `factor` that is in no loop has no rows, and is left out.
    """
    sites: dict[Hashable, SiteArray] = {}
    seen = Counter[Hashable]()
    for site in site_arrays(v for v in graph.nodes if v.kind != "factor" or v.index):
        key = (identity_of(site.site), site.indexes.shape[1])
        seen[key] += 1
        sites[key, seen[key]] = site
    return sites
