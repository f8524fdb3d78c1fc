"""How fast agreement is: from a frame of votes, against peers that start from a table of counts."""

from functools import partial

import krippendorff
import numpy as np
import pytest
from statsmodels.stats import inter_rater

import crowdfast as cf
from bench import numpy_agreement as oracle
from bench.timing import best_time, seconds

RESAMPLES = 1000
SHAPES = [(100, 3, 3), (1_000, 5, 5), (10_000, 10, 5), (200_000, 3, 5), (20_000, 100, 5)]


def resampling_time(coefficient, counts):
    """Return the time of all the resamples, from as many as take about a tenth of a second."""
    some = int(np.clip(0.1 / best_time(partial(coefficient, counts), 0), 2, RESAMPLES))
    return best_time(partial(oracle.bootstrap, coefficient, counts, some), 0) * RESAMPLES / some


@pytest.mark.parametrize(("n_tasks", "n_classes", "per_task"), SHAPES)
def test_intervals(race, report, n_tasks, n_classes, per_task):
    """The peers resample one coefficient each, and crowdfast four."""
    frame = cf.simulate(n_tasks, 20, n_classes, per_task).votes
    counts = np.zeros((n_tasks, n_classes), int)
    np.add.at(counts, (frame["task"], frame["label"]), 1)
    peers = {
        "statsmodels": inter_rater.fleiss_kappa,
        "krippendorff": lambda c: krippendorff.alpha(
            value_counts=c, level_of_measurement="nominal"
        ),
    }
    if n_tasks * n_classes**2 > 1e7:  # it builds tasks × classes × classes
        del peers["krippendorff"]
    time, peer = min((resampling_time(call, counts), name) for name, call in peers.items())
    work = f"{n_tasks:,} tasks, {n_classes} classes"
    ours = partial(cf.agreement, frame, "nominal")
    race(f"{work}, bootstrap", partial(ours, n_resamples=RESAMPLES), peer, time, 10)
    default = best_time(ours, 0.1)
    report(f"{work}, default", f"{seconds(default)}, {time / default:,.0f}× faster")


@pytest.mark.parametrize("n_classes", [5, 100_000])
def test_cost_follows_the_votes(report, n_classes):
    rng = np.random.default_rng(0)
    task = np.arange(10_000_000) // 5
    truth, guess = rng.integers(n_classes, size=(2, len(task)))
    label = np.where(rng.random(len(task)) < 0.7, truth[task], guess)
    worker = (task * 7 + np.arange(len(task)) % 5 * rng.integers(1, 200, len(task))[task]) % 1000
    votes = cf.Votes({"task": task, "worker": worker, "label": label})
    calls = {
        "agreement": partial(cf.agreement, votes, "nominal"),
        "agreement by class": partial(cf.agreement, votes, by_class=True),
        "krippendorff_alpha": partial(cf.krippendorff_alpha, votes),
        "cohen_kappa": partial(cf.cohen_kappa, votes),
    }
    for name, call in calls.items():
        report(f"{name}, 10M votes, {n_classes:,} classes", seconds(best_time(call, 0)))
