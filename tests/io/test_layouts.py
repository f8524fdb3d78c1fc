"""Which columns hold what: by their names, and as each platform exports them."""

import json

import pandas as pd
import pytest

import crowdfast as cf

TASKS = ["007", "7", "a1", "a2", "b1", "b2"]
SAMPLES = {
    "clean.csv": "one vote a row",
    "spreadsheet.csv": "merged the labels 'Cat' into 'cat'",
    "wide.csv": "6 cells of 'NA' read as no vote",
    "mturk.csv": "1 rejected assignment left out",
    "toloka.tsv": "1 rejected answer left out",
    "label-studio.json": "1 cancelled annotation left out",
    "label-studio.csv": "Label Studio export",
    "peerannot.json": "18 votes",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_sample_gives_the_same_labels(name, samples):
    path = samples / name
    expected = dict(zip(TASKS, ["cat", "dog"] * 3, strict=True))
    if name == "peerannot.json":
        expected = {str(task): task % 2 for task in range(6)}
    votes = cf.read_votes(path)
    assert (len(votes), len(votes.workers)) == (18, 3)
    assert SAMPLES[name] in repr(votes)
    for labels in (
        cf.MajorityVote().fit_predict(cf.Votes(path)),
        cf.DawidSkene().fit(str(path)).labels_,
        cf.aggregate(path).labels_,
    ):
        assert list(labels.items()) == list(expected.items())


@pytest.mark.parametrize(
    "header",
    [
        "ITEM,Annotator,Answer",
        "item_id,rater_id,rating",
        "Question ID,Judge Name,Verdict",
        "taskId,workerId,response",
        "id,coder,class",
        "image_url,model,prediction",
    ],
)
def test_usual_names(header, save, rows):
    assert rows(save(f"{header}\n1,a,x\n1,b,y\n")) == [("1", "a", "x"), ("1", "b", "y")]


def test_candidates_are_listed(refusal, save, rows):
    text = "item,rater,answer,rating\n1,a,x,3\n"
    assert "could be the label: 'answer', 'rating'; choose one with label=" in refusal(text)
    assert rows(save(text), label="RATING") == rows(save(text), ignore="answer") == [("1", "a", 3)]
    assert "no column 'grade'; the columns are 'item'," in refusal(text, label="grade")
    assert "different columns" in refusal(text, task="item", worker="rater", label="item")
    assert "could be the task: 'task', 'item_id'" in refusal("task,item_id,rater,answer\n1,1,a,x\n")
    assert "could be the label: 'label', 'label'" in refusal("task,worker,label,label\n1,a,x,y\n")
    assert "named like the worker" in refusal("task,label\n1,x\n")
    assert "names the label but not the worker" in refusal("task,a,b,label\n1,x,x,x\n")


def test_the_three_standard_names_settle_it(save, rows):
    votes = cf.read_votes(save("id,task,worker,label,response,truth\n0,1,a,x,why,y\n"))
    assert (rows(votes), votes.gold) == ([("1", "a", "x")], None)
    assert "left out the column 'response'" in repr(votes)
    assert "left out the column 'truth'" in repr(votes)


def test_several_columns_make_one_id(save):
    text = "Title\nq,d,wer,was\na|b,c,w,x\na,b|c,w,x\n,,,\n"
    votes = cf.read_votes(save(text), task=["q", "d"], worker="wer", label="was")
    assert list(votes.tasks) == [r"a\|b|c", r"a|b\|c"]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\n1,x,y\n2,y,y\n3,x,x\n4,y,x\n",
        "Foto,a,b\n1,x,y\n2,y,y\n3,x,x\n4,y,x\n",
        "task,Satz,a,b\n1,ein,x,y\n2,zwei,y,y\n3,drei,x,x\n4,vier,y,x\n",
        "task,a,a_conf,b,b_conf\n1,x,1,y,2\n2,y,2,y,1\n3,x,1,x,2\n4,y,2,x,2\n",
        "task,a,b,majority,gold\n1,x,y,x,y\n2,y,y,y,y\n3,x,x,x,x\n4,y,x,x,x\n",
        "task,a,b\n1,x,y\n2,y,y\n3,x,x\n4,y,x\nTotal,4,4\n",
        "task,a,b\n1,x,y\n2,y,y\n3,x,x\n4,y,x\ntask,a,b\n1,x,y\n2,y,y\n",
    ],
)
def test_wide_tables_have_other_columns_and_rows(text, save):
    votes = cf.read_votes(save(text))
    assert (list(votes.tasks), list(votes.workers)) == ([*"1234"], ["a", "b"])
    assert votes.to_matrix().tolist() == [[*"xy"], [*"yy"], [*"xx"], [*"yx"]]


@pytest.mark.parametrize(
    "words",
    [
        "x y x y x",
        "xxx... xxx... xxx... xxx... yyy... ...yyy",
        "x.z x.z x.. .yz .y. xy. .yz xyz",
        "1. .1 0. .0 " * 4,
    ],
)
def test_wide_tables_whose_workers_share_little(words, save):
    lines = [f"{n},{','.join(word)}".replace(".", "") for n, word in enumerate(words.split())]
    header = ",".join(["task", *"abcdef"[: len(words.split()[0])]])
    path = save("\n".join([header, *lines]))
    assert len(cf.read_votes(path)) == sum(map(str.isalnum, words))


