"""Look-alikes of the files that people really have."""

import json
import shlex

import pandas as pd
import pytest

import crowdfast as cf

PETS = [["cat"] * 3, ["dog"] * 3, ["cat", "cat", "dog"], ["dog", "cat", "dog"]]


def by_task(votes):
    """Return each task's labels, in the order of their workers."""
    frame = votes.to_frame().sort_values("worker", kind="stable")
    return [frame["label"][frame["task"] == task].tolist() for task in votes.tasks]


def sizes(votes):
    return len(votes), votes.n_tasks, len(votes.workers)


@pytest.mark.parametrize(
    "name",
    [
        "prodigy.jsonl",
        "figure-eight.csv",
        "qualtrics.csv",
        "file-per-worker",
        "label-studio-own-installs",
        "mturk-radio.csv",
        "one-hot.csv",
        "label-lists.jsonl",
        "nested.jsonl",
        "coders-with-gold.csv",
        "coders-with-extras.csv",
        "no-id.csv",
        "unnamed-index.csv",
    ],
)
def test_pets_with_no_options(name, wild):
    votes = cf.read_votes(wild / name)
    assert by_task(votes) == PETS
    assert len(votes.workers) == (1 if votes.anonymous else 3)
    assert votes.anonymous == (name == "label-lists.jsonl")
    assert cf.aggregate(wild / name).labels_.tolist() == ["cat", "dog", "cat", "dog"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("doccano", (18, 6, 3)),
        ("label-studio-two-servers", (36, 12, 3)),
        ("label-studio-storage", (15, 6, 3)),
        ("label-studio-comment.csv", (18, 6, 3)),
        ("label-studio-history.csv", (18, 6, 3)),
        ("label-studio-id-field.csv", (18, 6, 3)),
        ("label-studio-null.json", (17, 6, 3)),
        ("mturk-numbered-radio.csv", (18, 6, 3)),
        ("mturk-task-answers.csv", (18, 6, 3)),
        ("toloka-verdict.tsv", (16, 6, 3)),
        ("literal-quotes.tsv", (36, 12, 3)),
        ("pandas-wide.json", (180, 60, 6)),
        ("pandas-split.json", (180, 60, 6)),
        ("hive", (180, 60, 6)),
        ("votes.feather", (180, 60, 6)),
        ("hidden-sheet.xlsx", (12, 4, 3)),
        ("big-ids-with-null.parquet", (1600, 401, 8)),
    ],
)
def test_sizes_with_no_options(name, expected, wild):
    votes = cf.read_votes(wild / name)
    assert (sizes(votes), votes.kind) == (expected, "nominal")
    if name.startswith(("label-studio", "doccano")):
        assert votes.classes.tolist() == ["neg", "pos"]


def test_what_else_the_exports_hold(wild, rows):
    assert "1 rejected annotation left out" in repr(cf.read_votes(wild / "prodigy.jsonl"))
    assert cf.read_votes(wild / "figure-eight.csv").gold.to_dict() == {"i1": "cat"}
    assert cf.read_votes(wild / "qualtrics.csv").tasks.tolist() == ["Q1", "Q2", "Q3", "Q4"]
    assert cf.read_votes(wild / "doccano").tasks[0] == "sentence 0"
    assert cf.read_votes(wild / "file-per-worker").workers.tolist() == ["w1", "w2", "w3"]
    assert cf.read_votes(wild / "no-id.csv").tasks.tolist() == ["0", "1", "2", "3"]
    assert cf.read_votes(wild / "mturk-numbered-radio.csv").classes.tolist() == [1, 2]
    assert by_task(cf.read_votes(wild / "coders-with-gold.csv", worker="label_*")) == PETS
    assert (
        rows(wild / "pandas-wide.json") == rows(wild / "pandas-split.json") == rows(wild / "hive")
    )
    paths = by_task(cf.read_votes(wild / "label-studio-taxonomy.json"))
    assert paths == [[f"Pet/{pet}" for pet in task] for task in PETS]
    assert len(cf.read_gold(wild / "gold-range-index.parquet")) == 60


def test_revisions_go_by_the_time(wild):
    path = wild / "label-studio-revised.csv"
    assert by_task(cf.read_votes(path, repeats="last")) == [["neg"]] * 6
    assert by_task(cf.read_votes(path, repeats="first")) == [["pos"]] * 6


def test_exports_with_several_questions(wild, advice):
    questions = cf.read_questions(wild / "zooniverse.csv")
    assert (list(questions), by_task(questions["T0"])) == (["T0", "T1"], PETS)
    assert advice(wild / "zooniverse.csv") == [{"label": "T0"}, {"label": "T1"}]
    questions = cf.read_questions(wild / "mturk-controls.csv")
    assert {name: sizes(votes) for name, votes in questions.items()} == {
        "adj": (18, 6, 3),
        "ctrl": (12, 4, 3),
    }
    assert cf.read_votes(wild / "mturk-controls.csv", label="adj").tasks[0] == "H1red"


