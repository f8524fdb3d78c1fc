"""The rules for ids and labels in a file."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._data.answers import NO_VALUE
from crowdfast._io.text import SPACES
from crowdfast._io.writing import write_table


def long(*labels):
    """One worker a label, on one task."""
    return "task,worker,label\n" + "".join(f't,w{i},"{label}"\n' for i, label in enumerate(labels))


def test_ids_are_text_as_written(save):
    ids = ["007", "7", " 7 ", "7.0", "1e3", "NA", "None", "a  b", "A  B", "true"]
    votes = cf.read_votes(save("task,worker,label\n" + "".join(f"{i},{i},x\n" for i in ids)))
    assert list(votes.tasks) == ids[:2] + ids[3:]
    assert list(votes.workers) == sorted(votes.tasks)
    assert "differ only in case stay apart: 'a  b', 'A  B'" in repr(votes)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["Cat", "cat", "cat ", "CAT", "ｃａｔ"], {}, ["cat"]),
        (["Cat", "cat", "Cat"], {}, ["Cat"]),
        (["cat", "Cat"], {}, ["Cat"]),
        (["Cat", "cat"], {}, ["Cat"]),
        (["big  cat", "big cat", "big cat"], {}, ["big cat"]),
        (["cafe\u0301", "caf\xe9", "caf\xe9"], {}, ["caf\xe9"]),
        (["Cat", "cat", " cat"], {"exact_labels": True}, ["Cat", "cat"]),
        (["1", "1.0", "10", "2", "-3", "+2"], {}, [-3, 1, 2, 10]),
        (["1.1", "1.10", "1"], {}, ["1", "1.1", "1.10"]),
        (["1", "9" * 30], {}, ["1", "9" * 30]),
        (["x", "", " ", "NaN", "nan"], {}, ["x"]),
        (["1", "NA", "2.0"], {}, [1, 2]),
        (["1.5", "NA"], {}, ["1.5"]),
        (["x", "None", "N/A"], {}, ["N/A", "None", "x"]),
        (["x", "NA"], {"missing": "NA"}, ["x"]),
        (["EU", "NA"], {"missing": ""}, ["EU", "NA"]),
        (["EU", "NA"], {"classes": ["EU", "NA", "SA"]}, ["EU", "NA", "SA"]),
        (["1", "Skip", "1.0", "NA"], {"missing": "skip"}, [1]),
        (["1", "-1.0", "x"], {"missing": -1}, ["1", "x"]),
        (["cat"], {"classes": ["Dog", "Cat"]}, ["Dog", "Cat"]),
        (["task", "worker", "label"], {}, ["label", "task", "worker"]),
        (["True", "FALSE", "true", "True"], {}, ["FALSE", "True"]),
    ],
)
def test_classes(labels, options, classes, save):
    assert cf.read_votes(save(long(*labels)), **options).classes.tolist() == classes


def test_na_among_text_is_ambiguous_only_in_a_long_file(refusal, save):
    assert "line 3: the label NA could mean no vote" in refusal(long("x", "NA"))
    assert "missing=" in refusal(long("x", "NA"))
    wide = save("task,a,b\n1,EU,NA\n2,EU,EU\n")
    assert len(cf.read_votes(wide)) == len(cf.read_votes(wide, missing="skip")) == 3
    assert len(cf.read_votes(wide, classes=["EU", "NA"])) == 4


def test_minus_one_in_a_wide_file(refusal, save):
    text = "task,a,b\n1,1,-1\n2,-1,1\n"
    assert "missing=-1" in refusal(text)
    assert len(cf.read_votes(save(text), missing=-1)) == 2
    assert len(cf.read_votes(save(text), classes=[-1, 1])) == 4


def test_likely_slips_are_pointed_out(save):
    with pytest.warns(cf.CrowdfastWarning, match=r"'dog' and 'dog\.' differ only in punctuation"):
        votes = cf.read_votes(save(long("dog", "dog.", "#N/A")))
    assert len(votes.classes) == 3
    assert "'#N/A' read as a class" in repr(votes)
    with pytest.warns(cf.CrowdfastWarning, match="'cat' and 'cat,'"):
        cf.read_gold(save('task,label\n1,"Cat,"\n'), classes=pd.Index(["cat"]))


def test_a_task_with_no_votes_stays(save):
    model = cf.DawidSkene().fit(save("task,worker,label\n1,a,x\n1,b,x\n2,a,\n3,a,y\n3,b,y\n4,,\n"))
    assert model.task_table()["n_votes"].to_dict() == {"1": 2, "2": 0, "3": 2, "4": 0}
    assert model.probas_.loc["2"].tolist() == pytest.approx(model.priors_.tolist())


def test_repeats(save, rows):
    path = save("task,worker,label\n1,a,x\n1,a,X\n1,a,x\n2,a,y\n2,a,x\n")
    assert [len(cf.read_votes(path, repeats=rule)) for rule in ("merge", "keep")] == [3, 5]
    assert rows(path, repeats="last") == [("1", "a", "x"), ("2", "a", "x")]


def test_the_spellings_of_the_fit_hold_later(save):
    model = cf.MajorityVote().fit(
        save("task,a,b\n1,Cat,Cat\n2,dog,dog\n3,Cat,dog\n"),
        true_labels=save("task,label\n3,DOG\n", "gold.csv"),
    )
    assert model.labels_.tolist() == ["Cat", "dog", "dog"]
    later = save("task,a,b\n4,cat,cat\n5,Dog,Dog\n")
    assert model.predict(later).tolist() == ["Cat", "dog"]
    assert list(model.partial_fit(later).probas_) == ["Cat", "dog"]


def test_a_later_batch_of_only_whole_numbers(save):
    model = cf.MajorityVote().fit(save("task,a,b\n1,1.0,1.0\n2,1.5,1.5\n"))
    assert model.predict(save("task,a,b\n3,1.0,1.0\n")).tolist() == ["1.0"]


def test_every_way_in_takes_the_options(save):
    path = save(long("EU", "NA", "NA"))
    assert cf.Votes(path, classes=["EU", "NA"]).classes.tolist() == ["EU", "NA"]
    assert cf.aggregate(path, missing="", label="LABEL").labels_.tolist() == ["NA"]


def test_the_wrong_column_is_refused_in_little_memory(refusal):
    text = "task,worker,label\n" + "".join(f"{i // 2},{i % 2},text {i}\n" for i in range(120_000))
    tracemalloc.start()
    message = refusal(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "nearly every value in the column 'label' of votes.csv is different" in message
    assert peak < 50e6


awkward = (
    st.lists(
        st.one_of(
            st.sampled_from([*",;\t|\"'\n\r =+-@#\\", "007", "1.0", "task", "label", "NA", "é"]),
            st.characters(codec="utf-8"),
        ),
        min_size=1,
        max_size=4,
    )
    .map("".join)
    .filter(lambda text: text == text.strip(SPACES))
)
tables = st.lists(
    st.tuples(awkward, awkward, awkward.filter(lambda label: label not in NO_VALUE)), max_size=6
)
ANCHOR = ("t", "w", "text")  # so that the labels are never all numbers
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@in_one_folder
@given(tables, st.sampled_from(["csv", "tsv", "csv.gz", "parquet", "jsonl", "json"]))
def test_what_we_write_is_read_back(rows, table, extension):
    table = [*table, ANCHOR]
    write_table(pd.DataFrame(table, columns=["task", "worker", "label"]), f"votes.{extension}")
    assert rows(f"votes.{extension}", exact_labels=True, repeats="keep") == sorted(table)


@in_one_folder
@given(tables, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_others_write_is_read_back(rows, table, separator, quoting):
    table = [*(row for row in table if not any(cell[0] == "'" for cell in row)), ANCHOR]
    with open("votes.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([("task", "worker", "label"), *table])
    assert rows("votes.csv", exact_labels=True, repeats="keep") == sorted(table)


@settings(in_one_folder, max_examples=150)
@given(st.data())
@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_damaged_samples_never_crash(samples, data):
    content = data.draw(st.sampled_from(sorted(samples.iterdir()))).read_bytes()
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, min(400, len(content))))
        put = data.draw(st.sampled_from([b"", *(c.encode() for c in ',;\t"\n{}[]:0 '), b"null"]))
        content = content[:at] + put + content[at + data.draw(st.sampled_from([0, 1, 9, 999])) :]
    Path("votes").write_bytes(content)
    try:
        assert len(cf.read_votes("votes"))
    except cf.InputError as error:
        assert "votes" in str(error)


def test_stored_floats_are_spelled_as_python_spells_them():
    from crowdfast._io.text import cell_text, texts_of

    rng = np.random.default_rng(0)
    numbers = rng.normal(size=5000) * 10.0 ** rng.integers(-8, 20, 5000)
    numbers = [*numbers, *numbers.round(), *numbers.round(2), -0.0, 1e-4, 1e10, np.inf, np.nan]
    assert texts_of(pd.Index(numbers)).to_pylist() == [cell_text(float(x)) for x in numbers]
