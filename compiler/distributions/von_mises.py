"""A family of angles."""

import math

from foppl.compiler.distributions.domains import NON_NEGATIVE, REAL, Domain
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.ir.operations import cos, nearest, sin
from foppl.compiler.ir.ranges import Range
from foppl.compiler.ir.special import log_scaled_bessel


class VonMises(Family):
    """It gives angles from -π to π. Data may also run from 0 to 2π, but not be in degrees."""

    name = "von-mises"
    parameters = {"mean": REAL, "concentration": NON_NEGATIVE}
    support = Domain("an angle in radians, from -2π to 2π", Range(-math.tau, math.tau), 0.0)

    def bounds(self, mean: Scalar, concentration: Scalar) -> tuple[Scalar, Scalar]:
        return -math.pi, math.pi

    def supports(self, x: Scalar, *_: Scalar) -> Scalar:
        return self.support.holds(x)

    def log_density(self, x: Scalar, mean: Scalar, concentration: Scalar) -> Scalar:
        """sin((x - mean)/2) is expanded, so that the sines of the data are taken only once."""
        half_chord = sin(0.5 * x) * cos(0.5 * mean) - cos(0.5 * x) * sin(0.5 * mean)
        normaliser = log_scaled_bessel(concentration) + math.log(math.tau)
        return -2.0 * concentration * (half_chord * half_chord) - normaliser

    def draw(self, noise: Noise, mean: Scalar, concentration: Scalar) -> Scalar:
        angle = mean + noise.von_mises(concentration)
        return angle - math.tau * nearest(angle * (1 / math.tau))
