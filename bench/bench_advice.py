"""Whether the worker table and the advice on votes are right. Nothing here is timed."""

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench.replay import Replay, by_cleanlab, by_gain, by_suggestion

#: Tasks, workers, classes and votes a task.
SHAPES = [
    (1000, 3, 2, 3),
    (1000, 20, 2, 5),
    (1000, 200, 2, 3),
    (2000, 50, 2, 2),
    (2000, 50, 3, 5),
    (1000, 200, 5, 5),
    (1000, 100, 10, 3),
]
REPLAYED = ["rte", "dog", "bird", "sp", "web"]
ORDERS = 5  # of each task's votes


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_intervals_and_flags(report, shape):
    """Four workers in five are 60% to 95% accurate, and the others guess."""
    n_workers, n_classes, tables = shape[1], shape[2], []
    for seed in range(1000 // max(n_workers, 15)):
        accuracy = np.random.default_rng([seed, 1]).uniform(0.6, 0.95, n_workers)
        accuracy[: n_workers // 5] = 1 / n_classes
        table = (
            cf.Consensus()
            .fit(cf.simulate(*shape, accuracy=accuracy, seed=seed).votes)
            .worker_table()
        )
        tables.append(table.assign(truth=accuracy[table.index]))
    table = pd.concat(tables)
    covered = table["truth"].between(table["accuracy_low"], table["accuracy_high"]).mean()
    flagged, good = table["flag"].notna(), table["truth"] >= 0.6
    caught = f" and {flagged[~good].mean():.0%} of spammers" if n_workers >= 5 else ""
    report(
        "{:,} tasks, {} workers, {} classes, {} votes a task".format(*shape),
        f"covered {covered:.1%}; flagged {flagged[good].mean():.2%} of good workers{caught}",
        target="85% or more; under 1%",
        met=covered >= 0.85 and flagged[good].mean() < 0.01,
    )


@pytest.mark.parametrize("name", ["dog", "web"])
def test_ranking(report, data, name):
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from crowdkit.aggregation import DawidSkene, MajorityVote
    from crowdkit.metrics.workers import accuracy_on_aggregates

    votes, truth = data.votes(f"crowd/{name}"), data.truth(f"crowd/{name}")
    wide = votes.pivot(index="task", columns="worker", values="label")
    model = cf.aggregate(votes)
    shares = cf.MajorityVote().fit(votes).probas_.loc[wide.index].to_numpy()

    def cleanlab(probas):
        stats = get_label_quality_multiannotator(wide, probas, verbose=False)["annotator_stats"]
        return stats["annotator_quality"]

    peers = {
        "crowd-kit, majority": MajorityVote().fit(votes).skills_,
        "crowd-kit, Dawid–Skene": accuracy_on_aggregates(votes, DawidSkene(), by="worker"),
        "cleanlab, on vote shares": cleanlab(shares),
    }
    known = votes[votes["task"].isin(truth.index)]
    right = (known["label"] == known["task"].map(truth)).groupby(known["worker"])
    for least in (1, 20):
        accuracy = right.mean()[right.size() >= least]
        ours = accuracy.corr(model.worker_table()["accuracy"], "spearman")
        theirs = {peer: accuracy.corr(scores, "spearman") for peer, scores in peers.items()}
        report(
            f"{name}: rank correlation, {len(accuracy)} workers with {least}+ votes",
            f"{ours:.3f}",
            "; ".join(f"{peer} {value:.3f}" for peer, value in theirs.items()),
            "the best peer's",
            met=ours >= max(theirs.values()),
        )


@pytest.mark.parametrize("name", REPLAYED)
@pytest.mark.parametrize(
    "policy", [by_suggestion, by_gain, pytest.param(by_cleanlab, marks=pytest.mark.slow)]
)
def test_replay(report, data, name, policy):
    """Spend 60% of the votes that equal shares take, with five a task and with all there are."""
    votes, truth = data.votes(f"crowd/{name}"), data.truth(f"crowd/{name}")
    equal, chosen = [], []
    for seed in range(3 if policy is by_cleanlab else ORDERS):
        replay = Replay(votes, truth, seed)
        spent, accuracies = zip(replay.equal(5), replay.equal(len(votes)), strict=True)
        equal.append(accuracies)
        chosen.append(replay.adaptive(policy, [int(0.6 * n) for n in spent]))
    for votes_a_task, ours, theirs in zip(
        ("5", "all"), np.transpose(chosen), np.transpose(equal), strict=True
    ):
        error = np.std(ours - theirs, ddof=1) / np.sqrt(len(ours))
        report(
            f"{name}, {policy.__name__}, 60% of {votes_a_task} votes",
            f"{ours.mean():.4f} ± {error:.4f}",
            f"equal votes: {theirs.mean():.4f}",
            "no lower",
            met=ours.mean() >= theirs.mean(),
        )