def test_a_task_may_be_called_total(save):
    votes = cf.read_votes(save("task,a,b\nbig,1,2\nsmall,2,1\ntotal,1,1\n"))
    assert list(votes.tasks) == ["big", "small", "total"]


def test_labels_may_look_like_column_names(save):
    text = (
        "Satz,a,b\nu1,question,answer\nu2,question,answer\nu3,answer,question\nu4,answer,question\n"
    )
    assert cf.read_votes(save(text)).to_matrix().shape == (4, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,wer,was\n1,0,0\n1,1,1\n2,0,1\n2,1,1\n", "tasks have several rows"),
        ("task,wer,was\n1,a,x\n2,a,y\n3,b,x\n4,b,x\n", "'wer', 'was' are unlike the other"),
        ("task,a,b,Ort\n1,x,y,n\n2,y,y,n\n3,x,x,s\n4,y,x,s\n", "'Ort' are unlike the other"),
        ("task,r1,l1,r2,l2\n1,a,x,b,x\n2,b,y,c,y\n3,c,x,a,x\n4,a,x,b,y\n", "'l1', 'l2' are unlike"),
        (
            "task,cat,dog\n" + "".join(f"{i},{i % 4},{3 - i % 4}\n" for i in range(9)),
            "adds up to 3",
        ),
        ("task,a,b\nID,Ana,Bo\n1,x,x\n", "line 2: this looks like a second row of the header"),
        ("a,b,c\nx,y,x\ny,y,x\n", "named like the task"),
        ("task,a,a\n1,x,y\n2,y,x\n", "the same name: 'a'"),
        ("task,a,,b\n1,x,x,x\n", "column 3 has votes but no name"),
        ("task,a,b\n1,x,x\n,x,x\n", "line 3: there is a label but no task id"),
        ("task,a,b\n1,x,x\ntask,c,d\n2,x,x\n", "line 3: another header starts here"),
        ("task,a,b\n1,x,x\ntask,b,a\n2,x,x\n", "line 3: the header comes again"),
    ],
)
def test_tables_that_may_not_be_wide(text, message, refusal):
    assert message in refusal(text)


def test_workers_can_be_listed(save):
    path = save("task,r1,r2,judge\n1,x,y,z\n2,x,y,z\n3,x,y,z\n4,x,y,z\n")
    assert list(cf.read_votes(path, worker="*").workers) == ["judge", "r1", "r2"]
    assert list(cf.read_votes(path, worker="R*").workers) == ["r1", "r2"]
    assert list(cf.read_votes(path, worker=["judge", "r2"]).workers) == ["judge", "r2"]


def mturk(*assignments):
    """Return batch results, whose answers are in alphabetical order."""
    frame = pd.DataFrame(assignments)
    names = sorted(frame, key=lambda name: name if name.startswith("Answer") else "")
    frame = frame[names].assign(WorkerId=[f"w{i}" for i in frame.index], HITId="H")
    return frame.to_csv(index=False)


def test_mturk_pairs_items_by_number(save, rows):
    inputs = {f"Input.url{n}": f"t{n:02}" if n < 12 else "" for n in range(1, 13)}
    answers = {f"Answer.x{n}": n if n < 12 else "{}" for n in range(1, 13)}
    votes = cf.read_votes(save(mturk({**inputs, **answers, "Answer.comment": "fun"})))
    assert rows(votes) == [(f"t{n:02}", "w0", n) for n in range(1, 12)]
    assert votes.tasks.is_monotonic_increasing


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ({"Input.s1": "a", "Input.s2": "b", "Answer.Q1Answer": "x"}, {}, {"a|b": "x"}),
        ({"Input.s": "a", "Answer.mood.label": "x"}, {}, {"a": "x"}),
        ({"Answer.mood": "x"}, {}, {"H": "x"}),
        ({"Input.s": "a", "Answer.taskAnswers": '[{"m":{"x":true,"y":false}}]'}, {}, {"a": "x"}),
        ({"Input.s": "a", "Input.id": "1", "Answer.m": "x"}, {"task": "id"}, {"1": "x"}),
        ({"Input.s": "a", "Answer.m": "x", "Answer.n": "y"}, {"label": "n"}, {"a": "y"}),
        ({"Input.s": "a", "Answer.q1": "x", "Answer.q2": "y"}, {"label": "q2"}, {"a": "y"}),
        ({"Answer.q1": "x", "Answer.q2": "y"}, {"label": "q"}, {"H|1": "x", "H|2": "y"}),
        (
            {"Input.q": "q", "Input.d0": "a", "Input.d1": "b", "Answer.0": "x", "Answer.1": "y"},
            {},
            {"q|a": "x", "q|b": "y"},
        ),
    ],
)
def test_mturk_templates(cells, options, expected, save, rows):
    assert {task: label for task, _, label in rows(save(mturk(cells)), **options)} == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("Input.s Answer.m Answer.n", "2 questions: 'm', 'n'; choose one with label="),
        ("Input.s Answer.q1 Answer.q2", "could be different questions"),
        ("Input.s0 Input.s1 Answer.q1 Answer.q2", "could be different questions"),
        ("Input.a1_s1 Input.a1_s2 Input.a2_s1 Answer.q1 Answer.q2", "could be different questions"),
    ],
)
def test_mturk_does_not_guess(names, message, refusal):
    assert message in refusal(mturk(dict.fromkeys(names.split(), "x")))


