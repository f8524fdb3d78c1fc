import numpy as np
import pytest

import crowdfast as cf


def test_a_seed_fixes_the_crowd():
    assert cf.simulate(seed=1).votes.equals(cf.simulate(seed=1).votes)
    assert not cf.simulate(seed=1).votes.equals(cf.simulate(seed=2).votes)


@pytest.mark.parametrize("votes_per_task", [3, 40])
def test_each_task_has_different_workers_chosen_evenly(votes_per_task):
    votes = cf.simulate(10_000, 50, 2, votes_per_task).votes
    assert (votes.groupby("task")["worker"].nunique() == votes_per_task).all()
    assert votes["worker"].value_counts().to_numpy() == pytest.approx(len(votes) / 50, rel=0.15)


def test_votes_follow_the_confusion_matrices():
    confusion = np.random.default_rng(0).dirichlet(np.ones(5), (2, 5))
    crowd = cf.simulate(100_000, 2, 5, confusion=confusion)
    votes, counts = crowd.votes, np.zeros((2, 5, 5))
    np.add.at(counts, (votes["worker"], crowd.truth[votes["task"]], votes["label"]), 1)
    assert counts / counts.sum(axis=2, keepdims=True) == pytest.approx(confusion, abs=0.015)


def test_followers_copy_at_their_rate():
    crowd = cf.simulate(50_000, 3, accuracy=0.5, leaders={0: 1, 1: 2}, copy_rate=0.6)
    votes = cf.Votes(crowd.votes).to_matrix()
    assert (votes[:, 0] == votes[:, 1]).mean() == pytest.approx(0.5 + 0.6 / 2, abs=0.01)
    assert (votes[:, 0] == votes[:, 2]).mean() == pytest.approx(0.5 + 0.36 / 2, abs=0.01)


def test_features_separate_the_classes():
    crowd = cf.simulate(50_000, n_features=4, separation=3)
    means = [crowd.features[crowd.truth == k].mean(axis=0) for k in (0, 1)]
    assert np.linalg.norm(means[0] - means[1]) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    "setting",
    [{"votes_per_task": 99}, {"accuracy": 2}, {"prevalence": [1, 1]}, {"leaders": {0: 1, 1: 0}}],
)
def test_impossible_crowds(setting):
    with pytest.raises(cf.InputError):
        cf.simulate(**setting)


def test_many_classes_need_no_confusion_matrices():
    crowd = cf.simulate(20_000, 2_000, 10_000, accuracy=0.6)
    right = crowd.votes["label"] == crowd.truth[crowd.votes["task"]].to_numpy()
    assert right.mean() == pytest.approx(0.6, abs=0.01)
    with pytest.raises(cf.InputError, match="confusion matrices"):
        _ = crowd.confusion
