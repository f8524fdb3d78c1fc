"""The commands workers, next, report and agreement."""

import io

import pandas as pd
import pytest

import crowdfast as cf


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
