"""Summaries and diagnostics against ArviZ and NumPy, and their printed table."""

import numpy as np
import pytest
from monte_carlo import arviz
from scipy import signal, stats

from foppl.runtime.posterior.pareto import pareto_smoothed
from foppl.runtime.posterior.summary import FIELDS, summarise_chains, summarise_weighted
from foppl.runtime.posterior.table import Summary


def autoregression(chains, draws, correlation):
    noise = np.random.default_rng(draws).standard_normal((chains, draws))
    return signal.lfilter([1], [1, -correlation], noise)


CHAINS = {
    "independent": autoregression(4, 1000, 0),
    "slow": autoregression(4, 500, 0.95),
    "antithetic": autoregression(4, 400, -0.7),
    "odd length": autoregression(3, 333, 0.5),
    "short": autoregression(2, 10, 0.3),
    # At 601 draws the 5% quantile is a draw, and rounding decides which side it falls on.
    "one chain": autoregression(1, 603, 0.6),
    "ties": np.round(autoregression(4, 301, 0.6)),
    "heavy tails": np.exp(3 * autoregression(4, 250, 0.4)),
    "apart": autoregression(4, 200, 0.2) + np.arange(4)[:, None],
    "unequal spreads": autoregression(4, 200, 0.2) * np.arange(1, 5)[:, None],
}


def row_of(chains):
    return dict(zip(FIELDS, summarise_chains(chains[None])[0], strict=True))


@pytest.mark.parametrize("name", CHAINS)
def test_the_summary_of_chains_is_that_of_arviz(name):
    chains = CHAINS[name]
    expected = {
        "mean": chains.mean(),
        "sd": chains.std(ddof=1),
        **{f"q{percent}": np.percentile(chains, percent) for percent in (2.5, 50, 97.5)},
        "mcse": np.asarray(arviz.mcse(chains, method="mean")).item(),
        "ess_bulk": arviz.ess(chains, method="bulk"),
        "ess_tail": arviz.ess(chains, method="tail"),
    }
    if len(chains) > 1:  # ArviZ has no R-hat for one chain
        expected["r_hat"] = arviz.rhat(chains)
    row = row_of(chains)
    assert {field: row[field] for field in expected} == pytest.approx(expected, rel=1e-8)


def test_chains_far_from_zero_lose_no_precision():
    near, far = row_of(CHAINS["slow"]), row_of(CHAINS["slow"] + 1e7)
    for field in ("sd", "mcse", "ess_bulk"):
        assert far[field] == pytest.approx(near[field], rel=1e-8)


def test_the_r_hat_of_one_chain_compares_its_halves():
    chain = autoregression(1, 600, 0.3) + np.linspace(0, 3, 600)
    scores = stats.norm.ppf((stats.rankdata(chain) - 3 / 8) / (600 + 1 / 4)).reshape(2, 300)
    assert row_of(chain)["r_hat"] == pytest.approx(arviz.rhat(scores, method="identity"))


def test_a_flag_has_the_bulk_size_and_r_hat_of_arviz():
    flags = (autoregression(4, 500, 0.7) > 1).astype(float)
    row = row_of(flags)
    assert row["ess_bulk"] == pytest.approx(arviz.ess(flags, method="bulk"))
    assert row["r_hat"] == pytest.approx(arviz.rhat(flags))


def test_quantities_summarised_together_do_not_affect_each_other():
    block = np.array([CHAINS["apart"], CHAINS["unequal spreads"], np.ones((4, 200))])
    alone = [summarise_chains(chains[None])[0] for chains in block]
    np.testing.assert_allclose(summarise_chains(block), alone)


def test_a_constant_is_exact_and_has_no_diagnostics():
    row = row_of(np.full((4, 100), 0.1))
    assert (row["mean"], row["sd"], row["q97.5"]) == (0.1, 0, 0.1)
    assert np.isnan([row["r_hat"], row["ess_bulk"], row["ess_tail"]]).all()


