"""Ctrl-C loses none of the draws that the chains have in common."""

import threading

import numpy as np
import pytest
from click.testing import CliRunner

import foppl
from foppl.cli import app
from foppl.runtime.driver import Driver
from foppl.runtime.posterior.draws import largest_block
from foppl.runtime.settings import Settings

SOURCE = "(let [m (sample (normal 5 2)) z (sample (poisson 3))] m)"


@pytest.fixture
def impatient(monkeypatch):
    """Presses Ctrl-C once a chain has made some thousands of draws."""

    def watch(driver):
        is_fit = driver.settings.draws == 5_000_000  # saving runs a driver too
        if is_fit and any(task.control.done > 9000 for task in driver._shown[0]):
            raise KeyboardInterrupt

    monkeypatch.setattr(Driver, "_show_progress", watch)


@pytest.mark.parametrize("engine", ["nuts", "gibbs", "lw", "trace-lw", "trace-mh"])
def test_the_draws_so_far_are_saved(impatient, engine, tmp_path):
    path = tmp_path / "fit.nc"
    options = ["--engine", engine, "--draws", "5000000", "--seed", "1", "-o", str(path)]
    (model := tmp_path / "model.foppl").write_text(SOURCE)
    ran = CliRunner().invoke(app, ["infer", str(model), *options])
    assert ran.exit_code == 130
    assert "interrupted" in ran.stderr
    draws = foppl.load_posterior(path)["m"]
    assert 8000 <= draws.size < (1 if "lw" in engine else 4) * 5_000_000
    assert (draws.mean(), draws.std()) == pytest.approx((5, 2), abs=0.2)
    assert (draws != 0).all()


@pytest.mark.parametrize("suffix", [".nc", ".csv"])
def test_a_whole_fit_is_kept_and_so_are_the_draws(impatient, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.foppl").write_text(SOURCE)
    path = tmp_path / f"fit{suffix}"
    foppl.save(foppl.infer(foppl.compile(SOURCE), draws=20, warmup=20, seed=1), path)
    whole = path.read_bytes()
    command = f"infer model.foppl --draws 5000000 --force -o {path.name}"
    ran = CliRunner().invoke(app, command.split())
    assert f"saved in fit-interrupted{suffix}; {path.name} is as it was" in ran.stderr
    with pytest.raises(KeyboardInterrupt) as stopped:
        foppl.infer(foppl.compile(SOURCE), draws=5_000_000, seed=1)
    with pytest.warns(UserWarning, match="fit-interrupted-2"):
        foppl.save(stopped.value.posterior, path)
    assert path.read_bytes() == whole
    for name in ("fit-interrupted", "fit-interrupted-2"):
        assert path.with_stem(name).stat().st_size > len(whole)


def test_python_gets_them_with_the_interrupt(impatient):
    with pytest.raises(KeyboardInterrupt) as stopped:
        foppl.infer(foppl.compile(SOURCE), draws=5_000_000, seed=1)
    assert "interrupted" in stopped.value.posterior.warnings[0]


def test_work_that_has_no_draws_yet_is_not_waited_for(monkeypatch):
    def press(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Driver, "_show_progress", press)
    released, ended = threading.Event(), threading.Event()
    with pytest.raises(KeyboardInterrupt):
        Driver(Settings()).supervise(lambda: (released.wait(60), ended.set()))
    assert not ended.is_set()
    released.set()


@pytest.mark.parametrize(
    ("lengths", "chains", "count"),
    [([9, 9, 3, 2], [0, 1], 9), ([7, 9, 0, 6], [0, 1, 3], 6), ([0, 4, 0, 0], [1], 4)],
)
def test_the_largest_block_is_kept(lengths, chains, count):
    table = np.arange(36).reshape(4, 9, 1)
    np.testing.assert_array_equal(largest_block(table, np.array(lengths)), table[chains, :count])
