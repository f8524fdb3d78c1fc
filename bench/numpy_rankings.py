"""Bradley-Terry models in NumPy and SciPy: the benchmarks' baseline, and the tests' oracle."""

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special


def encode(frame: pd.DataFrame) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray]:
    """Return the items, each row's two, and left's share of the win."""
    codes, items = pd.factorize(pd.concat([frame["left"], frame["right"]]), sort=True)
    left, right = codes.reshape(2, -1)
    won, lost = ((frame["label"] == frame[side]).to_numpy(float) for side in ("left", "right"))
    return items, left, right, (1 + won - lost) / 2


def newman(frame: pd.DataFrame, tol: float = 1e-8) -> pd.Series:
    """Return centred maximum-likelihood scores, by Newman's (2023) iteration on pairs' counts."""
    items, left, right, won = encode(frame)
    n = len(items)
    if n * n <= len(frame):
        pair = left * n + right
        games = np.bincount(pair, minlength=n * n)
        met = np.flatnonzero(games)
        won = np.bincount(pair, won)[met]
        (left, right), lost = np.divmod(met, n), games[met] - won
    else:
        lost = 1 - won
    strength = np.ones(n)
    for iteration in range(100_000):
        first, second = strength[left], strength[right]
        inverse = 1 / (first + second)
        wins, losses = won * inverse, lost * inverse
        above = np.bincount(left, wins * second, n) + np.bincount(right, losses * first, n)
        step = np.log(
            above / (np.bincount(left, losses, n) + np.bincount(right, wins, n)) / strength
        )
        step -= step.mean()
        strength *= np.exp(step / (1 if iteration < 30 else 2))  # full steps can cycle
        if np.abs(step).max() < tol:
            break
    return pd.Series(np.log(strength), items)


def covariance(frame: pd.DataFrame, scores: pd.Series, cluster: str | None = None) -> np.ndarray:
    """Return the plain scores' covariance: the inverse information, or a one-way sandwich."""
    items, left, right, won = encode(frame)
    rows, ones = np.arange(len(frame)), np.ones(len(frame))
    design = sparse.csr_array((np.r_[ones, -ones], (np.r_[rows, rows], np.r_[left, right])))
    p = special.expit(design @ scores[items].to_numpy())
    information = (design.T @ (design * (p * (1 - p))[:, None])).toarray()
    bread = np.linalg.inv(information + 1 / len(items)) - 1 / len(items)
    if cluster is None:
        return bread
    totals = (
        sparse.csr_array((won - p, (pd.factorize(frame[cluster])[0], rows))) @ design
    ).toarray()
    return bread @ totals.T @ totals @ bread * len(totals) / (len(totals) - 1)


def noisy(frame: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """Maximise the noisy model's bound with a general optimiser. It suits only tiny inputs.

    Return the centred scores, and each judge's skill and side. There must be some ties.
    """
    items, left, right, won = encode(frame)
    judge, judges = pd.factorize(frame["worker"], sort=True)
    tied, degrees = won == 0.5, 2.5 + (25 / np.bincount(judge)) ** 2
    usual_tie = np.log(2 * tied.sum() / ((~tied).sum() + 1))
    ends = np.cumsum([len(items)] * 2 + [len(judges)] * 6 + [4])

    def prior(mean, log_variance, centre, log_spread, nu, usual):
        distance = ((mean - centre) ** 2 + np.exp(log_variance)) / np.exp(log_spread)
        members = log_variance - log_spread - (nu + 1) * np.log1p(distance / nu)
        ratio = np.exp(log_spread) / usual
        return members.sum() / 2 - log_spread - 1 / ratio - ratio / 8

    def loss(x):
        s, ls, k, lk, b, lb, t, lt, spreads, (side, tie) = np.split(x, ends)
        gap, gap_variance = s[left] - s[right], np.exp(ls[left]) + np.exp(ls[right])
        mean = k[judge] * gap + b[judge]
        square = (k**2 + np.exp(lk))[judge] * (gap**2 + gap_variance)
        deviation = np.sqrt(square - (k[judge] * gap) ** 2 + np.exp(lb)[judge])
        strength = np.exp(t + np.exp(lt) / 2)[judge]
        total = ((won - 0.5) * mean + tied * t[judge]).sum()
        for logit in mean - deviation, mean + deviation:
            total -= np.log(2 * np.cosh(logit / 2) + strength).sum() / 2
        total += prior(s, ls, 0, spreads[0], 10, 1) + prior(k, lk, 1, spreads[1], degrees, 0.25)
        total += prior(b, lb, side, spreads[2], degrees, 0.1) - side**2 / 0.5
        total += prior(t, lt, tie, spreads[3], degrees, 1) - (tie - usual_tie) ** 2 / 18
        return -total

    start = np.concatenate(
        [np.full(n, v) for n, v in zip(np.diff([0, *ends]), _STARTS, strict=True)]
    )
    found = optimize.minimize(loss, np.r_[start, 0, usual_tie], method="BFGS", jac="3-point").x
    scores, _, skill, _, side, *_ = np.split(found, ends)
    traits = pd.DataFrame({"skill": skill, "side": side}, judges)
    return pd.Series(scores - scores.mean(), items), traits


_STARTS = 0.0, -2.0, 1.0, -2.0, 0.0, -2.0, 0.0, -2.0, -1.0
