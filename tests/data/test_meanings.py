"""One meaning is one class, a gap is no class, and no value changes on the way in."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import crowdfast as cf


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(label, **more):
    labels = pd.Series(label, dtype=object) if isinstance(label, list) else label
    return pd.DataFrame({"task": 1, "worker": range(len(label)), "label": labels, **more})


def labels(source, **options):
    return cf.Votes(source, **options).to_frame()["label"].tolist()


@pytest.mark.parametrize("values", [[True, 1, 0, False], [1, True, False, 0], [True, 1.0, 0, 0]])
def test_true_beside_one_is_one(values):
    found = labels(frame(values))
    assert (found, {*map(type, found)}) == ([1, 1, 0, 0], {int})


@pytest.mark.parametrize("text", ["true", "True", "TRUE", "1"])
def test_true_beside_its_text_is_refused_in_memory(text):
    for source in (frame([True, text, False]), [[True, text], [False, False]]):
        with pytest.raises(cf.InputError, match=f"holds both True and '{text}'"):
            cf.Votes(source)


def test_true_beside_its_text_or_one_is_one_class_in_files():
    def lines(name, *values):
        records = ({"task": 1, "worker": name + str(i), "label": v} for i, v in enumerate(values))
        with open(name, "w") as file:
            file.write("\n".join(map(json.dumps, records)))
        return name

    assert labels(lines("a", True, 1, 0, False, "TRUE")) == [1, 1, 0, 0, 1]
    assert labels([lines("b", True, False), lines("c", 1, 0)]) == [1, 0, 1, 0]
    assert labels([lines("b", True, False), lines("d", "true")]) == ["true", "false", "true"]
    assert len({*labels(lines("e", True, 1, "unsure"))}) == 2
    pd.DataFrame({"task": ["t"], "ana": [True], "bo": [1]}).to_parquet("wide.parquet")
    assert labels("wide.parquet") == [1, 1]


@pytest.mark.parametrize("later", ["true", 1, "1"])
def test_true_in_a_fit_meets_its_other_forms_later(later):
    model = cf.MajorityVote().fit([[True, True], [False, False]], true_labels={1: later})
    assert model.labels_.tolist() == [True, True]
    assert model.partial_fit([[later, later]]).probas_.columns.tolist() == [False, True]


def test_nan_in_an_array_of_text_is_no_vote():
    matrix = np.array([["cat", np.nan], ["dog", "dog"]])
    for source in (matrix, matrix.astype("T"), pd.DataFrame(matrix).rename_axis("task")):
        assert labels(source) == ["cat", "dog", "dog"]
    model = cf.MajorityVote().fit(matrix, true_labels=np.array(["dog", np.nan]))
    assert model.probas_.shape == (2, 2)
    assert "nan" in labels(matrix, classes=["cat", "dog", "nan"])


@pytest.mark.parametrize("words", [["cat", None, "dog"], [2**62 + 1, None, 2**62 + 2]])
def test_nulls_in_a_dictionary_are_no_vote(words):
    first = pa.DictionaryArray.from_arrays([0, 1, None], words)
    second = pa.DictionaryArray.from_arrays([0, 1], words[::-1])
    label = pa.chunked_array([first, second])
    assert labels(pa.table({"task": [1] * 5, "worker": range(5), "label": label})) == words[::2]


def test_ids_that_have_passed_through_floats_are_refused():
    table = pd.DataFrame(
        {"task": 1, "worker": [2**60 + 1, 2**60 + 2, np.nan], "label": [0, 1, None]}
    )
    with pytest.raises(cf.InputError, match=r"worker ids are floats.*dtype_backend"):
        cf.Votes(table)
    with open("votes.csv", "w") as file:
        file.write("task,worker,label\n1.15292E+18,a,x\n1.15292E+18,a,y\n")
    with pytest.raises(cf.InputError, match="rounded by a spreadsheet"):
        cf.Votes("votes.csv")


@pytest.mark.parametrize("container", [lambda table: table, pa.table, pl.from_pandas])
def test_a_column_of_questions_is_never_merged_away(container):
    votes = cf.simulate(30, 3).votes
    table = pd.concat([votes.assign(question="pet"), votes.assign(question="age", label=7)])
    with pytest.raises(cf.InputError, match="2 questions: 'pet', 'age'"):
        cf.aggregate(container(table))
    questions = cf.read_questions(container(table))
    assert {name: own.classes.tolist() for name, own in questions.items()} == {
        "pet": [0, 1],
        "age": [7],
    }
    assert cf.read_votes(container(table), label="age").tasks.tolist() == [*range(30)]
    worded = votes.assign(question="What is in picture " + votes["task"].astype(str))
    assert len(cf.Votes(container(worded))) == len(votes)


def test_an_exports_gold_is_merged_with_more():
    with open("toloka.tsv", "w") as file:
        file.write("INPUT:a\tOUTPUT:b\tGOLDEN:b\tASSIGNMENT:worker_id\n")
        file.writelines(
            f"{task}\t0\t{gold}\tw\n" for task, gold in ((1, 1), (2, 1), (3, ""), (4, ""))
        )
        file.write("5\t1\t\tw\n")
    with open("gold.csv", "w") as file:
        file.write("task,gold\n2,0\n3,1\n")
    for gold in ("gold.csv", ["gold.csv"], {2: 0, 3: 1}, pd.Series(["0", "1"], ["2", "3"])):
        model = cf.MajorityVote().fit("toloka.tsv", true_labels=gold)
        assert model.labels_[:3].tolist() == [1, 0, 1]


def test_reading_leaves_the_limit_of_the_csv_module_alone():
    with open("votes.csv", "w") as file:
        file.write(f'task,worker,label,note\n1,a,x, "{"long" * 100_000}"\n')
    before = csv.field_size_limit(1000)
    try:
        assert len(cf.read_votes("votes.csv")) == 1
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)


def test_an_ordered_categorical_keeps_its_order_and_its_unused_levels():
    levels = ["low", "middle", "high"]
    table = frame(pd.Categorical(["high", "low"], levels, ordered=True))
    for source in (table, table[::-1], pa.table(table), table.rename(columns={"task": "item"})):
        votes = cf.Votes(source)
        assert (votes.kind, votes.classes.tolist()) == ("ordinal", levels)
        assert cf.MajorityVote().fit_predict(votes).tolist() == ["low"]
    with pytest.raises(cf.InputError, match="lowest to highest in classes="):
        cf.Votes(frame(["low", "high"]), kind="ordinal")
