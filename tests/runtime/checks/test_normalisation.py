import numpy as np
import pytest
from scipy import stats

import foppl
from foppl.runtime.checks.normalisation import refuse_unnormalised
from foppl.runtime.checks.quadrature import integrate
from foppl.runtime.jit.library import library

FAMILIES = """
(defdist bell [m s] x :log-prob (* -0.5 (pow (/ (- x m) s) 2)))
(defdist gauss [m s] x :log-prob (log-prob (normal m s) x) :draw (sample (normal m s)))
(defdist skewed [m s] x :support [0 ##Inf] :log-prob (log-prob (log-normal m s) x))
(defdist spiky [a b] x :support [0 1] :log-prob (log-prob (beta a b) x) :draw (sample (beta a b)))
(defdist wait [rate mean] x :support [0 ##Inf] :log-prob (- (log rate) (/ x mean)))
(defdist cut [m] x :support [0 ##Inf] :log-prob (log-prob (normal m 1) x))
(defdist level [] x :log-prob 0)
(def y 1)
(def m (sample (normal 0 1000))) (def s (sample (gamma 0.5 1))) (def c (sample (flip 0.5)))
"""


def check(body):
    library()
    refuse_unnormalised(foppl.compile(FAMILIES + body))


@pytest.mark.parametrize(
    "body",
    [
        "(observe (bell m 1) [1 2])",
        "(if c (observe (bell 0 1) y) (observe (bell m 1) y))",
        "(factor (log-prob (bell 0 s) 1))",
        "(observe (gauss m s) 1)",
        "(when c (observe (gauss 0 s) 1))",
        "(observe (skewed (/ m 100) (/ s 1e4)) 1)",
        "(sample (spiky s s))",
        "(observe (wait s (/ 1 s)) 1)",
        "(observe (normal (sample (level)) 1) 1)",
    ],
)
def test_a_family_that_biases_nothing_is_let_through(body):
    assert check(body) is None


@pytest.mark.parametrize(
    "body",
    [
        "(observe (bell m s) 1)",
        "(sample (bell 0 (sample (half-flat))))",
        "(sample (ordered (bell 0 s) 2))",
        "(when c (observe (bell 0 1) 1))",
        "(if c (observe (bell 0 1) y) (observe (bell 0 2) y))",
        "(if c (observe (bell 0 1) 1) (observe (normal 0 1) 1))",
        "(observe (wait s 1) 1)",
        "(observe (cut s) 1)",
    ],
)
def test_an_integral_that_moves_with_a_latent_is_refused(body):
    with pytest.raises(foppl.FopplError, match=r"(?s)not normalised.*`factor`"):
        check(body)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(1e6, 1e-3),
        stats.cauchy(-3, 1e8),
        stats.gamma(0.3, scale=1e-5),
        stats.lognorm(0.001, scale=12345),
        stats.uniform(2, 3),
        stats.laplace(0.37, 2),
    ],
)
def test_quadrature(law):
    integral = integrate(lambda x: law.logpdf(x) + 800, *law.support())
    assert integral.log == pytest.approx(800, abs=1e-4)
    assert integral.cdf == pytest.approx(law.cdf(integral.edges), abs=1e-4)


def test_an_integral_that_diverges_has_no_value():
    assert integrate(lambda x: -np.log1p(abs(x)), -np.inf, np.inf) is None
