"""Dawid–Skene in NumPy and SciPy, as fast as they allow: the baseline, and the tests' oracle."""

import numpy as np
import pandas as pd
from scipy import sparse

FLOOR = 1e-10


class NumpyDawidSkene:
    """Plain maximum-likelihood EM from the vote shares.

    A pass is two sparse products with the tasks × cells matrix of votes. Scores are normalised
    in pieces, transposed, since NumPy reduces along a short last axis slowly. Two classes keep one
    log-ratio a task.
    """

    def __init__(self, votes: pd.DataFrame) -> None:
        task, self.tasks = pd.factorize(votes["task"])
        worker, workers = pd.factorize(votes["worker"])
        label, self.classes = pd.factorize(votes["label"], sort=True)
        n_classes, shape = len(self.classes), (len(self.tasks), len(workers) * len(self.classes))
        cell = (worker * n_classes + label).astype(np.int32)
        self.votes = sparse.csr_array((np.ones(len(cell)), (task.astype(np.int32), cell)), shape)
        self.cell_votes = np.bincount(cell, minlength=shape[1]).astype(float)

        tallies = self.votes @ np.tile(np.eye(n_classes), (len(workers), 1))
        shares = tallies / (tallies @ np.ones(n_classes))[:, None]
        self.counts, self.totals = self.votes.T @ shares, np.ones(len(shares)) @ shares

    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Make the M-step: return the cells × classes log table, and the log prior."""
        n_classes, occurs = len(self.classes), self.cell_votes[:, None] > 0
        counts = (np.maximum(self.counts, FLOOR) * occurs).reshape(-1, n_classes, n_classes)
        confusion = (counts / counts.sum(axis=1, keepdims=True)).reshape(-1, n_classes)
        prior = np.maximum(self.totals / self.totals.sum(), FLOOR)
        return np.log(np.where(occurs, confusion, 1)), np.log(prior)

    def one_pass(self, table: np.ndarray, log_prior: np.ndarray) -> float:
        """Set the posterior and counts, and return the log-likelihood."""
        if len(log_prior) == 2:
            return self._two_classes(table, log_prior)
        scores = self.votes @ table
        log_likelihood, ones = 0.0, np.ones(len(log_prior))
        for first in range(0, len(scores), 8192):  # in pieces that stay in cache
            piece = scores[first : first + 8192]
            by_class = np.add(piece.T, log_prior[:, None], order="C")
            top = by_class.max(axis=0)
            by_class -= top
            np.exp(by_class, out=by_class)
            sums = ones @ by_class
            np.divide(by_class, sums, out=piece.T)
            log_likelihood += top.sum() + np.log(sums).sum()
        self._posterior = scores
        self.counts, self.totals = self.votes.T @ scores, np.ones(len(scores)) @ scores
        return log_likelihood

    def _two_classes(self, table: np.ndarray, log_prior: np.ndarray) -> float:
        odds = self.votes @ (table[:, 1] - table[:, 0])
        log_likelihood = self.cell_votes @ table[:, 0] + len(odds) * log_prior[0]
        for first in range(0, len(odds), 32768):
            piece = odds[first : first + 32768]
            piece += log_prior[1] - log_prior[0]
            positive = np.maximum(piece, 0)
            piece -= positive
            np.exp(piece, out=piece)
            sums = np.exp(-positive)
            sums += piece
            piece /= sums
            log_likelihood += positive.sum() + np.log(sums, out=sums).sum()
        self._posterior = odds
        ones, total = self.votes.T @ odds, odds.sum()
        self.counts = np.column_stack([self.cell_votes - ones, ones])
        self.totals = np.array([len(odds) - total, total])
        return log_likelihood

    def fit(self, n_iter: int, until: float = np.inf) -> "NumpyDawidSkene":
        """Make `n_iter` iterations, or fewer if the log-likelihood reaches `until`."""
        self.n_iter, self.log_likelihood = 0, -np.inf
        while self.n_iter < n_iter and self.log_likelihood < until:
            self.log_likelihood = self.one_pass(*self.parameters())
            self.n_iter += 1
        return self

    @property
    def probas(self) -> pd.DataFrame:
        posterior = self._posterior
        if posterior.ndim == 1:
            posterior = np.column_stack([1 - posterior, posterior])
        return pd.DataFrame(posterior, self.tasks, self.classes)


class NumpyOneCoin(NumpyDawidSkene):
    """The same pass, with one skill a worker."""

    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self.classes)
        right = np.einsum("jkk->j", self.counts.reshape(-1, n_classes, n_classes))
        skill = right / (self.cell_votes.reshape(-1, n_classes) @ np.ones(n_classes))
        skill = np.clip(skill, FLOOR, 1 - FLOOR)[:, None, None]
        wrong = np.log((1 - skill) / (n_classes - 1))
        table = np.where(np.eye(n_classes, dtype=bool), np.log(skill), wrong)
        return table.reshape(-1, n_classes), np.log(
            np.maximum(self.totals / len(self.tasks), FLOOR)
        )


def numpy_labels(votes: pd.DataFrame) -> pd.Series:
    """Return majority labels, tallied in a table where that is small, and otherwise by sorting."""
    (task, tasks), (label, classes) = pd.factorize(votes["task"]), pd.factorize(votes["label"])
    keys, size = task * len(classes) + label, len(tasks) * len(classes)
    if size <= 20 * len(keys):
        best = np.bincount(keys, minlength=size).reshape(len(tasks), -1).argmax(axis=1)
    else:
        keys, tallies = np.unique(keys, return_counts=True)
        task, label = np.divmod(keys, len(classes))
        starts = np.searchsorted(task, np.arange(len(tasks)))
        best = np.maximum.reduceat(tallies * len(classes) + label, starts) % len(classes)
    return pd.Series(classes[best], tasks)
