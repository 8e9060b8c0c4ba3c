"""`(cdf d x)`, as a node of a graph and as the probability that it becomes."""

from foppl.compiler.distributions.family import Distribution
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.probabilities import Tails, probability
from foppl.compiler.ir.ranges import Range, range_of

CDF = Op("cdf")


def cdf(distribution: Distribution, x: Scalar, valid: Scalar) -> Scalar:
    tails = distribution.family.tails_at(x, *distribution.args)
    return probability(*tails.only_if(valid, Tails(NAN, NAN)))


class Cdf(Node):
    """It is written out when the graph becomes a density."""

    __slots__ = ("surely_valid",)

    def __init__(self, op: Op, args: tuple[Distribution, Scalar]) -> None:
        super().__init__(op, args)
        distribution, x = args
        self.surely_valid = distribution.surely_valid()
        may_be_nan = range_of(x).doubtful if isinstance(x, Node) else x != x
        self.range = Range(0.0, 1.0, doubtful=may_be_nan or not self.surely_valid)

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        distribution, x = args
        assert isinstance(distribution, Distribution)
        return cdf(distribution, x, self.surely_valid or distribution.valid())
