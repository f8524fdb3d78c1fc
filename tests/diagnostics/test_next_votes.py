"""The task table, the next votes, and how many votes a task needs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crowdfast as cf
from bench.replay import Replay, by_suggestion

CALIBRATED = [cf.Consensus, cf.DawidSkene, cf.MajorityVote]  # the last by a second opinion


def test_the_task_table_names_the_runner_up(panel):
    table = cf.MajorityVote().fit(panel("aaab ccba bbbb aabb")).task_table()
    assert table.columns[:3].tolist() == ["label", "confidence", "n_votes"]
    assert table["runner_up"].dropna().to_dict() == {0: "b", 1: "a", 3: "b"}
    assert table["runner_up_confidence"].tolist() == [0.25, 0.25, 0, 0.5]


def test_the_runner_up_is_the_second_likeliest_class(model):
    fitted = model().fit(cf.simulate(300, 10, 5, 3).votes)
    table, ordered = fitted.task_table(), np.sort(fitted.probas_, axis=1)
    assert table[["runner_up_confidence", "confidence"]].to_numpy() == pytest.approx(
        ordered[:, -2:]
    )
    assert (table["runner_up"] != table["label"]).all()


def test_editing_the_task_table_leaves_the_model_alone(panel):
    fitted = cf.aggregate(panel("aaa bbb aab"))
    before, edited = fitted.task_table().copy(), fitted.task_table()
    edited.loc[0, ["label", "confidence", "n_votes", "tie"]] = ["b", 0.0, 9, True]
    assert fitted.task_table().equals(before)


@pytest.mark.parametrize(("n_classes", "slack"), [(2, 1e-9), (5, 1e-9), (30, 0.01)])
def test_gains_match_trying_every_answer(n_classes, slack, eager_threads):
    votes = cf.simulate(600, 8, n_classes, 3, accuracy=0.7).votes
    fitted = cf.Consensus(n_threads=3).fit(votes)
    now, wanted = fitted.probas_.to_numpy(), fitted.next_votes(600, workers="somebody new")
    confusion = np.eye(n_classes) + 1 / n_classes
    np.add.at(confusion, votes["label"], now[votes["task"]])
    joint = now[:, None, :] * confusion / confusion.sum(axis=0)  # tasks × answers × classes
    gain = (joint**2 / joint.sum(axis=2, keepdims=True)).sum(axis=(1, 2)) - (now**2).sum(axis=1)
    corrected = joint.max(axis=2).sum(axis=1) - now.max(axis=1)
    correlation = (3 / cf.effective_judges(fitted) - 1) / 2
    novelty = 4 / (1 + 3 * correlation) - 3 / (1 + 2 * correlation)
    gain, corrected = novelty * gain, novelty * corrected
    accuracy = fitted.expected_accuracy() + corrected[wanted.index].cumsum() / 600
    assert wanted["gain"].is_monotonic_decreasing and len(wanted) == 600
    assert wanted["gain"].to_numpy() == pytest.approx(gain[wanted.index], abs=slack)
    assert wanted["expected_accuracy"].to_numpy() == pytest.approx(accuracy, abs=slack)
    assert fitted.next_votes(40, workers="somebody new").equals(wanted[:40])


@pytest.mark.parametrize(("worker", "accuracy"), [(0, 0.99), (1, 0.68)])
def test_a_vote_is_worth_what_its_worker_is(worker, accuracy):
    crowd = cf.simulate(20_000, 6, 2, 3, accuracy=[0.99, 0.68, 0.8, 0.8, 0.8, 0.8])
    unvoted = pd.DataFrame({"task": [-1], "worker": 0, "label": None})
    fitted = cf.DawidSkene().fit(pd.concat([crowd.votes, unvoted]), crowd.truth)
    # From even odds, the true class ends at `accuracy` that often, and otherwise at 1 less that.
    expected = accuracy**2 + (1 - accuracy) ** 2 - 0.5
    assert fitted.next_votes(workers=worker)["gain"].tolist() == pytest.approx([expected], abs=0.01)


def test_the_best_worker_who_is_new_to_a_task_is_suggested(model, mixed):
    wanted = model().fit(mixed.votes).next_votes(200).reset_index()
    assert len(wanted) == 200
    assert wanted.astype({"worker": int}).merge(mixed.votes, on=["task", "worker"]).empty
    assert wanted["worker"].value_counts().idxmax() in (10, 11)
    assert wanted["confidence"].mean() < 0.9


def test_suggestions_keep_to_the_workers_and_load_given(mixed):
    fitted = cf.aggregate(mixed.votes)
    wanted = fitted.next_votes(100, workers=[0, 1, 3, 9], per_worker=20)["worker"]
    assert wanted.astype(int).value_counts().to_dict() == {3: 20, 9: 20}
    assert fitted.next_votes(3, workers=[]).empty
    spread = fitted.next_votes(100, per_worker=15)["worker"]
    assert spread.count() == 100 and spread.value_counts().max() == 15


def test_a_table_says_who_may_take_each_task(mixed):
    fitted, by_task = cf.aggregate(mixed.votes), mixed.votes.groupby("task")["worker"].agg(set)
    allowed = pd.DataFrame(
        [(task, worker) for task in range(-5, 200) for worker in (0, 2, 2 + task % 2 * 9)],
        columns=["task", "worker"],
    )
    best = {task: {2, 2 + task % 2 * 9} - by_task[task] for task in range(200)}
    wanted = fitted.next_votes(1000, workers=allowed)["worker"]
    assert wanted.to_dict() == {task: max(free) for task, free in best.items() if free}
    assert fitted.next_votes(1000, workers=allowed, per_worker=3).shape[0] == 6


def test_nobody_is_suggested_where_all_have_voted(panel):
    wanted = cf.aggregate(panel("aaa bbb aaa bbb aab")).next_votes(1)
    assert wanted.index.tolist() == [4] and wanted["worker"].isna().all()


def test_split_and_unvoted_tasks_come_first_and_gold_never(model, panel):
    fitted = model().fit(panel("aaa bbb " * 10 + "ab. ... a.."), true_labels={22: "a"})
    wanted = fitted.next_votes(100).index
    assert set(wanted[:2]) == {20, 21} and 22 not in wanted


def test_a_task_that_divides_everyone_does_not_take_every_vote():
    rng = np.random.default_rng(0)
    votes = (rng.random((600, 40)) < rng.beta(0.7, 0.7, (600, 1))).astype(float)
    votes[:, 10:], votes[0], votes[1] = np.nan, [0, 1] * 20, [1] + [np.nan] * 39
    wanted = cf.Consensus().fit(votes).next_votes(600, workers="anybody")
    assert wanted.loc[0, "confidence"] < wanted.loc[1, "confidence"]
    assert wanted.loc[0, "gain"] < wanted.loc[1, "gain"] / 10


def test_the_list_ends_where_the_low_end_meets_the_target(mixed):
    fitted = cf.aggregate(mixed.votes)
    now, low, _ = fitted.label_accuracy()
    path = fitted.next_votes(1000, target=low + 0.005)["expected_accuracy"]
    assert path.iloc[-2] < now + 0.005 <= path.iloc[-1]
    assert fitted.next_votes(1000, target=low).empty and fitted.next_votes(0).empty
    assert not fitted.next_votes(target=now).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -1}, "budget must be"),
        ({"budget": 2.5}, "budget must be"),
        ({"target": 95}, "target must be"),
        ({"per_worker": 0}, "per_worker must be"),
        ({"workers": pd.DataFrame({"id": [1]})}, "columns task and worker"),
        ({"workers": pd.DataFrame({"task": ["x"], "worker": 1})}, "none of the tasks"),
    ],
)
def test_bad_settings_are_named(mixed, options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.aggregate(mixed.votes).next_votes(**options)


@pytest.mark.parametrize("model", CALIBRATED)
def test_expected_accuracy_is_near_the_true_one(model, mixed):
    fitted = model().fit(mixed.votes)
    assert fitted.expected_accuracy() == pytest.approx(
        (fitted.labels_ == mixed.truth).mean(), abs=0.025
    )


@pytest.mark.parametrize("model", CALIBRATED)
def test_accuracy_by_votes_is_the_binomial_for_equal_workers(model):
    fitted = model().fit(cf.simulate(6000, 10, 2, 5, accuracy=0.75).votes)
    odd = np.arange(1, 30, 2)
    majority = stats.binom.sf(odd // 2, odd, 0.75)  # first over 95% at 9 votes
    assert fitted.accuracy_by_votes()[odd].to_numpy() == pytest.approx(majority, abs=0.02)
    assert 8 <= fitted.votes_needed(0.95) <= 11


def test_a_fixed_panel_is_predicted_at_its_own_size():
    crowd = cf.simulate(5000, 3, accuracy=[0.92, 0.65, 0.65])
    assert cf.aggregate(crowd.votes, crowd.truth).accuracy_by_votes()[3] == pytest.approx(
        0.92, abs=0.01
    )


def test_tasks_that_mislead_everyone_put_a_target_out_of_reach():
    crowd = cf.simulate(3000, 20, 2, 9, accuracy=0.9)
    truth = crowd.truth.where(crowd.truth.index % 5 > 0, 1 - crowd.truth)
    fitted = cf.aggregate(crowd.votes, truth)
    assert fitted.accuracy_by_votes()[9] == pytest.approx(0.8, abs=0.02)
    assert fitted.votes_needed(0.95) is None


def test_following_the_advice_reaches_the_target_cheaply():
    crowd = cf.simulate(2000, 25, 2, 25, accuracy=np.linspace(0.65, 0.8, 25))
    answers = crowd.votes.set_index(["task", "worker"])
    shown = crowd.votes.groupby("task").head(3)
    gold = crowd.truth[cf.aggregate(shown).audit(200).index]
    while len(wanted := (fitted := cf.aggregate(shown, gold)).next_votes(700, target=0.92)):
        asked = list(zip(wanted.index, wanted["worker"], strict=True))
        shown = pd.concat([shown, answers.loc[asked].reset_index()])
    assert (fitted.labels_ == crowd.truth).mean() > 0.92 and len(shown) < 8 * 2000


def test_one_class_needs_nothing_more(panel):
    fitted = cf.aggregate(panel("aa aa"))
    assert fitted.next_votes().empty and fitted.votes_needed() == 1
    assert pd.isna(fitted.task_table()["runner_up"]).all()


def test_chosen_votes_match_equal_ones_with_40_percent_fewer(monkeypatch):
    monkeypatch.setattr("bench.replay.BATCH", 0.5)
    crowd = cf.simulate(1000, 30, 2, 20, accuracy=np.linspace(0.6, 0.85, 30))
    replay = Replay(crowd.votes, crowd.truth, seed=0)
    n_votes, accuracy = replay.equal(9)
    assert replay.adaptive(by_suggestion, [round(0.6 * n_votes)])[0] >= accuracy - 0.01
