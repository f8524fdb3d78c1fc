"""Which kind of answer `aggregate` takes votes for."""

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench import datasets
from bench.kind_crowds import levels, raters, tickers
from crowdfast._estimators.kinds import choose_kind

STARS, NUMBERS = levels(500).votes, raters(300).votes
SCALES = {"web", "llmjudge", "alt_cebab_stars", "alt_summeval"}


def coded(n_classes, block, accuracy, anywhere=0.1):
    """Return votes on classes, whose errors mostly stay in a block of neighbouring codes."""
    rng, task = np.random.default_rng(0), np.repeat(np.arange(2000), 4)
    truth = rng.integers(n_classes, size=2000)[task]
    near = truth // block * block + rng.integers(block, size=len(task))
    label = np.where(rng.random(len(task)) < accuracy, truth, near)
    label = np.where(rng.random(len(task)) < anywhere, rng.permutation(truth), label)
    return pd.DataFrame({"task": task, "worker": np.arange(len(task)) % 4, "label": label})


def relabelled(votes, function):
    return votes.assign(label=function(votes["label"]))


@pytest.mark.parametrize(
    ("votes", "model"),
    [
        (STARS, "Ordinal"),
        (relabelled(STARS, lambda x: x.map(dict(enumerate([2, 0, 4, 1, 3])))), "Consensus"),
        (relabelled(STARS, lambda x: x.clip(1, 3)), "Consensus"),
        (relabelled(STARS, lambda x: pd.Categorical(x.clip(1, 3), ordered=True)), "Ordinal"),
        (relabelled(STARS, lambda x: x / 2), "Ratings"),
        (NUMBERS, "Ratings"),
        (relabelled(NUMBERS, lambda x: (50 + 15 * x).round().astype(int)), "Ratings"),
        (relabelled(coded(12, 12, 0.7), lambda x: 1 + x / 10), "Consensus"),
        (tickers(100).votes, "MultiLabel"),
    ],
)
def test_the_model_suits_the_answers(votes, model):
    assert str(cf.aggregate(votes)).startswith(f"{model}: ")


@pytest.mark.parametrize(
    "sizes",
    [(4, 2, 0.5), (8, 4, 0.5), (20, 4, 0.4), (100, 10, 0.4), (1000, 10, 0.6), (1000, 100, 0.3)],
)
def test_codes_in_blocks_of_similar_classes_are_never_averaged(sizes):
    assert choose_kind(cf.Votes(coded(*sizes))).kind == "nominal"


def test_kind_overrides_and_gold_between_levels_shows_numbers():
    assert isinstance(cf.aggregate(STARS, kind="nominal"), cf.Consensus)
    assert isinstance(cf.aggregate(coded(4, 4, 0.7), kind="ordinal"), cf.Ordinal)
    assert isinstance(cf.aggregate(STARS, {0: 2.33, 1: 3.0}), cf.Ratings)


def test_of_the_public_single_choice_sets_only_the_scales_are_ordinal():
    folders = [
        path.parent
        for pattern in ("crowd/*", "dependent/*", "varied/*/*")
        for path in datasets.FOLDER.glob(f"{pattern}/labels.csv")
    ]
    if not folders:
        pytest.skip("CROWDFAST_DATA does not name the public data")
    kinds = {at.name: choose_kind(cf.Votes(pd.read_csv(at / "labels.csv"))).kind for at in folders}
    assert {name: kind for name, kind in kinds.items() if kind != "nominal"} == dict.fromkeys(
        SCALES, "ordinal"
    )


@pytest.mark.parametrize(
    ("votes", "options", "says", "column"),
    [
        (STARS, [], "as ordered levels", "score"),
        (NUMBERS, [], "as numbers", "crowd_low"),
        (
            relabelled(tickers(100).votes, lambda x: x.map("|".join)),
            ["--split", "|"],
            "as sets",
            "least_sure",
        ),
    ],
)
def test_the_command_says_which_and_continues_a_saved_model(
    cli, tmp_path, votes, options, says, column
):
    for at in 0, 1:
        votes[votes["task"] % 2 == at].to_csv(tmp_path / f"{at}.csv", index=False)
    status, out, err = cli("aggregate", tmp_path / "0.csv", "--save", tmp_path / "model", *options)
    assert (status, says in err, column in out) == (0, True, True), err
    status, out, err = cli("aggregate", tmp_path / "1.csv", "--from", tmp_path / "model", *options)
    assert (status, column in out) == (0, True), err