def test_checkboxes(wild, advice):
    votes = cf.read_votes(wild / "mturk-checkboxes.csv")
    assert (votes.kind, by_task(votes)) == ("multilabel", [[["x", "y"], ["x"], ["y"]]] * 3)
    votes = cf.read_votes(wild / "checkboxes.csv", **advice(wild / "checkboxes.csv")[0])
    assert [task[1] for task in by_task(votes)] == [["a", "b"], ["c"], ["b", "c"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mturk-unpaired.csv", (12, 4, 3)),
        ("joined-lists.json", (12, 4, 3)),
        ("counts.csv", (22, 6, 1)),
        ("patterns.csv", (1050, 350, 3)),
        ("headerless.csv", (19, 5, 5)),
        ("no-votes.csv", (12, 5, 3)),
    ],
)
def test_the_first_suggestion_is_right(name, expected, wild, advice):
    votes = cf.read_votes(wild / name, **advice(wild / name)[0])
    assert sizes(votes) == expected
    if name in ("joined-lists.json", "no-votes.csv"):
        assert by_task(votes)[:4] == PETS
    if name == "no-votes.csv":
        assert pd.isna(cf.aggregate(votes).labels_["i5"])


def every_file(wild):
    return [path for path in sorted(wild.iterdir()) if not path.name.startswith("gold")]


def test_the_commands_that_inspect_prints_work(wild, cli):
    for path in every_file(wild):
        status, out, _ = cli("inspect", path)
        commands = [line for line in out.splitlines() if line.startswith("  crowdfast aggregate")]
        assert commands, path
        for command in commands:
            again = cli("inspect", *shlex.split(command)[2:])
            assert again[0] == 0, (command, again[2])
            if status == 0:
                sizes = [line for line in out.splitlines() if " votes on " in line]
                assert sizes == [line for line in again[1].splitlines() if " votes on " in line]


def outcome(source):
    """Return the votes on every question as text, or None for a refusal."""
    try:
        questions = cf.read_questions(source)
    except cf.InputError:
        return None
    return [
        sorted(str(sorted(map(str, t))).lower() for t in by_task(v)) for v in questions.values()
    ]


SAVERS = {
    "semicolons.csv": lambda table, path: table.to_csv(path, sep=";", index=False),
    "tabs.tsv": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "with index.csv": lambda table, path: table.to_csv(path),
    "votes.xlsx": lambda table, path: table.to_excel(path, index=False),
    "votes.parquet": lambda table, path: table.to_parquet(path),
    "votes.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "split.json": lambda table, path: table.to_json(path, orient="split"),
    "table.json": lambda table, path: table.to_json(path, orient="table", index=False),
}


@pytest.mark.parametrize("saved", [*SAVERS, "in memory"])
def test_other_ways_of_saving_give_the_same_votes_or_a_refusal(saved, wild):
    n_read = 0
    for path in every_file(wild):
        if path.suffix == ".csv" and (expected := outcome(path)):
            table = pd.read_csv(path, dtype=str)
            if saved in SAVERS:
                SAVERS[saved](table, saved)
            found = outcome(saved if saved in SAVERS else table)
            assert found in (expected, None), path.name
            n_read += found is not None
    assert n_read >= 18


def test_nested_records_in_memory_and_in_parquet(wild):
    for name in ("nested.jsonl", "label-lists.jsonl", "prodigy.jsonl"):
        records = [*map(json.loads, (wild / name).read_text().splitlines())]
        pd.DataFrame(records).to_parquet("votes.parquet")
        for source in (records, pd.DataFrame(records), "votes.parquet"):
            assert by_task(cf.read_votes(source)) == PETS


def test_options_that_differ_by_task_give_no_false_confidence(wild):
    own, shared = (cf.aggregate(wild / f"choices-{name}.csv") for name in ("by-task", "shared"))
    assert own.task_table().loc["i4", "confidence"] < 0.8  # a split of four votes to three
    assert shared.task_table().loc["i4", "confidence"] < 0.8


def test_agreement_at_chance_is_said_plainly(wild):
    votes = cf.read_votes(wild / "chance-agreement.csv")
    with pytest.warns(cf.CrowdfastWarning, match="at chance"):
        model = cf.aggregate(votes)
    assert all(label in given for label, given in zip(model.labels_, by_task(votes), strict=True))
    assert "at chance" in str(model)
