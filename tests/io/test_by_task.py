"""Gold, features and soft labels."""

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from crowdfast._io import read_features, read_gold, read_soft_labels, shared_tasks


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("task,label\n7,cat\n007,dog\na1,\na2,NA\nb1,NaN\n", "gold.csv"),
        ("\ufeffAnswers;\r\n\r\nTruth;Item ID\r\n cat;7\r\ndog;007\r\n;\r\ncat;7\r\n", "gold.csv"),
        ("id,Tier\n7,cat\n007,dog\n", "gold.csv"),
        ("Foto,gold\n7,cat\n007,dog\n", "gold.csv"),
        ("task,worker,label,gold\n7,a,dog,cat\n7,b,dog,cat\n007,a,dog,dog\n", "gold.csv"),
        ('{"7": "cat", "007": "dog", "a1": null}', "gold.json"),
    ],
)
def test_gold_is_joined_by_id(text, name, save, samples):
    assert read_gold(save(text, name)).to_dict() == {"7": "cat", "007": "dog"}
    labels = cf.MajorityVote().fit_predict(samples / "clean.csv", true_labels=name)
    assert labels.tolist() == ["dog", "cat", "cat", "dog", "cat", "dog"]


def test_integer_ids_meet_ids_from_a_file(save, samples):
    model = cf.MajorityVote().fit(samples / "clean.csv", true_labels={7: "cat"})
    assert model.labels_[["007", "7"]].tolist() == ["cat", "cat"]
    model.fit([[0, 0], [1, 1]], true_labels=save("task,label\n0,1.0\n"))
    assert model.labels_.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [([1, 2], [1, 2]), (["1.0", "1.5"], ["1.0", "2"]), (["1.0", "NA"], ["1.0", "2", "NA"])],
)
def test_gold_labels_take_the_type_of_the_classes(classes, expected, save):
    path = save("task,label\na,1.0\nb,2\nc,NA\n")
    assert read_gold(path, classes=pd.Index(classes)).tolist() == expected


def test_a_class_that_only_gold_has(save, samples):
    gold = save("task,label\n7,Fox\na1,fox\na2,fox\nb1,cat\n")
    assert list(cf.aggregate(samples / "clean.csv", gold).probas_) == ["cat", "dog", "fox"]


def test_gold_that_does_not_match_is_reported(save, samples, refusal):
    tasks = pd.Index(["a", "b"])
    with pytest.warns(cf.CrowdfastWarning, match="left out 2 tasks not in the votes: 'c', 'd'"):
        read_gold(save("task,label\na,x\nc,x\nd,y\n"), tasks)
    assert "like 'c', and the other like 'a'" in refusal(
        "id,gold\nc,x\n", read=read_gold, tasks=tasks
    )
    with pytest.raises(cf.InputError, match=r"like 'yes'.*'cat'"):
        cf.aggregate(samples / "clean.csv", save("task,label\n7,yes\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("007,cat\n7,dog\n", "rows are joined by id"),
        ("task,a,b\n1,x,y\n", "could be in 'a', 'b'"),
        ("task,label\n1,x\n,y\n", "line 3: the row has no task id"),
        ("task,label\n1,NA\n", "has no gold labels"),
    ],
)
def test_bad_gold(text, message, refusal):
    assert message in refusal(text, read=read_gold)


@pytest.mark.parametrize(
    "text",
    [
        "task,x,y\n007,0.5,1\n7,-1250,0\n",
        "Item;x;y\r\n007;0,5;1\r\n7;-1,25E+03;0\r\n;;\r\nTotal;-1249,5;\r\n",
        'x,y,id\n"0,5",TRUE,007\n−1250 ,false,7\n"0,5",1,007\n',
        ",x,y\n007,.5,1\n7,-1250,0\n",
        ",task,x,y,\n0,007,.5,1,\n1,7,-1250,0,\n",
        '{"id": "007", "x": 0.5, "y": true}\n{"id": 7, "x": -1250, "y": false}\n',
    ],
)
def test_features(text, save):
    table = read_features(save(text))
    assert table.to_dict("index") == {"007": {"x": 0.5, "y": 1}, "7": {"x": -1250, "y": 0}}


def test_three_places_after_a_comma(save, refusal):
    assert read_features(save("task;x\na;1,250\n")).loc["a", "x"] == 1.25
    assert read_features(save("task\tx\na\t1,250\nb\t0,500\n")).loc["a", "x"] == 1.25
    assert "line 2: '1,250' in the column 'x' could" in refusal(
        'id,x\na,"1,250"\n', read=read_features
    )


@pytest.mark.parametrize("name", ["label", "Truth", "Notes"])
def test_labels_and_notes_are_not_features(name, save):
    with pytest.warns(cf.CrowdfastWarning, match=f"left out '{name}'"):
        assert list(read_features(save(f"task,x,{name}\na,1,cat\n"))) == ["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n0.5,1\n0.7,2\n", "rows are joined by id"),
        ("task,x\na,1\nb,tall\n", "line 3: 'tall' in the column 'x' is not a number"),
        ("task,x,y\na,1,2\nb,,2\n", "line 3: the column 'x' is empty"),
        ("task,x\na,inf\n", "line 2: the column 'x' holds inf"),
        ("task;x;y\na;0,5;1.200\n", "line 2: '1.200' in the column 'y' has a point"),
        ("task;x\na;1.234,5\n", "is not a number"),
        ("task,x\na,0,5\nb,1\n", "line 2: the row has 3 cells"),
        ("task,x\na,1\nb,1\na,2\n", "line 4: the task 'a' comes again with other numbers"),
        ("task,x\na,1\n,2\n", "line 3: the row has no task id"),
        ("task,x\n,\n", "no rows"),
    ],
)
def test_bad_features(text, message, refusal):
    assert message in refusal(text, read=read_features)


def test_soft_labels(save, refusal):
    table = read_soft_labels(save("task;a;b;c\n1;0,33;0,33;0,33\n2;;;\n3;1;0;0\n"))
    assert list(table.index) == ["1", "3"]
    np.testing.assert_allclose(table, [[1 / 3] * 3, [1, 0, 0]])
    assert read_soft_labels(save("task,p\n1,0.2\n"))["p"].tolist() == [0.2]
    assert "line 2: the column 'p' holds 80" in refusal("id,p\n1,80\n", read=read_soft_labels)
    assert "line 2: the soft labels add up to 0.7" in refusal(
        "id,a,b\n1,.2,.5\n", read=read_soft_labels
    )


def test_shared_tasks():
    with pytest.warns(cf.CrowdfastWarning) as caught:
        shared = shared_tasks({"X": pd.Index(["3", "1", "2"]), "y": pd.Index([1, 3, 4])})
    assert list(shared) == ["3", "1"]
    messages = [str(warning.message) for warning in caught]
    assert messages == ["y: left out 1 task not in X: 4", "X: left out 1 task not in y: '2'"]