def test_chains_stuck_at_different_values_disagree():
    assert row_of(np.repeat([[0.0], [1.0]], 100, axis=1))["r_hat"] > 2


def test_nan_draws_are_left_out():
    chains = CHAINS["slow"]
    with_gaps = np.insert(chains, [0, 7, 7, 300], np.nan, axis=1)
    assert row_of(with_gaps) == pytest.approx(row_of(chains))


def test_whole_weights_count_as_repeats():
    rng = np.random.default_rng(1)
    values, counts = rng.standard_normal(200), rng.integers(0, 5, 200)
    repeated = np.repeat(values, counts)
    quantiles = np.quantile(repeated, [0.025, 0.5, 0.975], method="inverted_cdf")
    [row] = summarise_weighted(values[None], counts.astype(float))
    assert row[:5] == pytest.approx([repeated.mean(), repeated.std(), *quantiles])


def test_the_error_of_a_weighted_mean_is_its_spread_over_repeats():
    repeats = np.random.default_rng(1).standard_normal((400, 2000))
    rows = np.array([summarise_weighted(x[None], np.exp(-((x - 1) ** 2)))[0] for x in repeats])
    errors = (rows[:, 0] - 2 / 3) / rows[:, FIELDS.index("mcse")]
    assert errors.std() == pytest.approx(1, abs=5 / np.sqrt(2 * 400))


@pytest.mark.parametrize("count", [101, 1000, 4001])
@pytest.mark.parametrize("shape", [0.2, 0.7, 1.3])
def test_pareto_k_is_that_of_arviz(shape, count):
    log_ratios = shape * np.random.default_rng(count).standard_exponential(count) - 500
    weights, k = pareto_smoothed(log_ratios)
    log_weights, their_k = arviz.psislw(log_ratios)
    assert k == pytest.approx(float(their_k), rel=1e-6)
    np.testing.assert_allclose(weights, np.exp(log_weights), rtol=1e-6)


def test_there_is_no_pareto_k_for_few_or_equal_ratios():
    assert pareto_smoothed(np.arange(10.0))[1] is None
    assert pareto_smoothed(np.zeros(1000))[1] is None


def table(result, latent=None):
    """Rows from their first few fields."""
    parts = []
    for rows in (result, latent or {}):
        numbers = [[*row, *[np.nan] * (len(FIELDS) - len(row))] for row in rows.values()]
        parts += [list(rows), np.reshape(numbers, (len(rows), len(FIELDS)))]
    return Summary(*parts)


@pytest.mark.parametrize(
    ("mean", "sd", "cells"),
    [
        (7.25123, 0.91287, ["7.251", "0.913"]),
        (12345.678, 432.1, ["12346", "432"]),
        (-0.0001, 2, ["0.00", "2.00"]),
        (0.25, 0, ["0.25", "0"]),
        (1.23456e-11, 1.5e-12, ["1.23e-11", "1.50e-12"]),
        (1.23456e12, 2e10, ["1.235e+12", "2.00e+10"]),
    ],
)
def test_a_row_is_printed_as_precisely_as_its_sd_warrants(mean, sd, cells):
    assert table({"x": [mean, sd]}).text().split() == ["result", "mean", "sd", "x", *cells]


def test_columns_line_up_beside_wide_letters():
    assert table({"平均": [1, 1], "b": [10, np.nan]}).text().splitlines() == [
        "result  mean    sd",
        "平均    1.00  1.00",
        "b         10     -",
    ]


def test_a_latent_in_the_result_is_printed_once():
    text = table({"mu": [1, 1]}, {"mu": [1, 1], "tau": [2, 1]}).text()
    assert (text.count("mu"), text.count("tau")) == (1, 1)


def test_a_long_table_is_cut_short_unless_it_is_wanted_whole():
    summary = table({}, {f"z[{i}]": [i, 1] for i in range(50)})
    assert summary.text().endswith("… and 30 more")
    assert len(summary.text(whole=True).splitlines()) == 51
