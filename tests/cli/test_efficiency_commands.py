import io

import pandas as pd
import pytest

import crowdfast as cf
from crowdfast.efficiency import Beta, Panel, plan, simulate_sample


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: cli(*command.split())


def read(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def write_pilot(supervisor):
    X, y, truth = simulate_sample(supervisor, 0.7, 2, 3, 400, seed=0)
    tasks = pd.Index([f"t{i}" for i in range(len(X))], name="task")
    pd.DataFrame(X, tasks, ["a", "b", "c"]).to_csv("features.csv")
    return X, y, truth, tasks


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ("--beta 2,4 --prevalence 0.9 --delta 2", 0.49285749873),
        ("--flip 0.2 --prevalence 0.9 --delta 2 --n-features inf", 0.386485032268),
        ("--logistic-normal 3,2 --prevalence 0.8 --delta 2 --n-features 5", 0.406032013124),
        ("--unsupervised --delta 2", 0.100800981587),
        (
            "--sensitivity .8,.7,.9 --specificity .75,.85,.6 --prevalence .7 --delta 2",
            0.39111050475,
        ),
        (
            "--sensitivity .8,.7,.9,.6 --specificity .75,.85,.6,.6 --leaders -1,-1,-1,0 "
            "--copy-rates 0,0,0,1 --prevalence .7 --delta 2",
            0.39111050475,
        ),
    ],
)
def test_one_value(run, options, value):
    status, out, _ = run(f"efficiency {options}")
    assert (status, float(out)) == (0, pytest.approx(value, abs=1e-9))


def test_a_table_and_its_figures(run, tmp_path):
    _, out, _ = run(
        "efficiency --beta 2,4 --sensitivity .8 --specificity .7 --votes 1,3 --prevalence .9 "
        "--delta 2,3 --n-features 1,inf --plot figures.png"
    )
    table = read(out)
    assert len(table) == 12
    assert table.index[0] == "Beta(m=2, n=4)"
    assert table.iloc[0].tolist() == pytest.approx(
        [0.9, 2, 1, 0.4928574987, 0.5187048783, 2 / 6**0.5]
    )
    assert (tmp_path / "figures.png").read_bytes().startswith(b"\x89PNG")


def test_a_plan_from_stated_parameters(run, tmp_path):
    status, out, err = run(
        "plan --prevalence .9 --delta 2 --n-features 1 --beta 2,4 --expert-price 1 "
        "--soft-price .2 --item-price .1 --excess-error .001 --plot budget.svg"
    )
    assert (status, read(out)["items"].tolist()) == (0, [256, 519])
    assert "Best: soft, 519 items for 155.7." in err
    assert "<svg" in (tmp_path / "budget.svg").read_text()


def test_a_plan_from_soft_labels_and_gold_joined_by_task(run):
    X, z, truth, tasks = write_pilot(Beta(2, 4))
    pd.Series(z, tasks, name="p")[::-1].to_csv("soft.csv")
    pd.Series(truth.astype(int), tasks, name="label")[:40].to_csv("gold.csv")
    _, out, _ = run(
        "plan --features features.csv --soft soft.csv --gold gold.csv --soft-price 1 --bootstrap 5"
    )
    known = dict(enumerate(truth[:40].astype(int)))
    expected = plan(X, z, true_labels=known, soft_price=1, n_bootstrap=5).table
    pd.testing.assert_frame_equal(read(out), expected, check_dtype=False)


def test_a_plan_from_votes_joined_by_task(run):
    X, votes, _, tasks = write_pilot(Panel(0.8, 0.7, n_votes=3))
    long = cf.Votes.from_wide(pd.DataFrame(votes, tasks)).to_frame()
    long.sample(frac=1, random_state=0).to_csv("votes.csv", index=False)
    _, out, err = run("plan --features features.csv --votes votes.csv --vote-price 1 --bootstrap 5")
    expected = plan(X, votes, vote_price=1, n_bootstrap=5).table
    pd.testing.assert_frame_equal(read(out), expected, check_dtype=False, rtol=1e-3)
    assert "1,200 votes" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("efficiency --delta 2", "name a supervisor"),
        ("efficiency --delta 2 --beta 2", "--beta takes 2 numbers"),
        ("efficiency --delta two --flip 0.1", "--delta takes numbers"),
        ("efficiency --delta 2 --flip 1.5", "rate must be"),
        ("efficiency --delta 2 --sensitivity 0.8", "both --sensitivity and --specificity"),
        ("efficiency --delta 2 --flip 0.1 --plot a.doc", ".png, .svg or .pdf"),
        ("plan --expert-price 1", "give a pilot"),
        ("plan --expert-price 1 --features x.csv", "either --soft or --votes"),
        ("plan --delta 2 --prevalence .5 --n-features 2", "at least one of --expert-price"),
    ],
)
def test_mistakes_are_named(run, command, message):
    status, out, err = run(command)
    assert (status, out) == (1, "")
    assert message in err
