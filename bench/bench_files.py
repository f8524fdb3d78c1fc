"""From a file of votes to a file of labels, against merely reading the file."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import typer
from pyarrow import csv, json, parquet

import crowdfast as cf
from bench.timing import best_time, seconds
from crowdfast._cli import app
from crowdfast._io import read_features

ROLES = ["task", "worker", "label"]
COMMAND = typer.main.get_command(app)
BYTECODE = tempfile.TemporaryDirectory()
READ_WITH_ARROW = """
import sys
from pyarrow import csv
table = csv.read_csv(sys.argv[1])
table["task"].dictionary_encode(), table["worker"].dictionary_encode()
"""


def votes(n_votes, shuffled=True):
    """Five simulated votes a task from 1,000 workers, with text for ids and labels."""
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(n_votes // 5), 5)
    worker = (rng.integers(1000, size=n_votes // 5)[task] + 37 * (np.arange(n_votes) % 5)) % 1000
    right = rng.random(n_votes) < rng.uniform(0.6, 0.95, 1000)[worker]
    label = (rng.random(n_votes // 5) < 0.4)[task] == right
    order = rng.permutation(n_votes) if shuffled else slice(None)

    def named(prefix, numbers):
        return pc.binary_join_element_wise(prefix, pa.array(numbers[order]).cast(pa.string()), "")

    labels = pc.if_else(label[order], "dog", "cat")
    return pa.table([named("task-", task), named("worker-", worker), labels], ROLES)


def save(table, path):
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return str(path)


def encode_ids(table):
    return table["task"].dictionary_encode(), table["worker"].dictionary_encode()


def run(*arguments):
    """Run Python with its bytecode cached, as pip installs it."""
    cache = {"PYTHONPYCACHEPREFIX": BYTECODE.name, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | cache, check=True, capture_output=True)


@pytest.fixture(scope="module", params=["shuffled", "by task"])
def large(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "votes.csv"
    yield request.param, save(votes(10_000_000, request.param == "shuffled"), path)
    path.unlink()


def test_file_to_file(large, tmp_path, report):
    order, path = large
    out = tmp_path / "labels.csv"
    command = ["-m", "crowdfast", "aggregate", path, "-o", out, "--model", "dawid-skene"]
    pairs = {
        "in one process": (
            lambda: aggregate_here(path, out),
            lambda: encode_ids(csv.read_csv(path)),
        ),
        "as a command": (lambda: run(*command), lambda: run("-c", READ_WITH_ARROW, path)),
    }
    for how, calls in pairs.items():
        ours, theirs = (min(best_time(call, budget=0) for _ in range(3)) for call in calls)
        report(
            f"10M votes, {order}, CSV to labels, {how}",
            f"{seconds(ours)}, {ours / theirs:.2f}× the time",
            f"PyArrow, to read and encode ids: {seconds(theirs)}",
            "at most 3×",
            met=ours <= 3 * theirs,
        )


def aggregate_here(path, out):
    COMMAND(["aggregate", path, "-o", str(out), "--model", "dawid-skene"], standalone_mode=False)


@pytest.mark.parametrize(
    "n_votes", [10_000, 1_000_000, pytest.param(10_000_000, marks=pytest.mark.slow)]
)
def test_against_crowd_kit(n_votes, tmp_path, race):
    from crowdkit.aggregation import DawidSkene

    path, out = save(votes(n_votes), tmp_path / "votes.csv"), tmp_path / "labels.csv"
    race(
        f"{n_votes:,} votes, CSV to labels",
        lambda: aggregate_here(path, out),
        "pandas and crowd-kit",
        best_time(lambda: DawidSkene().fit_predict(pd.read_csv(path)).to_csv(out), budget=0.3),
    )


@pytest.mark.parametrize("form", ["csv", "csv.zst", "parquet", "jsonl"])
def test_read_votes(form, tmp_path, race):
    table, path = votes(1_000_000), tmp_path / f"votes.{form}"
    if form == "parquet":
        parquet.write_table(table, path)
    elif form == "jsonl":
        table.to_pandas().to_json(path, orient="records", lines=True)
    else:
        with pa.output_stream(path) as stream:
            csv.write_csv(table, stream)
    read = {"parquet": parquet.read_table, "jsonl": json.read_json}.get(form, csv.read_csv)
    race(
        f"read_votes, 1M votes, .{form}",
        lambda: cf.read_votes(path),
        "PyArrow, to read and encode ids",
        best_time(lambda: encode_ids(read(path)), budget=0.4),
    )


def test_nested_json_lines(tmp_path, report):
    rng, path = np.random.default_rng(0), tmp_path / "votes.jsonl"
    workers = rng.integers(300, size=(1_000_000, 1)) + np.array([0, 300, 600])
    labels = np.array(["cat", "dog"])[rng.integers(2, size=workers.shape)]
    with path.open("w") as file:
        for i, (own, said) in enumerate(zip(workers.tolist(), labels.tolist(), strict=True)):
            pairs = zip(own, said, strict=True)
            responses = ",".join(f'{{"worker_id":"w{w}","response":"{r}"}}' for w, r in pairs)
            file.write(f'{{"id":"t{i}","text":"sentence {i}","responses":[{responses}]}}\n')
    ours, theirs = (best_time(lambda read=r: read(path)) for r in (cf.read_votes, json.read_json))
    report(
        "read_votes, 1M nested JSON lines with 3M votes",
        f"{seconds(ours)}, {ours / theirs:.2f}× the time",
        f"PyArrow, only to read: {seconds(theirs)}",
        "at most 3×",
        met=ours <= 3 * theirs,
    )


def test_many_files(tmp_path, report):
    table, folder = votes(1_000_000), tmp_path / "parts"
    folder.mkdir()
    for i in range(1_000):
        save(table.slice(1_000 * i, 1_000), folder / f"{i}.csv")
    whole = save(table, tmp_path / "votes.csv")
    many, one = (best_time(lambda path=path: cf.read_votes(path)) for path in (folder, whole))
    report(
        "read_votes, 1M votes in 1,000 CSV files",
        seconds(many),
        f"the same in one file: {seconds(one)}",
        "at most 2×, and 2 ms a file",
        met=many <= 2 * one + 2,
    )


@pytest.mark.parametrize("shape", [(200_000, 10), (1_000, 2_000)])
def test_read_wide(shape, tmp_path, race):
    labels = np.array(["cat", "dog", ""], object)[np.random.default_rng(0).integers(3, size=shape)]
    path = tmp_path / "wide.csv"
    pd.DataFrame(labels).add_prefix("worker-").rename_axis("task").to_csv(path)
    race(
        f"read_votes, {shape[0]:,} rows × {shape[1]:,} workers",
        lambda: cf.read_votes(path),
        "pandas, to read and melt",
        best_time(lambda: pd.read_csv(path).melt("task").dropna(), budget=0.4),
    )


def test_read_features(tmp_path, race):
    numbers = np.random.default_rng(0).normal(size=(50, 50_000))
    columns = {"task": np.arange(50_000)} | {f"x{i}": row for i, row in enumerate(numbers)}
    path = save(pa.table(columns), tmp_path / "features.csv")
    race(
        "read_features, 50,000 × 50",
        lambda: read_features(path),
        "pandas",
        best_time(lambda: pd.read_csv(path, index_col="task"), budget=0.4),
    )
