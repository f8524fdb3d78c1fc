"""Each format, compressed or not, alone or with others."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import crowdfast as cf


def zipped(*contents):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for i, content in enumerate(contents):
            file.writestr(f"export/{i}.csv", content)
    return archive.getvalue()


def workbook(name="votes.xlsx", **sheets):
    book = openpyxl.Workbook()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(name)
    return name


@pytest.fixture
def frame(clean):
    return pd.DataFrame(clean, columns=["task", "worker", "label"])


PACK = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("kind", PACK)
def test_compressed(kind, samples, save, rows, clean, refusal):
    packed = PACK[kind]((samples / "spreadsheet.csv").read_bytes())
    assert rows(save(packed, f"votes.csv.{kind}")) == clean
    assert "cannot read cut" in refusal(packed[:-20], "cut")


def test_an_archive_of_several_files_is_a_folder(save, rows):
    archive = save(zipped("text,label\nhi,a\n", "text,label\nhi,b\n"), "export.zip")
    assert rows(archive) == [("hi", "0", "a"), ("hi", "1", "b")]


WRITE = {
    "votes.parquet": lambda frame, path: frame.to_parquet(path),
    "categories.parquet": lambda frame, path: frame.astype("category").to_parquet(path),
    "indexed.parquet": lambda frame, path: frame.set_index("task").to_parquet(path),
    "votes.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "pandas.json": lambda frame, path: frame.to_json(path),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "wrapped.json": lambda f, path: path.write_text(json.dumps({"votes": f.to_dict("records")})),
    "votes.xlsx": lambda frame, path: frame.to_excel(path),
    "offset.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=3, startcol=2),
}


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize("name", WRITE)
def test_formats(name, layout, frame, rows, clean):
    if layout == "wide":
        frame = frame.pivot(index="task", columns="worker", values="label").reset_index()
    WRITE[name](frame, Path(name))
    assert rows(name) == clean
    assert rows(Path(name).rename("no extension")) == clean


def test_parquet_types(rows):
    ids = pa.array([2**60 + 1, 2**60 + 1, 7, None])
    table = pa.table({"task": ids, "worker": [1.0, 2.0, 1.0, None], "label": [1.0, 0, None, None]})
    parquet.write_table(table, "votes.parquet")
    assert rows("votes.parquet") == [(str(2**60 + 1), "1", 1), (str(2**60 + 1), "2", 0)]
    parquet.write_table(table.set_column(2, "label", [[True, False, None, None]]), "votes.parquet")
    assert cf.read_votes("votes.parquet").classes.dtype == bool


def test_wide_parquet_of_mixed_types(rows):
    columns = {
        "a": [1, 0],
        "b": [1.0, None],
        "c": ["0", "NA"],
        "d": [None, None],
        "e": [b"1", None],
    }
    pd.DataFrame(columns, ["x", "y"]).to_parquet("votes.parquet")
    expected = [("x", "a", 1), ("x", "b", 1), ("x", "c", 0), ("x", "e", 1), ("y", "a", 0)]
    assert rows("votes.parquet") == expected


@pytest.mark.parametrize("second", ["2026-03-02", 12345678901234567890123, 2.5])
def test_json_ids_stay_as_written(second, save):
    lines = [{"task": task, "worker": 1, "label": "true"} for task in ("2026-03-01", second)]
    votes = cf.read_votes(save("\n".join(map(json.dumps, lines)), "votes.jsonl"))
    assert (list(votes.tasks), list(votes.classes)) == (["2026-03-01", str(second)], ["true"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"task": 1}\n{"task": 2,}\n', "v.jsonl", "v.jsonl, line 2: not valid JSON"),
        ('{"0": {"a": 1}, "0": {"b": 1}}', "v.json", "has the key '0' twice"),
        ("[1, 2]", "v.json", "record 1: expected an object"),
        ("[]", "v.json", "has no records"),
        ("[" * 100_000, "v.json", "cannot read v.json as JSON"),
        ('[{"task": 1, "worker": "\\ud800", "label": 1}]', "v.json", "not valid Unicode"),
        ('[{"task": 1, "worker": 1, "label": 1}, {"label": 1}]', "v.json", "record 2: there is a"),
        ("task,worker,label\n", "v.parquet", "cannot read v.parquet as Parquet"),
        (b"\xd0\xcf\x11\xe0 and no more", "v.xls", "cannot read v.xls as a workbook"),
        (b"\x89PNG\r\n\x1a\n", "v.png", "not UTF-8"),
    ],
)
def test_damaged(content, name, message, refusal):
    assert message in refusal(content, name)


def test_cells_of_a_workbook(rows):
    day = datetime.datetime(2026, 3, 1)
    table = [["Pets"], [], ["Item", "Rater", "Answer"], [7, 1, 1], ["007", 1, "1"], [day, 2.5, 0.0]]
    expected = [("007", "1", 1), ("2026-03-01", "2.5", 0), ("7", "1", 1)]
    assert rows(workbook(votes=table)) == expected
    with pytest.raises(cf.InputError, match="#votes, row 8: there is a label but no task id"):
        cf.read_votes(workbook(votes=[[], *table, [None, 1, 1]]))


def test_choice_of_sheet(rows):
    march, april = ([["task", "worker", "label"], [month, "a", "x"]] for month in "34")
    about = [["Made by", "Ana"], ["For", "Bo"]]
    assert rows(workbook(About=about, March=march)) == [("3", "a", "x")]
    workbook(March=march, April=april)
    with pytest.raises(cf.InputError, match=r"'March', 'April'; .* 'votes.xlsx#March'"):
        cf.read_votes("votes.xlsx")
    assert len(rows(["votes.xlsx#April", "votes.xlsx#March"])) == 2
    with pytest.raises(cf.InputError, match="no sheet 'May'"):
        cf.read_votes("votes.xlsx#May")


def test_a_stray_cell_in_the_far_corner_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save("votes.xlsx")
    with pytest.raises(cf.InputError, match="limit"):
        cf.read_votes("votes.xlsx")


def test_excel_is_an_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(cf.InputError, match="python-calamine"):
        cf.read_votes(workbook(votes=[["task", "a", "b"]]))


def test_files_of_different_formats_layouts_and_label_types(save, rows):
    Path("parts").mkdir()
    save("", "parts/_SUCCESS")
    save("task,a,b\n1,1.0,NA\n2,0,0\n3,,\n", "parts/1.csv")
    save('{"item": 1, "rater": "b", "answer": 1}', "parts/2.jsonl")
    pd.DataFrame({"task": [2], "worker": ["c"], "label": [1]}).to_parquet("parts/3.parquet")
    expected = [("1", "a", 1), ("1", "b", 1), ("2", "a", 0), ("2", "b", 0), ("2", "c", 1)]
    for paths in ("parts", "parts/?.*", [Path("parts/1.csv"), "parts/[1-3].*"]):
        votes = cf.read_votes(paths, repeats="keep")
        assert (rows(votes), list(votes.tasks)) == (expected, ["1", "2", "3"])
    save("task,worker,label\n1,c,unsure\n", "parts/4.csv")
    assert list(cf.read_votes("parts").classes) == ["0", "1", "1.0", "unsure"]


def test_rules_span_files(save, rows):
    first = save("task,worker,label\n1,a,Cat\n1,b,dog\n", "1.csv")
    second = save("task,a,b\n1,cat,cat\n", "2.csv")
    assert len(cf.Votes([first, second])) == len(cf.aggregate([first, second]).skills_) + 1
    assert rows([first, second], repeats="last") == [("1", "a", "cat"), ("1", "b", "cat")]
    with pytest.raises(cf.InputError, match=r"-1 in 3\.csv could mean no vote"):
        cf.read_votes([first, save("task,a,b\n2,1,-1\n", "3.csv")])
    with pytest.raises(cf.InputError, match=r"4\.csv, line 2: there is a label but no worker"):
        cf.read_votes([first, save("task,worker,label\n1,,cat\n", "4.csv")])


@pytest.mark.parametrize("path", ["absent.csv", "absent*.csv", [], [3]])
def test_no_such_file(path):
    with pytest.raises(cf.InputError, match=r"absent.*No such file|no file|must be a table"):
        cf.read_votes(path)


def test_limits(monkeypatch, refusal, frame):
    header = "task," + ",".join(map(str, range(200_000)))
    assert "the limits are 200,000 columns" in refusal(header + "\n")
    monkeypatch.setattr("crowdfast._io.sheet.MAX_CELLS", 17)
    assert "17 votes or empty cells" in refusal(frame.to_parquet())
    assert "17 votes or empty cells" in refusal("task,a,b,c,d,e,f,g\n1,x\n2,x\n3,x\n")
    monkeypatch.setattr("crowdfast._io.source.MAX_UNPACKED_BYTES", 1000)
    assert "past the limit" in refusal(gzip.compress(b"\n" * 2000))
