"""The weighted votes in plain NumPy and SciPy. Tasks, workers and labels are numbered from 0."""

import numpy as np
from scipy.sparse import csr_array


def scores(task, worker, label, weights):
    """Return tasks × classes of summed weight."""
    shape = task.max() + 1, label.max() + 1
    return np.bincount(task * shape[1] + label, weights[worker], np.prod(shape)).reshape(shape)


def agreement(task, worker, label, weights):
    """Return each worker's share of votes for the heaviest label."""
    winners = scores(task, worker, label, weights).round(10).argmax(axis=1)
    return np.bincount(worker, label == winners[task]) / np.bincount(worker)


def wawa(task, worker, label):
    return agreement(task, worker, label, np.ones(worker.max() + 1))


def zero_based(task, worker, label, n_iter=100):
    skills = np.ones(worker.max() + 1)
    for step in range(1, n_iter + 1):
        gaps = agreement(task, worker, label, skills) - skills
        skills += 0.5 ** (step // 20) * gaps
        if abs(gaps).max() <= 1e-5:
            break
    return skills


def kos(task, worker, label, n_iter=100):
    """Return the labels, from the paper's messages along each vote."""
    sign, reliability = 2.0 * label - 1, np.ones(len(task))
    for _ in range(n_iter):
        belief = np.bincount(task, sign * reliability)[task] - sign * reliability
        reliability = np.bincount(worker, sign * belief)[worker] - sign * belief
        reliability /= abs(reliability).max()
    return (np.bincount(task, sign * reliability) > 0).astype(int)


def mmsr_magnitudes(task, worker, label, n_iter=300):
    """Return the size of each worker's skill, from 0 for chance to 1."""
    n_classes, ones = label.max() + 1, np.ones(len(task))
    met, said = (csr_array((ones, (rows, worker))) for rows in (task, task * n_classes + label))
    shared, agreed = (met.T @ met).toarray(), (said.T @ said).toarray()
    np.fill_diagonal(shared, 0)
    products = abs(n_classes * agreed / np.where(shared, shared, np.nan) - 1) / (n_classes - 1)
    n_partners = np.count_nonzero(shared, axis=1)[:, None]
    trimmed, rank = max(n_partners.min() // 2 - 1, 0), np.arange(len(shared))

    def refit(old, others):
        values = np.sort(products / others, axis=1)
        low, high = (
            np.minimum(s.sum(1, keepdims=True), trimmed) for s in (values < old, values > old)
        )
        return values.mean(1, where=(rank >= low) & (rank < n_partners - high))

    left = right = np.ones(len(shared))
    for _ in range(n_iter):
        right = refit(right[:, None], left)
        left = refit(left[:, None], right)
    return left * np.sqrt(np.linalg.norm(right) / np.linalg.norm(left))
