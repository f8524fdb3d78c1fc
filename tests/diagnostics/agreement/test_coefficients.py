"""Agreement, against published values and other packages."""

import itertools
import math

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

import crowdfast as cf
from crowdfast import effective_judges
from crowdfast._diagnostics.agreement.coefficients import (
    fleiss_kappa,
    krippendorff_alpha,
)
from crowdfast._diagnostics.agreement.cohen import cohen_kappa

LEVELS = ["nominal", "ordinal", "interval", "ratio"]
sparse_panels = arrays(
    float,
    st.tuples(st.integers(2, 12), st.integers(2, 5)),
    elements=st.sampled_from([0, 1, 2.5, 7, np.nan]),
    fill=st.nothing(),
)


@given(sparse_panels, st.sampled_from(LEVELS))
def test_alpha_matches_the_krippendorff_package(matrix, level):
    paired = matrix[np.isfinite(matrix).sum(axis=1) > 1]
    assume(len(np.unique(paired[np.isfinite(paired)])) > 1)
    expected = krippendorff.alpha(matrix.T, level_of_measurement=level)
    assert krippendorff_alpha(cf.Votes(matrix), level) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_larger_crowd_matches_the_peers_on_any_threads(n_threads, eager_threads):
    votes = cf.Votes(cf.simulate(500, 15, 6, 4).votes)
    matrix = votes.to_matrix()
    for level in LEVELS:
        expected = krippendorff.alpha(matrix.T, level_of_measurement=level)
        assert krippendorff_alpha(votes, level, n_threads=n_threads) == pytest.approx(expected)
    tallies = (matrix[..., None] == np.arange(6)).sum(axis=1)
    expected = inter_rater.fleiss_kappa(tallies)
    assert fleiss_kappa(votes, n_threads=n_threads) == pytest.approx(expected)

    pairs = cohen_kappa(votes, n_threads=n_threads)
    assert pairs.index.tolist() == list(itertools.combinations(range(15), 2))
    for (worker, other), row in pairs.iterrows():
        both = matrix[:, [worker, other]]
        both = both[np.isfinite(both).all(axis=1)].astype(int)
        table = inter_rater.to_table(both, bins=6)[0]
        expected = [len(both), table.trace() / len(both), inter_rater.cohens_kappa(table).kappa]
        assert row.tolist() == pytest.approx(expected)


def test_fleiss_kappa_weighs_tasks_equally(panel):
    # Pairs agree on 1, 1/3 and 1 of the three tasks, whose mean share of a is 5/9.
    by_chance = (5 / 9) ** 2 + (4 / 9) ** 2
    expected = (7 / 9 - by_chance) / (1 - by_chance)
    assert fleiss_kappa(panel("aa.. aab. bbbb b...")) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:::sklearn")
@given(sparse_panels, st.integers(1, 4), st.sampled_from([None, "linear", "quadratic"]))
def test_pairs_are_those_that_share_enough_tasks(matrix, least, weights):
    assume(np.isfinite(matrix).any())
    expected, matrix = {}, np.floor(matrix)
    for a, b in itertools.combinations(range(matrix.shape[1]), 2):
        both = matrix[np.isfinite(matrix[:, [a, b]]).all(axis=1)][:, [a, b]].astype(int)
        if len(both) >= least:
            kappa = cohen_kappa_score(*both.T, labels=range(8), weights=weights)
            expected[a, b] = kappa if len(np.unique(both)) > 1 else math.nan
    found = cohen_kappa(cf.Votes(matrix), least, weights=weights)
    assert found["kappa"].to_dict() == pytest.approx(expected, nan_ok=True)


def test_many_pairs_come_in_several_parts_up_to_a_limit(monkeypatch):
    votes = cf.Votes(cf.simulate(200, 60, 3, 8).votes)
    whole = cohen_kappa(votes)
    monkeypatch.setattr("crowdfast._diagnostics.agreement.cohen._ROWS_PER_CALL", 0)
    assert cohen_kappa(votes).equals(whole)
    monkeypatch.setattr("crowdfast._diagnostics.agreement.cohen.MAX_PAIRS", 100)
    with pytest.raises(cf.InputError, match="raise min_shared"):
        cohen_kappa(votes)


@pytest.mark.parametrize("weights", [None, "linear"])
def test_a_dense_panel_gives_the_same_by_either_method(monkeypatch, weights):
    votes = cf.simulate(9000, 40, 3, 36).votes
    votes = cf.Votes(pd.concat([votes, votes[:500]]), repeats="keep")
    with monkeypatch.context() as patch:
        patch.delattr("crowdfast._diagnostics.agreement.cohen._sparse_pairs")
        dense = cohen_kappa(votes, 7300, weights=weights)
    monkeypatch.setattr("crowdfast._diagnostics.agreement.cohen._WIDEST", 0)
    assert 0 < len(dense) < 780 and cohen_kappa(votes, 7300, weights=weights).equals(dense)


