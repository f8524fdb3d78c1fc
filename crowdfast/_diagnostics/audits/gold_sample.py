"""Which gold labels are a random sample of the tasks, as far as their ids and votes show."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._diagnostics.audits.draws import LEAST_AUDIT, Sample, find_sample
from crowdfast._kernels import _tasks
from crowdfast._utils.arrays import Codes, Floats, Integers, Offsets

_CORRECTIONS = 0.02  # gold that matches the majority less often than this lists its errors


def random_gold(
    votes: GroupedVotes,
    gold: Codes,
    domain: Domain,
    confidence: Callable[[Offsets], Floats] | None = None,
) -> Sample:
    """Return the sample among `gold`, which has each task's class in `domain`, or -1.

    It fits nothing. With a model's `confidence` by place, it also sets aside a review's answers.
    """

    def traits(places: Offsets) -> dict[str, Floats | Integers]:
        label, share = _pluralities(votes, places)
        n_votes = votes.offsets[places + 1] - votes.offsets[places]
        return {
            "their numbers of votes": n_votes.astype(np.float64),
            "the labels that they were given": label,
            "how well their votes agree": share,
        }

    sample = find_sample(votes.tasks, votes.votes_per_task > 0, gold >= 0, traits, confidence)
    label, share = _pluralities(votes, sample.places)
    matches = (domain.locate(votes.classes)[label] == gold[sample.places])[share > 0.5]
    if not sample.drawn and len(matches) >= LEAST_AUDIT and matches.mean() < _CORRECTIONS:
        return Sample(sample.places[:0], "nearly all contradict the majority, as corrections do")
    return sample


def _pluralities(votes: GroupedVotes, places: Offsets) -> tuple[Codes, Floats]:
    label, share = np.empty(len(places), np.int32), np.empty(len(places))
    tally = np.zeros(len(votes.classes), np.int64)
    _tasks.pluralities(votes.offsets, votes.codes, votes.cells.label, places, tally, label, share)
    return label, share
