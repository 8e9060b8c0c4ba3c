"""A recurrence means the same when its step is regrouped as one product and one sum."""

import numpy as np
import pytest
from density_checks import assert_coordinates_agree

STEPS = [
    "(+ m (* p (- x m)))",
    "(- (get y t) (/ (- (* x p) m) (exp p)))",
    "(+ (- x) (* 0.5 x p) (* x (get y t) 0.1))",
    "(dot [p 0.3] [x m])",
    "(* p x)",
    "(- m (* 0.1 p x x))",
    "(+ p (/ m (+ 3 (* x x))))",
    "(+ m (tanh (* p x)))",
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("has_noise", [False, True])
def test_the_density_and_its_gradient_are_those_of_the_graph(step, has_noise):
    after = f"(sample (normal {step} (exp p)))" if has_noise else step
    source = f"""(defn step [t x m p] (observe (logistic x 2) (get y t)) {after})
                 (let [m (sample (normal 0 1)) p (* 0.5 (tanh (sample (normal 0 1))))]
                   (loop 60 m step m p))"""
    y = np.random.default_rng(0).normal(size=60).round(2)
    assert_coordinates_agree(source, {"y": y}, centred=True, points=1)
