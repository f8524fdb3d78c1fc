"""Dawid–Skene beside crowd-kit and NumPy. Large is 10M shuffled votes, 2M tasks, 2,000 workers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench.numpy_em import NumpyDawidSkene
from bench.timing import best_time, peak_bytes, seconds
from crowdfast._engine import passes
from crowdfast._engine.observations import Observations
from crowdfast._kernels import builds
from crowdfast._utils import threads

PLAIN = {"n_iter": 20, "tol": -np.inf, "smoothing": 0, "accelerate": False}


@cache
def large(n_classes: int) -> pd.DataFrame:
    return cf.simulate(2_000_000, 2_000, n_classes, 5, seed=n_classes).votes


def with_text_ids(votes: pd.DataFrame) -> pd.DataFrame:
    return votes.assign(
        task="task-" + votes["task"].astype(str), worker="worker-" + votes["worker"].astype(str)
    )


def one_pass(n_classes: int):
    """Return a call that makes one pass over the large votes."""
    votes = cf.Votes(large(n_classes))
    batch = Observations.first(votes.store).batch()
    counts, totals = batch.shares
    table = passes.padded(np.log(counts / batch.cells.by_worker(counts)[batch.cells.worker]))
    prior = passes.padded_prior(np.log(totals / totals.sum()))
    return lambda: batch.compact.sum(passes.count, table, prior), batch


@pytest.mark.slow
@pytest.mark.parametrize("ids", ["integer", "text"])
@pytest.mark.parametrize("n_classes", [2, 8])
def test_whole_fit(race, report, monkeypatch, n_classes, ids):
    from crowdkit.aggregation import DawidSkene

    votes = large(n_classes) if ids == "integer" else with_text_ids(large(n_classes))
    work = f"Large, whole fit of 20 plain iterations, {n_classes} classes, {ids} ids"
    theirs = best_time(lambda: DawidSkene(n_iter=20, tol=-np.inf).fit_predict(votes), budget=0)
    race(work, lambda: cf.DawidSkene(**PLAIN).fit_predict(votes), "crowd-kit", theirs, 300)
    if "avx2" in builds.AVAILABLE:
        monkeypatch.setattr(builds, "chosen", "avx2")
        ours = best_time(lambda: cf.DawidSkene(**PLAIN).fit_predict(votes))
        figure = f"{seconds(ours)}, {theirs / ours:.0f}× faster"
        report(f"{work}, with AVX2 alone", figure, target="300×", met=theirs >= 300 * ours)


@pytest.mark.parametrize(("n_classes", "target"), [(2, 4), (8, 7)])
def test_one_pass(race, report, n_classes, target):
    baseline = NumpyDawidSkene(large(n_classes))
    parameters = baseline.parameters()
    with threads.limit():
        ours, batch = one_pass(n_classes)
        work = f"Large, one pass, {n_classes} classes"
        time = race(work, ours, "SciPy", lambda: baseline.one_pass(*parameters), target)
        reading = best_time(lambda: batch.compact.sum(_read))
    figure, most = f"{time / reading:.1f} times as long", 5 if n_classes == 2 else 10
    rival = f"only reading it: {seconds(reading)}"
    report(work, figure, rival, f"{most} times", met=time <= most * reading)


def _read(rows) -> int:
    return int(rows.votes.max()) + int(rows.offsets.max())


@pytest.mark.parametrize("n_classes", [2, 8])
def test_two_threads(race, n_classes):
    def on(n_threads: int):
        with threads.limit(n_threads):
            call, _ = one_pass(n_classes)

        def passes_on_own_pool():
            with threads.limit(n_threads):
                return [call() for _ in range(10)]

        return passes_on_own_pool

    race(f"Large, ten passes on two threads, {n_classes} classes", on(2), "one", on(1), 1.7)


@pytest.mark.parametrize(("n_classes", "edge"), [(2, 0.2), (2, 0.1), (4, 0.2)])
def test_slow_fit(race, n_classes, edge):
    accuracy = np.linspace(edge / 4, edge, 200) + 1 / n_classes
    votes = cf.simulate(300_000, 200, n_classes, 3, accuracy=accuracy, seed=1).votes
    model = cf.DawidSkene(smoothing=0).fit(votes)
    baseline = NumpyDawidSkene(votes).fit(100_000, until=model.log_likelihood_)
    race(
        f"900,000 votes at most {edge:.0%} above chance, {n_classes} classes, to the same "
        f"log-likelihood: {model.n_iter_} passes against {baseline.n_iter:,}",
        lambda: model.fit(votes),
        "SciPy, plain EM",
        lambda: NumpyDawidSkene(votes).fit(100_000, until=model.log_likelihood_),
        target=20,
    )


def test_small_fit(race, data):
    from crowdkit.aggregation import DawidSkene

    votes = data.votes("crowd/dog")
    race(
        "`dog` (8,070 votes), default `fit_predict`",
        lambda: cf.DawidSkene().fit_predict(votes),
        "crowd-kit",
        lambda: DawidSkene().fit_predict(votes),
        target=50,
    )


def test_memory(report):
    votes = large(2)
    per_vote = peak_bytes(lambda: cf.DawidSkene().fit_predict(votes)) / len(votes)
    work = "Large, 2 classes, peak memory above the input"
    report(work, f"{per_vote:.1f} bytes a vote", target="32", met=per_vote <= 32)
