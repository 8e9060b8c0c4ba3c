"""Partial non-centring: coordinates for x = loc + scale·z that have no funnel, whether the data
are weak or strong.

The likelihood of x is taken as Gaussian, with the precision τ and the information h = τ·mean. Given
loc and scale, z then has variance w = 1/(1 + τ·scale²) and mean w·scale·(h - τ·loc), and the
coordinate is z standardised by those. τ = 0 is the non-centred form, and τ → ∞ the centred one. Any
τ and h give the same posterior; warm-up fits them for each latent.

A kink in the prior, as in Laplace's, would force tiny leapfrog steps. So z is bent to
z·(1 + kink·w·|z|/2). Where the prior dominates, the Jacobian's own kink then cancels it, and the
coordinate is nearly normal.

For another family of one number, x is its unconstrained coordinate, and `spreads.py` gives the loc
and the scale.
"""

import operator
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.location_scale import LocationScale
from foppl.compiler.distributions.multivariate import MultivariateNormal
from foppl.compiler.distributions.positive import LogNormal
from foppl.compiler.distributions.truncation import Truncated
from foppl.compiler.distributions.zero_sum import ZeroSumNormal
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.algebra import dense, diagonal
from foppl.compiler.ir.arrays import Array, Whole, derive, elements, table
from foppl.compiler.ir.columns import is_data
from foppl.compiler.ir.nodes import ADD, MULTIPLY, Node, Scalar, divide, total, walk
from foppl.compiler.ir.operations import LOG, absolute, exp, log1p, sqrt
from foppl.compiler.ir.ranges import Range, range_of
from foppl.compiler.ir.routines import CHOLESKY, FEEDBACK, PERMUTE, TRIANGULAR_SOLVE
from foppl.compiler.ir.scans import STATE
from foppl.compiler.ir.stable import log
from foppl.compiler.ir.tabulated import TABULATED, varying
from foppl.compiler.passes.coordinates import inputs_for, transform_for, unconstrained
from foppl.compiler.passes.lowering import Lowered, Placement
from foppl.compiler.passes.scaled_arrays import ArrayUse, RowNodes
from foppl.compiler.passes.spreads import Spread, spread_of

_STANDARD_NORMAL = Normal()


class Coordinate(NamedTuple):
    """One non-centred number. For an array, each input and output stands for all its rows."""

    u: Node
    precision: Node  # τ
    information: Node  # h
    z: Scalar
    loc: Scalar
    scale: Scalar
    x: Scalar
    by_hand: bool  # the program works x out from z for itself
    kink: float


class _Shrunk(NamedTuple):
    """The inputs for one number, and the variance w that they leave to its z."""

    u: Node
    precision: Node
    information: Node
    scale: Scalar
    w: Scalar
    alone: Scalar  # z, if loc is zero

    @classmethod
    def of(cls, vertex: Vertex, scale: Scalar) -> "_Shrunk":
        u, information = inputs_for(vertex, 2)
        [precision] = inputs_for(vertex, 1, Range(0.0))
        w = divide(1.0, 1.0 + precision * scale * scale)
        return cls(u, precision, information, scale, w, sqrt(w) * u + w * scale * information)

    def z(self, loc: Scalar) -> Scalar:
        return self.alone if loc == 0.0 else self.alone - self.w * self.scale * self.precision * loc

    def x(self, loc: Scalar) -> Scalar:
        """loc + scale·z, in a form that leaves one product and one sum to a series' recurrence."""
        return self.w * loc + self.scale * self.alone


class _Use(NamedTuple):
    """The (+ loc (* scale z)) that a latent z is written for."""

    turn: int  # the serial of the first node through which anything depends on z
    loc: Scalar
    scale: Scalar


