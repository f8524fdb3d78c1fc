"""The weighted votes and metrics against crowd-kit: speed, and labels on the public crowds.

Three of crowd-kit 1.4.2's classes need scikit-learn 1.5 or older.
"""

import time
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as crowdkit
from crowdkit.metrics import data, workers

import crowdfast as cf
from bench import datasets

#: The speed-up to reach. crowd-kit's steps take equal times, so a few of them are timed and scaled.
TARGETS = {"Wawa": 20, "GoldMajorityVote": 20, "ZeroBasedSkill": 50, "KOS": 50, "MMSR": 50}
STEPS_TIMED = {"ZeroBasedSkill": 5, "KOS": 5}


@cache
def crowd(n_votes=1_000_000):
    made = cf.simulate(n_votes // 5, 50, 2, 5)
    return made.votes.sample(frac=1, random_state=0), made.truth[::10]


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@pytest.mark.parametrize("name", TARGETS)
def test_aggregators(race, name):
    arguments = crowd() if name == "GoldMajorityVote" else crowd()[:1]
    theirs = getattr(crowdkit, name)
    if steps := STEPS_TIMED.get(name):
        fixed, some = (once(partial(theirs(n).fit_predict, *arguments)) for n in (1, 1 + steps))
        seconds = fixed + (some - fixed) / steps * 99
    else:
        seconds = once(partial(theirs().fit_predict, *arguments))
    ours = partial(getattr(cf, name)().fit_predict, *arguments)
    race(f"{name}, 1M votes", ours, "crowd-kit", seconds, TARGETS[name])


def test_binary_relevance(race):
    votes, rng = crowd()[0], np.random.default_rng(0)
    ticked = (rng.random((len(votes), 8)) < 0.25)[votes["task"]] ^ (
        rng.random((len(votes), 8)) < 0.1
    )
    sets = [[f"option {k}" for k in range(8) if bits >> k & 1] for bits in range(256)]
    votes = votes.assign(label=[sets[bits][:] for bits in np.packbits(ticked, 1)[:, 0].tolist()])
    ours, theirs = (partial(x.BinaryRelevance().fit_predict, votes) for x in (cf, crowdkit))
    race("BinaryRelevance, 1M sets of 8 options", ours, "crowd-kit", once(theirs), 20)


@pytest.mark.parametrize(
    "theirs",
    [data.consistency, data.uncertainty, data.alpha_krippendorff, workers.accuracy_on_aggregates],
)
def test_metrics(race, theirs):
    votes, name = crowd(50_000)[0], theirs.__name__
    ours = partial(getattr(cf.metrics, name), votes)
    race(f"{name}, 50,000 votes", ours, "crowd-kit", once(partial(theirs, votes)))


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_labels(report, name):
    """crowd-kit breaks ties by the labels' first rows, so Wawa gets them sorted."""
    found = []
    for source in datasets.CROWD:
        votes, truth = datasets.votes(source).drop_duplicates(), datasets.truth(source)
        if name == "MMSR" and source in ("cf", "product", "trec"):  # crowd-kit takes too long
            continue
        votes = votes.sort_values("label") if name == "Wawa" else votes
        arguments = [votes, *[truth] * (name == "GoldMajorityVote")]
        try:
            theirs = getattr(crowdkit, name)().fit_predict(*arguments)
        except (KeyError, ValueError):  # over two classes, a tie, or a worker without gold
            continue
        ours = getattr(cf, name)().fit_predict(*arguments)
        right = ((labels.reindex(truth.index) == truth).mean() for labels in (ours, theirs))
        found.append([(ours[theirs.index] == theirs).mean(), *right])
    same, ours, theirs = pd.DataFrame(found).T.to_numpy()
    work = f"{name}, {len(same)} sets: {same.mean():.2%} of labels alike, at least {same.min():.2%}"
    report(work, f"accuracy {ours.mean():.3f}", f"crowd-kit: {theirs.mean():.3f}")
