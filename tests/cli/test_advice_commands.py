"""The commands that audit a fit and advise on it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from tests.diagnostics import conftest

mixed = conftest.mixed


@pytest.fixture
def file(tmp_path, mixed):
    mixed.votes.assign(worker="w" + mixed.votes["worker"].astype(str)).to_csv(
        tmp_path / "votes.csv", index=False
    )
    return tmp_path / "votes.csv"


def table(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def test_workers_writes_the_table_best_first(cli, file):
    status, out, err = cli("workers", file)
    expected = cf.aggregate(file).worker_table().sort_values("accuracy", ascending=False)
    assert status == 0 and "1 spammer: w0" in err
    assert table(out)["accuracy_low"].to_numpy() == pytest.approx(
        expected["accuracy_low"], abs=1e-5
    )
    assert table(out)["flag"][-2:].tolist() == ["spammer", "adversary"]


@pytest.mark.parametrize("command", ["workers", "next", "aggregate"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_tables_with_empty_cells_are_written_in_any_format(cli, file, command, suffix):
    assert cli(command, file, "-o", file.with_name(f"out.{suffix}"))[0] == 0
    assert file.with_name(f"out.{suffix}").stat().st_size > 500


def test_a_suggested_worker_is_never_a_formula(cli, file):
    file.write_text(file.read_text().replace(",w", ",=w"))
    assert table(cli("next", file)[1])["worker"].str.startswith("'=w").all()


def test_next_keeps_to_the_budget_and_workers(cli, file):
    status, out, err = cli("next", file, "--budget", 30, "--ask", "w3,w4", "--per-worker", 5)
    assert status == 0 and len(table(out)) == 10
    assert table(out)["worker"].value_counts().to_dict() == {"w3": 5, "w4": 5}
    assert "10 more votes should raise" in err and "95% takes about" in err


def test_next_says_when_to_stop(cli, file):
    status, out, err = cli("next", file, "--target", 0.7)
    assert status == 0 and table(out).empty and "stop: even the low end" in err
    status, out, err = cli("next", file, "--target", 0.9)  # the estimate meets this
    assert len(table(out)) and "stop:" not in err and "`crowdfast audit`" in err


def test_next_never_says_stop_on_votes_that_nothing_checks(cli, tmp_path):
    rows = "".join(f"t{n},w{n % 3},{n % 2}\n" for n in range(300))
    (tmp_path / "single.csv").write_text(f"task,worker,label\n{rows}")
    with pytest.warns(cf.CrowdfastWarning):
        _, out, err = cli("next", tmp_path / "single.csv", "--target", 0.8, "--budget", 50)
    assert table(out)["worker"].count() == 50 and "stop:" not in err


def test_report_writes_a_page_but_never_over_its_input(cli, file, mixed):
    mixed.truth[:100].to_csv(gold := file.with_name("gold.csv"))
    page, before = file.with_name("page.html"), file.read_bytes()
    assert cli("report", file, "--gold", gold, "-o", page)[0] == 0
    assert "votes.csv</h1>" in (text := page.read_text("utf-8")) and "100 audited tasks" in text
    assert cli("report", file, "-o", file)[0] == 1 and file.read_bytes() == before


@pytest.fixture
def graded(tmp_path, mixed):
    """Two systems' answers to shared prompts, with their text."""
    task = mixed.votes["task"]
    votes = mixed.votes.assign(system=np.where(task % 2, "B", "A"), prompt=task // 2, text="=1+1")
    votes.replace({"label": {0: "fail", 1: "pass"}}).to_csv(tmp_path / "graded.csv", index=False)
    return tmp_path / "graded.csv", mixed.truth.map({0: "Fail", 1: "Pass"})


def test_a_half_filled_audit_and_a_review_come_back_as_gold(cli, graded):
    file, truth = graded
    check, doubts = file.with_name("check.csv"), file.with_name("doubts.csv")
    assert cli("audit", file, "-n", 120, "--keep", "text", "-o", check)[0] == 0
    sheet = pd.read_csv(check, index_col="task")
    assert [*sheet] == ["text", "gold"] and {*sheet["text"]} == {"'=1+1"}
    assert "unaudited" in cli("rates", file)[2]
    sheet.assign(gold=truth[sheet.index[:60]]).to_csv(check)
    status, _, err = cli("audit", file, "-o", check)
    assert status == 1 and "would be lost" in err

    assert cli("review", file, "--gold", check, "-n", 80, "-o", doubts)[0] == 0
    pd.read_csv(doubts, index_col="task").assign(gold=truth).to_csv(doubts)
    gold = "--gold", check, "--gold", doubts
    status, out, err = cli("rates", file, *gold, "--by", "system")
    assert status == 0 and "measured on 6" in err and "more tasks gives" in err
    assert table(out).index.tolist() == [*"AABB"] and {*table(out)["basis"]} == {"audited"}
    gap = table(
        cli("rates", file, *gold, "--by", "system", "--paired-by", "prompt", "--of", "pass")[1]
    )
    assert gap["second"].tolist() == ["B"] and gap["low"].iloc[0] < 0 < gap["high"].iloc[0]
    assert "need --by" in cli("rates", file, "--compare")[2]


def test_each_question_has_its_rows_and_its_section(cli, tmp_path, mixed):
    file, check = tmp_path / "two.csv", tmp_path / "check.csv"
    mixed.votes.assign(tone=np.where(mixed.votes["label"], "warm", "cold")).to_csv(
        file, index=False
    )
    labels = "--label", "label", "--label", "tone"
    assert cli("audit", file, *labels, "-n", 40, "-o", check)[0] == 0
    sheet = pd.read_csv(check)
    truth = mixed.truth[sheet["task"]].to_numpy()
    tone = np.where(truth, "warm", "cold")
    sheet.assign(gold=np.where(sheet["question"] == "tone", tone, truth)).to_csv(check, index=False)
    rates = table(cli("rates", file, *labels, "--gold", check)[1])
    assert rates.index.tolist() == ["label", "label", "tone", "tone"]
    assert rates["n_audited"].tolist() == [40] * 4
    status, page, _ = cli("report", file, *labels, "--gold", check, "-o", "-")
    assert status == 0 and page.startswith("<!doctype") and page.count("40 audited tasks") == 2
    assert not Path("-").exists()


def test_a_saved_model_lends_its_history_and_is_not_changed(cli, tmp_path, mixed):
    old, new, saved = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "model"
    mixed.votes.query("task < 1000").to_csv(old, index=False)
    mixed.votes.query("task >= 1000").to_csv(new, index=False)
    assert cli("aggregate", old, "--save", saved)[0] == 0
    before = saved.read_bytes()
    for files, n_votes in ([], 5000), ([old], 5000), ([new], 7500):
        assert table(cli("workers", *files, "--from", saved)[1])["n_votes"].sum() == n_votes
    assert table(cli("next", new, "--from", saved)[1]).index.min() >= 1000
    assert cli("report", old, "--from", saved, "-o", tmp_path / "page.html")[0] == 0
    assert cli("workers", "--from", saved, "-o", saved)[0] == 1 and saved.read_bytes() == before
    assert "give a FILE" in cli("workers")[2]
