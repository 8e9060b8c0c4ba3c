"""The report's sections, in order."""

from importlib.resources import files
from pathlib import PurePath

import htpy as h
import numpy as np
from markupsafe import Markup

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.grammar.errors import FopplError, counted, printable
from foppl.plotting.chart import ORANGE, PALE, swatch
from foppl.plotting.groups import figures
from foppl.plotting.quantities import QuantityGroup, all_groups, chosen
from foppl.reporting.checks import check_figure
from foppl.reporting.elements import elements
from foppl.reporting.model import listing, picture
from foppl.reporting.predictive import Check, predictive_checks
from foppl.reporting.verdict import verdict
from foppl.runtime.posterior.markup import summary_table
from foppl.runtime.posterior.posterior import Fitted, NamedDraws
from foppl.runtime.posterior.site_arrays import width_of
from foppl.runtime.posterior.summary import FIELDS
from foppl.runtime.posterior.table import Row, Section

MAX_GROUPS = 24
MAX_CHECKS = 8
MAX_OPEN_ROWS = 30
MAX_OPEN_ELEMENTS = 12
MAX_FOLDED_ROWS = 2000  # in one table
MAX_FOLDED_TABLES = 8
_NO_GRAPH = (
    "This needs the model's graph, which cannot be made from the saved file alone. In Python, give"
    " it with foppl.report(fit, graph=graph)."
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(posterior: Fitted, graph: Graph | None) -> str:
    result, latent = all_groups(posterior)
    name = graph.result_span.source.name if graph else posterior.origin.name
    title = "Model" if name[:1] in "<" else printable(PurePath(name).name)
    with np.errstate(all="ignore"):
        try:
            checks = predictive_checks(posterior, graph) if graph else []
            predictive = _predictive(checks) if graph else h.p[_NO_GRAPH]
        except FopplError as error:
            checks, predictive = [], h.p[printable(f"There is none, because {error.message}.")]
        sections = {
            "summary": ("Summary", _summary(posterior, result, latent)),
            **_aligned(posterior),
            "densities": (
                "Densities and traces" if posterior.chained else "Densities",
                _densities(posterior, result + latent),
            ),
            "predictive": ("Predictive check", predictive),
            "graph": ("Graph", picture(graph) if graph else h.p[_NO_GRAPH]),
            "source": ("Source", listing(graph or posterior.origin.source)),
        }
        warnings = verdict(posterior, checks)
    head = h.head[
        h.meta(charset="utf-8"),
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.meta(name="color-scheme", content="light dark"),
        h.meta(http_equiv="Content-Security-Policy", content=_POLICY),
        h.title[f"{title}: FOPPL report"],
        h.style[Markup(files(__package__).joinpath("page.css").read_text("utf-8"))],
    ]
    body = h.body[
        h.header[
            h.h1[title],
            _facts(posterior, graph and graph.rolled),
            h.nav[(h.a(href=f"#{key}")[heading] for key, (heading, _) in sections.items())],
        ],
        h.main[
            warnings,
            (h.section(id=key)[h.h2[heading], rest] for key, (heading, rest) in sections.items()),
        ],
    ]
    return "".join(h.html(lang="en")[head, body].iter_chunks())


def _facts(posterior: Fitted, graph: Graph | None) -> h.Node:
    facts = posterior.facts
    if graph:
        observations = count_of_vertices([v for v in graph.nodes if v.kind == "observe"])
        latents = sum(map(width_of, graph.latents))
        facts = f"{counted(latents, 'latent')}, {counted(observations, 'observation')}; {facts}"
    reason = posterior.reason and printable(f"Chose {posterior.engine}: {posterior.reason}.")
    return [h.p[facts], reason and h.p(".aside")[reason.replace("`", "")]]


def _summary(
    posterior: NamedDraws, result: list[QuantityGroup], latent: list[QuantityGroup]
) -> h.Node:
    """Long vectors are folded away, so that the rest stays in sight."""
    rows = [member.row for group in result + latent for member in group.members]
    if not rows:
        return h.p["The program gives no numbers."]
    fields = [field for field in FIELDS if any(row[field] is not None for row in rows)]
    in_sight, folded = [], []
    for title, groups in (("result", result), ("latent", latent)):
        long = [group for group in groups if len(group.members) > MAX_OPEN_ELEMENTS]
        long = long[:MAX_FOLDED_TABLES]
        short = [m.row for group in groups if group not in long for m in group.members]
        in_sight.append(Section(title, short[:MAX_OPEN_ROWS], MAX_OPEN_ROWS))
        folded += [(group.title, title, [m.row for m in group.members]) for group in long]
        if rest := short[MAX_OPEN_ROWS:]:
            folded.append(("the rest", title, rest))
    alone = not any(section.rows for section in in_sight)
    return [
        h.p(".aside")[
            "The value lies between q2.5 and q97.5 with probability 95%, and mcse is the error of"
            " the mean that comes from sampling. ",
            posterior.chained
            and "ess is how many independent draws these are worth, and r_hat is near 1 when the"
            " chains agree.",
        ],
        h.div(".scrolls")[summary_table(in_sight, fields)],
        [
            h.details(open=alone and not number)[
                h.summary[h.b[name], " ", h.small[_gist(members)]],
                h.div(".scrolls.tall")[
                    summary_table([Section(title, members, MAX_FOLDED_ROWS)], fields)
                ],
            ]
            for number, (name, title, members) in enumerate(folded)
        ],
    ]


def _aligned(posterior: Fitted) -> dict[str, tuple[str, h.Node]]:
    if not posterior.aligned:
        return {}
    result, latent = all_groups(posterior.aligned)
    note = h.p[printable(posterior.aligned.note.replace("`", ""))]
    pictures = figures(chosen(result + latent, MAX_GROUPS))
    return {"aligned": ("Aligned", [note, _summary(posterior.aligned, result, latent), pictures])}


def _gist(rows: list[Row]) -> str:
    def column(field: str) -> list[float]:
        return [row[field] for row in rows if row[field] is not None]

    facts = [counted(len(rows), "row")]
    if means := column("mean"):
        facts.append(f"means from {min(means):.3g} to {max(means):.3g}")
    if sizes := column("ess_bulk") + column("ess_tail"):
        facts.append(f"least ess {min(sizes):.0f}")
    if r_hats := column("r_hat"):
        facts.append(f"greatest r_hat {max(r_hats):.3f}")
    return ", ".join(facts)


def _densities(posterior: Fitted, groups: list[QuantityGroup]) -> h.Node:
    if posterior.chained:
        guide = (
            "The traces of the chains should cover one another like a band of noise, and the"
            " autocorrelation should soon fall to zero."
        )
    elif posterior.is_weighted:
        guide = "The draws count by their weights. They form no chain, so they have no traces."
    else:
        guide = f"These come from {posterior.draws:,} independent draws, which have no traces."
    shown = chosen(groups, MAX_GROUPS)
    return [
        h.p(".aside")[f"The pale bars of a density lie outside its 95% interval. {guide}"],
        figures(shown),
        elements(groups, shown),
    ]


def _predictive(checks: list[Check]) -> h.Node:
    if not checks:
        return h.p["The model observes no fixed values, so there is nothing to replicate."]
    worst_first = sorted(checks, key=lambda c: not any(s.is_surprising for s in c.statistics))
    more = len(checks) - MAX_CHECKS
    return [
        h.p(".aside")[
            f"The fitted model made up {len(checks[0].replicates)} replicates of the data. If it is"
            " a good model, the real data looks like one of them.",
        ],
        h.p[h.small[swatch(ORANGE, "the data"), swatch(PALE, "the middle 90% of the replicates")]],
        list(map(check_figure, worst_first[:MAX_CHECKS])),
        more > 0 and h.p(".aside")[f"… and {counted(more, 'other observed site')}"],
    ]
