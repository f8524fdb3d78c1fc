"""MultiLabel, on simulated crowds with known truth."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from bench.kind_crowds import tickers

CROWD = tickers()
VOTES, TRUTH = CROWD.votes, CROWD.truth


def f1(probas, truth=TRUTH):
    said, truth = probas.to_numpy() > 0.5, truth.loc[probas.index, probas.columns].to_numpy()
    return 2 * np.sum(said & truth) / (said.sum() + truth.sum())


def brier(probas, truth=TRUTH):
    return np.mean((probas - truth.loc[probas.index]).to_numpy(float) ** 2)


def shares(votes):
    ticks = votes.explode("label", ignore_index=True)
    return (
        pd.crosstab(ticks["task"], ticks["label"])
        .div(votes.groupby("task").size(), axis=0)
        .fillna(0)
    )


def as_lists(truth):
    return truth.apply(lambda row: [*row.index[row]], axis=1)


@pytest.mark.parametrize(
    "sizes", [(1000, 30, 5, 8), (1000, 30, 5, 300), (2000, 30, 2, 8), (1000, 600, 3, 8)]
)
def test_it_beats_the_majority(sizes):
    crowd = tickers(*sizes)
    model, voted = cf.MultiLabel().fit(crowd.votes), shares(crowd.votes)
    assert f1(model.probas_, crowd.truth) > f1(voted, crowd.truth)
    assert brier(model.probas_, crowd.truth) < brier(voted, crowd.truth) or sizes[2] == 2
    assert model.labels_.tolist() == as_lists(model.probas_ > 0.5).tolist()
    sure = np.maximum(model.probas_, 1 - model.probas_).min(axis=1)
    np.testing.assert_allclose(model.task_table()["confidence"], sure, atol=0.01)
    assert model.worker_table()["flag"].isna().all()
    assert np.all(np.diff(model.loss_history_) >= 0)


def test_workers_are_recovered_and_spammers_flagged():
    votes, rng = VOTES.copy(), np.random.default_rng(1)
    habits = {0: list, 1: lambda: [*TRUTH], 2: lambda: [*rng.choice(TRUTH.columns, 2)]}
    votes["label"] = [habits[w]() if w < 3 else own for _, w, own in votes.to_numpy()]
    table = cf.MultiLabel().fit(votes).worker_table()
    assert table["flag"].dropna().to_dict() == dict.fromkeys(range(3), "spammer")
    np.testing.assert_allclose(table["recall"][3:], CROWD.workers["recall"][3:], atol=0.12)


def test_order_form_and_threads_do_not_matter(eager_threads):
    expected = cf.MultiLabel(n_threads=1).fit(VOTES).probas_
    other = VOTES.sample(frac=1, random_state=0)
    for form in set, lambda own: own[::-1] * 2:
        found = cf.MultiLabel().fit(other.assign(label=other["label"].map(form))).probas_
        pd.testing.assert_frame_equal(found, expected)


def test_an_empty_set_is_an_answer_and_none_is_not():
    labels = [["a"], [], [], ["a"], None, None, None, None, None, ["a"], ["a"], ["a"]]
    votes = pd.DataFrame({"task": np.arange(12) // 3, "worker": np.arange(12) % 3, "label": labels})
    table = cf.MultiLabel().fit(votes).task_table()
    assert table["label"].tolist() == [[], ["a"], None, ["a"]]
    assert table["n_votes"].tolist() == [3, 1, 0, 3]


def test_random_gold_sharpens_and_is_kept():
    gold, others = TRUTH[:100], slice(100, None)
    model = cf.MultiLabel().fit(VOTES, as_lists(gold))
    assert model.labels_[:100].tolist() == as_lists(gold).tolist()
    assert brier(model.probas_[others]) < 0.9 * brier(cf.MultiLabel().fit(VOTES).probas_[others])
    pd.testing.assert_frame_equal(cf.MultiLabel().fit(VOTES, gold).probas_, model.probas_)


def test_gold_may_judge_some_options_and_bring_new_ones():
    gold = pd.DataFrame({"o1": [True, None], "new": [True, False]})
    model, plain = cf.MultiLabel().fit(VOTES, gold), cf.MultiLabel().fit(VOTES)
    assert {"o1", "new"} <= {*model.labels_[0]}
    assert model.probas_.loc[1, "o1"] == pytest.approx(plain.probas_.loc[1, "o1"], abs=0.1)
    assert model.option_table().query("label == 'new'")["n_ticks"].tolist() == [0]


def test_gold_in_which_nothing_is_present():
    assert cf.MultiLabel().fit(VOTES, {0: [], 1: []}).labels_[:2].tolist() == [[], []]


def test_chosen_gold_corrects_nothing_else():
    gold = TRUTH[TRUTH.sum(axis=1) >= 3]
    model, plain = cf.MultiLabel().fit(VOTES, gold), cf.MultiLabel().fit(VOTES)
    pd.testing.assert_frame_equal(model.probas_.drop(gold.index), plain.probas_.drop(gold.index))
    assert "not taken as a random sample" in str(model)


def test_batches_bring_workers_and_options_and_keep_their_gold(tmp_path):
    first = VOTES[(VOTES["task"] < 500) & (VOTES["worker"] > 3)]
    first = first.assign(label=[[k for k in own if k != "o0"] for own in first["label"]])
    cf.MultiLabel().fit(first, TRUTH[:100].drop(columns="o0")).save(tmp_path / "model")
    model, later = cf.load(tmp_path / "model"), VOTES[VOTES["task"] >= 500]
    with pytest.raises(cf.InputError, match="'o0' is not among"):
        model.predict(later)
    probas, whole = model.partial_fit(later).probas_, cf.MultiLabel().fit(VOTES).probas_[500:]
    assert f1(probas) > f1(whole) - 0.01
    assert brier(probas) < brier(whole)
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(cf.load(tmp_path / "model").predict_proba(later), probas)
    with pytest.raises(cf.InputError, match="absorbed"):
        model.partial_fit(later)


def test_unshared_tasks_keep_their_votes():
    votes = VOTES.drop_duplicates("task")
    with pytest.warns(cf.CrowdfastWarning, match="no two workers"):
        assert cf.MultiLabel().fit(votes).labels_.tolist() == votes["label"].map(sorted).tolist()


def test_lists_in_text_are_read_and_joined_options_are_not_guessed():
    expected = cf.MultiLabel().fit(VOTES).probas_
    for spell in str, json.dumps:
        votes = VOTES.assign(label=VOTES["label"].map(spell))
        pd.testing.assert_frame_equal(cf.aggregate(votes).probas_, expected)
    with pytest.raises(cf.InputError, match="split="):
        cf.MultiLabel().fit(VOTES.assign(label=VOTES["label"].map("|".join)))


def test_gold_is_split_as_the_votes_are():
    votes = VOTES.assign(label=VOTES["label"].map("|".join))
    assert cf.aggregate(votes, {0: "o2|o1"}, split="|").labels_[0] == ["o1", "o2"]


def test_single_answers_are_refused():
    with pytest.raises(cf.InputError, match="single answers"):
        cf.MultiLabel().fit(cf.Votes([["a", "b"]]))


@pytest.mark.filterwarnings("ignore:no two workers")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.sets(st.sampled_from("abc")))))
def test_any_answers_give_probabilities(rows):
    votes = pd.DataFrame([*rows, (0, 0, {"a"})], columns=["task", "worker", "label"])
    model = cf.MultiLabel().fit(votes)
    assert ((model.probas_ >= 0) & (model.probas_ <= 1)).all(axis=None)
    assert len(model.task_table()) and str(model).startswith("MultiLabel")
