"""Seeded crowds whose truth is known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.memory import check_memory
from crowdfast._utils.validation import check_count, check_number, seeded, within


@dataclass(frozen=True)
class Crowd:
    """Simulated votes, and what produced them."""

    #: The columns task, worker and label, in random order.
    votes: pd.DataFrame
    #: Each task's class.
    truth: pd.Series
    #: A row a task, drawn from one unit Gaussian for each class.
    features: Floats
    #: The confusion matrices or, where errors are spread evenly, their diagonals.
    _answering: Floats

    @cached_property
    def confusion(self) -> Floats:
        """[j, k, l] is the probability that worker j, alone, answers l when the class is k."""
        if self._answering.ndim == 3:
            return self._answering
        right, n_classes = self._answering[..., None], self._answering.shape[1]
        check_memory(right.size * n_classes, "the confusion matrices", "simulate fewer classes")
        return np.where(np.eye(n_classes, dtype=bool), right, (1 - right) / (n_classes - 1))


def simulate(
    n_tasks: int = 1000,
    n_workers: int = 20,
    n_classes: int = 2,
    votes_per_task: int | None = None,
    *,
    accuracy: ArrayLike | None = None,
    confusion: ArrayLike | None = None,
    prevalence: ArrayLike | None = None,
    leaders: Mapping[int, int] | None = None,
    copy_rate: float = 0.8,
    n_features: int = 0,
    separation: float = 2.0,
    seed: int = 0,
) -> Crowd:
    """Simulate a crowd. Tasks, workers and classes are numbered from 0.

    Parameters
    ----------
    n_tasks, n_workers, n_classes : int
        The crowd's size.
    votes_per_task : int, optional
        How many different workers, chosen at random, answer each task. By default 5, or all.
    accuracy : float or array, optional
        One for all workers or one each, with errors spread evenly over the other classes. By
        default, each worker has a skill, varying a little by class, 20% to 90% of the way from
        chance to perfect.
    confusion : array, optional
        Workers × classes × labels probabilities, in place of `accuracy`.
    prevalence : array, optional
        The classes' probabilities; by default equal.
    leaders : dict, optional
        {follower: leader}.
    copy_rate : float, default 0.8
        How often a follower copies when both answer a task.
    n_features : int, default 0
        How many columns `features` has.
    separation : float, default 2
        The typical distance between two classes' mean features.
    seed : int, default 0
        Which crowd to draw.

    Returns
    -------
    Crowd
        With `votes` (a long frame), `truth`, `confusion` and `features`.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(100, 8, 3, accuracy=0.7)
    >>> crowd.votes.shape, crowd.confusion[0, 0].round(2).tolist()
    ((500, 3), [0.7, 0.15, 0.15])
    """
    n_tasks, n_workers = check_count("n_tasks", n_tasks), check_count("n_workers", n_workers)
    n_classes = check_count("n_classes", n_classes, 2)
    n_features = check_count("n_features", n_features, 0)
    votes_per_task = min(5, n_workers) if votes_per_task is None else votes_per_task
    votes_per_task = check_count("votes_per_task", votes_per_task)
    copy_rate = check_number("copy_rate", copy_rate, 0, 1)
    separation = check_number("separation", separation, 0)
    if votes_per_task > n_workers:
        raise InputError("simulate needs 1 to n_workers votes a task")
    sizes = n_tasks * votes_per_task, (n_tasks + n_classes) * n_features, n_workers * n_classes
    if max(sizes) >= 2**31:
        raise InputError("simulate makes fewer than 2³¹ votes, features or workers × classes")
    check_memory(
        10 * sizes[0] + 2 * sizes[1] + 3 * sizes[2], "this crowd", "simulate a smaller one"
    )
    leaders = {} if leaders is None else leaders
    if not isinstance(leaders, Mapping) or not all(
        isinstance(worker, Integral) and 0 <= worker < n_workers
        for worker in (*leaders, *leaders.values())
    ):
        raise InputError(f"leaders must be {{follower: leader}}, numbered 0 to {n_workers - 1}")
    rng = seeded(seed)
    if confusion is None:
        answering = _draw_accuracies(rng, n_workers, n_classes, accuracy)
    else:
        answering = _probabilities("confusion", confusion, (n_workers, n_classes, n_classes))
    if prevalence is not None:
        prevalence = _probabilities("prevalence", prevalence, (n_classes,))

    truth = rng.choice(n_classes, n_tasks, p=prevalence)
    worker = _draw_workers(rng, n_tasks, n_workers, votes_per_task)
    label = _draw_labels(rng, answering, worker, truth[:, None])
    _copy(rng, worker, label, leaders, copy_rate)

    order = rng.permutation(worker.size)
    votes = {
        "task": order // votes_per_task,
        "worker": worker.flat[order],
        "label": label.flat[order],
    }
    means = rng.normal(size=(n_classes, n_features))
    means -= means.mean(axis=0)
    means *= separation / np.sqrt(2 * np.sum(means**2) / (n_classes - 1) or 1)
    features = rng.standard_normal((n_tasks, n_features))
    features += means[truth]
    by_task = pd.Series(truth, pd.RangeIndex(n_tasks, name="task"), name="label")
    return Crowd(pd.DataFrame(votes), by_task, features, answering)


def _probabilities(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(within(name, values, 0, np.inf, wanted="from 0 up"))
    if array.shape != shape or not np.allclose(array.sum(axis=-1), 1):
        raise InputError(f"{name} must have shape {shape}, and probabilities that add up to 1")
    return array / array.sum(axis=-1, keepdims=True)


def _draw_accuracies(
    rng: np.random.Generator, n_workers: int, n_classes: int, accuracy: ArrayLike | None
) -> Floats:
    if accuracy is None:
        skill = rng.uniform(0.25, 0.85, (n_workers, 1))
        skill = skill + rng.uniform(-0.05, 0.05, (n_workers, n_classes))
        right = skill + (1 - skill) / n_classes
    else:
        right = np.reshape(within("accuracy", accuracy, 0, 1), (-1, 1))
        if len(right) not in (1, n_workers):
            raise InputError("accuracy must be one probability, or one for each worker")
    return np.broadcast_to(right, (n_workers, n_classes))


def _draw_workers(
    rng: np.random.Generator, n_tasks: int, n_workers: int, size: int
) -> NDArray[np.int64]:
    """Choose `size` different workers for each task."""
    if size > 32:
        return np.array([rng.choice(n_workers, size, replace=False) for _ in range(n_tasks)])
    chosen = np.empty((size, n_tasks), np.int64)
    for i, last in enumerate(range(n_workers - size, n_workers)):  # Floyd's sampling
        drawn = rng.integers(0, last + 1, n_tasks)
        chosen[i] = np.where((chosen[:i] == drawn).any(axis=0), last, drawn)
    return np.ascontiguousarray(chosen.T)


def _draw_labels(
    rng: np.random.Generator, answering: Floats, worker: NDArray[np.int64], truth: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Draw each vote by bisecting its distribution function."""
    n_classes, chance = answering.shape[-1], rng.random(worker.shape)
    cumulative = answering.cumsum(axis=-1) if answering.ndim == 3 else None
    if cumulative is None:
        wrong = (1 - (right := answering[worker, truth])) / (n_classes - 1)
    label = np.zeros_like(worker)
    for bit in reversed(range((n_classes - 1).bit_length())):
        trial = np.minimum(label + (1 << bit), n_classes - 1)
        if cumulative is None:
            below = trial * wrong + (trial > truth) * (right - wrong)
        else:
            below = cumulative[worker, truth, trial - 1]
        label = np.where(below <= chance, trial, label)
    return label


def _copy(
    rng: np.random.Generator,
    worker: NDArray[np.int64],
    label: NDArray[np.int64],
    leaders: Mapping[int, int],
    rate: float,
) -> None:
    try:
        order = list(TopologicalSorter({j: [leaders[j]] for j in leaders}).static_order())
    except CycleError as error:
        raise InputError(f"leaders form a circle: {error.args[1]}") from None
    for follower in filter(leaders.__contains__, order):
        follows, leads = worker == follower, worker == leaders[follower]
        copies = follows.any(axis=1) & leads.any(axis=1) & (rng.random(len(worker)) < rate)
        label[follows & copies[:, None]] = label[leads & copies[:, None]]
