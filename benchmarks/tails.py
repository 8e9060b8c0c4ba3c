"""The error of the 0.001 and 0.999 quantiles at default settings, over that of `--engine nuts`.

The models are conjugate ones and a curved ridge, so the true quantiles are known. The error is the
root mean square over the seeds, and over both tails.
"""

import argparse

import numpy as np
from scipy import stats

import foppl
from harness.tables import Table

SHARES = (0.001, 0.999)
KNOWN_SD = "(let [mu (sample (normal 0 10))] (observe (normal mu 1) y) mu)"
UNKNOWN_SD = """(let [mu (sample (flat)) sd (sample (half-flat))]
                  (observe (normal mu sd) y) [mu sd])"""
SKEWED = """(let [rate (sample (gamma 1 1)) p (sample (beta 1 1))]
              (observe (poisson rate) 1) (observe (binomial 10 p) 10) [rate p])"""
RIDGE = """(let [x (sample (flat)) y (sample (flat))]
             (observe (normal x 1) 0) (observe (normal (- y (* 0.3 x x)) 1) 0) [x y])"""


def cases() -> dict[str, tuple[foppl.Graph, dict[str, np.ndarray]]]:
    y, precision = np.array([2.1, 0.4, 1.7]), 3.01
    truth = {"mu": stats.norm.ppf(SHARES, y.sum() / precision, precision**-0.5)}
    found = {"known sd": (foppl.compile(KNOWN_SD, {"y": y}), truth)}
    for n in (5, 10, 30, 100, 1000):
        y = np.random.default_rng(n).normal(3, 2, n)
        squares = n * y.var()
        truth = {
            "mu": stats.t.ppf(SHARES, n - 2, y.mean(), np.sqrt(squares / n / (n - 2))),
            "sd": np.sqrt(stats.invgamma.ppf(SHARES, (n - 2) / 2, scale=squares / 2)),
        }
        found[f"{n} values"] = foppl.compile(UNKNOWN_SD, {"y": y}), truth
    truth = {"rate": stats.gamma.ppf(SHARES, 2, scale=0.5), "p": stats.beta.ppf(SHARES, 11, 1)}
    found["skewed"] = foppl.compile(SKEWED), truth
    xs, ys = stats.norm.ppf(np.linspace(0, 1, 20_001)[1::2]), np.linspace(-4, 8, 601)
    below = stats.norm.cdf(ys[:, None] - 0.3 * xs**2).mean(axis=1)
    truth = {"x": stats.norm.ppf(SHARES), "y": np.interp(SHARES, below, ys)}
    found["ridge"] = foppl.compile(RIDGE), truth
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = range(parser.parse_args().seeds)
    table = Table("error over that of nuts", "model", "share by independence", "ratio")
    for label, (graph, truth) in cases().items():
        fits = {e: [foppl.infer(graph, e, seed=s, jobs=1) for s in seeds] for e in ("auto", "nuts")}
        share = np.mean(["independence" in fit.facts for fit in fits["auto"]])
        for name, quantiles in truth.items():
            auto, nuts = (
                np.sqrt(np.mean([(np.quantile(fit[name], SHARES) - quantiles) ** 2 for fit in own]))
                for own in fits.values()
            )
            table.row(f"{label}: {name}", float(share), float(auto / nuts))


if __name__ == "__main__":
    main()
