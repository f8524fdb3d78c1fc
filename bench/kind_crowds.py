"""Simulated raters and tickers with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Simulated:
    votes: pd.DataFrame
    #: A Series of numbers, or tasks × options of booleans.
    truth: pd.Series | pd.DataFrame
    workers: pd.DataFrame


def deal(rng, n_tasks, n_workers, per_task):
    """Return tasks in order, each with different workers."""
    steps = rng.integers(1, n_workers // per_task + 1, (n_tasks, per_task))
    steps[:, 0] = rng.integers(n_workers, size=n_tasks)
    return np.repeat(np.arange(n_tasks), per_task), (steps.cumsum(axis=1) % n_workers).ravel()


def raters(n_tasks=1000, n_workers=30, per_task=5, bias=0.6, scale=0.2, noise=0.5, seed=0):
    """Return ratings of standard normal scores. The average worker has no bias, and the scale 1."""
    rng = np.random.default_rng(seed)
    truth, (task, worker) = rng.normal(size=n_tasks), deal(rng, n_tasks, n_workers, per_task)
    own = pd.DataFrame(rng.normal(size=(n_workers, 3)), columns=["bias", "scale", "noise"])
    own = (own - own.mean()) * [bias, scale, 0.4] + [0, 1, 0]
    own["noise"] = noise * np.exp(own["noise"])
    shift, slope, spread = (own[name].to_numpy()[worker] for name in own)
    label = shift + slope * truth[task] + spread * rng.normal(size=len(task))
    votes = pd.DataFrame({"task": task, "worker": worker, "label": label})
    return Simulated(votes, pd.Series(truth), own)


def levels(n_tasks=3000, n_workers=30, per_task=5, bias=1.0, noise=0.5, between=0.5, seed=0):
    """Return levels from 0 to 4, from raters who run from harsh to lenient.

    A task's quality lies up to `between` from its true level.
    """
    rng = np.random.default_rng(seed)
    truth = rng.choice(5, n_tasks, p=[0.1, 0.2, 0.4, 0.2, 0.1])
    quality = truth + rng.uniform(-between, between, n_tasks)
    task = np.repeat(np.arange(n_tasks), per_task)
    worker = rng.random((n_tasks, n_workers)).argsort(axis=1)[:, :per_task].ravel()
    own = np.linspace(-bias, bias, n_workers)
    seen = quality[task] + own[worker] + rng.normal(0, noise, len(task))
    votes = pd.DataFrame({"task": task, "worker": worker, "label": seen.round().clip(0, 4)})
    return Simulated(votes.astype(int), pd.Series(truth), pd.DataFrame({"bias": own}))


def tickers(n_tasks=1000, n_workers=30, per_task=5, n_options=8, present=2.0, seed=0):
    """Return sets of the options "o0", "o1"…, of which a task has `present` on average.

    Workers miss options, and invent up to one an answer. The cost follows the ticks.
    """
    rng = np.random.default_rng(seed)
    task, worker = deal(rng, n_tasks, n_workers, per_task)
    own = {"recall": rng.uniform(0.5, 0.95, n_workers), "inventing": rng.uniform(0, 0.8, n_workers)}
    most = int(2 * present)
    true = rng.integers(n_options, size=(n_tasks, most))
    true[rng.random(true.shape) < 0.5] = -1
    true.sort(axis=1)
    true[:, 1:][true[:, 1:] == true[:, :-1]] = -1
    found = np.where(rng.random((len(task), most)) < own["recall"][worker, None], true[task], -1)
    invented = rng.integers(n_options, size=len(task))
    invented[rng.random(len(task)) >= own["inventing"][worker]] = -1
    names = [f"o{k}" for k in range(n_options)]
    rows = np.column_stack([found, invented]).tolist()
    label = [[names[k] for k in dict.fromkeys(row) if k >= 0] for row in rows]
    truth = np.zeros((n_tasks, n_options + 1), bool)
    truth[np.arange(n_tasks)[:, None], true] = True
    votes = pd.DataFrame({"task": task, "worker": worker, "label": label})
    return Simulated(votes, pd.DataFrame(truth[:, :-1], columns=names), pd.DataFrame(own))
