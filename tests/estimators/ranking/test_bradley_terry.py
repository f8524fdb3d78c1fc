import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdfast as cf
from bench import numpy_rankings
from bench.tournaments import Tournament

MODELS = [cf.BradleyTerry, cf.NoisyBradleyTerry]


def games(*pairs):
    return pd.DataFrame([tuple(pair) for pair in pairs], columns=["winner", "loser"])


@pytest.mark.parametrize(
    "tournament",
    [
        Tournament(8, 2000, ties=0.7),
        Tournament(60, 3000, scores=0.5),
        Tournament(90, 6000, scores=0.5, design="neighbours"),
        Tournament(20, 3000, design="baseline"),
    ],
)
def test_scores_are_the_maximum_likelihood(tournament, build, eager_threads):
    frame, _ = tournament.play()
    found = np.log(cf.BradleyTerry(n_threads=2).fit_predict(frame))
    np.testing.assert_allclose(found - found.mean(), numpy_rankings.newman(frame, 1e-11), atol=1e-7)


def test_scores_equal_choix():
    choix = pytest.importorskip("choix")
    frame, _ = Tournament(40, 3000).play()
    _, left, right, won = numpy_rankings.encode(frame)
    pairs = np.where(won == 1, [left, right], [right, left]).T.tolist()
    found = cf.BradleyTerry().fit(frame).ranking()["score"].sort_index()
    np.testing.assert_allclose(found, choix.ilsr_pairwise(40, pairs, tol=1e-12), atol=1e-7)


def test_scores_equal_crowd_kits():
    from crowdkit.aggregation import BradleyTerry

    frame, _ = Tournament(6, 300).play()
    theirs = BradleyTerry(n_iter=500, tol=-1).fit_predict(frame)  # any tol above 0 stops it early
    pd.testing.assert_series_equal(cf.BradleyTerry(100).fit_predict(data=frame), theirs, atol=1e-8)


def test_a_hand_worked_pair():
    pair = cf.BradleyTerry().fit(games(*["ab"] * 30, *["ba"] * 10)).compare("a", "b").iloc[0]
    assert pair["difference"] == pytest.approx(np.log(3))
    assert pair["high"] - np.log(3) == pytest.approx(1.96 * np.sqrt(1 / 30 + 1 / 10), rel=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_items_that_never_win_or_lose_are_finite_and_in_order(model):
    table = model().fit(games("ab", "bc")).ranking()
    assert table.index.tolist() == ["a", "b", "c"]
    assert table["rank"].tolist() == [1, 2, 3]
    assert np.isfinite(table[["score", "low", "high"]]).all(axis=None)
    assert table[["rank_low", "rank_high"]].to_numpy().tolist() == [[1, 3]] * 3


def test_only_a_group_without_a_maximum_gets_pseudo_counts():
    with pytest.warns(cf.CrowdfastWarning, match="2 groups that were never compared"):
        model = cf.BradleyTerry().fit(games("ab", "ab", "ba", "xy", "yz"))
    assert model.compare("a", "b")["difference"].item() == pytest.approx(np.log(2))
    assert model.groups_.to_dict() == {"a": 2, "b": 2, "x": 1, "y": 1, "z": 1}
    assert model.ranking()["rank"].to_dict() == {"x": 1, "y": 2, "z": 3, "a": 1, "b": 2}
    assert model.compare("a", "x").isna().all(axis=None)
    assert np.isnan(model.ranking().loc["z", "beats_next"])


def test_many_small_groups_and_lopsided_pairs_converge():
    wins = np.arange(1, 200, 7)
    winner = np.concatenate([np.repeat(2 * wins, wins), 2 * wins + 1])
    with pytest.warns(cf.CrowdfastWarning, match="29 groups"):
        model = cf.BradleyTerry(n_iter=20).fit({"winner": winner, "loser": winner ^ 1})
    scores = model.ranking()["score"]
    np.testing.assert_allclose(
        scores[2 * wins].to_numpy() - scores[2 * wins + 1], np.log(wins), atol=1e-7
    )


def test_a_long_cycle_has_a_maximum():
    order = np.random.default_rng(0).permutation(60)
    frame = pd.DataFrame({"winner": order, "loser": (order + 1) % 60})
    frame.loc[60] = 0, 1
    found = cf.BradleyTerry().fit(frame).ranking()["score"].sort_index()
    expected = frame.set_axis(["left", "right"], axis=1).assign(label=frame["winner"])
    np.testing.assert_allclose(found, numpy_rankings.newman(expected, 1e-9), atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_equal_items_share_a_rank(model):
    assert model().fit(games("ab", "bc", "ca")).ranking()["rank"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("model", MODELS)
def test_no_comparisons_give_empty_results(model, tmp_path):
    fitted = model().fit(pd.DataFrame(columns=["worker", "left", "right", "label"]))
    assert fitted.scores_.empty and fitted.scores_.name == "agg_score"
    assert fitted.ranking().empty and fitted.next_pairs().empty and "0 comparisons" in str(fitted)


@pytest.mark.parametrize("model", MODELS)
def test_no_iterations_give_equal_scores(model):
    assert model(n_iter=0).fit_predict(games("ab", "bc")).nunique() == 1


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_gives_the_same_tables(model, tmp_path):
    frame, _ = Tournament(6, 400, 5, 20, ties=1, prompts=0.5).play()
    fitted = model().fit(frame)
    fitted.save(tmp_path / "ranking.model")
    loaded = cf.load(tmp_path / "ranking.model")
    assert (type(loaded), str(loaded)) == (model, str(fitted))
    for table in "ranking", "compare", "next_pairs":
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fitted, table)())
    pd.testing.assert_frame_equal(loaded.predict_proba(frame), fitted.predict_proba(frame))


ROW = st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(1, 5), st.integers(0, 2))


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=30)
@given(st.lists(ROW, min_size=1, max_size=25))
def test_any_comparisons_give_a_sound_table_that_mirroring_keeps(model, rows):
    worker, left, step, verdict = np.array(rows).T
    left, right = left.astype(str), ((left + step) % 6).astype(str)
    label = np.choose(verdict, [left, right, np.full(len(rows), "tie")])
    frame = pd.DataFrame({"worker": worker, "left": left, "right": right, "label": label})
    frame["prompt"] = frame.index % 3
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the items fall|some items were|the judges fall")
        table = model().fit(frame).ranking()
        mirrored = model().fit(frame.assign(left=right, right=left)).ranking()
    assert (table["low"] < table["score"]).all() and (table["score"] < table["high"]).all()
    assert table["rank"].between(table["rank_low"], table["rank_high"]).all()
    assert table[["wins", "ties", "losses"]].to_numpy().sum() == 2 * len(frame)
    np.testing.assert_allclose(mirrored.loc[table.index, "score"], table["score"], atol=1e-4)
