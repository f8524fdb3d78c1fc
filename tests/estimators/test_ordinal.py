"""Ordinal, on simulated crowds and public sets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from bench.kind_crowds import levels

CROWD = levels()
VOTES, TRUTH = CROWD.votes, CROWD.truth
WORDS = ["awful", "poor", "fair", "good", "superb"]


def in_words(votes):
    return votes.assign(label=pd.Categorical.from_codes(votes["label"], WORDS, ordered=True))


@pytest.mark.parametrize("seed", range(3))
def test_harsh_raters_are_allowed_for_and_not_flagged(seed):
    crowd = levels(seed=seed)
    model = cf.Ordinal().fit(crowd.votes)
    accuracy, table = np.mean(model.labels_ == crowd.truth), model.worker_table()
    assert accuracy > 0.78
    assert model.probas_.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert table["flag"].isna().all()
    assert table["habit"].iloc[[0, -1]].tolist() == ["harsh", "lenient"]
    np.testing.assert_allclose(model.scores_, model.probas_ @ np.arange(5))


def test_a_truth_that_is_a_level_earns_sharper_labels():
    crowd = levels(between=0)
    rounded = cf.Ratings().fit(crowd.votes).scores_.round()
    assert np.mean(cf.Ordinal().fit(crowd.votes).labels_ != crowd.truth) < np.mean(
        rounded != crowd.truth
    )


def test_raters_who_keep_to_the_middle_are_named():
    votes = levels(bias=0).votes
    timid = votes["worker"] < 3
    votes.loc[timid, "label"] = votes["label"][timid].map({0: 1, 1: 2, 2: 2, 3: 2, 4: 3})
    habits = cf.Ordinal().fit(votes).worker_table()["habit"]
    assert habits.dropna().to_dict() == dict.fromkeys(range(3), "middle")


def test_samples_of_one_judge_make_labels_less_sure():
    votes = levels(1500, 8, 8, bias=0.3).votes
    shared = np.random.default_rng(0).integers(-1, 2, 1500)[votes["task"]] * (votes["worker"] < 4)
    copied = votes.assign(label=(votes["label"] + shared).clip(0, 4))
    assert cf.Ordinal().fit(copied).probas_.max(axis=1).mean() < 0.6


def test_gold_corrects_a_crowd_that_is_lenient_as_a_whole():
    truth = (TRUTH - 1).clip(0)
    model = cf.Ordinal().fit(VOTES, truth[:60])
    assert (model.labels_[:60] == truth[:60]).all()
    assert np.mean(model.labels_ == truth) > 0.7


def test_gold_does_not_displace_the_sharper_reading():
    crowd = levels(between=0)
    errors = [
        np.mean(cf.Ordinal().fit(crowd.votes, gold).labels_ != crowd.truth)
        for gold in (None, crowd.truth[:50])
    ]
    assert errors[1] < errors[0] + 0.005


def test_words_keep_their_order_through_saving_and_batches(tmp_path):
    first, later = (in_words(VOTES[VOTES["task"] // 1500 == at]) for at in (0, 1))
    model = cf.Ordinal().fit(first, {0: WORDS[TRUTH[0]]})
    assert model.probas_.columns.tolist() == WORDS
    model.save(tmp_path / "model")
    loaded, plain = cf.load(tmp_path / "model"), later.astype({"label": str})
    pd.testing.assert_frame_equal(loaded.predict_proba(plain), model.predict_proba(later))
    labels = loaded.partial_fit(plain).labels_.map(WORDS.index)
    assert np.mean(labels == TRUTH[1500:]) > 0.77
    with pytest.raises(cf.InputError, match="'meh' has no place"):
        loaded.partial_fit({"task": [-1, -1], "worker": [0, 1], "label": ["meh", "good"]})


def test_a_batch_may_bring_new_workers_and_levels():
    first = VOTES[(VOTES["task"] < 1500) & (VOTES["worker"] % 3 > 0)]
    first = first[first.groupby("task")["label"].transform("min") > 0]
    model = cf.Ordinal().fit(first).partial_fit(later := VOTES[VOTES["task"] >= 1500])
    assert np.mean(model.labels_ == TRUTH[1500:]) > 0.75
    pd.testing.assert_series_equal(model.predict_scores(later), model.scores_)


def test_levels_with_no_order_and_gold_between_levels_are_refused():
    words = in_words(VOTES).astype({"label": str})
    for source in words, cf.Votes(words):
        with pytest.raises(cf.InputError, match="no order"):
            cf.Ordinal().fit(source)
    with pytest.raises(cf.InputError, match=r"2\.5 lies between"):
        cf.Ordinal().fit(VOTES, {0: 2.0, 1: 2.5})


def test_unshared_tasks_keep_their_votes():
    votes = VOTES.drop_duplicates("task")
    with pytest.warns(cf.CrowdfastWarning, match="no two workers"):
        model = cf.Ordinal().fit(votes)
    assert model.labels_.tolist() == model.predict(votes).tolist() == votes["label"].tolist()


def test_a_runner_up_is_a_neighbour():
    table = cf.Ordinal().fit([[level] * 3 for level in [*range(5)] * 4]).task_table()
    assert (abs(table["label"] - table["runner_up"].astype(int)) == 1).all()


def test_threads_and_row_order_do_not_matter(eager_threads):
    shuffled = cf.Ordinal().fit(VOTES.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.probas_, cf.Ordinal(n_threads=1).fit(VOTES).probas_)


@pytest.mark.filterwarnings("ignore:no two workers")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.integers(1, 7)), min_size=1))
def test_any_votes_give_probabilities(rows):
    votes = pd.DataFrame(rows, columns=["task", "worker", "label"])
    model = cf.Ordinal().fit(votes, {rows[0][0]: rows[-1][2]} if len(rows) % 2 else None)
    np.testing.assert_allclose(model.probas_.sum(axis=1), 1)
    assert len(model.task_table()) and len(model.worker_table())
