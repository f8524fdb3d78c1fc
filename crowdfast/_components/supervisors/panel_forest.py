"""The transforms and information of a panel of named workers, who may follow one another.

Each is a sum over all 2ⁿ patterns of votes. A pattern's probability is a product with one factor
a worker, which depends on that worker's vote and their leader's. So the sum is taken one worker at
a time, from followers up to leaders, and no pattern is ever listed.

Tables here have the axes (worker, leader's vote, own vote). With no leader, the first is 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdfast._components.supervisors.sources import divergence, snapped
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

SAME = np.eye(2)  # 1 where a vote equals the leader's


def leaders_first(leaders: Sequence[int]) -> list[int]:
    """Order the workers so that each comes after their leader."""
    order = [worker for worker, leader in enumerate(leaders) if leader < 0]
    for placed in order:
        order += [worker for worker, leader in enumerate(leaders) if leader == placed]
    if len(order) < len(leaders):
        raise InputError("the leaders form a cycle: someone in it must follow nobody (-1)")
    return order


class Forest:
    """A panel's answer probabilities by class, and their scores.

    The unknowns are the log-odds of each sensitivity, specificity and free copy rate. Without
    `copy_rates`, a follower copies a label at the leader's accuracy on that label.
    """

    def __init__(
        self,
        sensitivity: Floats,
        specificity: Floats,
        leaders: list[int],
        copy_rates: Floats | None,
    ) -> None:
        self.leaders, self.order = leaders, leaders_first(leaders)
        n = len(leaders)
        followers = [worker for worker in range(n) if leaders[worker] >= 0]
        accuracy = snapped(np.stack([specificity, sensitivity], axis=1))
        unknowns = np.arange(2 * n).reshape(n, 2)
        rates = accuracy.ravel()
        if copy_rates is not None:
            rates = np.append(rates, snapped(copy_rates[followers]))
        slopes = np.diag(rates * (1 - rates))  # of each rate, by each unknown

        copy, d_copy = np.zeros((n, 2, 1)), np.zeros((n, 2, 1, len(rates)))
        for at, worker in enumerate(followers):
            source = unknowns[leaders[worker]] if copy_rates is None else [2 * n + at] * 2
            copy[worker, :, 0], d_copy[worker, :, 0] = rates[source], slopes[source]

        # From here on the first axis is the class.
        sign = (2 * SAME - 1)[:, None, None, :]  # +1 for the right answer
        alone = (sign < 0) + sign * accuracy.T[:, :, None, None]
        d_alone = sign[..., None] * slopes[unknowns.T][:, :, None, None, :]
        self.answers: Floats = copy * SAME + (1 - copy) * alone
        change = d_copy * (SAME - alone)[..., None] + (1 - copy[..., None]) * d_alone
        self._scores = change / np.where(self.answers > 0, self.answers, 1)[..., None]

        # Given the leader's vote a score has mean 0, so different workers' are uncorrelated.
        chances = self._cell_chances()
        weighted = (self._scores * np.sqrt(chances)[..., None]).reshape(2, -1, len(rates))
        self.information: Floats = weighted.transpose(0, 2, 1) @ weighted

    def _cell_chances(self) -> Floats:
        """Return the joint probability of the leader's vote and the worker's, by class."""
        chances = np.empty_like(self.answers)
        for worker in self.order:
            leader = self.leaders[worker]
            above = chances[:, leader].sum(axis=1) if leader >= 0 else SAME[[0, 0]]
            chances[:, worker] = above[:, :, None] * self.answers[:, worker]
        return chances

    def divergence(self) -> float:
        """Return the Jeffreys divergence between the two classes' patterns."""
        chances = self._cell_chances()
        if np.isinf(divergence(*chances)).any():
            return np.inf
        return max(float(((chances[1] - chances[0]) * self._log_ratios()).sum()), 0.0)

    def _log_ratios(self) -> Floats:
        logs = np.log(np.maximum(self.answers, 1e-300))  # an impossible answer has no weight
        return np.asarray(logs[1] - logs[0])

    def _terms(self) -> tuple[Floats, NDArray[np.int64]]:
        """Write (r, 1) as a sum of terms that each count when a set of workers all say yes.

        Return each term's coefficients, and its set as bits.
        """
        r = self._scores[1] - self._scores[0]
        terms = np.zeros((2, len(self.leaders) + 1, r.shape[-1] + 1))
        alone, together = terms[..., :-1]
        alone[:-1] = r[:, 0, 1] - r[:, 0, 0]
        terms[0, -1] = *r[:, 0, 0].sum(axis=0), 1  # the empty set: a constant
        sets = np.zeros(terms.shape[:2], np.int64)
        sets[0, :-1] = 1 << np.arange(len(self.leaders))
        for worker, leader in enumerate(self.leaders):
            if leader >= 0:
                (no_no, no_yes), (yes_no, yes_yes) = r[worker]
                alone[leader] += yes_no - no_no
                together[worker] = yes_yes - yes_no - no_yes + no_no
                sets[1, worker] = 1 << worker | 1 << leader
        used = terms.any(axis=2)
        return terms[used], sets[used]

    def transforms(self, t: Sequence[float]) -> NDArray[np.complex128]:
        """Return the triangle of Σ b bᵀ √(g0 g1) exp(its) for b = (r, 1), with a column a t."""
        coefficients, sets = self._terms()
        pairs, pair_of = np.unique(sets[:, None] | sets, return_inverse=True)
        weights = np.sqrt(self.answers[0] * self.answers[1])
        factors = weights[..., None] * np.exp(1j * self._log_ratios()[..., None] * np.asarray(t))

        # below[worker][vote] is the sum over all who follow the worker, for each pair of terms.
        below: dict[int, Any] = {}
        for worker in reversed(self.order):
            no, yes = below.pop(worker, (1, 1))
            no = no * (pairs >> worker & 1 == 0)[:, None]
            leader = self.leaders[worker]
            given = factors[worker, : 2 if leader >= 0 else 1, :, None]
            below[leader] = below.get(leader, 1) * (given[:, 0] * no + given[:, 1] * yes)

        moments = below[-1][0][pair_of].view(np.float64)  # real, so that BLAS does half the work
        matrix = coefficients.T @ np.tensordot(coefficients.T, moments, 1)
        return np.asarray(matrix[np.triu_indices(len(matrix))].view(np.complex128))

    def draw(self, classes: NDArray[np.intp], rng: np.random.Generator) -> Floats:
        """Simulate a matrix of votes, items by workers."""
        votes = np.zeros((len(classes), len(self.leaders) + 1), np.intp)  # column -1 stays 0
        for worker in self.order:
            chance = self.answers[classes, worker, votes[:, self.leaders[worker]], 1]
            votes[:, worker] = rng.random(len(classes)) < chance
        return votes[:, :-1].astype(np.float64)
