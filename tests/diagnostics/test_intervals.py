"""The estimators of means and differences, on plain arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crowdfast._diagnostics.audits.intervals import UNBOUNDED, Audited

N_TASKS, N_AUDITED = 3000, 100


def audited(outcome, predictor, rng, n=N_AUDITED, **options):
    sampled = rng.permutation(len(outcome)) < n
    return Audited(np.where(sampled, outcome, np.nan), sampled, predictor[:, None], **options)


def holds(found, truth):
    (low,), (high,) = found.interval(0.95)
    return low <= truth <= high, high - low


@pytest.mark.parametrize("n_hits", [0, 3, 20, 50])
def test_with_no_prediction_the_interval_is_the_beta_posteriors(n_hits):
    outcome = np.append(np.arange(100) < n_hits, np.nan)
    weights, sampled = np.append(np.ones(100), 1e6), ~np.isnan(outcome)
    found = Audited(outcome, sampled, np.zeros((101, 1)), weights=weights).means()
    (low,), (high,) = found.interval(0.95)
    assert found.value == pytest.approx(n_hits / 100)
    beta = stats.beta(n_hits + 1, 101 - n_hits).interval(0.95)
    # The pseudo-tasks with a high prediction lie further off, which widens it a little.
    assert [low, high] == pytest.approx(beta, abs=0.015)


def test_a_large_audit_gives_the_textbook_regression_estimate():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100_000)
    each = audited(3 + 2 * x + rng.normal(size=len(x)), x, rng, 5000, bounds=UNBOUNDED)
    line = stats.linregress(x[each.sampled], each.outcome[each.sampled])
    found = each.means()
    assert found.value == pytest.approx(line.intercept + line.slope * x.mean(), abs=2e-3)
    assert found.variance == pytest.approx(1 / 5000 + 4 / 100_000, rel=0.05)


@pytest.mark.parametrize(
    ("rate", "misses", "false_alarms"), [(0.5, 0.1, 0.1), (0.03, 0.5, 0), (0.3, 0.8, 0.7)]
)
def test_rates_are_covered_however_wrong_the_predictions(rate, misses, false_alarms):
    rng, found = np.random.default_rng(1), []
    for _ in range(400):
        truth = rng.random(N_TASKS) < rate
        said = rng.random(N_TASKS) < np.where(truth, 1 - misses, false_alarms)
        found.append(holds(audited(truth * 1.0, said * 1.0, rng).means(), rate))
    covered, width = np.mean(found, axis=0)
    assert covered >= 0.925 and width < 1.25 * 2 * 1.96 * np.sqrt(rate * (1 - rate) / N_AUDITED)


def test_the_rest_is_estimated_apart_from_known_errors():
    rng, found = np.random.default_rng(2), []
    for _ in range(300):
        right = (rng.random(1000) < 0.8) * 1.0
        sampled = rng.permutation(1000) < 100
        known = sampled | ((right == 0) & (rng.random(1000) < 0.5))
        each = Audited(np.where(known, right, np.nan), sampled, np.full((1000, 1), 0.9))
        found.append(holds(each.unknown_means(), right[~known].mean())[0])
    assert np.mean(found) >= 0.925


def test_pairing_narrows_a_difference_and_still_covers():
    rng, found = np.random.default_rng(3), []
    system, prompt = np.arange(600) % 2, np.arange(600) // 2
    for _ in range(300):
        ease = rng.random(300)[prompt]
        truth = ease < np.where(system, 0.5, 0.6)
        said = (truth ^ (rng.random(600) < 0.03)) * 1.0
        each = audited(truth * 1.0, said, rng, 300, groups=system)
        found.append([*holds(each.difference(prompt), 0.1), holds(each.difference(), 0.1)[1]])
    covered, paired, unpaired = np.mean(found, axis=0)
    assert covered >= 0.925 and paired < 0.7 * unpaired


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, np.nan]), st.floats(0, 1), st.integers(0, 2)), min_size=1
    )
)
def test_any_audit_gives_ordered_ends_or_none(rows):
    outcome, x, groups = np.array(rows, float).T
    found = Audited(outcome, ~np.isnan(outcome), x[:, None], groups=groups.astype(int)).means()
    low, high = found.interval(0.9)
    assert np.array_equal(np.isnan(low), found.n_audited == 0)
    ends = np.array([0 * low, low, found.value, high, 0 * low + 1])[:, found.n_audited > 0]
    assert (np.diff(ends, axis=0) >= 0).all()
