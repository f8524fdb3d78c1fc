import subprocess
import sys

import pandas as pd
import pytest

import crowdfast as cf


@pytest.fixture
def folder(tmp_path):
    """Three files, one empty, with other column names and labels spelt several ways."""
    votes = cf.simulate(500, 8, 2, seed=1).votes.set_axis(["item", "rater", "answer"], axis=1)
    votes["answer"] = votes["answer"].map({0: "cat", 1: "dog"})
    votes.loc[::7, "answer"] = " " + votes["answer"].str.title()
    votes.loc[::50, "answer"] = "skip"
    (tmp_path / "votes").mkdir()
    for i, part in enumerate([votes[:900], votes[:0], votes[900:]]):
        part.to_parquet(tmp_path / "votes" / f"{i}.parquet")
    (tmp_path / "gold.csv").write_text("task,label\n3,Cat\n4,dog\n")
    return tmp_path


@pytest.mark.parametrize("where", ["running", "local"])
def test_a_cluster_writes_the_same_labels(cli, folder, where, request):
    address = request.getfixturevalue("client").scheduler.address if where == "running" else where
    common = ["aggregate", folder / "votes/*.parquet", "--missing", "skip", "-m", "dawid-skene"]
    common += ["--gold", folder / "gold.csv", "--threads", 2]
    status, _, messages = cli(*common, "-o", folder / "labels.parquet")
    assert status == 0, messages
    status, _, messages = cli(*common, "-o", folder / "labels", "--scheduler", address)
    assert status == 0, messages
    assert "on 500 tasks by 8 workers, 2 classes" in messages
    found = pd.read_parquet(folder / "labels").set_index("task").sort_index()
    expected = pd.read_parquet(folder / "labels.parquet").astype({"task": int})
    expected = expected.set_index("task").sort_index()
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["votes"], "needs -o"),
        (["votes", "-o", "votes"], "new or empty folder"),
        (["gold.csv", "-o", "out"], "must be Parquet"),
        (["votes", "-o", "out", "--repeats", "last"], "order of rows"),
    ],
)
def test_mistakes(cli, client, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    status, _, messages = cli("aggregate", *arguments, "--scheduler", client.scheduler.address)
    assert status == 1
    assert message in messages


def test_without_dask_the_message_says_what_to_install(folder):
    program = "import sys; sys.modules['dask'] = None; from crowdfast._cli import main; main()"
    command = [sys.executable, "-c", program, "aggregate", "votes", "-o", "out"]
    run = subprocess.run([*command, "--scheduler", "local"], cwd=folder, capture_output=True)
    assert run.returncode == 1
    assert b'pip install ".[dask]"' in run.stderr
