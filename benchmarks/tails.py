"""The error of the 0.001 and 0.999 quantiles at default settings, over that of `--engine nuts`.

The models are conjugate normal ones, so the true quantiles are known. The error is the root mean
square over the seeds, and over both tails.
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
