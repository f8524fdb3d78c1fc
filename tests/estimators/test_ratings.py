"""Ratings, on simulated crowds with known truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from bench import numpy_kinds
from bench.kind_crowds import raters

CROWD = raters()
VOTES, TRUTH = CROWD.votes, CROWD.truth


def rmse(scores, truth=TRUTH):
    return np.sqrt(np.mean((scores - truth.loc[scores.index]) ** 2))


def plain(votes):
    return votes.groupby("task")["label"].mean()


def coverage(model, truth):
    low, high = model.intervals().loc[truth.index].to_numpy().T
    return np.mean((low <= truth) & (truth <= high))


def test_workers_and_scores_are_recovered():
    model = cf.Ratings().fit(VOTES)
    table = model.worker_table()
    for column in CROWD.workers:
        np.testing.assert_allclose(table[column], CROWD.workers[column], atol=0.25)
    assert table["flag"].isna().all()
    assert (table["habit"][CROWD.workers["bias"] < -0.5] == "harsh").all()
    assert CROWD.workers["bias"].between(table["bias_low"], table["bias_high"]).mean() >= 0.8
    assert rmse(model.scores_) < 0.65 * rmse(plain(VOTES))
    assert 0.86 < coverage(model, TRUTH) < 0.94
    assert np.all(np.diff(model.loss_history_) >= 0)
    oracle = numpy_kinds.fit_ratings(*(VOTES[name].to_numpy() for name in VOTES), n_iter=30)
    assert rmse(model.scores_, pd.Series(oracle)) < 0.03


def test_units_order_names_and_threads_do_not_matter(eager_threads):
    expected = cf.Ratings(n_threads=1).fit(VOTES).scores_
    other = VOTES.sample(frac=1, random_state=0)
    other = other.assign(worker=other["worker"].map("w{}".format), label=1e9 + 250 * other["label"])
    np.testing.assert_allclose((cf.Ratings().fit(other).scores_ - 1e9) / 250, expected, atol=1e-6)


@pytest.mark.parametrize(("share", "size"), [(0.0002, 1e9), (0.02, 999), (0.1, 30), (0.1, 4)])
def test_outliers_count_for_little(share, size):
    rng, votes = np.random.default_rng(1), VOTES.copy()
    wild = rng.choice(len(votes), round(share * len(votes)), replace=False)
    votes.loc[wild, "label"] = size * rng.uniform(-1, 1, len(wild))
    errors = (cf.Ratings().fit(votes).scores_ - TRUTH).abs()
    assert errors.quantile(0.9) < 0.5


def test_a_task_far_from_the_others_is_believed():
    far = pd.DataFrame({"task": -1, "worker": range(5)})
    far["label"] = (CROWD.workers["bias"] + 40 * CROWD.workers["scale"])[:5]
    assert cf.Ratings().fit(pd.concat([VOTES, far])).scores_[-1] == pytest.approx(40, rel=0.1)


def test_spammers_are_flagged_and_do_not_set_the_scale():
    votes, rng = VOTES.copy(), np.random.default_rng(1)
    own = votes["worker"].to_numpy()
    bad = [3.0, rng.uniform(-3, 3, len(own)), -votes["label"]]
    votes["label"] = np.select([own < 3, own < 7, own < 8], bad, votes["label"])
    model = cf.Ratings().fit(votes)
    assert model.worker_table()["flag"].dropna().to_dict() == {
        **dict.fromkeys(range(7), "spammer"),
        7: "adversary",
    }
    assert rmse(model.scores_) < 0.35


@pytest.mark.parametrize("n_shared", [0, 10])
def test_a_queue_of_good_tasks_is_not_taken_for_leniency(n_shared):
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.normal(np.arange(900) % 3 * 3, np.arange(900) % 3 * 0.4 + 0.3))
    pairs = [(t, w) for t in range(900) for w in range(12) if w % 3 == t % 3 or t < n_shared]
    votes = pd.DataFrame(pairs, columns=["task", "worker"])
    votes["label"] = truth[votes["task"]].to_numpy() + rng.normal(0, 0.5, len(votes))
    assert rmse(cf.Ratings().fit(votes).scores_, truth) < 1.2 * rmse(plain(votes), truth)


@pytest.mark.parametrize("sizes", [(30, 3, 3), (2000, 1500, 3), (500, 10, 2)])
def test_alike_workers_lose_little_to_the_mean(sizes):
    crowd = raters(*sizes, bias=0, scale=0)
    error = rmse(cf.Ratings().fit(crowd.votes).scores_, crowd.truth)
    assert error < 1.02 * rmse(plain(crowd.votes), crowd.truth)


def test_many_workers_with_two_ratings_each_keep_their_mean():
    marks = np.random.default_rng(0).normal([[0], [1]], 1, (2, 20_000))
    np.testing.assert_allclose(cf.Ratings().fit(marks).scores_, marks.mean(axis=1), atol=0.015)


def test_random_gold_corrects_a_shared_error():
    truth = 50 + 10 * TRUTH + np.random.default_rng(1).normal(0, 3, len(TRUTH))
    gold = truth.sample(60, random_state=0)
    model, others = cf.Ratings().fit(VOTES, gold), truth.drop(gold.index)
    assert list(model.intervals()) == ["truth_low", "truth_high"]
    assert rmse(model.scores_[others.index], truth) < 4.2
    assert 0.82 < coverage(model, others) < 0.97
    pd.testing.assert_series_equal(model.scores_[gold.index], gold, check_names=False)


@pytest.mark.parametrize("chosen", [TRUTH.nlargest(50), TRUTH[TRUTH.abs() > 2], TRUTH[1:3]])
def test_chosen_or_scant_gold_does_little_harm(chosen):
    model = cf.Ratings().fit(VOTES, chosen)
    assert list(model.intervals()) == ["crowd_low", "crowd_high"]
    assert rmse(model.scores_) < 1.25 * rmse(cf.Ratings().fit(VOTES).scores_)


def test_batches_end_near_one_fit_and_keep_their_gold(tmp_path):
    model, gold = cf.Ratings(), TRUTH[:60] + 5
    for at in range(5):
        batch = VOTES[(VOTES["task"] // 200 == at) & (VOTES["worker"] >= 8 - 2 * at)]
        model.partial_fit(batch, gold if at == 0 else None)
        model.save(tmp_path / "model")
        scores, model = model.scores_, cf.load(tmp_path / "model")
    assert rmse(scores - 5) < 1.15 * rmse(cf.Ratings().fit(VOTES).scores_)
    pd.testing.assert_series_equal(model.predict(batch), scores)
    with pytest.raises(cf.InputError, match="absorbed"):
        model.partial_fit(batch)
    model.partial_fit(batch.assign(label=batch["label"] + 0.1))


def test_unseen_workers_are_typical():
    assert cf.Ratings().fit(VOTES).predict(
        {"task": [1, 1], "worker": ["new", "too"], "label": [1.0, 1.2]}
    ).tolist() == pytest.approx([1.0], abs=0.1)


def test_unshared_tasks_keep_their_votes():
    votes = VOTES.drop_duplicates("task")
    with pytest.warns(cf.CrowdfastWarning, match="no two workers"):
        model = cf.Ratings().fit(votes)
    np.testing.assert_allclose(model.scores_, votes["label"], atol=1e-9)
    assert model.intervals().isna().all(axis=None)
    assert (
        rmse(
            model.partial_fit(VOTES.assign(task=VOTES["task"] + 1000)).scores_.set_axis(TRUTH.index)
        )
        < 0.25
    )


@pytest.mark.filterwarnings("ignore:no two workers")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.floats(-1e6, 1e6)), min_size=1))
def test_any_ratings_give_scores_on_the_scale(rows):
    model = cf.Ratings((-1e6, 1e6)).fit(pd.DataFrame(rows, columns=["task", "worker", "label"]))
    assert model.scores_.between(-1e6, 1e6).all()
    assert len(model.worker_table()) and str(model).startswith("Ratings")


@pytest.mark.parametrize("row", [[4, 4, 4], [0, 0, 0], [1.5, 1.5, None]])
def test_unanimous_ratings_are_the_score(row):
    scores = cf.Ratings().fit([row, row, [None] * 3]).scores_
    np.testing.assert_allclose(scores, [row[0], row[0], np.nan])


@pytest.mark.parametrize(
    ("label", "message"),
    [(7, "row 2.*7, outside the scale 1 to 5"), ("n/k", "row 2.*n/k"), (np.inf, "row 2")],
)
def test_bad_values_name_their_row(label, message):
    votes = pd.DataFrame({"task": [0, 0, 1], "worker": [0, 1, 0], "label": [1, 2.5, label]})
    with pytest.raises(cf.InputError, match=message):
        cf.Ratings(scale=(1, 5)).fit(votes)


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"x": 1.0}, "no gold id matches"),
        ({0: "high"}, "in the gold.*high"),
        (pd.Series([1.0, 2.0], [0, 0]), "different labels"),
    ],
)
def test_bad_gold_is_refused(gold, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Ratings().fit(VOTES, gold)


def test_votes_that_were_read_as_classes_give_the_same_scores():
    stars = VOTES.assign(label=VOTES["label"].round().clip(-2, 2).astype(int))
    pd.testing.assert_series_equal(
        cf.Ratings().fit(cf.Votes(stars)).scores_, cf.Ratings().fit(stars).scores_
    )
    with pytest.raises(cf.InputError, match=r"worker \d+ on the task \d+ has the rating -2"):
        cf.Ratings(scale=(-1, 2)).fit(cf.Votes(stars))
    with pytest.raises(cf.InputError, match="'cat' is not a number"):
        cf.Ratings().fit(cf.Votes([["cat", "dog"]]))


def test_a_large_fit_starts_from_a_sample_and_ends_as_well():
    crowd = raters(60_000, 50)
    assert rmse(cf.Ratings().fit(crowd.votes).scores_, crowd.truth) < 0.22
