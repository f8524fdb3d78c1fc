"""How fast agreement, the tables and the report are, on votes that are encoded already."""

from functools import cache

import krippendorff
import numpy as np
import pytest
from scipy import sparse
from statsmodels.stats import inter_rater

import crowdfast as cf
from bench.timing import best_time, forget, seconds

#: Tasks, workers, classes and votes a task. The names' first word is the number of votes.
SHAPES = {
    "5,000": (1_000, 50, 4, 5),
    "10M": (2_000_000, 2_000, 4, 5),
    "10M by 200,000 workers": (2_000_000, 200_000, 2, 5),
    "10M by a panel of 100": (100_000, 100, 4, 100),
    "1M on 200 classes": (200_000, 500, 200, 5),
}


@cache
def crowd(shape: str):
    simulated = cf.simulate(*SHAPES[shape])
    return cf.Votes(simulated.votes), simulated.truth


def columns(votes: cf.Votes) -> tuple[np.ndarray, ...]:
    task = np.repeat(np.arange(len(votes.tasks)), votes.votes_per_task)
    grouped = votes.store.in_memory()
    return task, grouped.cells.worker[grouped.codes], grouped.cells.label[grouped.codes]


def tallies(task, _, label):
    """Return tasks × classes, the peers' fastest form of input."""
    n_classes = label.max() + 1
    counts = np.bincount(task * n_classes + label, minlength=(task[-1] + 1) * n_classes)
    return counts.reshape(-1, n_classes)


def scipy_kappas(task, worker, label):
    """Return Cohen's kappa for all pairs, by sparse products."""
    shape = (task[-1] + 1, worker.max() + 1)
    by_label = [
        sparse.csr_array((np.ones(at.sum()), (task[at], worker[at])), shape)
        for at in (label == k for k in range(label.max() + 1))
    ]
    voted = sum(by_label)
    margins = [said.T @ voted for said in by_label]
    shared, agreed = sum(margins), sum(said.T @ said for said in by_label)
    by_chance = sum(margin * margin.T for margin in margins)
    room = shared * shared - by_chance
    room.data = 1 / room.data
    return (shared * agreed - by_chance) * room


@pytest.mark.parametrize("shape", ["5,000", "10M"])
@pytest.mark.parametrize(
    ("ours", "rival", "theirs"),
    [
        (
            cf.krippendorff_alpha,
            "krippendorff",
            lambda *c: krippendorff.alpha(value_counts=tallies(*c), level_of_measurement="nominal"),
        ),
        (cf.fleiss_kappa, "statsmodels", lambda *c: inter_rater.fleiss_kappa(tallies(*c))),
        (cf.cohen_kappa, "SciPy", scipy_kappas),
    ],
    ids=["alpha", "fleiss", "cohen"],
)
def test_beside_peers(race, shape, ours, rival, theirs):
    votes = crowd(shape)[0]
    coded = columns(votes)
    race(
        f"{ours.__name__}, {shape}",
        lambda: ours(votes),
        rival,
        best_time(lambda: theirs(*coded), 0.1),
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_each_call(report, shape, tmp_path):
    """Time each call by itself, with nothing left over from another."""
    (votes, truth), model = crowd(shape), cf.Consensus(tol=1e-4)
    report(f"Consensus(tol=1e-4).fit, {shape}", seconds(best_time(lambda: model.fit(votes), 0)))
    model.fit(votes, truth[model.audit(100).index])
    groups, prompts = (truth.index.to_series() % 10), truth.index.to_series() // 2
    calls = {
        "krippendorff_alpha": lambda: cf.krippendorff_alpha(votes),
        "fleiss_kappa": lambda: cf.fleiss_kappa(votes),
        "cohen_kappa": lambda: cf.cohen_kappa(votes),
        "effective_judges, of a model": lambda: cf.effective_judges(model),
        "effective_judges, with gold": lambda: cf.effective_judges(votes, truth),
        "task_table": model.task_table,
        "worker_table": model.worker_table,
        "next_votes": model.next_votes,
        "votes_needed": model.votes_needed,
        "audit": model.audit,
        "review": model.review,
        "label_accuracy": model.label_accuracy,
        "rates": model.rates,
        "rates by 10 groups": lambda: model.rates(by=groups),
        "compare, paired": lambda: model.compare(groups % 2, 1, prompts),
        "write_report": lambda: cf.write_report(model, tmp_path / "report.html"),
    }
    for name, call in calls.items():
        took = best_time(lambda call=call: (forget(model), call()), 0.05)
        report(f"{name}, {shape}", seconds(took))
