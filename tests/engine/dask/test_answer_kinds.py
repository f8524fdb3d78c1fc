"""Levels, numbers and sets give on a cluster what they give in memory."""

import dask.dataframe as dd
import pandas as pd
import pytest

import crowdfast as cf
from bench.kind_crowds import levels, raters, tickers

pytestmark = pytest.mark.usefixtures("client")


def with_a_rare_option():
    crowd = tickers(400)
    crowd.votes.at[3, "label"] = ["a rare one"]
    return crowd


@pytest.mark.parametrize("crowd", [levels(400), raters(400), with_a_rare_option()])
def test_a_fit_with_gold_is_the_same(crowd):
    votes = dd.from_pandas(crowd.votes.sample(frac=1, random_state=0), 3, sort=False)
    expected, model = (cf.aggregate(each, crowd.truth[:40]) for each in (crowd.votes, votes))
    assert type(model) is type(expected)
    table = model.task_table().compute().sort_index()
    pd.testing.assert_frame_equal(table, expected.task_table(), atol=1e-6, check_categorical=False)
    pd.testing.assert_frame_equal(model.worker_table(), expected.worker_table(), atol=1e-6)
    predicted = model.predict(votes).compute().sort_index()
    pd.testing.assert_series_equal(predicted, expected.predict(crowd.votes))
