import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdfast as cf

VOTES = pd.DataFrame({"task": ["7", "7", "8", "8"], "worker": [1, 2, 1, 2], "label": [0, 0, 1, 1]})


@pytest.mark.parametrize(
    "gold",
    [
        {"7": 1},
        {7: 1, 99: 5},
        {7.0: "1"},
        {7: True},
        pd.Series([1, np.nan], [7, 8]),
        pd.Series([1, 1], [7, 7]),
        pd.DataFrame({"task": [7], "label": [1]}),
        pd.DataFrame({"task": [7], "label": [1]}).set_index("task"),
        pl.DataFrame({"task": [7], "label": [1]}),
        pd.DataFrame({"id": [7], "truth": [1]}),
        pd.DataFrame({"task": [7, 8], "label": [0, 0], "gold": [1, None]}),
    ],
)
def test_gold_in_any_form(gold):
    probas = cf.MajorityVote().fit_predict_proba(VOTES, true_labels=gold)
    assert probas.to_dict("index") == {"7": {0: 0, 1: 1}, "8": {0: 0, 1: 1}}


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"t7": 1}, "no gold id matches.*'t7'.*'7'"),
        ({7: "yes"}, "no gold label matches.*'yes'.* 0"),
        (pd.Series([0, 1], [7, 7]), "'7' different labels"),
        ([0, 1], "by task id"),
        (pd.DataFrame({"id": [7], "a": [1], "b": [1]}), "could be in 'a', 'b'"),
    ],
)
def test_gold_that_cannot_be_used(gold, message):
    with pytest.raises(cf.InputError, match=message):
        cf.aggregate(VOTES, gold)


def test_gold_overturns_a_wrong_majority():
    crowd = cf.simulate(1000, 5, accuracy=[0.9, 0.2, 0.2, 0.2, 0.2], seed=1)
    assert (cf.DawidSkene().fit_predict(crowd.votes) == crowd.truth).mean() < 0.1
    assert (cf.DawidSkene().fit_predict(crowd.votes, crowd.truth[:100]) == crowd.truth).mean() > 0.9


def test_history_outweighs_a_small_batch():
    crowd = cf.simulate(20_000, 3, accuracy=[0.9, 0.55, 0.55], seed=1)
    model = cf.DawidSkene().fit(crowd.votes, crowd.truth)
    model.partial_fit([[0, 0, 0]] * 3 + [[1, 1, 1]] * 3 + [[0, 1, 1], [1, 0, 0]])
    by_hand = 0.9 * 0.45**2 / (0.9 * 0.45**2 + 0.1 * 0.55**2)
    assert model.probas_.loc[6, 0] == pytest.approx(by_hand, abs=0.015)
