"""Normal and `mvn` latents that only reach the means of such vertices, and those only linearly.

A latent with a flat prior may be among them, if the observations make its posterior proper.

Given the other latents, each number of those vertices is a row of a weighted least-squares problem,
whose sparse factorisation integrates them out. For a series, that is a square-root Kalman filter.
"""

from collections import Counter
from collections.abc import Sequence

from foppl.compiler.analysis.model import Integral, Model
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Read
from foppl.compiler.ir.arrays import Selection
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.passes.collapsing.affine import TooDense, outside_affine_use
from foppl.compiler.passes.collapsing.residuals import Residuals, is_flat, is_gaussian

MIN_NUMBERS = 20  # fewer are sampled sooner than the problem is set up
MAX_FLAT = 100  # the check that they are identified is dense in them

# What a sampler pays for an effective draw of the model as written: gradients for each link in the
# longest chain of latents, and in one gradient, operations for an entry and for a latent.
GRADIENTS_A_LINK, MAX_GRADIENTS = 8, 3000
ENTRY_WORK, LATENT_WORK = 8, 100
MIN_GRADIENTS_LEFT, MAX_GRADIENTS_LEFT = 4, 20  # once they are gone: one for two that are left


def _numbers(latent: Vertex) -> int:
    """How many numbers it holds or, if it is an example of an array, stands for."""
    return latent.row_of[0].rows if latent.row_of else latent.size or 1


def _may_be_linear(node: Node) -> bool:
    """In an array's examples: a read of a series, or an `if` on data that has kept both arms."""
    return type(node) is Read or (type(node) is Selection and not isinstance(node.args[0], Node))


class LinearGaussian:
    def __init__(self, model: Model, candidates: Sequence[Vertex]) -> None:
        self.model, self.latents = model, set[Vertex]()
        normal = [vertex for vertex in candidates if is_gaussian(vertex.link)]
        if sum(map(_numbers, normal)) >= MIN_NUMBERS:
            flat = [vertex for vertex in candidates if is_flat(vertex.link)]
            candidates = normal + flat if len(flat) <= MAX_FLAT else normal
            latents = set(candidates) - self._not_linear(candidates)
            self.latents = latents if sum(map(_numbers, latents)) >= MIN_NUMBERS else self.latents

    def _not_linear(self, latents: Sequence[Vertex]) -> set[Scalar]:
        """The nodes that reach some vertex other than linearly through a Gaussian's mean.

        A product such as φ·xₜ is linear in only one of its factors: that from the larger site.
        """
        nodes, switching = self.model.nodes, self.model.smoothness.switching
        sizes = Counter(vertex.site for vertex in latents)
        preference: dict[Scalar, int] = {v: sizes[v.site] * _numbers(v) for v in latents}
        for node in nodes:
            if not preference.keys().isdisjoint(node.args):
                preference[node] = max(preference.get(arg, 0) for arg in node.args)
        is_first_look = any(latent.row_of for latent in latents)
        blocked: set[Scalar] = set()
        for node in reversed(nodes):
            if isinstance(node, Vertex):
                is_free = node in preference and node not in blocked
                is_row = is_free or (node.kind == "observe" and is_gaussian(node.link))
                if is_row and not node.guard and switching.isdisjoint(node.expressions()):
                    blocked.update(node.distribution.args[1:], node.expressions()[1:])
                else:
                    blocked.update([node], node.expressions())
            elif node in blocked:
                blocked.update(node.args)
            elif node in preference and not (
                is_gaussian(node) or (is_first_look and _may_be_linear(node))
            ):
                blocked.update(outside_affine_use(node, preference))
        return blocked

    def integral(self, repeats: float = 1.0) -> Integral | None:
        """None if sampling the latents would cost less. Each row stands for `repeats` of them."""
        try:
            residuals = Residuals(self.model, self.latents)
            if residuals.flat and not residuals.identify_flat():
                residuals = Residuals(self.model, self.latents.difference(residuals.flat))
            residuals.whiten()
            as_written = _work_as_written(residuals, repeats)
            residuals.centre()
        except TooDense:
            return None
        left = sum(v.size or 1 for v in self.model.latents if v not in residuals.forms)
        gradients = min(max(left // 2, MIN_GRADIENTS_LEFT), MAX_GRADIENTS_LEFT)
        return (
            residuals.integral(int(as_written / gradients / repeats)) if residuals.priors else None
        )


def _work_as_written(residuals: Residuals, repeats: float) -> float:
    """An estimate of the operations for one effective draw, if the latents are sampled."""
    priors = residuals.priors
    links: dict[Scalar | None, int] = {}  # in the longest chain of each variable's ancestors
    for variable, prior in priors.items():
        links[variable] = max((links[x] + 1 for x, _ in prior.form if x in links), default=0)
    # An observation joins the chains of its variables. Rows of one shape merge into statistics.
    shapes = Counter((row.source, tuple(row.form)) for row in residuals.observations.values())
    joined = (sum(links.get(x, 0) for x in dict(keys)) for _, keys in shapes)
    gradients = min(GRADIENTS_A_LINK * (1 + max([1, *links.values(), *joined])), MAX_GRADIENTS)
    entries = repeats * sum(min(rows, len(keys)) * len(keys) for (_, keys), rows in shapes.items())
    entries += sum(len(prior.form) for prior in priors.values())
    return gradients * (ENTRY_WORK * entries + LATENT_WORK * len(priors))
