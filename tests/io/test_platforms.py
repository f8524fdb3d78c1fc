"""Platforms' exports, in the forms that their documentation and source give."""

import json
from pathlib import Path

import pandas as pd
import pytest

import crowdfast as cf

VOTES = [("a", "ana", "cat"), ("a", "bo", "cat"), ("b", "ana", "dog"), ("b", "bo", "cat")]


def lines(records):
    return "\n".join(map(json.dumps, records))


def responses(task):
    return [(worker, label) for own, worker, label in VOTES if own == task]


def argilla_nested(task):
    pets = [{"value": label, "user_id": worker} for worker, label in responses(task)]
    notes = [{"value": f"on {task}", "user_id": "ana"}]
    return {"id": task, "fields": {"text": task}, "responses": {"pet": pets, "notes": notes}}


def argilla_flat(task):
    workers, labels = map(list, zip(*responses(task), ("cy", "dog"), strict=True))
    status = {"pet.responses.status": ["submitted", "submitted", "draft"], "pet.suggestion": "dog"}
    return {"id": task, "pet.responses": labels, "pet.responses.users": workers} | status


def argilla_first_version(task):
    pets = [{"user_id": w, "value": label, "status": "submitted"} for w, label in responses(task)]
    pets.append({"user_id": "cy", "value": "dog", "status": "discarded"})
    return {"text": task, "pet": pets, "pet-suggestion": "dog", "external_id": task}


@pytest.mark.parametrize("record", [argilla_nested, argilla_flat, argilla_first_version])
def test_argilla(record, save, rows):
    records = [*map(record, "ab")]
    pd.DataFrame(records).to_parquet("records.parquet")
    for source in (save(json.dumps(records), "records.json"), "records.parquet", records):
        assert rows(source) == VOTES


def test_sagemaker_worker_responses(save, rows):
    for line, task in enumerate("ab"):
        answers = [
            {
                "answerContent": {"crowd-image-classifier": {"label": label}},
                "submissionTime": "2026-03-01T10:00:00.000Z",
                "timeSpentInSeconds": 2.5 + len(worker),
                "workerId": worker,
            }
            for worker, label in responses(task)
        ]
        folder = Path(f"worker-response/iteration-1/{line}")
        folder.mkdir(parents=True)
        save(json.dumps({"answers": answers}), folder / f"2026-03-01_10:00:0{line}.json")
    votes = cf.read_votes("worker-response")
    assert rows(votes) == [(str("ab".index(task)), *vote) for task, *vote in VOTES]
    assert votes.seconds.to_dict() == {"ana": 5.5, "bo": 4.5}
    assert rows("**/*.json") == rows(votes)


def test_sagemaker_consolidation_requests(save, rows):
    def request(task):
        annotations = [
            {"workerId": w, "annotationData": {"content": json.dumps({"pet": {"label": label}})}}
            for w, label in responses(task)
        ]
        return {"datasetObjectId": task, "dataObject": {"s3Uri": task}, "annotations": annotations}

    path = save(json.dumps([*map(request, "ab")]), "request.json")
    assert (rows(path), list(cf.read_questions(path))) == (VOTES, ["pet"])


def test_prodigy_binary_annotations_are_accepted_or_rejected(save, rows):
    def record(task, worker, answer):
        hashes = {"_input_hash": 1, "_task_hash": ord(task), "_session_id": worker}
        return {"text": "It purrs.", "label": task, "answer": answer} | hashes

    records = [record(t, w, "accept" if label == "cat" else "reject") for t, w, label in VOTES]
    votes = cf.read_votes(save(lines([*records, record("a", "cy", "ignore")])))
    assert [label for *_, label in rows(votes)] == ["accept", "accept", "reject", "accept"]
    assert votes.n_tasks == 2


def test_prodigy_spans_are_refused(refusal):
    record = {"text": "a", "_input_hash": 1, "_task_hash": 2, "answer": "accept", "spans": []}
    assert "spans" in refusal(lines([record, record]))


def test_doccano_csv_joins_labels_with_a_hash(save, rows):
    first = save("id,text,label,Comments\n1,a,x#y,\n2,b,,\n", "ana.csv")
    second = save("id,text,label,Comments\n7,a,y,\n8,b,x,\n", "bo.csv")
    assert rows([first, second]) == [
        ("a", "ana", ["x", "y"]),
        ("a", "bo", ["y"]),
        ("b", "bo", ["x"]),
    ]


