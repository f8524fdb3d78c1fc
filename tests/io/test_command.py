"""`crowdfast aggregate`, and the options that it shares with the other commands."""

import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf

COMMAND = [sys.executable, "-m", "crowdfast", "aggregate", "--model", "majority"]
LABELS = {"007": "cat", "7": "dog", "a1": "cat", "a2": "dog", "b1": "cat", "b2": "dog"}


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"task": str}, index_col="task")


@pytest.fixture
def aggregate(cli):
    """Run the command, which must succeed, and return its table and summary."""

    def run(*arguments):
        status, out, err = cli("aggregate", *arguments)
        assert status == 0, err
        return table(out) if out else None, err

    return run


def test_results_go_to_the_pipe_and_the_summary_apart(cli, samples):
    status, out, err = cli("aggregate", samples / "spreadsheet.csv")
    assert (status, table(out)["label"].to_dict()) == (0, LABELS)
    assert out.startswith("task,label,confidence,n_votes")
    for fact in ("18 votes on 6 tasks by 3 workers", "'Cat' into 'cat'", "1 repeated vote left"):
        assert fact in err


@pytest.mark.parametrize("name", ["o.csv", "o.CSV.gz", "o.tsv", "o.parquet", "o.jsonl", "o.json"])
def test_output_by_extension(name, aggregate, samples):
    result, summary = aggregate(samples / "clean.csv", "-o", name)
    assert (result, os.listdir()) == (None, [name])
    assert f"wrote 6 rows to {name}" in summary
    read = {
        "csv": lambda: table(Path(name).read_text()).reset_index(),
        "gz": lambda: table(gzip.decompress(Path(name).read_bytes()).decode()).reset_index(),
        "tsv": lambda: pd.read_csv(name, sep="\t"),
        "parquet": lambda: pd.read_parquet(name),
        "jsonl": lambda: pd.DataFrame(map(json.loads, Path(name).read_text().splitlines())),
        "json": lambda: pd.DataFrame(json.loads(Path(name).read_text())),
    }[name.rpartition(".")[2]]()
    assert dict(zip(read["task"], read["label"], strict=True)) == LABELS
    assert read["n_votes"].tolist() == [3] * 6


def test_formulas_are_escaped_and_come_back(aggregate, save):
    path = save("task,a,b\n=1+1,-x,-x\n-2,y,y\n")
    assert "escaped 3 values" in aggregate(path, "-o", "out.csv")[1]  # one is a runner-up
    assert table(Path("out.csv").read_text())["label"].to_dict() == {"'=1+1": "'-x", "-2": "y"}
    assert cf.read_gold("out.csv").to_dict() == {"=1+1": "-x", "-2": "y"}


def test_reading_options(aggregate, save):
    text = "q;d;wer;was\nä;1;a;1\nä;1;a;2\nä;1;b;egal, ja\nä;2;a;10\nä;2;b;?\n"
    result, _ = aggregate(
        save(text.encode("cp1252")),
        *["--task", "q,d", "--worker", "wer", "--label", "was", "--encoding", "cp1252"],
        *["--missing", '"egal, ja"', "--missing", "?", "--classes", "1, 2,10,11"],
        *["--repeats", "last", "--threads", 1, "--model", "majority"],
    )
    assert result["label"].to_dict() == {"ä|1": 2, "ä|2": 10}
    assert result["n_votes"].tolist() == [1, 1]
    wide = save("task,a,b,c\n1,x,X,y\n")
    assert "2 classes: 'X', 'x'" in aggregate(wide, "--exact-labels", "--ignore", "c")[1]


def test_the_advice_in_messages_works(aggregate, save):
    path = save("task,worker,label\n1,a,EU\n1,b,NA\n")
    assert "2 classes: 'EU', 'NA'" in aggregate(path, "--missing", "")[1]
    path = save("task,a,b\n1,1,-1\n2,1,1\n")
    assert "3 votes" in aggregate(path, "--missing", "-1")[1]
    assert "2 classes: -1, 1" in aggregate(path, "--classes", "-1\n1")[1]


def test_a_gold_file_that_is_not_there(cli, samples):
    status, _, err = cli("aggregate", samples / "clean.csv", "--gold", "absent")
    assert status == 1 and "error: cannot read absent: No such file" in err


