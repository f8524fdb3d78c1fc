"""Choose the pairs whose comparison would do most to put the items in order."""

from __future__ import annotations

import heapq

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Estimate
from crowdfast._diagnostics.ranking.leaderboard import Gaps, moderated, ranked_order
from crowdfast._diagnostics.ranking.uncertainty import Uncertainty
from crowdfast._utils.arrays import Floats, Integers

_NEIGHBOURS = 10  # places below an item in which its partners are sought, at least


def next_pairs(
    estimate: Estimate, uncertainty: Uncertainty, n: int, link: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """Return up to n distinct pairs, the most useful first, on sides drawn at random."""
    order = ranked_order(estimate)
    bridges = _bridges(estimate.groups, order)[: n if link else 0]
    reach = min(len(order) - 1, _NEIGHBOURS + 2 * n // max(len(order), 1))
    candidates, worth = [np.empty((0, 2), np.intp)], [np.empty(0)]
    for step in range(1, reach + 1):
        pairs = np.column_stack([order[:-step], order[step:]])
        pairs = pairs[estimate.groups[pairs[:, 0]] == estimate.groups[pairs[:, 1]]]
        candidates.append(pairs)
        worth.append(_log_worth(Gaps.between(estimate, uncertainty, *pairs.T)))
    pairs, logs = np.concatenate(candidates), np.concatenate(worth)
    chosen = pairs[_spread_out(pairs, logs, n - len(bridges), len(order))]
    left, right = rng.permuted(np.concatenate([bridges, chosen]), axis=1).T
    reasons = ["never linked"] * len(bridges) + ["order in doubt"] * len(chosen)
    return pd.DataFrame(
        {"left": estimate.items[left], "right": estimate.items[right], "reason": reasons}
    )


def _bridges(groups: Integers, order: Integers) -> Integers:
    """Pair each group's middle item with the largest group's."""
    sizes = np.bincount(groups)
    middles = order[np.cumsum(sizes) - sizes + sizes // 2]
    return np.column_stack([np.repeat(middles[:1], len(middles[1:])), middles[1:]])


def _log_worth(gaps: Gaps) -> Floats:
    """Weigh the doubt about each pair's order by the share of it that one comparison removes."""
    lean = np.tanh(moderated(gaps.means, gaps.variances) / 2)
    gain = gaps.variances * (1 - lean**2) / 4
    return np.log(gain / (1 + gain) + 1e-300) - gaps.means**2 / (2 * gaps.variances)


def _spread_out(pairs: Integers, logs: Floats, n: int, n_items: int) -> list[int]:
    """Pick greedily, dividing a pair's worth by 1 + the picks that its items already have."""
    order = np.argsort(-logs, kind="stable")
    heap = list(zip((-logs[order]).tolist(), order.tolist(), [0] * len(order), strict=True))
    uses, picks = [0] * n_items, list[int]()
    while heap and len(picks) < n:
        _, at, counted = heapq.heappop(heap)
        first, second = pairs[at]
        if (used := uses[first] + uses[second]) > counted:
            heapq.heappush(heap, (np.log1p(used) - logs[at], at, used))
            continue
        picks.append(at)
        uses[first] += 1
        uses[second] += 1
    return picks
