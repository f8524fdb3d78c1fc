"""The command agreement."""

import io

import pandas as pd
import pytest

import crowdfast as cf

VOTES = cf.simulate(100, 5, 3, 3).votes


@pytest.fixture
def run(cli, tmp_path):
    def run(votes, *options, index=0):
        votes.to_csv(tmp_path / "votes.csv", index=False)
        status, out, err = cli("agreement", tmp_path / "votes.csv", *options)
        return err if status else pd.read_csv(io.StringIO(out), index_col=index)

    return run


def same(written, table):
    assert written.to_numpy() == pytest.approx(table.to_numpy())
    assert written.index.tolist() == table.index.tolist()


def test_it_writes_the_table_and_the_effective_judges(run):
    written = run(VOTES)
    same(written[:-1], cf.agreement(VOTES))
    assert {"alpha_nominal", "alpha_ordinal", "alpha_interval", "fleiss_kappa"} < {*written.index}
    assert written.loc["effective_judges", "value"] == pytest.approx(cf.effective_judges(VOTES))


def test_its_options_are_those_of_the_functions(run):
    options = "--order", "2,0,1", "--level", 0.8, "--resamples", 200, "--seed", 3
    table = cf.agreement(VOTES, order=[2, 0, 1], level=0.8, n_resamples=200, seed=3)
    same(run(VOTES, *options)[:-1], table)
    same(run(VOTES, "--kind", "numeric"), cf.agreement(VOTES, "numeric"))
    same(run(VOTES, "--by-class", index=[0, 1]), cf.agreement(VOTES, by_class=True))
    pairs = run(VOTES, "--pairs", "--weights", "linear", index=[0, 1])
    same(pairs, cf.cohen_kappa(VOTES, weights="linear"))


def test_options_that_would_do_nothing_are_refused(run):
    assert "--weights is for --pairs" in run(VOTES, "--weights", "linear")
    assert "a table of its own" in run(VOTES, "--pairs", "--by-class")