def test_text_labels_need_an_order():
    matrix, scale = cf.Votes(cf.simulate(50, 4, 3).votes).to_matrix(), ["low", "mid", "high"]
    words = np.array(scale)[matrix.astype(int)]
    for level in LEVELS:
        expected = krippendorff_alpha(matrix, level)
        assert krippendorff_alpha(words, level, order=scale) == pytest.approx(expected)
    with pytest.raises(cf.InputError, match="list them in order="):
        krippendorff_alpha(words, "ordinal")
    with pytest.raises(cf.InputError, match="lacks the label 'high'"):
        krippendorff_alpha(words, "ordinal", order=scale[:2])
    with pytest.raises(cf.InputError, match="level must be"):
        krippendorff_alpha(words, "circular")


@pytest.mark.parametrize("words", ["aa aa", "a. .b"])
def test_agreement_is_undefined_without_variety_or_overlap(panel, words):
    assert math.isnan(krippendorff_alpha(panel(words))) and math.isnan(fleiss_kappa(panel(words)))


def test_a_task_that_everyone_answered_is_no_burden_or_is_refused():
    crowd = cf.simulate(50, 4, 2, 3).votes
    visitors = pd.DataFrame({"task": 0, "worker": np.arange(4, 100_000), "label": 1})
    votes = cf.Votes(pd.concat([crowd, visitors]))
    assert cohen_kappa(votes).to_dict() == cohen_kappa(crowd).to_dict()
    with pytest.raises(cf.InputError, match="one task has 99,999 votes"):
        cohen_kappa(votes, 1)


def test_the_grid_gives_the_ratio_level(monkeypatch):
    rng = np.random.default_rng(0)
    matrix = np.exp(rng.normal(0, 3, (300, 1)) + rng.normal(size=(300, 3)))
    matrix[rng.random(matrix.shape) < 0.05] = 0
    votes = cf.Votes(matrix, classes=np.unique(matrix))
    exact = krippendorff_alpha(votes, "ratio")
    monkeypatch.setattr("crowdfast._diagnostics.agreement.distances._EXACT_RATIOS", 0)
    assert 0 < abs(krippendorff_alpha(votes, "ratio") - exact) < 1e-7
    with pytest.raises(cf.InputError, match="numbers from 0 up, not -1"):
        krippendorff_alpha([[-1.5, 1], [2, 2]], "ratio")


@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 1), (0, 1e300), (0, 1e-300)])
def test_the_unit_and_origin_of_a_scale_change_nothing(shift, scale):
    matrix = cf.Votes(cf.simulate(50, 4, 5).votes).to_matrix()
    moved = cf.agreement(shift + scale * matrix, "ordinal")
    pd.testing.assert_frame_equal(moved, cf.agreement(matrix), rtol=1e-5)


@pytest.mark.parametrize("measure", [fleiss_kappa, krippendorff_alpha, cohen_kappa, cf.agreement])
@pytest.mark.parametrize("totals", [5, np.arange(40) % 3 + 4])
def test_a_table_of_counts_is_not_taken_for_votes(measure, totals):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(totals, np.eye(3)[np.arange(40) % 3] * 0.94 + 0.02)
    for table in counts, counts.tolist(), pd.DataFrame(counts).rename_axis("task"):
        with pytest.raises(cf.InputError, match='layout="counts"'):
            measure(table)
    assert fleiss_kappa(cf.Votes(counts)) < 0


def test_effective_judges_is_kishs_number_for_the_errors(copied):
    wrong = cf.Votes(copied.votes).to_matrix() != copied.truth.to_numpy()[:, None]
    covariance = np.cov(wrong.T)
    pairs, deviation = np.triu_indices(7, 1), np.sqrt(covariance.diagonal())
    correlation = covariance[pairs].sum() / np.outer(deviation, deviation)[pairs].sum()
    assert effective_judges(copied.votes, copied.truth) == pytest.approx(7 / (1 + 6 * correlation))
    on_some = effective_judges(copied.votes, copied.truth[:500])
    assert on_some == pytest.approx(7 / (1 + 6 * correlation), abs=0.2)


def test_independent_judges_count_in_full_and_copies_once():
    crowd = cf.simulate(5000, 6, 3, 6)
    assert effective_judges(crowd.votes) == pytest.approx(6, abs=0.3)
    assert effective_judges(cf.MajorityVote().fit(crowd.votes)) == pytest.approx(6, abs=0.3)
    one = crowd.votes[crowd.votes["worker"] == 0]
    copies = pd.concat([one.assign(worker=name) for name in "abcd"])
    assert effective_judges(copies, crowd.truth) == pytest.approx(1)
    assert effective_judges(one, crowd.truth) == 1
