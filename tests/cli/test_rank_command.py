import io

import pandas as pd
import pytest

import crowdfast as cf
from bench.tournaments import Tournament


@pytest.fixture
def games(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, _ = Tournament(5, 400, 4, 20, ties=0.5).play()
    frame = frame.replace({"item-0": "<script>$x^$", "judge-0": "<img src=x>"})
    frame.to_csv("games.csv", index=False)
    return frame


def test_the_command_writes_what_the_library_gives(games, cli):
    extras = "--judges j.csv --next n.csv --budget 3 --report r.html --save m.model"
    status, out, messages = cli("rank", "games.csv", "--elo", *extras.split())
    assert status == 0 and "400 comparisons of 5 items by 4 judges" in messages
    expected = cf.rank(games).ranking(elo=True)
    found = pd.read_csv(io.StringIO(out), index_col="item")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    pd.testing.assert_frame_equal(cf.load("m.model").ranking(elo=True), expected)
    assert (len(pd.read_csv("j.csv")), len(pd.read_csv("n.csv"))) == (4, 3)
    with open("r.html", encoding="utf-8") as file:
        page = file.read()
    assert "&lt;script&gt;$x^$" in page and "<script" not in page and "<img src=x" not in page


def test_the_plain_model_has_a_report_too(games, cli):
    assert cli("rank", "games.csv", "--plain", "--report", "r.html")[0] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--judges games.csv", "is an input"),
        ("-o a.csv --next a.csv", "the same place"),
        ("--plain --judges j.csv", "no table for --judges"),
        ("--label prompt --ignore prompt", "no column 'prompt'"),
        ("--left-wins 1", "give --left-wins and --right-wins together"),
    ],
)
def test_refusals(games, cli, options, cause):
    status, _, messages = cli("rank", "games.csv", *options.split())
    assert status == 1 and cause in messages


def test_the_plot_shows_the_leaderboard(games):
    from matplotlib.figure import Figure

    model = cf.rank(games)
    ax = cf.plot_ranking(model, top=3, elo=True, ax=Figure().subplots())
    assert [*ax.lines[0].get_xdata()] == [*model.ranking(elo=True)["score"][:3]]