def test_zooniverse_surveys_workflows_and_drawings(save, rows):
    def row(task, worker, label, workflow=7):
        annotations = [
            {"task": "T0", "value": [{"choice": label, "answers": {"HOWMANY": "1"}}]},
            {"task": "T1", "value": [{"x": 1, "y": 2, "tool": 0}]},
        ]
        own = {"classification_id": 1, "user_name": worker, "workflow_id": workflow}
        return own | {"annotations": json.dumps(annotations), "subject_ids": task}

    table = pd.DataFrame([row(*vote) for vote in VOTES])
    assert rows(save(table.to_csv(index=False))) == VOTES
    table.loc[4] = row("c", "cy", "owl", workflow=8)
    questions = cf.read_questions(save(table.to_csv(index=False)))
    assert {name: own.tasks.tolist() for name, own in questions.items()} == {
        "7/T0": ["a", "b"],
        "8/T0": ["c"],
    }


def test_qualtrics_leaves_out_previews_and_other_questions(save, rows):
    ids = ["startDate", "status", "_recordId", "QID1", "QID2", "QID3", "QID3_TEXT", "workerId"]
    table = pd.DataFrame(
        [
            ["Start Date", "Response Type", "Response ID", "Consent?", "A", "B", "Why?", "id"],
            [json.dumps({"ImportId": name}) for name in ids],
            ["2026-03-01", "Survey Preview", "cy", "I agree", "dog", "dog", "cat", "0"],
            ["2026-03-01", "IP Address", "ana", "I agree", "cat", "dog", "cat", "1"],
            ["2026-03-01", "IP Address", "bo", "I agree", "cat", "cat", "", "2"],
        ],
        columns=["StartDate", "Status", "ResponseId", "Q1", "a", "b", "b_TEXT", "workerId"],
    )
    assert rows(save(table.to_csv(index=False))) == VOTES


def test_appen_checkboxes_and_tainted_judgments(save, rows):
    text = (
        '_unit_id,_tainted,_worker_id,pets,text\n1,false,a,"x\ny",t\n1,false,b,y,t\n1,true,c,z,t\n'
    )
    assert rows(save(text)) == [("1", "a", ["x", "y"]), ("1", "b", ["y"])]


def test_mturk_buttons_with_a_name_each_and_questions_about_the_worker(save, rows):
    table = pd.DataFrame(
        {
            "WorkerId": worker,
            "Input.s": f"{task}{n}",
            "Answer.age": 20 + len(worker),
            "Answer.cat.on": label == "cat",
            "Answer.dog.on": label == "dog",
            "Answer.submit": "Submit",
        }
        for task, worker, label in VOTES
        for n in range(2)
    )
    assert {(task[0], *vote) for task, *vote in rows(save(table.to_csv(index=False)))} == {*VOTES}


def test_mturk_rejections_count_under_a_retyped_header(samples, save, rows, clean):
    text = (samples / "mturk.csv").read_text().replace("AssignmentStatus", "Assignment Status")
    assert rows(save(text)) == clean


def test_label_studio_target_storage_has_a_file_an_annotation(save, rows):
    for n, (task, worker, label) in enumerate(VOTES):
        result = [{"from_name": "pet", "type": "choices", "value": {"choices": [label]}}]
        record = {"id": n, "result": result, "completed_by": {"email": worker}}
        save(json.dumps(record | {"task": {"id": ord(task), "data": {"text": task}}}), f"{n}.json")
    assert rows("*.json") == VOTES


def test_two_exports_of_one_label_studio_project_are_not_two_coders(wild, save):
    text = (wild / "label-studio-own-installs" / "w1.csv").read_text()
    votes = cf.read_votes([save(text, "march.csv"), save(text, "april.csv")])
    assert (len(votes), votes.workers.tolist()) == (4, ["1"])


def test_label_studio_tasks_may_have_labels_of_their_own(wild, save, advice):
    table = pd.read_csv(wild / "label-studio-own-installs" / "w1.csv")
    table = table.rename(columns={"choice": "stance"}).assign(label=["x", "x", "y", "y"])
    assert {"label": "stance"} in advice(save(table.to_csv(index=False)))


def test_one_question_in_doubt_does_not_hold_up_the_others(save, advice):
    rows = (f"w{i},a,cat,{i * 7}" for i in range(60))
    path = save("\n".join(["WorkerId,Input.s,Answer.pet,Answer.clicks", *rows]))
    assert {"label": "pet"} in advice(path, "nearly every value", read=cf.read_questions)


def test_a_layout_can_be_insisted_on(wild, refusal):
    path = wild / "figure-eight.csv"
    assert cf.read_votes(path, layout="Figure Eight").gold is not None
    assert cf.read_votes(path, layout="long", worker="_worker_id", label="pet").gold is None
    assert "not those of toloka's exports" in refusal(path.read_text(), layout="toloka")
    assert "layout must be one of long, wide" in refusal(path.read_text(), layout="tall")
