import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench import numpy_rankings, ranking_accuracy
from bench.tournaments import Tournament


def errors(frame):
    table = cf.BradleyTerry(n_threads=2).fit(frame).ranking().sort_index()
    return table, (table["high"] - table["low"]) / (2 * 1.96)


def test_independent_comparisons_give_the_inverse_information():
    frame = Tournament(25, 2000).play()[0][["left", "right", "label"]]
    table, found = errors(frame)
    expected = numpy_rankings.covariance(frame, table["score"]).diagonal()
    np.testing.assert_allclose(found, np.sqrt(expected), rtol=1e-3)


@pytest.mark.parametrize("design", ["random", "baseline", "prompt"])
@pytest.mark.parametrize("columns", [["prompt"], ["prompt", "worker"]])
def test_many_prompts_give_the_cluster_sandwich(design, columns, build, eager_threads):
    frame, _ = Tournament(6, 30_000, 400, 1500, prompts=1.0, design=design).play()
    table, found = errors(frame[["left", "right", "label", *columns]])
    expected = numpy_rankings.covariance(frame, table["score"], "prompt").diagonal()
    np.testing.assert_allclose(found, np.sqrt(expected), rtol=0.06)


def test_repeating_every_row_adds_no_confidence():
    frame, _ = Tournament(8, 3000, 200, 500).play()
    ratio = errors(pd.concat([frame] * 5))[1] / errors(frame)[1]
    assert ratio.between(0.9, 1.1).all()


@pytest.mark.parametrize("design", ["random", "neighbours"])
def test_large_groups_are_probed_to_nearly_the_exact_errors(design, build, eager_threads):
    frame = Tournament(520, 30_000, scores=0.4, design=design).play()[0][["left", "right", "label"]]
    table, found = errors(frame)
    expected = np.sqrt(numpy_rankings.covariance(frame, table["score"]).diagonal())
    np.testing.assert_allclose(found, expected, rtol=0.15)
    margins = 1.96 * np.hypot.outer(*[found.to_numpy()] * 2)
    clearly_above = (np.subtract.outer(*[table["score"].to_numpy()] * 2) > margins).sum(0)
    assert (table["rank_low"] - 1 - clearly_above).between(-40, 1).all()


@pytest.mark.parametrize("model", [cf.BradleyTerry, cf.NoisyBradleyTerry])
def test_intervals_cover_the_truth_with_prompt_effects(model):
    held = ranking_accuracy.coverage(model, Tournament(20, 3000, prompts=1.0), 40)
    assert 0.92 < held["score"] < 0.975 and held["rank"] > 0.95


def test_elo_is_400_points_for_odds_of_ten_to_one():
    model = cf.BradleyTerry().fit({"winner": ["a"] * 10 + ["b"], "loser": ["b"] * 10 + ["a"]})
    np.testing.assert_allclose(model.ranking(elo=True)["score"], [1200, 800])
    assert model.compare("a", "b", elo=True)["difference"].item() == pytest.approx(400)


def test_head_to_head_agrees_with_the_leaderboard():
    model = cf.rank(Tournament(6, 600).play()[0])
    table, pairs = model.ranking(), model.compare()
    beats = pairs["beats"].unstack()
    np.testing.assert_allclose((beats + beats.T).fillna(1), 1)
    neighbours = pairs.loc[[*zip(table.index, table.index[1:], strict=False)], ["beats", "above"]]
    np.testing.assert_allclose(neighbours, table[["beats_next", "above_next"]][:-1])
    with pytest.raises(cf.InputError, match="no item 'x'"):
        model.compare("x")


def test_next_pairs_link_groups_and_then_go_where_the_order_is_in_doubt():
    rows = ["ab"] * 60 + ["ba"] * 5 + ["bc", "cb"] * 5 + ["xy"] * 30
    with pytest.warns(cf.CrowdfastWarning, match="2 groups"):
        model = cf.rank(pd.DataFrame([*map(tuple, rows)], columns=["winner", "loser"]))
    first, second = model.next_pairs(2).itertuples()
    assert model.groups_[first.left] != model.groups_[first.right]
    assert {second.left, second.right} == {"b", "c"}
    assert len(model.next_pairs(100, link_groups=False)) == 4


def test_doubt_about_the_unit_leaves_a_clear_order_clear():
    frame, truth = Tournament(6, 6000, 2, skills=0.6).play(1)
    pair = cf.rank(frame).compare(truth.idxmax(), truth.idxmin()).iloc[0]
    assert 0 < pair["low"] < 0.8 * pair["difference"] and pair["above"] > 0.999
