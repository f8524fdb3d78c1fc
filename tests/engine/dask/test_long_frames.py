"""Votes on Dask are read as they are in memory."""

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import crowdfast as cf
from crowdfast._data.options import ReadOptions
from crowdfast._engine.dask.parquet_folders import read_parquet

VOTES = cf.simulate(50, 8, 2, 4).votes


@pytest.fixture(params=["task", "worker"])
def big_ids(request, tmp_path):
    """Two files of 64-bit ids, of which the second has a null."""
    role, table = request.param, pa.table(VOTES.astype("int64"))
    table = table.set_column(
        table.column_names.index(role), role, [VOTES[role].astype("int64") + 2**60]
    )
    gap = pa.Table.from_pylist([{"task": 0, "worker": 0, role: None}], table.schema)
    parquet.write_table(table[:100].replace_schema_metadata(), tmp_path / "0.parquet")
    last = pa.concat_tables([table[100:], gap]).replace_schema_metadata()
    parquet.write_table(last, tmp_path / "1.parquet")
    return role, tmp_path


def test_64_bit_ids_beside_a_null_stay_apart(big_ids):
    role, folder = big_ids
    store, _ = read_parquet([str(folder)], ReadOptions())
    frames = (dd.read_parquet(folder, dtype_backend=b) for b in ("pyarrow", "numpy_nullable"))
    for votes in (cf.Votes.from_store(store), *map(cf.Votes, frames)):
        model = cf.DawidSkene().fit(votes)
        ids = model.labels_.compute().index if role == "task" else votes.workers
        assert {*ids} - {0} == {*(VOTES[role].astype("int64") + 2**60)}
        assert len(votes) == len(VOTES)
    with pytest.raises(cf.InputError, match=f"{role} ids are floats.*dtype_backend='pyarrow'"):
        cf.Votes(dd.read_parquet(folder))


def test_columns_and_options_are_those_of_any_table():
    table = VOTES.set_axis(["item", "rater", "said"], axis=1)
    options = {"label": "said", "classes": [1, 0], "exclude_workers": 0}
    here, there = (cf.read_votes(own, **options) for own in (table, dd.from_pandas(table, 2)))
    assert (there.sizes, there.classes.tolist()) == (here.sizes, [1, 0])
    assert len(there.workers) == 7


def test_questions_are_not_merged():
    table = pd.concat([VOTES.assign(question="a"), VOTES.assign(question="b")])
    with pytest.raises(cf.InputError, match="several values of 'question'"):
        cf.Votes(dd.from_pandas(table, 2, sort=False))


def test_lists_that_dask_has_made_text_are_sets():
    table = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": [["a", "b"], ["b"], []]})
    votes = cf.Votes(dd.from_pandas(table, 1))
    assert (votes.kind, votes.classes.tolist(), len(votes)) == ("multilabel", ["a", "b"], 3)
