"""The passes over ratings and sets in plain NumPy: the benchmarks' baseline and tests' oracle."""

import numpy as np
from scipy import sparse
from scipy.special import expit


def ratings_e_step(task, worker, value, slope, intercept, noise, mean, variance, dof, sweeps=2):
    """Return each task's posterior mean and variance, each vote's weight, and the lower bound.

    `mean` and `variance` are the prior of each task, or of all.
    """
    slope, excess, precision = slope[worker], value - intercept[worker], 1 / noise[worker]
    weight, prior_weight = 1.0, 1.0
    for _ in range(sweeps + 1):
        pull = weight * precision * slope
        spread = 1 / (np.bincount(task, pull * slope) + prior_weight / variance)
        score = (np.bincount(task, pull * excess) + prior_weight * mean / variance) * spread
        squares = (excess - slope * score[task]) ** 2 + slope**2 * spread[task]
        weight = (dof + 1) / (dof + squares * precision)
        prior_weight = (dof + 1) / (dof + ((score - mean) ** 2 + spread) / variance)
    bound = (dof + 1) * (np.log(weight).sum() + np.log(prior_weight).sum())
    return score, spread, weight, (bound + np.log(spread / variance).sum()) / 2


def fit_ratings(task, worker, value, n_iter=10, dof=15.0):
    """Return scores by EM on each worker's slope, bias and noise, under one prior for all tasks."""
    centre, n = value.mean(), np.bincount(worker)
    value = value - centre
    means = np.bincount(task, value) / np.bincount(task)
    usual = np.sum((value - means[task]) ** 2) / (len(value) - len(means))
    slope, bias, noise = np.ones(len(n)), np.zeros(len(n)), np.full(len(n), usual)
    variance = max(value.var() - usual, usual / 10)
    for _ in range(n_iter):
        model = slope, bias, noise, 0.0, variance, dof
        score, spread, weight, _ = ratings_e_step(task, worker, value, *model)
        own = score[task]
        terms = 1, own, own**2 + spread[task], value, value * own, value**2
        w, z, zz, x, xz, xx = (np.bincount(worker, weight * term) for term in terms)
        a, c, pull = w + noise / value.var(), zz + noise / 0.09, xz + noise / 0.09
        bias, slope = (c * x - z * pull) / (a * c - z * z), (a * pull - z * x) / (a * c - z * z)
        squares = xx - 2 * (bias * x + slope * xz - bias * slope * z) + bias**2 * w + slope**2 * zz
        noise = (squares + 5 * usual) / (n + 5)
    return centre + np.average(slope, weights=n) * score + np.average(bias, weights=n)


def ticks_e_step(task, worker, ticked, rates, odds):
    """Return tasks × options log odds and posterior, and the log-likelihood over all being absent.

    `ticked` is answers × options, and `rates` workers × options × (absent, present).
    """
    blank, tick = -rates, np.log(-np.expm1(-rates))
    blank, tick = blank[..., 1] - blank[..., 0], tick[..., 1] - tick[..., 0]
    by_task = sparse.csr_array((np.ones(len(task)), (task, np.arange(len(task)))))
    logits = np.log(odds) + by_task @ np.where(ticked, tick[worker], blank[worker])
    candidate = by_task @ ticked > 0
    return logits, expit(logits) * candidate, np.logaddexp(0, logits[candidate]).sum()
