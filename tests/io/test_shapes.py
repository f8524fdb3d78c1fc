"""The general parts, and the tables that must be refused with options that work."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf

CROWD = cf.simulate(40, 3, 3, 3, accuracy=0.8, seed=0)
NUMBERS = cf.Votes(CROWD.votes).to_matrix().astype(int)
PETS = np.array(["cat", "dog", "owl"])
LABELS, TRUTH = PETS[NUMBERS], PETS[CROWD.truth]
IDS, WORKERS = np.arange(40), ["ana", "bob", "cyd"]
TEXTS = np.array([f"Sentence number {i}, in full" for i in IDS])
TASK, WORKER, LABEL = IDS.repeat(3), np.tile(WORKERS, 40), LABELS.ravel()
COUNTS = {pet: (pet == LABELS).sum(axis=1) for pet in PETS}


def by_task(votes):
    return sorted(votes.to_frame().groupby("task")["label"].agg(sorted).tolist())


def columns(pattern, values=LABELS, names="123"):
    return {pattern.format(name): own for name, own in zip(names, values.T, strict=True)}


EXPECTED = sorted(map(sorted, LABELS.tolist()))
PLAIN = {
    "an id by its ending": {"rev_id": TASK, "!amt_worker_ids": WORKER, "response": LABEL},
    "an id and its text": {"id": TASK, "sentence": TEXTS[TASK], "coder": WORKER, "tag": LABEL},
    "workers by a word": {"response": TEXTS, **columns("judge_{}", names=WORKERS)},
    "pairs of columns": {
        "id": IDS,
        **columns("label{}"),
        **columns("rater{}", WORKER.reshape(-1, 3)),
    },
    "parallel lists": {"id": IDS, "annotators": [WORKERS] * 40, "labels": LABELS.tolist()},
    "an object by worker": {
        "id": IDS,
        "by": [dict(zip(WORKERS, r, strict=True)) for r in LABELS.tolist()],
    },
    "a label by its ending": {"TweetID": TASK, "HandLabel": LABEL, "AnnotatorID": WORKER},
    "a judge beside the judged": {"id": TASK, "model": "m", "judge_model": WORKER, "vote": LABEL},
    "the truth beside workers": {"id": IDS, "actual": TRUTH, **columns("{}", names=WORKERS)},
    "anonymized ids": {"id": TASK, "worker_id_anon": WORKER, "label": LABEL},
    "a row a worker": {"rater": WORKERS, **{f"img_{i}": LABELS[i] for i in IDS}},
    "a flag a class": {"item": TASK, "rater": WORKER, **{f"pet.{p}": p == LABEL for p in PETS}},
}
IN_DOUBT = {
    "the truth as label": {"item": TASK, "rater": WORKER, "label": TRUTH[TASK], "said": LABEL},
    "a row's own id": {"id": range(120), "text": TEXTS[TASK], "rater": WORKER, "label": LABEL},
    "an author as user": {"item": TASK, "user": TASK % 9, "by": WORKER, "label": LABEL},
    "two ids of people": {"item": TASK, "user_id": TASK % 9, "labeled_by": WORKER, "label": LABEL},
    "a label to check": {"id": TASK, "rater": WORKER, "label": TRUTH[TASK], "agree": LABEL},
    "a category at chance": {"id": TASK, "rater": WORKER, "category": WORKER, "pet": LABEL},
    "a model's own output": {"id": TASK, "model": WORKER, "output": range(120), "label": LABEL},
    "ids and answers in pairs": {
        "id": IDS,
        **columns("worker{}", np.array([np.roll(WORKERS, i) for i in IDS])),
        **columns("pet{}"),
    },
    "an export less its workers": {"HITId": TASK, "Answer.pet": LABEL},
    "half of a wide id": {"id": IDS // 2, "target": PETS[IDS % 2], **columns("rater{}")},
    "half of a list's id": {"id": IDS // 2, "system": IDS % 2, "votes": LABELS.tolist()},
    "half of an id": {"doc": TASK // 2, "system": TASK % 2, "rater": WORKER, "label": LABEL},
    "no usual names": {"wer": WORKER, "was": LABEL, "Bild": TASK},
    "no workers": {"image": TASK, "label": LABEL},
    "counts": {"id": IDS, "count": 3, **COUNTS},
    "counts under a prefix": {"id": IDS, **{f"votes_{pet}": n for pet, n in COUNTS.items()}},
    "joined votes": {"id": IDS, "ratings": [*map(";".join, LABELS)]},
    "a survey": {
        "Timestamp": ["10:01", "10:02", "10:03"],
        **{f"Is {i} a pet?": LABELS[i] for i in IDS},
    },
    "a transposed table": {"Name": WORKERS, **{f"x{i}y": LABELS[i] for i in IDS}},
    "a result beside votes": {"id": IDS, **columns("{}_label", names=WORKERS), "label": TRUTH},
    "two questions": {
        "id": IDS,
        **columns("kind_{}"),
        **columns("next_{}", LABELS[::-1, ::-1][::-1]),
    },
}


def sources(table):
    frame = pd.DataFrame(table)
    frame.to_csv("votes.csv", index=False)
    frame.to_json("votes.jsonl", orient="records", lines=True)
    return frame, "votes.csv", "votes.jsonl"


@pytest.mark.parametrize("name", PLAIN)
def test_tables_whose_names_leave_no_doubt(name):
    frame, text, lines = sources(PLAIN[name])
    for source in (frame, lines, *[text] * (name != "an object by worker")):
        assert by_task(cf.read_votes(source)) == EXPECTED


@pytest.mark.parametrize("name", IN_DOUBT)
def test_tables_in_doubt_are_refused_and_the_first_advice_is_right(name, advice):
    for source in sources(IN_DOUBT[name])[:2]:
        assert by_task(cf.read_votes(source, **advice(source)[0])) == EXPECTED


@pytest.mark.parametrize(
    "table",
    [
        {"id": IDS, "text": TEXTS, "label": TRUTH},
        {"id": IDS, **columns("{}", NUMBERS, ["coherence", "fluency", "relevance"])},
        {"id": IDS, **columns("{}", NUMBERS % 2, ["toxic", "obscene", "insult"])},
        {"id": IDS, "tokens": [["a", "b", "c"]] * 40, "labels": [["O", "O", "B"]] * 40},
        {"tweet_id": IDS, "user": IDS % 31, "label": TRUTH},
        {"id": IDS, "source": PETS[IDS % 3], "title": TEXTS, "label": IDS % 2},
        {"id": IDS, "V": IDS % 5, "A": IDS // 8, "D": IDS // 2 % 4},
        {"id": IDS, **{f"choice{j}": PETS[(IDS + j) % 3] for j in range(3)}, "label": IDS % 3},
        {"id": IDS, "said": [*map(" ".join, LABELS)]},
        {"item": TASK, "rater": WORKER, "label": ['{"x": 1, "y": 2}', '{"x": 3, "y": 1}'] * 60},
    ],
)
def test_tables_that_hold_no_votes_are_not_read_as_some(table, refusal):
    assert "votes.csv" in refusal(pd.DataFrame(table).to_csv(index=False))


@pytest.mark.parametrize(
    "extra",
    [
        {"shelf": IDS // 20},
        {"round": IDS // 14},
        {"rater1_size": IDS % 3, "rater2_size": IDS % 3},
    ],
)
def test_numbers_beside_votes_are_no_worker(extra, advice):
    alike = np.column_stack([CROWD.truth] * 3)
    alike[:6] = NUMBERS[:6]
    table = columns("rater{}_pet", alike) if len(extra) > 1 else columns("{}", alike, WORKERS)
    path = sources({"id": IDS, **table, **extra})[1]
    assert cf.read_votes(path, **advice(path)[0]).workers.tolist() == [*table]


def test_lenient_and_harsh_workers_are_still_workers():
    table = {"id": IDS, **{name: IDS % 5 + shift for shift, name in enumerate(WORKERS)}}
    assert cf.read_votes(sources(table)[1]).workers.tolist() == WORKERS


def test_a_table_sorted_by_class_shows_its_agreement():
    noise = np.random.default_rng(0).random((1000, 3)) < 0.1
    said = noise ^ (np.arange(1000) >= 500)[:, None]
    assert cf.read_votes({"id": range(1000), **columns("{}", said, WORKERS)}).n_tasks == 1000


def test_places_in_a_list_as_workers(advice):
    rules = np.where(np.arange(120).reshape(40, 3) % 7 == 0, -1, NUMBERS)
    for source in sources({"id": IDS, "weak_labels": rules.tolist()}):
        options = advice(source)[0]
        assert (options["worker"], options["missing"]) == (":position", -1)
        votes = cf.read_votes(source, **options).to_frame().astype(int)
        assert len(votes) == np.count_nonzero(rules >= 0)
        assert (rules[votes["task"], votes["worker"]] == votes["label"]).all()
    with pytest.raises(cf.InputError, match="lists of one length"):
        cf.read_votes({"id": [1, 2], "votes": [[0, 1], [0]]}, worker=":position", label="votes")


def test_whole_numbers_with_exponents(save):
    def classes(*labels):
        lines = [f"a,{worker},{label}" for worker, label in enumerate(labels)]
        return cf.read_votes(save("\n".join(["task,worker,label", *lines]))).classes.tolist()

    assert classes("1", "1.00E+00", "0.00E+00", f"{12:.18e}") == [0, 1, 12]
    assert classes("1e3", "1000", "1.50E+00") == ["1.50E+00", "1000", "1e3"]


@pytest.mark.parametrize(
    "own",
    [
        {"HITId": TASK, "WorkerId": WORKER, "Answer.activeTime": np.arange(120) % 50},
        {"_unit_id": TASK, "_worker_id": WORKER, "browser": WORKER, "time_spent": range(120)},
    ],
)
def test_what_a_form_sends_about_itself_is_no_question(own):
    assert by_task(cf.read_votes(sources({**own, "Answer.pet": LABEL})[1])) == EXPECTED


@pytest.mark.parametrize("separator", ",\t ")
def test_a_long_table_with_no_header(separator, save, advice):
    table = pd.DataFrame([np.tile(range(3), 40), TASK, NUMBERS.ravel()]).T
    path = save(table.to_csv(sep=separator, header=False, index=False))
    assert advice(path)[0] == {"header": False, "task": "2", "worker": "1", "label": "3"}


def test_files_are_workers_only_if_they_share_tasks(advice):
    for name, table in {
        "coders": lambda j: {"Tweet": TEXTS, "Stance": LABELS[:, j]},
        "splits": lambda j: {"id": IDS + 40 * j, "label": LABELS[:, j]},
    }.items():
        Path(name).mkdir()
        for j, worker in enumerate(WORKERS):
            pd.DataFrame(table(j)).to_csv(f"{name}/{worker}.csv", index=False)
    votes = cf.read_votes("coders", **advice("coders")[0])
    assert (by_task(votes), votes.workers.tolist()) == (EXPECTED, WORKERS)
    assert by_task(cf.read_votes("coders", task=":row", worker=":file", label="Stance")) == EXPECTED
    with pytest.raises(cf.InputError, match="hardly share a task"):
        cf.read_votes("splits")


def test_a_sheet_a_worker():
    with pd.ExcelWriter("votes.xlsx") as book:
        for worker, labels in zip(WORKERS, LABELS.T, strict=True):
            pd.DataFrame({"id": IDS, "label": labels}).to_excel(
                book, sheet_name=worker, index=False
            )
    votes = cf.read_votes("votes.xlsx#*")
    assert (by_task(votes), votes.workers.tolist()) == (EXPECTED, WORKERS)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_pandas_orients(orient):
    wide = pd.DataFrame(LABELS, pd.Index(IDS, name="task"), WORKERS)
    long = pd.DataFrame({"task": TASK, "worker": WORKER, "label": LABEL})
    for frame in (long, wide.reset_index(), *[wide] * (orient != "records")):
        frame.to_json("votes.json", orient=orient)
        votes = cf.read_votes("votes.json")
        assert (by_task(votes), votes.workers.tolist()) == (EXPECTED, WORKERS)


def test_large_json_lines_are_read_as_small_ones_are(save, rows, monkeypatch):
    def record(i):
        votes = [{"worker_id": 2**63 + i % 2, "label": 1.0}, {"worker_id": 7, "label": 2}]
        late = {"seen": {"at": "2026-03-01"}} if i == 1234 else {}
        return {
            "id": f"2026-03-01 {i // 60 % 24:02}:{i % 60:02}:{i // 1440:02}",
            "votes": votes[i % 3 > 0 :],
        } | late

    for records in ([*map(record, range(2000))], [record(i) for i in range(2000) if i % 3]):
        path = save("\n".join(map(json.dumps, records)), "votes.jsonl")
        quick = rows(path)
        with monkeypatch.context() as patch:
            patch.setattr("crowdfast._io.formats.records._SMALL", 10**9)
            assert rows(path) == quick
        assert quick[0][0].startswith("2026-03-01 00:0")


def test_lists_that_do_not_keep_step_give_their_row(refusal):
    text = 'id,who,what\n1,"a,b","x,y"\n2,"a,b","x,y"\n3,"a,b",x\n'
    options = {"task": "id", "worker": "who", "label": "what", "split": ","}
    assert "line 4: the lists in 'who', 'what' differ in length" in refusal(text, **options)


def test_a_task_with_an_empty_list_stays():
    votes = cf.read_votes({"id": [5, 6], "votes": [["a", "a"], []]})
    assert (votes.tasks.tolist(), votes.votes_per_task.tolist(), votes.anonymous) == (
        [5, 6],
        [2, 0],
        True,
    )


def test_counts_and_patterns(refusal):
    votes = cf.read_votes(np.array([[2, 0], [1, 3]]), layout="counts")
    assert (by_task(votes), votes.tasks.tolist()) == ([[0, 0], [0, 1, 1, 1]], [0, 1])
    assert "line 3: '-1' in the column 'b' is not a count" in refusal(
        "id,a,b\n1,2,0\n2,1,-1\n", layout="counts"
    )
    assert "the limit is" in refusal("a,b,n\n1,1,2000000000\n", layout="patterns")


def test_kept_columns_and_the_parts_of_an_id(save):
    table = pd.DataFrame(
        {"doc": TASK // 2, "part": TASK % 2, "text": TEXTS[TASK], "rater": WORKER, "label": LABEL}
    )
    votes = cf.read_votes(table, task=["doc", "part"], keep="text")
    assert votes.kept.loc["1|0"].tolist() == [1, 0, TEXTS[2]]
    assert votes.kept.index.equals(votes.tasks)
    gold = pd.DataFrame({"doc": [1], "part": [0], "gold": ["owl"]})
    assert cf.MajorityVote().fit(votes, true_labels=gold).labels_["1|0"] == "owl"
    wide = cf.read_votes(save("id,text,a,b\n1,one,x,x\n2,,y,x\n"), keep="text")
    assert wide.kept["text"].fillna("").tolist() == ["one", ""]
    with pytest.raises(cf.InputError, match="'rater' has several values for the task"):
        cf.read_votes(table, task="text", keep="rater")


def test_workers_can_be_excluded(save, rows):
    path = save("task,worker,label\n1,7,x\n1,8,y\n2,8,y\n")
    votes = cf.read_votes(path, exclude_workers=8)
    assert (rows(votes), votes.classes.tolist(), votes.n_tasks) == ([("1", "7", "x")], ["x"], 2)
    with pytest.warns(cf.CrowdfastWarning, match="names 'nobody'"):
        assert len(cf.read_votes(path, exclude_workers="nobody")) == 3


def test_first_and_last_go_by_plain_times_only(save, rows, advice):
    text = "task,worker,label,date\n1,a,new,{}\n1,a,old,{}\n"
    path = save(text.format("2026-03-02", "2026-03-01"))
    assert [rows(path, repeats=rule)[0][2] for rule in ("first", "last")] == ["old", "new"]
    path = save(text.format("02/03/2026", "01/04/2026"))
    assert advice(path, "is not plain", repeats="last") == [{"ignore": "date"}]


def test_numbers_and_sets(save, rows, refusal):
    text = "task;worker;label\n1;a;2,5\n1;b;{}\n"
    assert rows(save(text.format("NA")), kind="numeric") == [("1", "a", 2.5)]
    assert "line 3: the answer 'tall' is not a number" in refusal(
        text.format("tall"), kind="numeric"
    )
    assert "line 3 has the rating 9" in refusal(text.format(9), scale=(1, 5))
    assert "line 3" in refusal(text.format("inf"), kind="numeric")
    path = save("task,worker,label\n1,a,b|A\n1,b,a|b\n1,c,a\n1,d,\n")
    assert [labels for *_, labels in rows(path, split="|")] == [["a", "b"], ["a", "b"], ["a"], []]
    votes = cf.read_votes(path, split="|")
    assert votes.gold_with(save("task,gold\n1,B|a\n", "gold.csv")).to_dict() == {"1": ["a", "b"]}
    with pytest.raises(cf.InputError, match="MultiLabel"):
        cf.DawidSkene().fit(votes)


def test_gold_for_several_questions(save):
    table = {"task": [1, 1], "worker": ["a", "b"], "pet": ["x", "y"], "age": ["x", "y"]}
    questions = cf.read_questions(table, label=["pet", "age"])
    for text in ("task,question,gold\n1,pet,x\n1,age,y\n", "task,pet,age_gold\n1,x,y\n"):
        gold = {name: own.gold_with(save(text)).tolist() for name, own in questions.items()}
        assert gold == {"pet": ["x"], "age": ["y"]}
    with pytest.raises(cf.InputError, match="say which each answer is for"):
        questions["pet"].gold_with(save("task,gold\n1,x\n"))


def test_a_url_must_be_downloaded():
    with pytest.raises(cf.InputError, match="is a URL: download it first"):
        cf.read_votes("https://example.com/votes.csv")


def test_hive_folders_give_columns(rows):
    table = pd.DataFrame({"task": [1, 1], "worker": ["a b", "c"], "label": ["x", "y"]})
    table.to_parquet("parts", partition_cols=["worker"])
    assert rows("parts") == [("1", "a b", "x"), ("1", "c", "y")]


def test_a_separator_can_be_given(save, rows):
    assert rows(save("task^worker^label\n1,2^a^x\n"), sep="^") == [("1,2", "a", "x")]


def test_a_wide_table_with_a_column_of_questions(save):
    text = "id,question,ana,bo\n1,pet,cat,NA\n2,pet,dog,dog\n1,size,big,big\n"
    path = save(text)
    frame = pd.read_csv(path, index_col="id").rename_axis("task")
    for source in (path, frame):
        found = {name: by_task(own) for name, own in cf.read_questions(source).items()}
        assert found == {"pet": [["cat"], ["dog", "dog"]], "size": [["big", "big"]]}
        assert by_task(cf.read_votes(source, label="size")) == [["big", "big"]]
    path = save(text.replace("question", "aspect"))
    assert list(cf.read_questions(path, question="aspect")) == ["pet", "size"]


def test_often_choosing_nothing_could_be_an_answer(save, advice):
    path = save("item,rater,has.cat,has.dog\n1,a,1,0\n1,b,0,0\n1,c,0,0\n2,a,0,1\n")
    assert advice(path, "choose nothing") == [{"kind": "multilabel"}, {"kind": "nominal"}]
    assert [len(cf.read_votes(path, kind=kind)) for kind in ("multilabel", "nominal")] == [4, 2]


def test_objects_keyed_by_many_workers():
    records = [{"id": i, "labels": {f"w{i}": "a", f"w{i + 1}": "b"}} for i in range(300)]
    votes = cf.read_votes(records)
    assert (len(votes), votes.n_tasks, len(votes.workers)) == (600, 300, 301)


@pytest.mark.parametrize("labels", [["a|b", "b", "c|a|d"], ["a, b", "a", "b"], ["a;b", "b;a"]])
def test_labels_that_join_choices_are_refused(labels):
    table = {"task": [1] * len(labels), "worker": range(len(labels)), "label": labels}
    with pytest.raises(cf.InputError, match="could be several choices"):
        cf.Votes(table)
    assert len(cf.Votes(table, kind="nominal").classes) == len(labels)


def test_comparisons_are_pointed_to_rank(advice):
    table = {"worker": ["a", "b"], "left": ["x", "x"], "right": ["y", "y"], "label": ["x", "y"]}
    assert advice(table, "which rank takes") == [{"task": ["left", "right"]}]


@pytest.mark.parametrize("kind", ["auto", "multilabel"])
def test_joined_choices_beside_an_empty_list(kind, save, rows):
    path = save("task,worker,label\n1,a,x|y\n1,b,z\n1,c,[]\n")
    assert [labels for *_, labels in rows(path, split="|", kind=kind)] == [["x", "y"], ["z"], []]
