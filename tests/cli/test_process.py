"""The command at its edges: odd streams, signals, failed runs and runs at once."""

import io
import os
import pty
import shlex
import signal
import subprocess
import sys

import pandas as pd
import pytest

import crowdfast as cf

PYTHON = [sys.executable, "-m", "crowdfast"]
AGGREGATE = f"{shlex.join(PYTHON)} aggregate -m majority"
VOTES = cf.simulate(300, 5, 2, 3, seed=1).votes


@pytest.fixture(autouse=True)
def batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        VOTES[VOTES["task"] % 3 == number].to_csv(f"{number}.csv", index=False)


def shell(line):
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True)


def n_votes(path):
    return cf.load(path).worker_table()["n_votes"].sum()


def test_an_open_descriptor_is_written_to_and_never_replaced(tmp_path, cli):
    (log := tmp_path / "log").write_text("kept\n")
    assert shell(f"{AGGREGATE} 0.csv -o /dev/stdout >> log").returncode == 0
    with open(log, "ab") as file:
        os.symlink(f"/dev/fd/{file.fileno()}", "link.csv")
        assert cli("aggregate", "1.csv", "-o", "link.csv")[0] == 0
    lines = log.read_text().splitlines()
    assert (lines[0], len(lines)) == ("kept", 1 + 2 * 101)


def test_with_no_standard_error_the_results_are_only_results():
    done = shell(f"{AGGREGATE} 0.csv 2>&-")
    assert done.returncode == 0
    assert sorted(pd.read_csv(io.StringIO(done.stdout))["task"]) == [*range(0, 300, 3)]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("0.csv >&-", "cannot write to standard output"),
        ("0.csv >/dev/full", "No space left"),
        ("- <&-", "standard input is empty"),
    ],
)
def test_a_useless_stream_is_an_error_that_saves_nothing(ending, cause):
    done = shell(f"{AGGREGATE} --save model {ending}")
    assert done.returncode == 1 and not os.path.exists("model")
    assert "Traceback" not in done.stderr and cause in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("option", ["-o", "--save", "--from", "--gold", None])
def test_a_loop_of_links_is_an_error(option, cli):
    os.symlink("loop.csv", "loop.csv")
    status, _, messages = cli("aggregate", "0.csv", *filter(None, [option]), "loop.csv")
    assert status == 1 and "symbolic links" in messages.splitlines()[-1]


def test_sigterm_leaves_no_draft():
    program = """
import os, signal, sys
from crowdfast._cli import main
from crowdfast._io import writing
writing._write_delimited = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
sys.argv[1:] = "aggregate 0.csv -m majority -o labels.csv".split()
main()"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 128 + signal.SIGTERM
    assert sorted(os.listdir()) == ["0.csv", "1.csv", "2.csv"]


def test_escape_codes_never_reach_a_terminal_but_stay_in_files(cli):
    code = "\x1b]0;title\x07\x9b2J"
    VOTES.assign(task=code + VOTES["task"].astype(str), label=code).head(9).to_csv(
        f"{code}.csv", index=False
    )
    reader, terminal = pty.openpty()
    command = [*PYTHON, "aggregate", "-m", "majority", f"{code}.csv"]
    subprocess.run(command, stdout=terminal, stderr=terminal, check=True)
    shown = os.read(reader, 4000).decode()
    os.close(reader)
    os.close(terminal)
    assert r"\x1b]0;title\x07\x9b2J" in shown and not {*shown} & {*"\x1b\x07\x9b"}
    assert code in cli("aggregate", "-m", "majority", f"{code}.csv")[1]
    assert "\x1b" not in cli("aggregate", f"{code}-missing.csv")[2]


def test_a_failed_run_leaves_the_model_so_that_a_retry_counts_once(cli):
    again = "aggregate", "1.csv", "--from", "model", "--save", "model", "-o"
    assert cli("aggregate", "0.csv", "--save", "model")[0] == 0
    assert cli(*again, "/dev/full")[0] == 1 and n_votes("model") == 300
    assert cli(*again, "labels.csv")[0] == 0 and n_votes("model") == 600
    status, _, messages = cli(*again, "labels.csv")
    assert status == 1 and "absorbed these votes already" in messages and n_votes("model") == 600


def test_runs_at_once_each_keep_their_batch(cli):
    cli("aggregate", "0.csv", "-m", "dawid-skene", "--save", "model")
    os.mkfifo("slow.csv")
    adding = [*PYTHON, "aggregate", "--from", "model", "--save", "model", "-o", os.devnull]
    with subprocess.Popen([*adding, "slow.csv"]) as first:
        with open("slow.csv", "w") as pipe, open("1.csv") as votes:  # the first has the model now
            second = subprocess.Popen([*adding, "2.csv"], stderr=subprocess.PIPE, text=True)
            assert "waiting for another run" in second.stderr.readline()
            pipe.write(votes.read())
        second.communicate()
    assert (first.returncode, second.returncode, n_votes("model")) == (0, 0, 900)
