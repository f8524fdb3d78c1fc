"""Ratings, levels and sets beside pandas, sureal, crowd-kit and NumPy, from a frame."""

import numpy as np
import pytest

import crowdfast as cf
from bench import kind_crowds, numpy_kinds
from bench.timing import best_time, peak_bytes, seconds


def scores(votes):
    return cf.Ratings().fit(votes).scores_


@pytest.mark.parametrize(
    ("n_workers", "order"), [(2000, "by task"), (2000, "shuffled"), (100_000, "by task")]
)
def test_ratings_against_a_plain_mean(report, n_workers, order):
    votes = kind_crowds.raters(2_000_000, n_workers).votes
    if order == "shuffled":
        votes = votes.take(np.random.default_rng(0).permutation(len(votes)))
    ours = best_time(lambda: scores(votes), 0.5)
    theirs = best_time(lambda: votes.groupby("task")["label"].mean(), 0.2)
    size = peak_bytes(lambda: scores(votes)) / len(votes)
    report(
        f"Ratings, 10M {order}, {n_workers:,} workers",
        f"{seconds(ours)}, {ours / theirs:.1f}× the time; {size:.0f} bytes a vote",
        f"pandas' mean: {seconds(theirs)}",
        "3×; 40 bytes",
        met=ours <= 3 * theirs and size <= 40,
    )


@pytest.mark.parametrize("n_tasks", [200, 200_000])
def test_ratings_against_numpy(race, n_tasks):
    votes = kind_crowds.raters(n_tasks, max(10, n_tasks // 100)).votes
    race(
        f"Ratings, {len(votes):,} votes",
        lambda: scores(votes),
        "NumPy, 10 iterations on ready codes",
        lambda: numpy_kinds.fit_ratings(*(votes[name].to_numpy() for name in votes)),
    )


def test_ratings_against_sureal(race):
    """Sureal holds a tasks × workers matrix, so its cost grows with both."""
    models = pytest.importorskip("sureal.subjective_model")
    from sureal.dataset_reader import RawDatasetReader

    votes = kind_crowds.raters(2000, 300).votes

    class Dataset:
        ref_videos = ({"content_id": 0, "content_name": "all", "path": "all"},)
        dis_videos = tuple(
            {"content_id": 0, "asset_id": task, "path": str(task), "os": dict(rows.to_numpy())}
            for task, rows in votes.groupby("task")[["worker", "label"]]
        )

    model = models.SubjectMLEModelProjectionSolver(RawDatasetReader(Dataset))
    theirs = best_time(model.run_modeling, budget=0)
    race("Ratings, 10,000 votes, 300 workers", lambda: scores(votes), "sureal", theirs, 1000)


def test_levels(report):
    votes = kind_crowds.levels(200_000).votes
    took = best_time(lambda: cf.aggregate(votes).labels_, 0.5)
    report("Ordinal, 1M votes, through aggregate", seconds(took))


def test_sets_against_crowd_kit(race):
    from crowdkit.aggregation import BinaryRelevance, DawidSkene

    votes = kind_crowds.tickers(200_000, 2000, n_options=20, present=3).votes
    race(
        "MultiLabel, 1M answers, 20 options",
        lambda: cf.MultiLabel().fit(votes).labels_,
        "crowd-kit",
        best_time(lambda: BinaryRelevance(DawidSkene()).fit_predict(votes), budget=0),
        200,
    )


@pytest.mark.parametrize("n_options", [20, 1000, 10_000])
def test_sets_cost_what_their_ticks_do(report, n_options):
    frame = kind_crowds.tickers(20_000, 200, n_options=n_options, present=3.5).votes
    took = best_time(lambda: cf.MultiLabel().fit(frame).labels_, 0.3)
    size = peak_bytes(lambda: cf.MultiLabel().fit(frame).labels_) / frame["label"].map(len).sum()
    report(
        f"MultiLabel, 100,000 answers, {n_options:,} options",
        f"{seconds(took)}; {size:.0f} bytes a tick",
    )