class Centring:
    """A rule like `unconstrained`, for latents whose location or scale is itself being inferred."""

    def __init__(self, model: Model, leaving: Collection[Vertex] = ()) -> None:
        rows = RowNodes(model) if VertexArray in map(type, model.latents) else None
        self.smoothness = rows.smoothness if rows else model.smoothness
        self._coordinates: list[Coordinate] = []
        self._arrays: dict[int, tuple[VertexArray, Lowered]] = {}  # by position in those
        self.eligible = {v for v in model.latents if v.guard is None and v not in leaving}
        self._last_of = {vertex.site: vertex for vertex in model.latents}
        self._series: dict[Site, bool] = {}
        if model.solutions.values:
            self.eligible.clear()
        standard = [
            vertex
            for vertex in model.latents
            if vertex in self.eligible and isinstance(vertex.distribution.family, LocationScale)
            if vertex.distribution.args[-2] == 0 and all(map(is_data, vertex.distribution.args))
        ]
        single = [vertex for vertex in standard if type(vertex) is Vertex]
        self.by_hand = dict(self._non_centred_by_hand(single, model))
        self._arrays_by_hand = (
            dict(rows.uses([*self.by_hand, *set(standard) - set(single)])) if rows else {}
        )
        self._to_place = sorted(self.by_hand, key=lambda v: self.by_hand[v].turn, reverse=True)

    @property
    def coordinates(self) -> list[Coordinate]:
        """The non-centred numbers, once all the latents are placed."""
        coordinates = list(self._coordinates)
        for position, (array, lowered) in self._arrays.items():
            own = coordinates[position]
            z, loc, scale, x = lowered.outputs(array, [own.z, own.loc, own.scale, own.x])
            coordinates[position] = own._replace(z=z, loc=loc, scale=scale, x=x)
        return coordinates

    def __call__(self, vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
        use = self._use_of(vertex, lowered) if vertex in self.by_hand else None
        if vertex in self._arrays_by_hand:
            use = _use_of_array(self._arrays_by_hand[vertex], lowered)
        family, first = distribution.family, len(self._coordinates)
        if use:
            assert isinstance(family, LocationScale)
            *shape, _, own_scale = distribution.args
            loc, scale = use
            coordinate, term = self._standardised(
                vertex, loc, _times(own_scale, scale), family, shape, True
            )
            value = _times(own_scale, coordinate.z)
        elif vertex not in self.eligible or vertex.link in self.smoothness.switching:
            return unconstrained(vertex, distribution, lowered)
        elif isinstance(family, MultivariateNormal):
            value, term = self._one_by_one(vertex, distribution)
        elif isinstance(family, ZeroSumNormal) and family.dimension and self._varies(vertex):
            [sd], count = distribution.args, family.dimension
            placed = [
                self._standardised(vertex, 0.0, sd, _STANDARD_NORMAL, []) for _ in range(count)
            ]
            value, _ = transform_for(distribution).apply([own.x for own, _ in placed])
            term = total(term for _, term in placed)
        elif isinstance(family, LocationScale | LogNormal) and (
            self._varies(vertex) or _has_kink(family)
        ):
            *shape, loc, scale = distribution.args
            standard = family if isinstance(family, LocationScale) else _STANDARD_NORMAL
            coordinate, term = self._standardised(vertex, loc, scale, standard, shape)
            value = coordinate.x if family is standard else exp(coordinate.x)
        elif self._may_narrow(vertex) and (spread := spread_of(distribution)):
            x, term = self._with_spread(vertex, spread)
            value, _ = transform_for(distribution).apply([x])
        else:
            return unconstrained(vertex, distribution, lowered)
        if type(vertex) is VertexArray:
            self._arrays[first] = vertex, lowered
        return Placement(value, term, [coordinate.u for coordinate in self._coordinates[first:]])

    def _use_of(self, vertex: Vertex, lowered: Lowered) -> list[Scalar]:
        """Loc and scale may need later latents. Placing those in turn keeps the calls shallow."""
        turn, loc, scale = self.by_hand[vertex]
        while self._to_place and self.by_hand[self._to_place[-1]].turn < turn:
            lowered.image(self._to_place.pop())
        return lowered.images([loc, scale])

    def _varies(self, vertex: Vertex) -> bool:
        return not self.smoothness.varying.isdisjoint(vertex.distribution.args[-2:])

    def _may_narrow(self, vertex: Vertex) -> bool:
        """By parameters other than the ends of a truncation, which its transform follows. A missing
        outcome cannot, since the others of its site are seen to differ.
        """
        family, args, site = vertex.distribution.family, vertex.distribution.args, vertex.site
        own = args[:-2] if isinstance(family, Truncated) else args
        is_fixed = self.smoothness.varying.isdisjoint(own)
        return not (is_fixed or site.observes or self._is_series(site))

    def _is_series(self, site: Site) -> bool:
        """There each step would wait for the logs and roots of the one before, which made a gamma
        walk several times slower.
        """
        if site not in self._series:
            last = self._last_of[site]
            needed = walk(last.expressions())
            if type(last) is VertexArray and any(node.op is STATE for node in needed):
                needed = walk(last.scan.parts())
            self._series[site] = any(isinstance(x, Vertex) and x.site is site for x in needed)
        return self._series[site]

    def _with_spread(self, vertex: Vertex, spread: Spread) -> tuple[Scalar, Scalar]:
        """An unconstrained coordinate x, and the log density of its input. That does not read x, so
        the derivative by x is the likelihood's alone.
        """
        shrunk, loc = _Shrunk.of(vertex, spread.scale), spread.loc
        z, x = shrunk.z(loc), shrunk.x(loc)
        self._coordinates.append(Coordinate(*shrunk[:3], z, loc, spread.scale, x, False, 0.0))
        return x, spread.log_density(z) + 0.5 * LOG(shrunk.w)

    def _standardised(
        self,
        vertex: Vertex,
        loc: Scalar,
        scale: Scalar,
        family: LocationScale,
        shape: list[Scalar],
        by_hand: bool = False,
    ) -> tuple[Coordinate, Scalar]:
        """A coordinate, and its log density."""
        shrunk = _Shrunk.of(vertex, scale)
        coordinate, term = self._placed(shrunk, shrunk.z(loc), loc, family, shape, by_hand)
        if isinstance(loc, Node) and not family.kink:
            self._coordinates[-1] = coordinate._replace(x=shrunk.x(loc))
        return self._coordinates[-1], term

    def _placed(
        self,
        shrunk: _Shrunk,
        z: Scalar,
        loc: Scalar,
        family: LocationScale = _STANDARD_NORMAL,
        shape: Sequence[Scalar] = (),
        by_hand: bool = False,
    ) -> tuple[Coordinate, Scalar]:
        u, precision, information, scale, w, _ = shrunk
        log_jacobian = 0.5 * LOG(w)
        if family.kink:
            bend = family.kink * w * absolute(z)
            z, log_jacobian = z * (1.0 + 0.5 * bend), log_jacobian + log1p(bend)
        x = loc + scale * z
        self._coordinates.append(
            Coordinate(u, precision, information, z, loc, scale, x, by_hand, family.kink)
        )
        return self._coordinates[-1], family.standard_log_density(z, *shape) + log_jacobian

    def _one_by_one(self, vertex: Vertex, distribution: Distribution) -> tuple[Scalar, Scalar]:
        """Non-centre a normal vector, element by element.

        Each element of a normal vector is normal, given those before it, which move its loc.
        """
        n, (order, means, factor) = distribution.size, _in_order(distribution)
        shrunk = [_Shrunk.of(vertex, scale) for scale in diagonal(factor, n)]
        gains = table(each.w * each.scale * each.precision for each in shrunk)
        solved = elements(FEEDBACK(factor, gains, table(map(_Shrunk.z, shrunk, means)), n), 2 * n)
        placed = list(map(self._placed, shrunk, solved[:n], map(operator.add, means, solved[n:])))
        return table(placed[turn][0].x for turn in np.argsort(order)), total(t for _, t in placed)

    def _non_centred_by_hand(
        self, standard: list[Vertex], model: Model
    ) -> Iterator[tuple[Vertex, _Use]]:
        """Latents around zero that are only ever used as in (+ loc (* scale z))."""
        users = _users(standard, model)
        scaled = {v: scale for v in standard if (scale := self._common_scale(v, users[v]))}
        single = {users[v][0] for v in scaled if len(users[v]) == 1}
        sums = _users(single, model)
        formulas = (
            node.args[0] for node in (model.nodes if scaled else ()) if node.op is TABULATED
        )
        by_entry = {node for formula in formulas for node in varying(formula)}
        for vertex, scale in scaled.items():
            product = first_use = users[vertex][0]
            loc: Scalar = 0.0
            if product in single and [node.op for node in sums[product]] == [ADD]:
                scale = [factor for factor in product.args if factor is not vertex]
                [first_use] = sums[product]
                terms = (x for x in first_use.args if x not in self.smoothness.switching)
                loc = total(term for term in terms if term not in single)
            if first_use in by_entry or not by_entry.isdisjoint(scale):
                continue  # it has no one loc and scale
            use = _Use(first_use.serial, loc, MULTIPLY(*scale) if len(scale) > 1 else scale[0])
            # A fault would reach z, and so rule out runs that never use the sum.
            if not (range_of(use.loc).doubtful or range_of(use.scale).doubtful):
                yield vertex, use

    def _common_scale(self, vertex: Vertex, users: list[Node]) -> list[Scalar] | None:
        if any(user.op is not MULTIPLY or user.args.count(vertex) > 1 for user in users):
            return None
        scales = {
            tuple(x for x in u.args if isinstance(x, Node) and x is not vertex) for u in users
        }
        if len(scales) != 1:
            return None
        [scale] = scales
        smooth = self.smoothness.varying.issuperset(scale) and self.smoothness.switching.isdisjoint(
            scale
        )
        ranges = list(map(range_of, scale))
        return list(scale) if smooth and all(r.lo > 0 and not r.doubtful for r in ranges) else None


def _use_of_array(use: ArrayUse, lowered: Lowered) -> list[Scalar]:
    for scan in use.scans:
        lowered.other_scans |= dict.fromkeys(scan.state, scan)
    return lowered.images([use.loc, use.scale])


def standardised(distribution: Distribution, numbers: list[Scalar]) -> list[Scalar]:
    """The coordinates of a value that `Centring` placed, when τ and h are zero."""
    family = distribution.family
    if isinstance(family, MultivariateNormal):
        n, (order, means, factor) = distribution.size, _in_order(distribution)
        gaps = table(numbers[i] - mean for i, mean in zip(order, means, strict=True))
        return elements(TRIANGULAR_SOLVE(factor, gaps, n), n)
    if isinstance(family, ZeroSumNormal):
        return [divide(x, *distribution.args) for x in transform_for(distribution).invert(numbers)]
    if not isinstance(family, LocationScale | LogNormal) and (spread := spread_of(distribution)):
        [x] = transform_for(distribution).invert(numbers)
        return [divide(x - spread.loc, spread.scale)]
    *_, loc, scale = distribution.args
    z = divide((log(numbers[0]) if isinstance(family, LogNormal) else numbers[0]) - loc, scale)
    if isinstance(family, LocationScale) and family.kink:
        z = divide(2.0 * z, 1.0 + sqrt(1.0 + 2.0 * family.kink * absolute(z)))
    return [z]


def _in_order(normal: Distribution) -> tuple[list[int], list[Scalar], Scalar]:
    """The order in which to take the elements, with their means and Cholesky factor in it."""
    assert isinstance(normal.family, MultivariateNormal)
    n, (mean, matrix) = normal.size, normal.args
    means = elements(mean, n)
    if not normal.family.takes_covariance or (order := _coarse_to_fine(n)) == list(range(n)):
        return list(range(n)), means, normal.family.factor(matrix)
    return order, [means[i] for i in order], derive(matrix, Whole(_reordered_factor))


def _coarse_to_fine(n: int) -> list[int]:
    """0, 4, 2, 6, 1, 5, 3, 7, by reversing the bits. A smooth process is then interpolated between
    points that its data fix. From left to right it would be extrapolated, which curves the ridge
    between it and its length scale.
    """
    return sorted(range(n), key=lambda i: f"{i:032b}"[::-1])


def _reordered_factor(covariance: Array) -> Scalar:
    n = covariance.shape[0]
    return CHOLESKY(PERMUTE(dense(covariance), table(map(float, _coarse_to_fine(n))), n), n)


def _has_kink(family: Family) -> bool:
    return isinstance(family, LocationScale) and family.kink > 0


def _times(constant: Scalar, x: Scalar) -> Scalar:
    return x if constant == 1.0 else constant * x


def _users(wanted: Collection[Node], model: Model) -> dict[Scalar, list[Node]]:
    users: dict[Scalar, list[Node]] = {node: [] for node in wanted}
    keys = users.keys()
    for node in model.nodes if users else ():
        args = node.expressions() if type(node) is Vertex else node.args
        if not keys.isdisjoint(args):
            for arg in keys & args:
                users[arg].append(node)
    return users


class GaussianLikelihood(NamedTuple):
    """τ and h of every centred coordinate. The other arrays here have a row for each draw."""

    precision: np.ndarray
    information: np.ndarray

    def _variance(self, scale: np.ndarray) -> np.ndarray:
        return np.asarray(1 / (1 + self.precision * scale * scale))

    def coordinates(
        self, z: np.ndarray, loc: np.ndarray, scale: np.ndarray, kink: np.ndarray
    ) -> np.ndarray:
        w = self._variance(scale)
        z = 2 * z / (1 + np.sqrt(1 + 2 * kink * w * abs(z)))
        return np.asarray((z - w * scale * (self.information - self.precision * loc)) / np.sqrt(w))

    def refitted(
        self, z: np.ndarray, loc: np.ndarray, scale: np.ndarray, gradient: np.ndarray
    ) -> "GaussianLikelihood":
        """Least squares on gradient = ∂ log likelihood/∂z = scale·(h - τ·x)."""
        with np.errstate(all="ignore"):
            x, weights = loc + scale * z, scale * scale
            whole = weights.sum(axis=0)
            centre, mean_gradient = (
                (weights * x).sum(axis=0) / whole,
                (scale * gradient).sum(axis=0) / whole,
            )
            offset = x - centre
            spread = (weights * offset * offset).sum(axis=0)
            precision = -(scale * gradient * offset).sum(axis=0) / spread
            # With next to no τ, h would move x without bound when the scale is large.
            reach = 10 * np.sqrt(spread / whole) + 10 * np.sqrt(whole / len(z))
            # That is the precision with the other latents integrated out. It is low along a ridge,
            # as between effects and their intercept, and non-centring would curve the ridge. The
            # precision given the others keeps it straight, and shows in the gradient's variance.
            conditional = ((gradient - scale * mean_gradient) ** 2).sum(axis=0) / whole
            precision = np.maximum(precision, conditional)
            information = precision * centre + np.clip(
                mean_gradient, -precision * reach, precision * reach
            )
        known = np.isfinite(information)
        return GaussianLikelihood(
            np.where(known, precision, self.precision),
            np.where(known, information, self.information),
        )
