"""What people call, as they call it: from a shuffled frame, with default settings."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench.bench_aggregation import PLAIN, large, with_text_ids
from bench.numpy_em import numpy_labels
from bench.timing import best_time, peak_bytes, seconds

#: Tasks, workers, classes, and votes on each task.
SHAPES = {
    "100,000 votes, 5 workers, 2 classes": (20_000, 5, 2, 5),
    "100,000 votes, 20 judges on every task, 3 classes": (5_000, 20, 3, 20),
    "100,000 votes, 2,000 workers, 2 classes": (20_000, 2_000, 2, 5),
    "100,000 votes, 2,000 workers, 2 classes, text ids": (20_000, 2_000, 2, 5),
    "100,000 votes, 20,000 workers, 3 classes": (20_000, 20_000, 3, 5),
    "100,000 votes, 100 workers, 5 classes": (20_000, 100, 5, 5),
    "100,000 votes, 100 workers, 31 classes": (20_000, 100, 31, 5),
    "100,000 votes, 100 workers, 200 classes": (20_000, 100, 200, 5),
    "1M votes, 2,000 workers, 2 classes": (200_000, 2_000, 2, 5),
    "1M votes, 2,000 workers, 10 classes": (200_000, 2_000, 10, 5),
    "1M votes, 200,000 workers, 2 classes": (200_000, 200_000, 2, 5),
}


@cache
def shaped(name: str) -> pd.DataFrame:
    votes = cf.simulate(*SHAPES[name]).votes
    return with_text_ids(votes) if "text" in name else votes


def labels(votes: pd.DataFrame) -> pd.Series:
    return cf.aggregate(votes).labels_


def long_tailed(n_votes: int, seed: int = 0) -> pd.DataFrame:
    """Return a crowd like Pl@ntNet's: most tasks have one vote, and most species are rare."""
    rng = np.random.default_rng(seed)
    n_tasks, n_workers, n_classes = n_votes * 7 // 10, n_votes * 766 // 8_000, 9_132

    def zipf(n: int, size: int) -> np.ndarray:
        chances = 1 / (np.arange(n) + 20)
        return rng.choice(n, size, p=chances / chances.sum())

    task = rng.permutation(
        np.append(np.arange(n_tasks), rng.integers(n_tasks // 4, size=n_votes - n_tasks))
    )
    worker, skill = zipf(n_workers, n_votes), rng.beta(6, 2, n_workers)
    right = rng.random(n_votes) < skill[worker]
    label = np.where(right, zipf(n_classes, n_tasks)[task], zipf(n_classes, n_votes))
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


@pytest.mark.parametrize("shape", SHAPES)
def test_aggregate(race, shape):
    from crowdkit.aggregation import DawidSkene

    votes, target = shaped(shape), 100 if SHAPES[shape][2] >= 20 else 50
    theirs = best_time(lambda: DawidSkene().fit_predict(votes), budget=0)
    race(f"`aggregate`, {shape}", lambda: labels(votes), "crowd-kit's `DawidSkene`", theirs, target)


@pytest.mark.parametrize("shape", [name for name in SHAPES if "200 classes" not in name][:8])
def test_equal_iterations(race, shape):
    from crowdkit.aggregation import DawidSkene

    votes = shaped(shape)
    theirs = best_time(lambda: DawidSkene(n_iter=20, tol=-np.inf).fit_predict(votes), budget=0)
    work = f"`DawidSkene`, 20 plain iterations, {shape}"
    race(work, lambda: cf.DawidSkene(**PLAIN).fit_predict(votes), "crowd-kit", theirs, 50)


@pytest.mark.parametrize(
    ("n_votes", "n_classes"), [(100_000, 2), (100_000, 20), (500_000, 1_000), (1_000_000, 3)]
)
def test_majority(race, report, n_votes, n_classes):
    from crowdkit.aggregation import MajorityVote

    votes = cf.simulate(n_votes // 5, 2_000, n_classes).votes
    work = f"`MajorityVote`, {n_votes:,} votes, {n_classes:,} classes"
    theirs = best_time(lambda: MajorityVote().fit_predict(votes), budget=0)
    ours = race(work, lambda: cf.MajorityVote().fit_predict(votes), "crowd-kit", theirs, 10)
    plain = best_time(lambda: numpy_labels(votes), budget=0.2)
    report(work, f"{plain / ours:.1f}× faster", f"NumPy: {seconds(plain)}", "1×", ours <= plain)


def at_most(report, work: str, ours: float, rival: str, theirs: float, times: float) -> None:
    figure = f"{seconds(ours)}, {ours / theirs:.1f} times as long"
    report(work, figure, f"{rival}: {seconds(theirs)}", f"{times:g} times", ours <= times * theirs)


def test_many_classes(report):
    few, many = (cf.simulate(200_000, 2_000, n_classes).votes for n_classes in (10, 1_000))
    times = [best_time(lambda votes=votes: labels(votes)) for votes in (many, few)]
    at_most(report, "`aggregate`, 1M votes, 1,000 classes", times[0], "10 classes", times[1], 3)


def test_large(report):
    votes, small = large(2), shaped("1M votes, 2,000 workers, 2 classes")
    ours, work = best_time(lambda: labels(votes)), "`aggregate`, 10M votes, 2 classes"
    plain = best_time(lambda: cf.DawidSkene().fit_predict(votes))
    at_most(report, work, ours, "our `DawidSkene`", plain, 2)
    at_most(report, work, ours, "1M votes", best_time(lambda: labels(small), 0.3), 12)
    growth = peak_bytes(lambda: labels(votes)) / peak_bytes(lambda: labels(small))
    report(work, f"{growth:.1f} times the memory", "1M votes", "12 times", growth <= 12)

    plants, work = long_tailed(8_000_000), "`aggregate`, 8M votes shaped like Pl@ntNet's"
    at_most(report, work, best_time(lambda: labels(plants)), "10M two-class votes", ours, 15)
    per_vote = peak_bytes(lambda: labels(plants)) / len(plants)
    report(work, f"{per_vote:.0f} bytes a vote", target="150", met=per_vote <= 150)
