"""Do the votes show that whole numbers are a scale, and not codes for classes?

On a scale, two workers who disagree usually give neighbouring numbers, all along it. Codes can do
that in places, where similar classes were numbered together, but not across every gap. Averaging
codes is far worse than missing a scale, so whatever is unclear stays classes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._components.kept_gold import few_tasks
from crowdfast._data.domain import Kind
from crowdfast._data.other_answers import label_numbers
from crowdfast._engine.store import VoteStore
from crowdfast._utils.arrays import Codes, Floats, Offsets

#: One of any three classes is the most confusable, so three cannot show an order.
MIN_LEVELS = 4
#: Past this many, exact agreement is rare, and levels are better taken as numbers.
MAX_LEVELS = 21
_MAX_BINS = 64
_DISPUTES = 50  # disagreeing votes that it takes to show fractions to be codes
_NEAR_SHARE, _NEAR_VOTES = 1 / 16, 15  # the votes on one side of a gap that count as near it
_SIDE_SHARE = 1 / 200  # a gap with fewer of the votes on one side is not tested
_LEAST_EXPECTED = 3  # far pairs that chance must give, for a comparison with them
#: At each gap, and at the median gap: how many times likelier near pairs must be than far ones, and
#: by how many standard errors.
_RATIO, _EACH_Z, _MEDIAN_Z = 1.15, 1.5, 3.0
#: No gap may be a chasm: its near pairs, over chance, must reach this share of the median gap's.
_EVEN = 0.3
#: Many levels also show their order by a correlation this far above exact agreement, and by this
#: many standard errors, where agreement is seldom and each gap has this share of chance's pairs.
_MANY_LEVELS, _CLOSER, _CLOSER_Z, _SELDOM, _LEAST_BRIDGE = 7, 0.15, 5.0, 0.3, 0.5
#: Workers who almost never agree, yet correlate this well, are not choosing among classes.
_ALMOST_NEVER, _CORRELATED = 0.07, 0.5


@dataclass(frozen=True)
class _Gaps:
    """For each gap that could be tested: its near pairs over chance, and over far pairs."""

    bridge: Floats
    ratio: Floats
    z: Floats


def shown_kind(store: VoteStore) -> Kind:
    """Return what votes that were read as classes, and whose labels are all numbers, look like."""
    own = store.outline
    numbers, rank = np.unique(label_numbers(own.domain.labels), return_inverse=True)
    fractions = bool((numbers != np.round(numbers)).any())
    if len(numbers) < MIN_LEVELS or not own.overlap:
        return "numeric" if fractions and len(numbers) > 2 else "nominal"
    rows = few_tasks(store.backend(None, 2), own.n_votes)
    label = rank.astype(np.int32)[own.cells.label][rows.cells]
    if fractions:
        return "nominal" if _shows_codes(rows.offsets, label) else "numeric"
    if not shows_order(rows.offsets, label, len(numbers)):
        return "nominal"
    return "ordinal" if np.ptp(numbers) < MAX_LEVELS else "numeric"


def _shows_codes(offsets: Offsets, label: Codes) -> bool:
    """Return whether labels such as 2.1 are often agreed on, and else no nearer than chance."""
    pairs = _coincidences(offsets, label.astype(np.int64), int(label.max()) + 1)
    if pairs.sum() - np.trace(pairs) < _DISPUTES:
        return False
    agreement = _exact_agreement(offsets, label)
    return agreement > _SELDOM and _correlation(pairs) - agreement < _CLOSER * (1 - agreement)


def shows_order(offsets: Offsets, label: Codes, n_labels: int) -> bool:
    """Return whether these tasks' labels, coded in increasing order from offset 0, are a scale."""
    counts = np.bincount(label, minlength=n_labels)
    n_used = np.count_nonzero(counts)
    if n_used < MIN_LEVELS:
        return False
    binned = np.cumsum(counts > 0) - 1
    if n_used > _MAX_BINS:
        binned = np.unique((counts.cumsum() - counts) * _MAX_BINS // len(label), False, True)[1]
    pairs = _coincidences(offsets, binned[label], int(binned.max()) + 1)
    gaps = _test_gaps(pairs)
    if len(gaps.z) < MIN_LEVELS - 1:
        return False
    even = gaps.bridge.min() >= _EVEN * np.median(gaps.bridge)
    graded = gaps.ratio.min() >= _RATIO and gaps.z.min() >= _EACH_Z
    # Bins of many classes hide the chasms between them, and agree with their neighbours.
    if even and graded and np.median(gaps.z) >= _MEDIAN_Z and n_used <= _MAX_BINS:
        return True
    if n_used < _MANY_LEVELS:
        return False

    correlation, agreement = _correlation(pairs), _exact_agreement(offsets, label)
    if correlation - max(agreement, 0) < max(_CLOSER, _CLOSER_Z / np.sqrt(pairs.sum())):
        return False
    bridged = even and gaps.bridge.min() > _LEAST_BRIDGE and agreement < _SELDOM
    return bool(bridged or (agreement < _ALMOST_NEVER and correlation > _CORRELATED))


def _coincidences(offsets: Offsets, label: Offsets, n_labels: int) -> Floats:
    """Count pairs of labels on one task, so that each vote with a partner weighs 1 in all."""
    lengths = np.diff(offsets)
    keys = np.repeat(np.arange(len(lengths)) * n_labels, lengths) + label
    tallies = np.bincount(keys, minlength=len(lengths) * n_labels).reshape(-1, n_labels)
    weighted = tallies * ((lengths > 1) / np.maximum(lengths - 1, 1))[:, None]
    return np.asarray(weighted.T @ tallies - np.diag(weighted.sum(axis=0)))


def _correlation(pairs: Floats) -> float:
    """Return the correlation between the ranks of two votes on a task."""
    shares = pairs.sum(axis=1) / pairs.sum()
    ranks = shares.cumsum() - shares / 2 - 0.5
    return float(ranks @ pairs @ ranks / pairs.sum() / (shares @ ranks**2))


def _exact_agreement(offsets: Offsets, label: Codes) -> float:
    """Return how often two votes on a task are the same, beyond chance."""
    lengths = np.diff(offsets)
    task = np.repeat(np.arange(len(lengths)), lengths)
    paired, n_labels = lengths[task] > 1, int(label.max()) + 1
    keys, tallies = np.unique((task * n_labels + label)[paired], return_counts=True)
    same = np.sum(tallies * (tallies - 1) / (lengths[keys // n_labels] - 1)) / paired.sum()
    chance = np.sum((np.bincount(label[paired]) / paired.sum()) ** 2)
    return float((same - chance) / (1 - chance))


def _test_gaps(pairs: Floats) -> _Gaps:
    """Compare the pairs that lie just across each gap with those that reach far from it."""
    sums = np.zeros((len(pairs) + 1,) * 2)
    sums[1:, 1:] = pairs.cumsum(axis=0).cumsum(axis=1)
    below, total = sums[-1], sums[-1, -1]
    gap = np.flatnonzero(np.minimum(below, total - below) >= max(_NEAR_VOTES, _SIDE_SHARE * total))
    reach = max(_NEAR_VOTES, _NEAR_SHARE * total)
    low = np.maximum(np.searchsorted(below, below[gap] - reach, "right") - 1, 0)
    high = np.minimum(np.searchsorted(below, below[gap] + reach), len(pairs))

    def box(top: Offsets, bottom: Offsets, left: Offsets, right: Offsets) -> Floats:
        found = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return np.array(
            [found, (below[bottom] - below[top]) * (below[right] - below[left]) / total]
        )

    near, near_chance = box(low, gap, gap, high)
    ends = np.zeros_like(gap), np.full_like(gap, len(pairs))
    far, far_chance = np.stack([box(ends[0], low, gap, high), box(low, gap, high, ends[1])], axis=1)
    usable, share = far_chance >= _LEAST_EXPECTED, near_chance / (near_chance + far_chance)
    z = (near - (near + far) * share) / np.sqrt(np.abs((near + far) * share * (1 - share)) + 1e-9)
    ratio = (near + 0.5) / near_chance * far_chance / (far + 0.5)
    least = (values.min(axis=0, where=usable, initial=np.inf) for values in (ratio, z))
    return _Gaps(*(values[usable.any(axis=0)] for values in (near / near_chance, *least)))
