import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import crowdfast as cf

PAIRS = {"left": ["x", "z", "y"], "right": ["y", "y", "x"]}
ARENA = {"model_a": PAIRS["left"], "model_b": PAIRS["right"]}
CLEAN = {**PAIRS, "label": ["x", "y", "tie"]}
ROWS = [("x", "y", 1), ("z", "y", -1), ("y", "x", 0)]


def rows(source, **options):
    found = cf.read_comparisons(source, **options)
    return [*zip(found.items[found.left], found.items[found.right], found.outcome, strict=True)]


@pytest.mark.parametrize(
    "columns",
    [
        CLEAN,
        {**ARENA, "winner": ["model_a", "model_b", "tie (bothbad)"]},
        {**ARENA, "winner": ["A", "B", "both_bad"]},
        {**ARENA, "winner": ["x", "y", "Draw"]},
        {**PAIRS, "verdict": ["[[A>>B]]", "B>A", "A=B"]},
        {"Left ID": PAIRS["left"], "Right ID": PAIRS["right"], "Choice": ["Left", "right", "TIE"]},
        {
            **ARENA,
            "winner_model_a": [1, 0, 0],
            "winner_model_b": [0, 1, 0],
            "winner_tie": [0, 0, 1],
        },
    ],
)
def test_each_form_reads_alike_from_each_source(columns, tmp_path):
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.csv", sep=";", encoding="utf-8-sig")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    tables = columns, frame, frame.astype("category"), pl.DataFrame(columns), pa.table(columns)
    for source in *tables, *tmp_path.iterdir():
        assert rows(source) == ROWS


def test_winners_and_losers_may_have_ties():
    games = {"winner": ["x", "y"], "loser": ["y", "z"], "draw": [False, True]}
    assert rows(games) == [("x", "y", 1), ("y", "z", 0)]


def test_numbered_items_match_labels_that_a_tie_made_text():
    games = {"left": [1, 2], "right": [2, 3], "label": ["2", "tie"]}
    assert rows(games) == [(1, 2, -1), (2, 3, 0)]


def test_numbers_are_sides_only_when_stated():
    games = {**PAIRS, "label": [1, 2, 0]}
    with pytest.raises(cf.InputError, match="left_wins="):
        rows(games)
    assert rows(games, left_wins=1, right_wins="2", tie=0) == ROWS


def test_a_name_comes_before_a_word():
    games = {"left": ["b", "tie"], "right": ["a", "a"], "label": ["a", "tie"]}
    assert rows(games) == [("b", "a", -1), ("tie", "a", 1)]
    with pytest.raises(cf.InputError, match=r"row 1 .* 'b' is neither 'c' nor 'a'"):
        rows({"left": ["b", "c"], "right": ["a", "a"], "label": ["a", "b"]})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("j,x,x,x", "'x' is compared with itself"),
        ("j,x,y,z", "the winner 'z' is neither 'x' nor 'y'"),
        ("j,x,,x", "the column 'right' is empty"),
        (",x,y,x", "the column 'judge' is empty"),
    ],
)
def test_a_bad_row_is_named(line, cause, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"judge,left,right,label\nj,y,z,z\n{line}\n")
    with pytest.raises(cf.InputError, match=f"line 3: {cause}"):
        cf.rank(path)


def test_rows_that_are_left_out_take_their_items_and_judges_along(tmp_path):
    lines = "worker,left,right,label\nj,x,y,x\n,,,\nk,p,q,\nk,r,r,r\nk,p,x,skip\n"
    (path := tmp_path / "a.csv").write_text(lines)
    found = cf.read_comparisons(path, same_item="drop", missing="skip")
    assert ([*found.items], [*found.judge.values]) == (["x", "y"], ["j"])
    assert found.notes == (
        "left out 2 comparisons with no verdict",
        "left out 1 comparison of an item with itself",
    )


def test_files_of_different_forms_join(tmp_path):
    (tmp_path / "1.csv").write_text("left,right,label\nx,y,x\n")
    (tmp_path / "2.csv").write_text("model_b,model_a,winner\ny,z,model_b\nx,y,tie\n")
    assert rows(tmp_path) == ROWS


@pytest.mark.parametrize("lacking", CLEAN)
def test_a_missing_column_is_a_key_error_too(lacking):
    with pytest.raises(KeyError, match="has the columns") as raised:
        cf.BradleyTerry().fit(pd.DataFrame(CLEAN).drop(columns=lacking))
    assert isinstance(raised.value, cf.InputError)


def test_counts_are_not_passed_over_in_silence():
    with pytest.warns(cf.CrowdfastWarning, match="each row counts once"):
        rows({**CLEAN, "count": [5, 1, 1]})
