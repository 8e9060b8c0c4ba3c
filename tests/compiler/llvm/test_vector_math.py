"""The arithmetic forms of `exp`, `log` and their kin, as a vectorised loop runs them."""

import sys

import mpmath
import numpy as np
import pytest
from density_checks import new_task
from native_targets import TARGETS, compiling_for

from foppl.compiler.ir import operations as ops
from foppl.compiler.passes.coordinates import new_inputs
from foppl.runtime.jit.kernel import Kernel

ROWS = 64  # a whole number of vectors, so that no row is left to the C library
FUNCTIONS = {
    "exp": (ops.exp, np.exp, mpmath.exp),
    "expm1": (ops.expm1, np.expm1, mpmath.expm1),
    "log": (ops.LOG, np.log, mpmath.log),
    "log1p": (ops.log1p, np.log1p, mpmath.log1p),
    "tanh": (ops.tanh, np.tanh, mpmath.tanh),
    "exp of a negative": (
        lambda x: ops.exp(-ops.absolute(x)),
        lambda x: np.exp(-abs(x)),
        lambda x: mpmath.exp(-abs(x)),
    ),
}
EDGES = [0, 5e-324, 1e-310, sys.float_info.min, 1e-17, 0.5**0.5, 1, 2**0.5, 37.5, 40, 708.4]
EDGES += [709.782712893384, 710, 745.1332191019411, 746, 1e17, sys.float_info.max, np.inf, np.nan]


def natively(function, xs):
    inputs = new_inputs(ROWS)
    kernel = Kernel(inputs, outputs=list(map(function, inputs)))
    points = np.resize(xs, (len(xs) // ROWS + 1, ROWS))
    return kernel.evaluate(new_task(), points).outputs.ravel()[: len(xs)]


def arguments(count):
    rng = np.random.default_rng(0)
    with np.errstate(over="ignore"):
        edges = [np.nextafter(EDGES, towards) for towards in (-np.inf, EDGES, np.inf)]
    sizes = [
        rng.uniform(0, 750, count),
        rng.uniform(0, 3, count),
        10 ** rng.uniform(-323, 308, count),
    ]
    positive = np.concatenate([*edges, *sizes, 1 + rng.normal(0, 1e-6, count)])
    return np.concatenate([positive, -positive])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_four_units_in_the_last_place(name, target, count=150):
    function, plain, exact = FUNCTIONS[name]
    xs = arguments(count)
    with compiling_for(target), np.errstate(all="ignore"):
        found, wanted = natively(function, xs), plain(xs)
    special = ~np.isfinite(wanted) | (wanted == 0) | (abs(xs) > 1e300)
    assert np.array_equal(found[wanted == 0], wanted[wanted == 0])
    assert np.array_equal(np.signbit(found[xs == 0]), np.signbit(wanted[xs == 0]))
    np.testing.assert_allclose(found[special], wanted[special], rtol=1e-15, atol=0)
    with mpmath.workprec(80):
        wanted = np.array([float(exact(mpmath.mpf(x))) for x in xs[~special].tolist()])
    assert (abs(found[~special] - wanted) <= 4 * np.spacing(abs(wanted))).all()