def test_mturk_gold_and_offline_rejections(save, rows):
    hit = {"Input.s1": "a", "Input.s2": "b", "Input.gold1": "", "Input.gold2": "Y"}
    hit |= {"Answer.m1": "x", "Answer.m2": "y"}
    votes = cf.read_votes(save(mturk(hit, hit | {"Reject": "too quick"})))
    assert rows(votes) == [("a", "w0", "x"), ("b", "w0", "y")]
    assert cf.MajorityVote().fit(votes).probas_.shape == (2, 2)
    assert votes.gold.to_dict() == {"b": "Y"}


def test_toloka_gold_is_used(samples, save):
    text = (samples / "toloka.tsv").read_text().replace("a2\tdog\tdog", "a2\tdog\tcat")
    assert cf.aggregate(save(text)).probas_.loc["a2", "cat"] == 1


def test_toloka_with_several_fields(save, rows, refusal):
    text = (
        "INPUT:q\tINPUT:d\tOUTPUT:fit\tOUTPUT:spam\tGOLDEN:fit\tGOLDEN:spam\t"
        "ASSIGNMENT:worker_id\tASSIGNMENT:status\n"
        "q\td\t1\tno\t0\tyes\ta\tSUBMITTED\n\t\t\t\t\t\t\t\nq\te\t0\tno\t\t\ta\tEXPIRED\n"
    )
    assert "'fit', 'spam'; choose one with label=" in refusal(text)
    votes = cf.read_votes(save(text), label="fit")
    assert (rows(votes), votes.gold.to_dict()) == ([("q|d", "a", 1)], {"q|d": 0})
    assert "1 unfinished answer left out" in repr(votes)


def annotation(who, value, **more):
    result = {"from_name": "pet", "type": next(iter(value)), "value": value}
    why = {"from_name": "why", "type": "textarea", "value": {"text": [f"said {who}"]}}
    return {"completed_by": who, "result": [result, why], **more}


def label_studio(*annotations):
    tasks = [
        {"id": i, "data": {"a": i, "b": i}, "annotations": a} for i, a in enumerate(annotations)
    ]
    return json.dumps(tasks)


def test_label_studio_json(save, rows):
    first = [
        annotation({"id": 1, "email": "ana@example.com"}, {"rating": 4}, ground_truth=True),
        annotation(2, {"rating": 5}),
        annotation(3, {"rating": 1}, was_cancelled=True),
        annotation(4, {"rating": 1}, reviews=[{"accepted": False}]),
    ]
    votes = cf.read_votes(save(label_studio(first, []), "export.json"))
    assert rows(votes) == [("0", "2", 5), ("0", "ana@example.com", 4)]
    assert (list(votes.tasks), votes.gold.to_dict()) == (["0", "1"], {"0": 4})
    assert "1 rejected annotation left out" in repr(votes)


def test_label_studio_answers_that_are_no_class(refusal):
    span = [annotation(1, {"labels": ["cat"], "start": 0, "end": 3})]
    assert "record 2: the answer" in refusal(label_studio([], span))
    assert "is not a single class" in refusal(label_studio([annotation(1, {"x": 1, "y": 2})]))
    assert "no task has been annotated" in refusal(label_studio([]))
    assert "record 1: not as Label Studio writes it" in refusal(label_studio([{}]))


@pytest.mark.parametrize("form", ["csv", "json"])
def test_label_studio_tells_answers_from_fields_in_any_order(form, samples, save, refusal):
    frame = pd.read_csv(samples / "label-studio.csv", dtype=str).assign(source="web")
    frame = frame[sorted(frame)]

    def export(table):
        return table.to_csv(index=False) if form == "csv" else table.to_json(orient="records")

    labels = cf.MajorityVote().fit_predict(save(export(frame)))
    assert labels.to_dict() == dict(zip(TASKS, ["cat", "dog"] * 3, strict=True))
    assert list(cf.read_votes(save(export(frame)), task="id").tasks) == [*"123456"]
    assert len(cf.read_votes(save(export(frame.assign(image="same")))).tasks) == 6
    assert "label='animal'" in refusal(export(frame[frame.annotator == "1"]))
    assert "alone is named like the label" in refusal(
        export(frame.drop(columns=["animal", "source"]))
    )


def test_peerannot_keeps_tasks_without_votes(save, rows):
    votes = cf.read_votes(save('{"item": {"3": 1, "5": 0}, "1": {}}', "answers.json"))
    assert (rows(votes), list(votes.tasks)) == ([("item", "3", 1), ("item", "5", 0)], ["item", "1"])
