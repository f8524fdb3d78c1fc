"""How many of the labels are right: measured by an audit, or else a range from public sets."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from crowdfast._diagnostics.audits.by_group import more_audits
from crowdfast._diagnostics.audits.intervals import Audited, Estimates, Interval, standard_errors
from crowdfast._diagnostics.default_model import why_unknown
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._diagnostics.labels.guess import accuracy_range
from crowdfast._utils.arrays import Flags, Floats

LEVEL = 0.95  # of the intervals that summaries, advice and the report give

# Each audited task was labelled with the others' gold, so their errors are not quite independent.
_CROSS_FITTED = 1.15
# The audit measures fits that lack some gold. Of the labels that differ in the whole fit, this
# share is taken as the standard deviation of those put right less those put wrong.
_NET_CHANGE = 0.4


def label_accuracy(found: Evidence, level: float) -> Interval:
    """Return what `AuditAdvice.label_accuracy` describes."""
    if len(found.sample):
        return _interval(_measured(found), level)
    return _guessed(found, found.open if found.open.any() else found.voted, level)


def unaided_accuracy(found: Evidence, level: float) -> Interval:
    """Return the accuracy that the votes give on all tasks, were none of their answers known."""
    if len(found.sample):
        return _interval(_audited(found).means(), level)
    return _guessed(found, found.voted, level)


def chances(found: Evidence) -> Floats:
    """Return the chance that each open task's label is right, scaled to the estimated accuracy."""
    right, accuracy = found.chance_right[found.open], label_accuracy(found, LEVEL).estimate
    if not len(right) or accuracy == right.mean():
        return right
    if accuracy > right.mean():
        return 1 - (1 - right) * (1 - accuracy) / (1 - right.mean())
    return right * accuracy / right.mean()  # errors that votes do not show may be on any task


def audits_for_accuracy(found: Evidence, width: float, level: float) -> int | None:
    """Return the further audited tasks at which the accuracy's interval is this wide."""
    n_audited, n_open = len(found.sample), int(np.count_nonzero(found.open))
    if n_audited:
        each = _measured(found)
        (low,), (high,) = each.interval(level)
        if high - low <= width:
            return 0
        alone = n_audited * (each.variance - each.floor)[0]
        wanted = each.variance[0] * (width / (high - low)) ** 2
    else:
        cautious = max(0.5, np.nan_to_num(label_accuracy(found, level).estimate) - 0.1)
        alone, wanted = cautious * (1 - cautious), (width / 2 / standard_errors(level)) ** 2
    # Each audited task leaves one fewer to measure: 1 / n + 1 / (total - n) = wanted / alone.
    total = n_audited + n_open
    room = 1 - 4 * alone / (wanted * total)
    needed = total / 2 * (1 - math.sqrt(room)) if room > 0 else math.inf
    return more_audits(max(needed, n_audited + 1), n_audited, n_open)


def _guessed(found: Evidence, among: Flags, level: float) -> Interval:
    standard_errors(level)
    if why_unknown(found.result):
        return Interval(math.nan, 0.0, 1.0)
    right = found.chance_right[among]
    return accuracy_range(float(right.mean()), len(right), level)


def _measured(found: Evidence) -> Estimates:
    """Measure the open tasks or, if none is left or some have unseen gold, all."""
    audited = _audited(found)
    apart = found.open.any() and not found.open[found.places].any()
    each = audited.unknown_means() if apart else audited.means()
    refitted = (_NET_CHANGE * found.unsteadiness) ** 2
    return replace(
        each, variance=_CROSS_FITTED * each.variance + refitted, floor=each.floor + refitted
    )


def _audited(found: Evidence) -> Audited:
    at, unknown = found.places, found.voted & (found.gold < 0)
    n_unknown = np.count_nonzero(unknown)
    # Confidence would predict better, but a task that was held out of a fit has less of it.
    support = np.append(found.support[at], found.support.sum(where=unknown) / max(n_unknown, 1))
    outcome, sampled = np.append(found.right[at], np.nan), np.append(found.sampled[at], False)
    weights = np.append(np.ones(len(at)), n_unknown).astype(np.float64)
    return Audited(outcome, sampled, support[:, None], weights=weights)


def _interval(found: Estimates, level: float) -> Interval:
    (low,), (high,) = found.interval(level)
    return Interval(float(found.value[0]), float(low), float(high))
