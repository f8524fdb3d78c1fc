"""The default model's two fits and its blend in plain NumPy: a baseline, and the tests' oracle.

It has no sources, rules, queues or gold. Counts are workers × labels × classes.
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from crowdfast._components.consensus.blend import Blend


def normalised(x, axis=-1):
    return x / x.sum(axis, keepdims=True)


def skills(counts):
    """Return the slope of each worker's votes on the class, shrunk toward the crowd's."""
    by_class, by_label = counts.sum(axis=1), counts.sum(axis=2)
    n = by_class.sum(axis=1)
    covariance = np.einsum("jkk->j", counts) - (by_label * by_class).sum(axis=1) / n
    variance = n - (by_class**2).sum(axis=1) / n
    return np.maximum((covariance + 3 * covariance.sum() / variance.sum()) / (variance + 3), 0)


def profiles(counts):
    """Return the crowd's confusion for each worker, with their own odds of being right."""
    pooled = counts.sum(axis=0)
    eye = np.eye(len(pooled))
    errors = pooled * (1 - eye)
    even = normalised((errors.sum(axis=1, keepdims=True) + 1) * (1 - eye), 0) * errors.sum(axis=0)
    noise = min(1, errors.sum() / (((even - errors) ** 2).sum() + 1e-10))
    a = (pooled.trace() + 1.5) / (pooled.sum() + 2)
    one_vote = a * eye + (1 - a) * (1 - eye) / (len(pooled) - 1)
    crowd = normalised(pooled + noise * (even - errors) + one_vote, 0)
    n, right = counts.sum(axis=(1, 2)), np.einsum("jkk->j", counts)
    usual = counts.sum(axis=1) @ crowd.diagonal()
    odds = (right + 4 * a) / (usual + 4 * a) * (n - usual + 4 - 4 * a) / (n - right + 4 - 4 * a)
    return normalised(crowd * (1 + eye * (odds[:, None, None] - 1)), 1)


def strength(counts, profile):
    """Return the Dirichlet's pseudo-counts, by the method of moments."""
    n, variance, n_classes = counts.sum(axis=1), 1 - (profile**2).sum(axis=1), counts.shape[1]
    excess = ((counts - n[:, None] * profile) ** 2).sum(axis=1) - n * variance
    most, weight = n * np.maximum(n - 1, 0) * variance, (n + 16.0) ** -2
    spread = max(0, (weight * excess).sum()) / (weight * most).sum()
    return max(3 * n_classes, 1 / (spread + 1 / (32 * n_classes)))


def fit(task, worker, label, n_iter=15):
    """Return each task's log-likelihood by class, the log prevalence, and the weighted votes."""
    n_workers, n_classes = worker.max() + 1, label.max() + 1
    shape = task.max() + 1, n_workers * n_classes
    votes = sparse.csr_array((np.ones(len(task)), (task, worker * n_classes + label)), shape)

    def count(posterior):
        return (votes.T @ posterior).reshape(n_workers, n_classes, n_classes)

    def tally(weights):
        return votes @ np.kron(weights[:, None], np.eye(n_classes))

    weights = np.ones(n_workers)
    for _ in range(2):
        weights = skills(count(normalised(tally(weights)))) ** 2
        weights = weights / weights[worker].mean() + 1e-3
    weighted = tally(weights)
    right = (weighted * normalised(weighted)).sum()
    odds = (right + 1) * (n_classes - 1) / (weighted.sum() - right + 1)
    posterior = softmax(weighted * np.log(odds) + np.log(normalised(weighted).sum(axis=0) + 1), 1)

    for at in range(3):
        profile = profiles(counts := count(posterior))
        pseudo_counts = profile * (strength(counts, profile) if at else 32 * n_classes)
        for _ in range(n_iter):
            table = np.log(normalised(count(posterior) + pseudo_counts, 1)).reshape(-1, n_classes)
            logs, log_prior = votes @ table, np.log(normalised(posterior.sum(axis=0) + 1))
            posterior = softmax(logs + log_prior, 1)
    return logs, log_prior, tally((1 + weights) / 2)


def calibrated(logs, log_prior, votes, n_votes, blend: Blend):
    """Return the probabilities that a blend gives to what `fit` returned."""
    n = n_votes[:, None]
    model = np.log(softmax(logs / (1 + (n - 1) * blend.correlation) + log_prior, 1) + blend.floor)
    doubted = blend.model_weight * model + blend.vote_weight * np.log(votes + blend.pseudo_votes)
    temperature = 1 + blend.doubt * (1 - 1 / n)
    return softmax(blend.sure_weight * model + doubted / temperature + blend.offsets, 1)