def test_a_gold_file_adds_to_the_exports(aggregate, samples, save):
    gold = save("task,label\n7,Cat\nc9,dog\n", "gold.csv")
    with pytest.warns(cf.CrowdfastWarning, match="1 task not in the votes: 'c9'"):
        result, _ = aggregate(samples / "toloka.tsv", "--gold", gold)
    assert result.loc[["7", "a2"], ["label", "confidence"]].values.tolist() == [
        ["cat", 1],
        ["dog", 1],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "cannot read absent.csv: No such file"),
        ("na.csv", "pass --missing 'NA', or --missing '' to keep it"),
        ("latin.csv", "latin.csv, line 2: the text is not UTF-8; pass --encoding with"),
        ("two.csv", "'answer', 'vote'; choose one with --label"),
        ("ok.csv --repeats mean", "repeats must be one of"),
        ("ok.csv --classes x", "'y' is not among the classes"),
        ("ok.csv -o ok.csv", "ok.csv is an input"),
        ("ok.csv -o link.csv", "link.csv is an input"),
        ("o?.csv -o ./ok.csv", "ok.csv is an input"),
        ("ok.csv --gold na.csv -o na.csv", "na.csv is an input"),
        ("ok.csv --features na.csv -o na.csv", "na.csv is an input"),
        ("ok.csv --save ok.csv", "ok.csv is an input"),
        ("ok.csv --save out.csv -o out.csv", "must be different files"),
        ("ok.csv -o .", "it is a folder"),
        ("ok.csv -o no/out.csv", "there is no folder no"),
        ("ok.csv -o out.xlsx", "the extension must be"),
        ("ok.csv --refit", "--refit needs --from"),
        ("ok.csv --from na.csv", "not a crowdfast model"),
        ("ok.csv --from m --features f", "cannot go with --from"),
        ("ok.csv --features f --model majority", "goes with --model dawid-skene or cooperative"),
    ],
)
def test_errors(arguments, message, cli, save):
    save("task,a,b\n1,x,y\n", "ok.csv")
    save("task,worker,label\n1,a,x\n1,b,NA\n", "na.csv")
    save(b"task,worker,label\n1,a,\xe9\n", "latin.csv")
    save("item,rater,answer,vote\n1,a,x,y\n", "two.csv")
    os.link("ok.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = cli("aggregate", *arguments.split())
    assert (status, out, len(re.findall(r"^error", err, re.MULTILINE))) == (1, "", 1)
    assert err.startswith("error: ") and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture
def crowd():
    """Simulated features of 300 tasks, and three workers' votes on them."""
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    ids = pd.Index([f"t{i}" for i in range(300)], name="task")
    X = pd.DataFrame(rng.normal(size=(300, 2)) + 3 * truth[:, None], ids, ["x", "y"])
    wide = pd.DataFrame(truth[:, None] ^ (rng.random((300, 3)) < 0.25), ids, ["a", "b", "c"])
    return X, wide, truth


def test_features_are_joined_by_id(aggregate, cli, crowd):
    X, wide, truth = crowd
    wide[:280].to_csv("votes.csv")
    X.sample(frac=1, random_state=0).to_csv("features.csv", sep=";", decimal=",")
    pd.Series({"t299": 1 - truth[299]}, name="label").rename_axis("task").to_csv("gold.csv")
    arguments = ["votes.csv", "--features", "features.csv"]
    result, summary = aggregate(*arguments, "--gold", "gold.csv", "--save", "model")
    assert "20 tasks with no votes" in summary
    assert list(result.index[:280]) == list(wide.index[:280])
    assert list(result) == list(aggregate("votes.csv")[0])

    result = result.loc[X.index]
    assert result["n_votes"].tolist() == [3] * 280 + [0] * 20
    assert result.loc["t299", "label"] != truth[299]
    assert (result["label"] == truth).mean() > 0.96  # the votes alone give about 0.84
    assert (cf.load("model").predict(X) == truth).mean() > 0.96
    assert "cannot take more votes" in cli("aggregate", "votes.csv", "--from", "model")[2]

    X[2:].to_csv("features.csv")
    assert "no features for 2 tasks of the votes: 't0', 't1'" in cli("aggregate", *arguments)[2]


def test_features_with_the_cooperative_model(aggregate, crowd):
    X, wide, truth = crowd
    wide.to_csv("votes.csv")
    X[::-1].to_parquet("X.parquet")
    result, summary = aggregate("votes.csv", "--features", "X.parquet", "-m", "cooperative")
    assert "CooperativeClassifier" in summary
    assert (result["label"] == truth).mean() > 0.96


def test_a_saved_model_goes_on_learning(aggregate, cli, crowd):
    _, wide, _ = crowd
    wide[:250].to_csv("old.csv")
    wide[250:].to_csv("new.csv")
    aggregate("old.csv", "--model", "dawid-skene", "--save", "model")
    refitted, _ = aggregate("old.csv", "new.csv", "--from", "model", "--refit")
    added, _ = aggregate("new.csv", "--from", "model", "--save", "model")

    expected = cf.DawidSkene().fit("old.csv").partial_fit("new.csv")
    np.testing.assert_allclose(added["confidence"], expected.probas_.max(axis=1))
    np.testing.assert_allclose(cf.load("model").errors_, expected.errors_)
    expected = cf.DawidSkene(warm_start=True).fit("old.csv").fit(["old.csv", "new.csv"])
    np.testing.assert_allclose(refitted["confidence"], expected.probas_.max(axis=1))
    assert "not majority" in cli("aggregate", "new.csv", "--from", "model", "-m", "majority")[2]


def test_standard_input_and_a_closed_pipe():
    votes = "task,a,b\n" + "".join(f"{i},x,x\n" for i in range(20_000))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-"], **pipes) as process:
        process.stdin.write(gzip.compress(votes.encode()))
        process.stdin.close()
        assert process.stdout.readline().startswith(b"task,label,")
        process.stdout.close()
        messages = process.stderr.read().decode()
    assert "40,000 votes" in messages
    assert not any(word in messages.lower() for word in ("error", "traceback", "exception"))


def test_ctrl_c_ends_quietly():
    os.mkfifo("votes")
    process = subprocess.Popen(
        [*COMMAND, "votes", "-o", "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("votes", "w"):  # this returns once the command is reading
        process.send_signal(signal.SIGINT)
    messages = process.communicate()[1]
    assert (process.returncode, messages.strip(), os.listdir()) == (130, b"", ["votes"])
