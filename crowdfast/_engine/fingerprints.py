"""Recognise votes that a model has absorbed already, without keeping their tasks.

A task's hash covers its id and its votes as text, so it is the same in any row order or format.
A batch's fingerprint is its smallest hashes, which are a fair sample of its tasks (a bottom-k
sketch). Two batches' samples can be compared wherever their ranges overlap.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import fold, whole_number
from crowdfast._engine.store import VoteStore
from crowdfast._kernels import _fingerprint
from crowdfast._utils import threads
from crowdfast._utils.arrays import Hashes
from crowdfast._utils.errors import InputError

SIZE = 64  # hashes a batch
_CONVINCING = 4  # sampled tasks that show a batch to be a part of another
_FEW_ROWS = 30  # a matrix has no ids, and a shorter one may match another by chance


def fingerprint(store: VoteStore) -> Hashes:
    """Return the smallest hashes of the tasks with votes, sorted."""
    return np.sort(np.concatenate(store.sum(_of_part)))[:SIZE]


def _of_part(votes: GroupedVotes) -> list[Hashes]:
    if isinstance(votes.tasks, pd.RangeIndex) and len(votes.tasks) < _FEW_ROWS:
        return [np.empty(0, np.uint64)]
    labels = pd.Index([str(whole_number(fold(x), fold(x))) for x in votes.classes.tolist()])
    cells, codes = votes.cells, votes.codes
    by_label = np.append(hash_ids(labels), np.uint64(1))  # the last is for the marker of a set
    by_cell = hash_ids(votes.workers)[cells.worker] * np.uint64(3) + by_label[cells.label]
    if votes.values is not None:  # each number is a cell of its own
        by_cell = by_cell[codes] + votes.values.view(np.uint64)
        codes = np.arange(len(codes), dtype=np.int32)

    def of_tasks(at: slice) -> Hashes:
        hashes, offsets = hash_ids(votes.tasks[at]), votes.offsets[at.start : at.stop + 1]
        _fingerprint.add_votes(offsets, codes, by_cell, hashes)
        return smallest(hashes[offsets[1:] > offsets[:-1]])

    return threads.over(of_tasks, len(votes.tasks), 40)


def smallest(hashes: Hashes) -> Hashes:
    """Return the hashes that a fingerprint would keep, in any order."""
    return hashes if len(hashes) <= SIZE else np.partition(hashes, SIZE)[:SIZE].copy()


def hash_ids(ids: pd.Index) -> Hashes:
    """Return a hash of each id's text."""
    plain = ids.dtype.kind in "iu" or ids.inferred_type == "string"
    texts = pa.array(ids if plain else [*map(str, ids.tolist())]).cast(pa.large_string())
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    hashes = np.empty(len(ids), np.uint64)
    if len(ids):
        _, offsets, data = texts.buffers()
        ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
        ends = np.require(ends, requirements="A")
        _fingerprint.hash_texts(ends, np.frombuffer(data or b"", np.uint8), hashes)
    return hashes


def refuse_absorbed(store: VoteStore, absorbed: Sequence[Hashes]) -> Hashes:
    """Return a batch's fingerprint, unless it repeats tasks of one that was absorbed.

    Ids that count from 0 or 1 may be used again for new tasks, some of whose votes then match by
    chance. Such a batch is refused only if it is, contains, or is a part of an earlier one.
    """
    new = fingerprint(store)
    sampled, renumbered = {*new.tolist()}, store.sum(_counts_rows)
    for number, old in enumerate(absorbed, 1):
        if not (shared := len(sampled.intersection(old.tolist()))):
            continue
        own, theirs = new[new <= _top(old)], old[old <= _top(new)]
        nested = shared >= min(_CONVINCING, len(new), len(old)) and shared in map(
            len, (own, theirs)
        )
        if nested or not renumbered:
            raise InputError(
                f"the model has absorbed {'' if shared == len(own) else 'some of '}these votes "
                f"already (in batch {number:,} of {len(absorbed):,}), and would count them twice; "
                "give it only new tasks, with ids of their own, or fit again on all the votes"
            )
    return new


def _counts_rows(votes: GroupedVotes) -> int:
    return int(votes.tasks.dtype.kind in "iu" and votes.tasks.min() <= 1)


def _top(hashes: Hashes) -> np.uint64:
    """Return the hash up to which a fingerprint has every one of its batch's."""
    return hashes[-1] if len(hashes) == SIZE else np.uint64(2**64 - 1)
