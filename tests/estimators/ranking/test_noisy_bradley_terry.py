import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import crowdfast as cf
from bench import numpy_rankings, ranking_accuracy
from bench.tournaments import Tournament


@pytest.fixture(scope="module")
def optimum():
    frame, _ = Tournament(4, 240, 3, skills=0.4, sides=0.5, ties=0.8).play()
    return frame, *numpy_rankings.noisy(frame)


def test_the_fit_is_what_a_general_optimiser_finds(optimum, build, eager_threads):
    frame, scores, judges = optimum
    model = cf.NoisyBradleyTerry(tol=1e-13, n_threads=2).fit(frame)
    np.testing.assert_allclose(model.ranking()["score"][scores.index], scores, atol=1e-4)
    found = model.judge_table().loc[judges.index, judges.columns]
    np.testing.assert_allclose(found, judges, atol=1e-4)


def loser(frame):
    return frame["left"].where(frame["label"] == frame["right"], frame["right"])


def test_each_kind_of_bad_judge_is_flagged_and_does_no_harm():
    frame, truth = Tournament(15, 8000, 20, ties=0.3).play()
    toss = np.random.default_rng(0).random(len(frame))
    spoiled = {
        "reversed": loser(frame),
        "noisy": frame["left"].where(toss < 0.5, frame["right"]),
        "prefers left": frame["left"],
        "prefers right": frame["right"].where(toss < 0.5, frame["label"]),
        "many ties": frame["label"].where(toss < 0.3, "tie"),
    }
    for judge, labels in enumerate(spoiled.values()):
        frame["label"] = frame["label"].mask(frame["worker"] == f"judge-{judge}", labels)
    model = cf.rank(frame)
    flags = model.judge_table()["flags"]
    assert all(flag in flags[f"judge-{judge}"] for judge, flag in enumerate(spoiled))
    assert (flags != "").sum() == len(spoiled)
    assert (model.ranking()["score"] - truth).abs().max() < 0.25
    assert "1 judge flagged as 'reversed': judge-0" in str(model)


def test_one_busy_reversed_judge_does_not_outvote_the_crowd():
    frame, truth = Tournament(10, 3000, 12).play()
    frame.loc[:1999, "worker"], frame.loc[:1999, "label"] = "bot", loser(frame)
    assert cf.rank(frame).ranking()["score"].corr(truth) > 0.95


def test_two_equal_camps_leave_the_order_open():
    frame, _ = Tournament(10, 3000, 4).play()
    frame["label"] = frame["label"].mask(frame["worker"] < "judge-2", loser(frame))
    with pytest.warns(cf.CrowdfastWarning, match="two camps"):
        table = cf.rank(frame).ranking()
    assert (table["rank_low"] == 1).all() and (table["low"] < 0).all()


def test_an_item_that_is_always_on_the_left_may_owe_its_wins_to_that():
    frame = pd.DataFrame({"left": "a", "right": "b", "label": ["a"] * 600 + ["b"] * 400})
    with pytest.warns(cf.CrowdfastWarning, match="always on one side"):
        assert cf.rank(frame).compare("a", "b")["low"].item() < 0
    assert cf.rank(frame, sides=False).compare("a", "b")["low"].item() > 0.25


def test_rows_sorted_winner_first_show_no_side_bias():
    frame, truth = Tournament().play()
    model = cf.rank(frame.assign(left=frame["label"], right=loser(frame)))
    assert (model.biases_ == 0.5).all() and model.ranking()["score"].corr(truth) > 0.98


def test_forecasts_match_each_judges_outcomes():
    frame, _ = Tournament(6, 9000, 3, sides=1, ties=1).play()
    forecast = cf.rank(frame).predict_proba(frame.drop(columns="label"))
    seen = {side: frame["label"] == frame.get(side, "tie") for side in forecast}
    np.testing.assert_allclose(
        (forecast - pd.DataFrame(seen)).groupby(frame["worker"]).mean(), 0, atol=0.01
    )


def test_new_items_and_judges_get_even_forecasts():
    model = cf.rank(Tournament().play()[0], sides=False)
    new = pd.DataFrame({"worker": ["new"], "left": "item-0", "right": "unseen"}, index=["row"])
    assert model.predict_proba(new).to_dict("index") == {
        "row": {"left": 0.5, "tie": 0, "right": 0.5}
    }


def test_results_have_crowd_kits_shapes():
    from crowdkit.aggregation import NoisyBradleyTerry

    frame, _ = Tournament(5, 200, 4).play()
    settings = {"n_iter": 100, "tol": 1e-5, "regularization_ratio": 1e-5, "random_state": 1}
    ours, theirs = (
        k(**settings).fit(data=frame) for k in (cf.NoisyBradleyTerry, NoisyBradleyTerry)
    )
    for name in "scores_", "skills_", "biases_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        pd.testing.assert_series_equal(found.between(0, 1), expected.between(0, 1))
    assert ours.scores_.idxmax() == theirs.scores_.idxmax()
    empty = clone(ours).fit(frame[:0])
    assert empty.skills_.empty and empty.biases_.empty
    assert pickle.loads(pickle.dumps(ours)).scores_.equals(ours.scores_)


def test_items_may_be_tuples(tmp_path):
    rows = [("q1", "a", "b", "a"), ("q1", "b", "a", "a"), ("q2", "a", "b", "b")]
    frame = pd.DataFrame(
        [[(q, x) for x in rest] for q, *rest in rows], columns=["left", "right", "label"]
    )
    with pytest.warns(cf.CrowdfastWarning, match="2 groups"):
        model = cf.NoisyBradleyTerry().fit(frame)
    scores = model.scores_.set_axis(pd.MultiIndex.from_tuples(model.scores_.index))
    assert scores["q1"].idxmax() == "a" and scores["q2"].idxmax() == "b"
    assert model.compare(("q1", "a"), ("q1", "b"))["beats"].item() > 0.5
    assert len(model.next_pairs(link_groups=False)) == 2


def test_public_sets(data):
    readability = ranking_accuracy.load("readability")
    assert ranking_accuracy.pair_accuracy(cf.NoisyBradleyTerry, *readability) > 0.69
    assert ranking_accuracy.held_out_loss(cf.NoisyBradleyTerry, "vicuna80") < 0.52
