"""Results go out whole, and users' text stays text."""

import csv
import os
from pathlib import Path

import pandas as pd
import pytest

from crowdfast._io.atomic import replacing
from crowdfast._io.writing import write_table


def written(path="out.csv"):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_formulas_are_escaped_and_numbers_are_not(dtype):
    risky = ["=1+1", "+x", "-1+2", "@SUM(A1)", " =1", "\t=1", "＝1", "'=1"]
    safe = ["-1", "-2.5e3", "+1", "a=b", "'tis", "a-b"]
    frame = pd.DataFrame({"=name": pd.Series(risky + safe, dtype=dtype), "n": -1.5})
    assert write_table(frame, "out.csv") == len(risky)
    cells = ["'" + text for text in risky] + safe
    assert written() == [["'=name", "n"], *([cell, "-1.5"] for cell in cells)]
    assert write_table(frame, "out.parquet") == 0
    assert pd.read_parquet("out.parquet")["=name"].tolist() == risky + safe


def test_another_separator_cannot_start_a_formula():
    write_table(pd.DataFrame({"task": ["a;=1+1"]}), "out.csv")
    assert Path("out.csv").read_text() == 'task\n"a;=1+1"\n'


def test_many_rows_keep_their_order(eager_threads):
    ids = [f"t{i}" if i != 100_000 else "=a,b" for i in range(140_000)]
    assert write_table(pd.DataFrame({"n": 1}, pd.Index(ids, name="task")), "out.csv", 2) == 1
    assert [row[0].lstrip("'") for row in written()] == ["task", *ids]


def test_mixed_and_empty_columns():
    write_table(pd.DataFrame({"a": [1, "=x"], "b": None}), "out.csv")
    assert written() == [["a", "b"], ["1", ""], ["'=x", ""]]
    write_table(pd.DataFrame({"a": pd.Series([], dtype=str)}), "out.csv")
    assert written() == [["a"]]


def test_a_failed_write_leaves_the_old_file():
    Path("out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing("out.csv") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (os.listdir(), Path("out.csv").read_text()) == (["out.csv"], "old")


def test_links_and_permissions_stay():
    Path("real.csv").touch(0o600)
    Path("out.csv").symlink_to("real.csv")
    write_table(pd.DataFrame({"a": [1]}), "out.csv")
    assert (Path("real.csv").read_text(), Path("real.csv").stat().st_mode & 0o777) == (
        "a\n1\n",
        0o600,
    )
