"""Agreement in plain NumPy, from a table of counts and a table of distances."""

import numpy as np


def counts_of(matrix):
    """Return tasks × labels for the tasks with two votes or more, and the labels."""
    labels = np.unique(matrix[matrix == matrix])
    counts = (matrix[..., None] == labels).sum(axis=1)
    return counts[counts.sum(axis=1) > 1], labels


def distances(level, labels, counts=None):
    """Return labels × labels. The ordinal level needs the counts."""
    if level in ("jaccard", "masi"):
        return np.array([[_between_sets(level, a, b) for a in labels] for b in labels])
    if level == "ordinal":
        totals = counts.sum(axis=0)
        labels = totals.cumsum() - totals / 2
    x, y = np.asarray(labels, float)[:, None], np.asarray(labels, float)
    if level == "ratio":
        return ((x - y) / np.where(x + y, x + y, 1)) ** 2
    power = {"nominal": 0, "linear": 1}.get(level, 2)
    return (x != y) * (abs(x - y) / (np.ptp(y) or 1)) ** power


def _between_sets(level, a, b):
    if a == b:
        return 0.0
    monotonicity = 1 if level == "jaccard" else 2 / 3 if a < b or b < a else 1 / 3
    return 1 - monotonicity * len(a & b) / len(a | b)


def _disagreement(counts, distance):
    """Return the mean distance between two votes on each task."""
    n = counts.sum(axis=1)
    return np.einsum("ik,ik->i", counts @ distance, counts) / (n * (n - 1))


def _shares(counts):
    return (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)


def alpha(counts, distance):
    totals, observed = counts.sum(axis=0), counts.sum(axis=1) @ _disagreement(counts, distance)
    return 1 - (totals.sum() - 1) * observed / (totals @ distance @ totals)


def fleiss(counts, distance):
    shares = _shares(counts)
    return 1 - _disagreement(counts, distance).mean() / (shares @ distance @ shares)


def gwet(counts, distance):
    shares, n_labels = _shares(counts), len(distance)
    chance = (1 - distance).sum() * (shares @ (1 - shares)) / (n_labels * (n_labels - 1))
    return 1 - _disagreement(counts, distance).mean() / (1 - chance)


def percent(counts):
    return 1 - _disagreement(counts, 1 - np.eye(counts.shape[1])).mean()


def bootstrap(coefficient, counts, n_resamples=1000, seed=0):
    """Return a function of the counts for each resample of the tasks."""
    rng, n = np.random.default_rng(seed), len(counts)
    return np.array([coefficient(counts[rng.integers(n, size=n)]) for _ in range(n_resamples)])
