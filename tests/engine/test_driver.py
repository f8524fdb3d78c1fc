import math
from typing import NamedTuple

import numpy as np
import pytest

import crowdfast as cf
from crowdfast._engine.driver import Stopping, maximise


@pytest.fixture(scope="module")
def weak():
    return cf.Votes(cf.simulate(20_000, 6, 2, 3, accuracy=np.linspace(0.54, 0.68, 6), seed=1).votes)


class State(NamedTuple):
    x: np.ndarray


def climb_parabola(rate, **settings):
    """Maximise -x² by steps that multiply x by `rate`."""

    def step(state):
        return -float(state.x @ state.x), State(rate * state.x)

    return maximise(step, State(np.ones(3)), positive=(), size=1, stopping=Stopping(**settings))


def test_acceleration_reaches_the_same_optimum_far_sooner(weak):
    plain = cf.DawidSkene(50_000, 1e-12, accelerate=False).fit(weak)
    fast = cf.DawidSkene(tol=1e-12).fit(weak)
    assert fast.loss_history_[-1] == pytest.approx(plain.loss_history_[-1], abs=1e-9)
    assert fast.n_iter_ * 10 < plain.n_iter_


@pytest.mark.parametrize("model", [cf.DawidSkene, cf.OneCoinDawidSkene])
def test_plain_em_raises_the_objective_at_every_step(model, weak):
    assert np.diff(model(30, -math.inf, accelerate=False).fit(weak).loss_history_).min() > 0


def test_the_history_ends_at_the_objective_of_the_result(weak):
    model = cf.DawidSkene(smoothing=0).fit(weak)
    assert model.loss_history_[-1] * len(weak) == pytest.approx(model.log_likelihood_, rel=1e-10)


def test_a_linear_rate_is_extrapolated():
    run = climb_parabola(0.999, tol=1e-12)
    assert run.converged
    assert len(run.history) < 30
    assert run.best.objective > -1e-12


def test_steps_that_overshoot_are_halved():
    run = climb_parabola(-6.0, accelerate=False)
    assert run.converged
    assert run.best.objective > -1e-7


def test_the_stop_rule_does_not_depend_on_size():
    matrix = cf.Votes(cf.simulate(300, 5, seed=2).votes).to_matrix()
    fits = [cf.DawidSkene(smoothing=0).fit(np.tile(matrix, (n, 1))) for n in (1, 64)]
    assert fits[0].n_iter_ == fits[1].n_iter_


def test_the_cap_warns_at_the_callers_line_and_is_not_convergence(weak):
    with pytest.warns(cf.ConvergenceWarning, match="after 5 iterations") as caught:
        model = cf.DawidSkene(5).fit(weak)
    assert (model.converged_, model.n_iter_) == (False, 5)
    assert caught[0].filename == __file__


def test_a_warm_start_on_further_votes_needs_fewer_passes(weak):
    votes = weak.to_frame()
    cold = cf.DawidSkene(smoothing=0, accelerate=False).fit(votes)
    warm = cf.DawidSkene(smoothing=0, accelerate=False, warm_start=True).fit(votes[100:]).fit(votes)
    assert warm.n_iter_ < cold.n_iter_ / 2
    assert warm.loss_history_[-1] == pytest.approx(cold.loss_history_[-1], abs=1e-6)


def test_only_long_fits_show_progress(weak, monkeypatch, capsys):
    cf.DawidSkene().fit(weak)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("crowdfast._utils.progress._QUIET_SECONDS", 0)
    cf.DawidSkene().fit(weak)
    assert "iteration 1," in capsys.readouterr().err


@pytest.mark.parametrize(
    "setting",
    [{"n_iter": -1}, {"n_iter": 2.5}, {"tol": math.nan}, {"smoothing": -1}, {"n_threads": 0}],
)
def test_bad_settings_are_named(setting, weak):
    with pytest.raises(cf.InputError, match=next(iter(setting))):
        cf.DawidSkene(**setting).fit(weak)
