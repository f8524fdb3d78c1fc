"""Samples of tasks that depend neither on the tasks' order nor on how they are cut into blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdfast._engine.backend import Backend
from crowdfast._engine.rows import GOLDEN, Rows, end_to_end, hashes
from crowdfast._utils.arrays import Floats, Offsets

_BUCKETS = 4096  # the fewest that tasks are hashed into
_CHOSEN = 256  # the fewest of those that a sample takes


def thinned(tasks: Backend[Rows], share: float, draw: int = 0) -> Rows:
    """Gather about this share of the tasks into one block of weighted rows.

    Tasks are hashed by their votes into buckets, and whole buckets are chosen. One that holds a
    common pattern of votes is likelier to be, and is weighted down to match. To thin a sample
    again, give another `draw`, from 0 to 2.
    """
    if share >= 1:
        return joined(tasks.sum(_listed))
    n_buckets = 1 << int(np.ceil(np.log2(max(_BUCKETS, _CHOSEN / share))))
    sizes = tasks.sum(_bucket_sizes, n_buckets, draw)
    chances = np.minimum(1, share * np.maximum(1, sizes / (2 * sizes.mean() + 4)))
    chosen = np.arange(n_buckets) * GOLDEN % 1 < chances
    return joined(tasks.sum(_chosen, chosen * share / chances, draw))


def gold_rows(tasks: Backend[Rows]) -> Rows:
    """Gather the tasks that have gold, in order."""
    return joined(tasks.sum(_with_gold))


def joined(parts: Sequence[Rows]) -> Rows:
    """Return blocks as one, with a weight for each row."""
    if len(parts) == 1:
        (part,) = parts
        return replace(part.with_votes(part.votes, part.n_cells), weights=repeats(part))
    gold = [np.full(len(part), -1, np.int32) if part.gold is None else part.gold for part in parts]
    return replace(
        end_to_end(parts),
        gold=np.concatenate(gold) if any(part.gold is not None for part in parts) else None,
        weights=np.concatenate([repeats(part) for part in parts]),
    )


def repeats(rows: Rows) -> Floats:
    """Return how many tasks each row stands for."""
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def _listed(rows: Rows) -> list[Rows]:
    return [replace(rows, features=None)]


def _buckets(rows: Rows, n_buckets: int, draw: int) -> Offsets:
    keys = hashes(rows)
    keys >>= 22 * draw
    keys &= n_buckets - 1
    return keys


def _bucket_sizes(rows: Rows, n_buckets: int, draw: int) -> Floats:
    return np.bincount(_buckets(rows, n_buckets, draw), rows.weights, n_buckets).astype(np.float64)


def _chosen(rows: Rows, scales: Floats, draw: int) -> list[Rows]:
    buckets = _buckets(rows, len(scales), draw)
    order = np.flatnonzero((scales > 0).take(buckets)).astype(np.int32)
    part = rows.take(order)
    return [replace(part, weights=repeats(part) * scales[buckets[order]])]


def _with_gold(rows: Rows) -> list[Rows]:
    known = np.empty(0, np.int32) if rows.gold is None else np.flatnonzero(rows.gold >= 0)
    return [rows.take(known.astype(np.int32))]
