"""What Consensus promises its users."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdfast as cf
from bench.accuracy import score
from crowdfast import Consensus


def spelled(text):
    """Each word is a task, each character a worker's answer, and `.` is no vote."""
    rows = [
        (task, worker, label)
        for task, word in enumerate(text.split())
        for worker, label in enumerate(word)
        if label != "."
    ]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def scores(model, crowd):
    return score(model.fit_predict_proba(crowd.votes), crowd.truth)


def with_hard_tasks(seed=0):
    """Workers who are right about what they see, on tasks that often look like the other class."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=4000)
    misleading = rng.beta(0.3, 1.5, (4000, 1)) * 0.8 + rng.uniform(0, 0.1, 9)
    return truth[:, None] ^ (rng.random(misleading.shape) < misleading), pd.Series(truth)


def rule_panel(precisions, coverage=0.25, n_tasks=4000, seed=0):
    rng = np.random.default_rng(seed)
    truth, says = rng.integers(2, size=n_tasks), np.arange(len(precisions)) % 2
    rate = 2 * coverage * np.where(truth[:, None] == says, precisions, 1 - np.array(precisions))
    task, worker = np.nonzero(rng.random(rate.shape) < rate)
    return pd.DataFrame({"task": task, "worker": worker, "label": says[worker]}), pd.Series(truth)


def test_workers_who_met_one_class_are_believed():
    assert "".join(Consensus().fit_predict(spelled("aaa... " * 4 + "bbb... ...bbb"))) == "aaaabb"


@pytest.mark.parametrize("new", ["aab", "...aab"])
def test_predicts_for_known_and_unseen_workers(new):
    model = Consensus().fit(spelled("aaa aab bbb bab aaa bbb"))
    assert model.predict(spelled(new)).tolist() == ["a"]


def test_partial_fit_keeps_what_gold_showed():
    crowd = cf.simulate(20_000, 3, accuracy=[0.9, 0.55, 0.55])
    letters = dict(enumerate("ab"))
    model = Consensus().fit(
        crowd.votes.assign(label=crowd.votes.label.map(letters)), crowd.truth.map(letters)
    )
    model.partial_fit(spelled("aaa aaa aaa bbb bbb bbb abb baa"))
    expected = 0.9 * 0.45**2 / (0.9 * 0.45**2 + 0.1 * 0.55**2)
    assert model.probas_.loc[6, "a"] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("rate", [1.0, 0.7])
def test_copies_are_discounted_and_named(n_classes, rate):
    accuracy, leaders = [0.85] * 3 + [0.65] * 4, {4: 3, 5: 3, 6: 3}
    crowd = cf.simulate(1000, 7, n_classes, 7, accuracy=accuracy, leaders=leaders, copy_rate=rate)
    model = Consensus()
    found = scores(model, crowd)
    without = cf.DawidSkene().fit_predict_proba(crowd.votes[crowd.votes.worker < 4])
    assert found.accuracy > score(without, crowd.truth).accuracy - 0.01
    assert found.ece < 0.06
    assert len(model.leaders_) == 3
    assert {*model.leaders_, *model.leaders_.index} == {3, 4, 5, 6}
    assert model.copy_rates_.to_numpy() == pytest.approx(rate, abs=0.08)
    pd.testing.assert_frame_equal(model.predict_proba(crowd.votes), model.probas_)


def test_many_votes_do_not_underflow():
    crowd = cf.simulate(60, 1500, 2, 1500, accuracy=0.65)
    model = Consensus().fit(crowd.votes)
    assert (model.labels_ == crowd.truth).all()
    assert model.errors_.xs(1, level="label")[1].mean() == pytest.approx(0.65, abs=0.02)


def test_five_right_answers_count_for_a_worker_but_prove_little():
    crowd = cf.simulate(500, 10, accuracy=0.8)
    newcomer = crowd.truth[:5].reset_index().assign(worker=10)
    assert 0.8 < Consensus().fit(pd.concat([crowd.votes, newcomer])).skills_[10] < 0.95


def test_twenty_agreeing_votes_say_more_than_two():
    model = Consensus().fit(cf.simulate(1000, 20, accuracy=0.75).votes)
    new = spelled("11 " + "1" * 20).astype({"label": int})
    two, twenty = model.predict_proba(new)[0]
    assert two == pytest.approx(0.1, abs=0.03)
    assert twenty < 1e-3


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("n_workers", "n_votes"), [(8, 5), (100, 5), (100, 9), (5000, 5)])
def test_calibrated_on_independent_workers(n_classes, n_workers, n_votes):
    crowd, model = cf.simulate(10_000, n_workers, n_classes, n_votes), Consensus()
    found = scores(model, crowd)
    assert found.confidence == pytest.approx(found.accuracy, abs=0.04)
    assert found.accuracy > scores(cf.DawidSkene(), crowd).accuracy - 0.005
    assert model.correlation_ < 0.02
    assert model.leaders_.empty
    assert model.rules_.empty


def test_pools_as_far_as_workers_are_alike():
    alike = cf.simulate(3000, 40, 5, accuracy=np.linspace(0.4, 0.9, 40))
    rng = np.random.default_rng(0)
    confusion = 0.4 * np.eye(5) + 0.6 * rng.dirichlet(np.full(5, 0.3), (40, 5))
    unalike = cf.simulate(3000, 40, 5, confusion=confusion)
    assert Consensus().fit(alike.votes).pooling_ > 50
    model = Consensus()
    assert scores(model, unalike).accuracy > scores(cf.DawidSkene(), unalike).accuracy - 0.01
    assert model.pooling_ < 20


def test_turns_adversaries_around():
    crowd = cf.simulate(2000, 8, accuracy=[0.8] * 6 + [0.1] * 2)
    model = Consensus()
    assert scores(model, crowd).accuracy > scores(cf.DawidSkene(), crowd).accuracy - 0.005
    assert model.skills_[[6, 7]].tolist() == pytest.approx([0.1, 0.1], abs=0.03)


def test_allows_for_tasks_that_are_hard_for_everyone():
    votes, truth = with_hard_tasks()
    found, plain = (
        score(m.fit_predict_proba(votes), truth) for m in (Consensus(), cf.DawidSkene())
    )
    assert found.ece < 0.6 * plain.ece
    assert found.log_loss < 0.7 * plain.log_loss


def test_gold_reveals_errors_that_votes_cannot():
    crowd, rng = cf.simulate(6000, 30, 2, 7, accuracy=0.85), np.random.default_rng(1)
    truth = (crowd.truth + (rng.random(6000) < 0.15)) % 2  # on these tasks everyone is fooled
    blind = score(Consensus().fit_predict_proba(crowd.votes), truth[300:])
    model = Consensus().fit(crowd.votes, truth[:300])
    assert score(model.probas_, truth[300:]).ece < 0.06 < 0.12 < blind.ece
    assert (model.probas_.to_numpy()[np.arange(300), truth[:300]] == 1).all()


def test_gold_leaves_a_calibrated_model_calibrated():
    crowd = cf.simulate(10_000, 50, 3)
    model = Consensus().fit(crowd.votes, crowd.truth[:500])
    assert score(model.probas_, crowd.truth[500:]).ece < 0.02


def test_rules_tell_by_firing():
    votes, truth = rule_panel([0.95, 0.9, 0.85, 0.8, 0.7, 0.65])
    model = Consensus()
    found, majority = (score(m.fit_predict_proba(votes), truth) for m in (model, cf.MajorityVote()))
    assert found.accuracy > majority.accuracy + 0.01
    assert model.rules_.tolist() == list(range(6))


def test_a_rule_among_people_counts_and_a_spammer_does_not():
    crowd, rng = cf.simulate(3000, 30, 2, 3, accuracy=0.7), np.random.default_rng(1)
    fires = rng.random(3000) < np.where(crowd.truth == 1, 0.8, 0.05)
    rule = pd.DataFrame({"task": np.flatnonzero(fires), "worker": 30, "label": 1})
    spammer = pd.DataFrame({"task": np.arange(0, 3000, 3), "worker": 31, "label": 1})
    model = Consensus().fit(pd.concat([crowd.votes, rule, spammer]))
    assert model.rules_.tolist() == [30]
    assert score(model.probas_, crowd.truth).accuracy > 0.88  # the people alone reach 0.78


def test_batches_add_up_to_about_one_fit():
    matrix, _ = with_hard_tasks()
    whole, model = Consensus().fit(matrix), Consensus()
    for part in np.split(matrix, 8):
        model.partial_fit(part)
    assert model.correlation_ == pytest.approx(whole.correlation_, abs=0.1)
    assert np.abs(model.predict_proba(matrix) - whole.probas_).to_numpy().mean() < 0.02


def test_a_task_without_votes_has_the_prior():
    votes = cf.simulate(300, prevalence=[0.7, 0.3]).votes
    empty = pd.DataFrame({"task": [-1], "worker": [0], "label": [np.nan]})
    model = Consensus().fit(pd.concat([votes, empty]))
    assert model.probas_.loc[-1].tolist() == pytest.approx(model.priors_.tolist())


def test_votes_that_never_overlap_are_the_labels():
    with pytest.warns(cf.CrowdfastWarning, match="skill cannot be measured"):
        labels = Consensus().fit_predict(spelled("a. " * 40 + "b. .b .c .a"))
    assert "".join(labels) == "a" * 40 + "bbca"


def test_warm_start_reaches_the_same_fit():
    votes = cf.simulate(2000, 30, 3).votes
    model = Consensus(warm_start=True).fit(votes[:7000]).fit(votes)
    assert np.abs(model.probas_ - Consensus().fit(votes).probas_).to_numpy().max() < 0.03


def test_order_threads_and_builds_do_not_matter(build, eager_threads):
    matrix, _ = with_hard_tasks()
    votes = pd.DataFrame(matrix).rename_axis(index="task", columns="worker")
    votes = votes.stack().rename("label").reset_index().sample(frac=0.8, random_state=0)
    one = Consensus(n_threads=1).fit(votes)
    other = Consensus(n_threads=3).fit(votes.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(one.probas_, other.probas_, check_like=True, atol=1e-6)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 4), st.integers(0, 3)), min_size=1),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:no two workers")
def test_any_small_votes_give_probabilities(rows, with_gold):
    frame = pd.DataFrame(rows, columns=["task", "worker", "label"])
    votes = cf.Votes(frame, repeats="keep")
    gold = frame.groupby("task").label.first()[:1] if with_gold else None
    model = Consensus().fit(votes, gold)
    assert np.allclose(model.probas_.sum(axis=1), 1)
    assert np.allclose(model.errors_.groupby("worker").sum(), 1)
    assert np.all(np.diff(model.loss_history_) >= 0)
    assert np.allclose(model.partial_fit(frame.assign(task=~frame.task)).probas_.sum(axis=1), 1)


def test_public_sets(data):
    """The floor under every set. bench/accuracy.py prints the whole table."""
    for name in data.CROWD + data.DEPENDENT:
        votes, truth = cf.Votes(data.votes(name)), data.truth(name)
        found, majority = (
            score(model.fit_predict_proba(votes), truth)
            for model in (Consensus(), cf.MajorityVote())
        )
        assert found.accuracy > majority.accuracy - 0.02, name
        assert found.log_loss < majority.log_loss, name


def test_names_do_not_matter_in_a_large_crowd():
    votes = cf.simulate(5000, 3000, 3).votes
    renamed = votes.assign(worker=votes.worker * 1237 % 3001)
    expected = Consensus().fit_predict_proba(votes)
    pd.testing.assert_frame_equal(Consensus().fit_predict_proba(renamed), expected, atol=1e-6)


def test_a_little_gold_does_not_hide_copies():
    accuracy, leaders = [0.85] * 3 + [0.65] * 4, {4: 3, 5: 3, 6: 3}
    crowd = cf.simulate(1000, 7, 2, 7, accuracy=accuracy, leaders=leaders, copy_rate=1)
    model = Consensus().fit(crowd.votes, crowd.truth[:5])
    assert score(model.probas_, crowd.truth).accuracy > 0.92


def test_gold_overrules_a_crowd_that_is_mostly_wrong():
    crowd = cf.simulate(2000, 7, accuracy=[0.85] * 2 + [0.2] * 5)
    model = Consensus().fit(crowd.votes, crowd.truth[:50])
    assert score(model.probas_, crowd.truth).accuracy > 0.9


def test_rare_classes_do_not_become_copies_of_a_common_one():
    prevalence = [0.95] + [0.05 / 29] * 29
    crowd = cf.simulate(1000, 50, 30, 10, accuracy=0.6, prevalence=prevalence)
    assert scores(Consensus(), crowd).accuracy > 0.99


def test_few_overlaps_among_many_workers_do_not_merge_classes():
    crowd = cf.simulate(5000, 2000, 30, 10)
    votes = crowd.votes[(crowd.votes.task % 20 == 0) | ~crowd.votes.task.duplicated()]
    found, majority = (
        score(model.fit_predict_proba(votes), crowd.truth)
        for model in (Consensus(), cf.MajorityVote())
    )
    assert found.accuracy > majority.accuracy - 0.01


@pytest.mark.parametrize("n_workers", [20, 2000])
def test_many_classes_with_even_errors_do_as_well_as_one_coin(n_workers):
    crowd = cf.simulate(1500, n_workers, 60, 4, accuracy=np.linspace(0.3, 0.9, n_workers))
    found, coin = scores(Consensus(), crowd), scores(cf.OneCoinDawidSkene(), crowd)
    assert found.accuracy > coin.accuracy - 0.015
    assert found.log_loss < 1.25 * coin.log_loss
