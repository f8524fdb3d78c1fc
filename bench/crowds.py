"""Simulated crowds with known truth, from ordinary labelling set-ups.

Every regime is `name(seed) -> (votes, truth)`: a frame with the columns task, worker and label,
and a Series of true classes by task. A few also have an entry in GOLD or BATCHES, which says what
gold the models get or in what batches they see the votes. Gold tasks are not scored, and of
batches only the last is.

`python -m bench.accuracy crowds` scores the default model on them.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

import crowdfast as cf

REGIMES = {}

# Here the votes fit more than one story, so no model can know the labels. It can know that it
# doesn't, and gold or declared sources settle it.
AMBIGUOUS = {
    "colluders_40_percent",
    "hard_tasks_3_votes",
    "llm_5_samples_2_humans",
    "llm_5_samples_humans_on_a_fifth",
    "llm_two_families",
    "one_spammer_half_the_votes",
    "one_worker_half_the_votes",
    "reviewer_records_only_corrections",
}


def regime(function):
    REGIMES[function.__name__] = function
    return function


class Crowd:
    """Tasks with true classes, and the votes collected on them so far."""

    def __init__(self, seed, n_tasks, n_classes=2, prior=None):
        self.rng, self.k = np.random.default_rng(seed), n_classes
        self.tasks = np.arange(n_tasks)
        self.truth = self.rng.choice(n_classes, n_tasks, p=prior)
        self.parts = []

    def noisy(self, labels, accuracy):
        """Keep each label with this probability, and otherwise give any other class."""
        other = (labels + self.rng.integers(1, self.k, len(labels))) % self.k
        return np.where(self.rng.random(len(labels)) < accuracy, labels, other)

    def add(self, tasks, worker, labels):
        self.parts.append(pd.DataFrame({"task": tasks, "worker": worker, "label": labels}))
        return labels

    def ask(self, worker, accuracy, tasks=None):
        """Have one worker, or one for each task, answer independently."""
        tasks = self.tasks if tasks is None else tasks
        return self.add(tasks, worker, self.noisy(self.truth[tasks], accuracy))

    def deal(self, n_workers, per_task, tasks=None):
        """Return tasks and workers, with `per_task` different workers on each task."""
        tasks = self.tasks if tasks is None else tasks
        workers = self.rng.integers(n_workers, size=(len(tasks), per_task))
        for column in range(1, per_task):
            while (again := (workers[:, [column]] == workers[:, :column]).any(axis=1)).any():
                workers[again, column] = self.rng.integers(n_workers, size=again.sum())
        return np.repeat(tasks, per_task), workers.ravel()

    def pool(self, n_workers, per_task, low, high, tasks=None, prefix="w"):
        """Collect votes from workers whose accuracies are uniform between `low` and `high`."""
        tasks, workers = self.deal(n_workers, per_task, tasks)
        self.ask(named(prefix, workers), self.rng.uniform(low, high, n_workers)[workers], tasks)
        return self

    def some(self, share):
        return self.tasks[self.rng.random(len(self.tasks)) < share]

    def done(self):
        return pd.concat(self.parts, ignore_index=True), pd.Series(self.truth, name="truth")


def named(prefix, numbers):
    return np.char.add(prefix, np.asarray(numbers).astype(str))


def panel(seed, n_tasks, n_classes, accuracies, prior=None):
    crowd = Crowd(seed, n_tasks, n_classes, prior)
    for at, accuracy in enumerate(accuracies):
        crowd.ask(f"w{at}", accuracy)
    return crowd.done()


# Controls, tiny sets and two raters


@regime
def plain(seed):
    return Crowd(seed, 3000, 3).pool(40, 5, 0.55, 0.9).done()


@regime
def tiny_10x3(seed):
    return panel(seed, 10, 2, [0.85, 0.8, 0.75])


@regime
def tiny_30x2(seed):
    return panel(seed, 30, 3, [0.85, 0.8])


@regime
def tiny_30x3_5_classes(seed):
    return panel(seed, 30, 5, [0.85, 0.8, 0.75])


@regime
def tiny_100x3(seed):
    return panel(seed, 100, 3, [0.9, 0.8, 0.6])


@regime
def tiny_50x3_rare(seed):
    return panel(seed, 50, 2, [0.95] * 3, [0.9, 0.1])


@regime
def two_raters(seed):
    return panel(seed, 2000, 2, [0.9, 0.75])


@regime
def two_raters_skewed(seed):
    return panel(seed, 2000, 4, [0.85, 0.85], [0.8, 0.1, 0.07, 0.03])


# Rare positives


def rare(seed, rate, n_tasks=20_000, n_workers=50, per_task=3, false_alarms=(0.005, 0.05)):
    crowd = Crowd(seed, n_tasks, 2, [1 - rate, rate])
    tasks, workers = crowd.deal(n_workers, per_task)
    recall = crowd.rng.uniform(0.7, 0.95, n_workers)[workers]
    specificity = 1 - crowd.rng.uniform(*false_alarms, n_workers)[workers]
    crowd.ask(named("w", workers), np.where(crowd.truth[tasks], recall, specificity), tasks)
    return crowd.done()


@regime
def rare_5_percent(seed):
    return rare(seed, 0.05)


@regime
def rare_1_percent(seed):
    return rare(seed, 0.01)


@regime
def rare_1_permille(seed):
    return rare(seed, 0.001)


@regime
def rare_1_percent_many_workers(seed):
    return rare(seed, 0.01, n_workers=3000)


@regime
def rare_2_percent_borderline(seed):
    """A twentieth of the negatives look suspicious to everybody."""
    crowd = Crowd(seed, 20_000, 2, [0.98, 0.02])
    says_yes = np.where(crowd.truth, 0.9, np.where(crowd.rng.random(20_000) < 0.05, 0.25, 0.005))
    tasks, workers = crowd.deal(50, 5)
    crowd.add(tasks, named("w", workers), (crowd.rng.random(len(tasks)) < says_yes[tasks]) * 1)
    return crowd.done()


# Many classes


@regime
def classes_30(seed):
    return Crowd(seed, 1000, 30).pool(300, 3, 0.6, 0.9).done()


@regime
def classes_200(seed):
    return Crowd(seed, 2000, 200).pool(500, 3, 0.6, 0.9).done()


@regime
def classes_1000(seed):
    return Crowd(seed, 2000, 1000).pool(500, 3, 0.6, 0.9).done()


@regime
def classes_100_three_raters(seed):
    return panel(seed, 300, 100, [0.85, 0.8, 0.75])


@regime
def classes_200_long_tail(seed):
    prior = 1 / np.arange(1, 201)
    return Crowd(seed, 3000, 200, prior / prior.sum()).pool(100, 3, 0.6, 0.9).done()


# Specialists, topics and disconnected groups


@regime
def specialists(seed):
    """Each worker knows three of twelve classes well, and the rest poorly."""
    crowd = Crowd(seed, 4000, 12)
    tasks, workers = crowd.deal(40, 5)
    knows = crowd.truth[tasks] // 3 == workers % 4
    crowd.ask(named("w", workers), np.where(knows, 0.95, 0.4), tasks)
    return crowd.done()


@regime
def assigned_by_topic(seed):
    """Five teams each get one topic of four classes, and answer within it."""
    crowd = Crowd(seed, 4000, 20)
    tasks, workers = crowd.deal(6, 3)
    truth = crowd.truth[tasks]
    wrong = truth // 4 * 4 + (truth + crowd.rng.integers(1, 4, len(tasks))) % 4
    labels = np.where(crowd.rng.random(len(tasks)) < 0.8, truth, wrong)
    crowd.add(tasks, named("w", truth // 4 * 6 + workers), labels)
    return crowd.done()


def sorted_batches(seed, n_classes, uneven):
    """Tasks go out sorted by class, 40 at a time, to new and accurate workers."""
    crowd = Crowd(seed, 2000, n_classes)
    crowd.truth.sort()
    for batch in range(50):
        for at in range(crowd.rng.integers(2, 5) if uneven else 3):
            tasks = crowd.tasks[40 * batch : 40 * batch + 40]
            crowd.ask(f"w{batch}-{at}", crowd.rng.uniform(0.9, 1), tasks)
    return crowd.done()


@regime
def batches_sorted_by_class(seed):
    return sorted_batches(seed, 4, uneven=False)


@regime
def batches_sorted_by_class_uneven(seed):
    return sorted_batches(seed, 4, uneven=True)


@regime
def disconnected_groups(seed):
    crowd = Crowd(seed, 3000, 3)
    for at, (low, high) in enumerate([(0.9, 0.98), (0.7, 0.8), (0.5, 0.6)]):
        crowd.pool(5, 3, low, high, crowd.tasks[at::3], f"g{at}-")
    return crowd.done()


@regime
def teams_with_different_prevalence(seed):
    """Ten teams of three, each on its own queue. The queues are 2% to 98% positive."""
    crowd = Crowd(seed, 5000)
    crowd.truth = (crowd.rng.random(5000) < np.linspace(0.02, 0.98, 10)[crowd.tasks % 10]) * 1
    for at in range(10):
        crowd.pool(3, 3, 0.8, 0.9, crowd.tasks[at::10], f"g{at}-")
    return crowd.done()


# Spammers and collusion


def with_bad_workers(seed, n_classes, n_bad, answer, per_task=7, drop=0.0):
    crowd = Crowd(seed, 2000, n_classes)
    tasks, workers = crowd.deal(50, per_task)
    kept = crowd.rng.random(len(tasks)) >= drop
    kept[::per_task] = True
    tasks, workers = tasks[kept], workers[kept]
    bad = workers < n_bad
    labels = np.where(bad, answer(crowd, tasks), crowd.noisy(crowd.truth[tasks], 0.85))
    crowd.add(tasks, np.where(bad, named("bad", workers), named("w", workers)), labels)
    return crowd.done()


def at_random(crowd, tasks):
    return crowd.rng.integers(crowd.k, size=len(tasks))


def from_shared_sheet(crowd, tasks):
    return crowd.rng.integers(crowd.k, size=len(crowd.tasks))[tasks]


@regime
def spammers_70_percent(seed):
    return with_bad_workers(seed, 3, 35, at_random)


@regime
def one_label_60_percent(seed):
    return with_bad_workers(seed, 2, 30, lambda crowd, tasks: 0)


@regime
def one_label_60_percent_uneven(seed):
    return with_bad_workers(seed, 2, 30, lambda crowd, tasks: 0, drop=0.2)


@regime
def colluders_20_percent(seed):
    return with_bad_workers(seed, 3, 10, from_shared_sheet)


@regime
def colluders_30_percent(seed):
    return with_bad_workers(seed, 3, 15, from_shared_sheet)


@regime
def colluders_40_percent(seed):
    return with_bad_workers(seed, 3, 20, from_shared_sheet)


@regime
def workers_paste_one_llm(seed):
    """A third of the crowd pastes the answers of one LLM, which is 70% right."""
    return with_bad_workers(seed, 3, 17, lambda c, tasks: c.noisy(c.truth, 0.7)[tasks], per_task=5)


# LLM judges and rules


@regime
def llm_two_families(seed):
    crowd = Crowd(seed, 2000)
    for family, size, accuracy in ("a", 4, 0.75), ("b", 2, 0.85):
        view = crowd.noisy(crowd.truth, accuracy)
        for at in range(size):
            crowd.add(crowd.tasks, f"{family}{at}", crowd.noisy(view, 0.92))
    return crowd.done()


def llm_and_humans(seed, names, share=1.0):
    crowd = Crowd(seed, 2000, 3)
    view = crowd.noisy(crowd.truth, 0.72)
    for name in names:
        crowd.add(crowd.tasks, name, crowd.noisy(view, 0.92))
    tasks = crowd.some(share)
    for at in range(2):
        crowd.ask(f"human{at}", 0.9, tasks)
    return crowd.done()


@regime
def llm_5_samples_2_humans(seed):
    return llm_and_humans(seed, named("llm", range(5)))


@regime
def llm_5_samples_one_id(seed):
    return llm_and_humans(seed, ["llm"] * 5)


@regime
def llm_5_samples_humans_on_a_fifth(seed):
    return llm_and_humans(seed, named("llm", range(5)), share=0.2)


@regime
def hard_tasks_3_votes(seed):
    """On a fifth of the tasks, a wrong class tempts everybody."""
    crowd = Crowd(seed, 3000, 3)
    hard, lure = crowd.rng.random(3000) < 0.2, crowd.noisy(crowd.truth, 0)
    tasks, workers = crowd.deal(30, 3)
    tempted = hard[tasks] & (crowd.rng.random(len(tasks)) < 0.55)
    labels = crowd.noisy(np.where(tempted, lure[tasks], crowd.truth[tasks]), 0.92)
    crowd.add(tasks, named("w", workers), labels)
    return crowd.done()


def rules(seed, copies=0, humans=0.0):
    crowd = Crowd(seed, 4000)
    for at in range(8):
        hit, miss = (0.3, 0.2) if at == 0 else (0.35, 0.05)
        fired = crowd.some(np.where(crowd.truth == at % 2, hit, miss))
        for copy in range(1 + copies * (at == 0)):
            crowd.add(fired, f"rule{at}-{copy}", at % 2)
    for at in range(3 if humans else 0):
        crowd.ask(f"human{at}", 0.95, crowd.some(humans))
    votes, truth = crowd.done()
    return votes, truth.loc[np.unique(votes["task"])]


@regime
def rules_distinct(seed):
    return rules(seed)


@regime
def rules_duplicated(seed):
    return rules(seed, copies=3)


@regime
def rules_and_humans(seed):
    return rules(seed, humans=0.3)


# Votes that depend on earlier votes


def dynamic_overlap(seed, n_classes, n_workers, extra, prior=None):
    crowd = Crowd(seed, 5000, n_classes, prior)
    tasks, workers = crowd.deal(n_workers, 2 + extra)
    labels = crowd.noisy(crowd.truth[tasks], crowd.rng.uniform(0.7, 0.9, n_workers)[workers])
    asked = np.ones((5000, 2 + extra), bool)
    asked[:, 2:] = (labels[:: 2 + extra] != labels[1 :: 2 + extra])[:, None]
    asked = asked.ravel()
    crowd.add(tasks[asked], named("w", workers[asked]), labels[asked])
    return crowd.done()


@regime
def dynamic_overlap_2_plus_1(seed):
    return dynamic_overlap(seed, 2, 30, 1)


@regime
def dynamic_overlap_2_plus_3(seed):
    return dynamic_overlap(seed, 4, 30, 3, [0.7, 0.15, 0.1, 0.05])


def adjudicated(seed, n_classes, prior=None):
    crowd = Crowd(seed, 3000, n_classes, prior)
    disputed = crowd.ask("w0", 0.85) != crowd.ask("w1", 0.8)
    crowd.ask("expert", 0.97, crowd.tasks[disputed])
    return crowd.done()


@regime
def expert_on_disputes(seed):
    return adjudicated(seed, 2)


@regime
def expert_on_disputes_5_classes(seed):
    return adjudicated(seed, 5)


@regime
def expert_on_disputes_skewed(seed):
    return adjudicated(seed, 2, [0.9, 0.1])


@regime
def review_only_flagged(seed):
    """One moderator sees each item. Two more see it only if the first says yes."""
    crowd = Crowd(seed, 10_000, 2, [0.95, 0.05])
    tasks, workers = crowd.deal(20, 3)
    labels = crowd.noisy(crowd.truth[tasks], np.where(crowd.truth[tasks], 0.85, 0.95))
    asked = (np.arange(len(tasks)) % 3 == 0) | (labels[::3] == 1)[tasks]
    crowd.add(tasks[asked], named("w", workers[asked]), labels[asked])
    return crowd.done()


@regime
def model_then_experts_on_flagged(seed):
    """A classifier labels everything. Two experts check what it flags."""
    crowd = Crowd(seed, 10_000, 2, [0.95, 0.05])
    flagged = crowd.tasks[crowd.ask("model", np.where(crowd.truth, 0.95, 0.93)) == 1]
    for at in range(2):
        crowd.ask(f"expert{at}", 0.95, flagged)
    return crowd.done()


@regime
def reviewer_records_only_corrections(seed):
    crowd = Crowd(seed, 3000, 3)
    first = crowd.ask(named("w", crowd.tasks % 5), 0.85)
    second = crowd.noisy(crowd.truth, 0.97)
    crowd.add(crowd.tasks[first != second], "reviewer", second[first != second])
    return crowd.done()


# Uneven loads and little overlap


@regime
def one_worker_half_the_votes(seed):
    crowd = Crowd(seed, 4000, 3).pool(40, 1, 0.85, 0.95)
    crowd.ask("busy", 0.65)
    return crowd.done()


@regime
def one_spammer_half_the_votes(seed):
    crowd = Crowd(seed, 4000, 3).pool(40, 1, 0.85, 0.95)
    crowd.ask("bad", 1 / 3)
    return crowd.done()


def little_overlap(seed, n_classes, share, prior=None):
    """One vote a task from ten good workers, and a second on a share of the tasks."""
    crowd = Crowd(seed, 5000, n_classes, prior)
    crowd.ask(named("w", crowd.tasks % 10), 0.9)
    twice = crowd.some(share)
    crowd.ask(named("w", (twice + crowd.rng.integers(1, 10, len(twice))) % 10), 0.9, twice)
    return crowd.done()


@regime
def overlap_10_percent(seed):
    return little_overlap(seed, 3, 0.1)


@regime
def overlap_1_percent(seed):
    return little_overlap(seed, 3, 0.01)


@regime
def overlap_5_percent_skewed(seed):
    return little_overlap(seed, 4, 0.05, [0.7, 0.15, 0.1, 0.05])


@regime
def own_queues_shared_sample(seed):
    """Six raters, 95% right, have queues that lean to different classes; all rate 100 tasks."""
    crowd = Crowd(seed, 6100, 3)
    owner = crowd.tasks[100:] % 6
    crowd.truth[100:] = crowd.noisy(owner % 3, 0.7)
    crowd.ask(named("w", owner), 0.95, crowd.tasks[100:])
    for at in range(6):
        crowd.ask(f"w{at}", 0.95, crowd.tasks[:100])
    return crowd.done()


# Ordinal scales


def ordinal(seed, n_workers, per_task, bias, noise):
    crowd = Crowd(seed, 3000, 5, [0.1, 0.2, 0.4, 0.2, 0.1])
    quality = crowd.truth + crowd.rng.uniform(-0.5, 0.5, 3000)
    tasks, workers = crowd.deal(n_workers, per_task)
    seen = quality[tasks] + np.linspace(-bias, bias, n_workers)[workers]
    seen += crowd.rng.normal(0, noise, len(tasks))
    crowd.add(tasks, named("w", workers), np.clip(seen.round(), 0, 4).astype(int))
    return crowd.done()


@regime
def ordinal_three_raters(seed):
    return ordinal(seed, 3, 3, 0.8, 0.4)


@regime
def ordinal_crowd(seed):
    return ordinal(seed, 30, 5, 1.0, 0.5)


# Gold


@regime
def gold_random(seed):
    return Crowd(seed, 3000, 2).pool(30, 3, 0.65, 0.9).done()


@regime
def gold_one_class(seed):
    return gold_random(seed)


@regime
def gold_disputed(seed):
    return gold_random(seed)


@regime
def gold_where_majority_errs(seed):
    return gold_random(seed)


@regime
def gold_honeypots_of_rare_class(seed):
    """Known positives are planted among the tasks, as moderation teams do."""
    return rare(seed, 0.05, n_tasks=6000)


def majority_errs(votes, truth):
    return cf.MajorityVote().fit_predict(votes).reindex(truth.index) != truth


GOLD = {
    "gold_random": lambda votes, truth: truth.head(200),
    "gold_one_class": lambda votes, truth: truth[truth == 1].head(200),
    "gold_disputed": lambda v, truth: truth[v.groupby("task")["label"].nunique() > 1].head(200),
    "gold_where_majority_errs": lambda votes, truth: truth[majority_errs(votes, truth)].head(200),
    "gold_honeypots_of_rare_class": lambda votes, truth: truth[truth == 1].head(200),
}


# Batches: the first 5,000 tasks, then the last 1,000


def drifting(seed, before, after):
    crowd = Crowd(seed, 6000, len(before), before)
    crowd.truth[5000:] = crowd.rng.choice(len(after), 1000, p=after)
    return crowd.pool(30, 3, 0.7, 0.9).done()


@regime
def batch_no_drift(seed):
    return drifting(seed, [0.5, 0.5], [0.5, 0.5])


@regime
def batch_class_drift(seed):
    return drifting(seed, [0.95, 0.05], [0.4, 0.6])


@regime
def batch_new_class(seed):
    """A third class appears in the second batch."""
    crowd = Crowd(seed, 6000).pool(30, 3, 0.8, 0.9, np.arange(5000))
    crowd.k, crowd.truth[5000:] = 3, crowd.rng.choice(3, 1000)
    return crowd.pool(30, 3, 0.8, 0.9, np.arange(5000, 6000)).done()


@regime
def batch_workers_turn_spammers(seed):
    crowd = Crowd(seed, 6000, 3)
    tasks, workers = crowd.deal(20, 5)
    crowd.ask(named("w", workers), np.where((tasks >= 5000) & (workers < 8), 1 / 3, 0.85), tasks)
    return crowd.done()


def old_then_new(votes):
    return [votes[votes["task"] < 5000], votes[votes["task"] >= 5000]]


BATCHES = {name: old_then_new for name in REGIMES if name.startswith("batch_")}
