"""The design matrices of the two regressions, a predictor a column."""

import numpy as np

from harness.cases import Data


def kidiq_predictors(d: Data) -> np.ndarray:
    return np.array([d["mom_hs"], d["mom_iq"], d["mom_hs"] * d["mom_iq"]]).T


def wells_predictors(d: Data) -> np.ndarray:
    return np.array([d["dist"] / 100, d["arsenic"], d["educ"] / 4]).T
