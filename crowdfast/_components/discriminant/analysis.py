"""EM for two normal classes and a supervisor's reports."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from crowdfast._components.discriminant.gaussians import Discriminant, Gaussians, Sample, Sums
from crowdfast._components.discriminant.reports import Reports
from crowdfast._components.discriminant.shrinkage import Shrinkage
from crowdfast._data.features import Features
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.driver import Run, Stopping, maximise
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Flags, Floats

_BY_CHANCE = 1e-3  # how often, at most, a fit to truly normal classes is anchored
_CONVINCING = 5.0  # the log-odds at which gold shows that the labels are backwards
_THINNING = 31  # a large sample starts from a fit to one row in this many
_AMPLE = 50  # rows a feature, from which there is nothing to gain by shrinking
_STRAY = 0.05  # the squared sine of an angle too small to matter


class Training(NamedTuple):
    """Rows of features, with their reports and their known classes (-1 for none)."""

    x: NDArray[Any]
    reports: Reports
    gold: Codes | None

    @property
    def labelled(self) -> Flags:
        labelled = self.reports.labelled
        return labelled if self.gold is None else labelled | (self.gold >= 0)

    @property
    def n_labelled(self) -> float:
        return self.reports.total(self.labelled)

    def take(self, order: Codes) -> Training:
        gold, weights = None if self.gold is None else self.gold[order], self.reports.weights
        reports = self.reports.take(order).weighted(None if weights is None else weights[order])
        return Training(self.x[order], reports, gold)


class State(NamedTuple):
    """Where EM stands: the state of the reports' model, and the classes' sums."""

    reporting: Floats
    totals: Floats
    moments: Floats


class Analysis(NamedTuple):
    """What a fit found."""

    classes: Discriminant
    #: The state of the reports' model.
    reporting: Floats
    #: Rows × classes, given each row's features and report.
    posterior: Floats
    log_likelihood: float
    run: Run[State]
    #: Whether the gap between the classes had to be held to the direction that the labels give.
    anchored: bool
    #: The squared sine of the angle between that direction and the gap.
    drift: float
    #: As given, or as chosen.
    shrinkage: Shrinkage


def analyse(
    training: Training,
    shrinkage: Shrinkage | None,
    anchor: bool,
    stopping: Stopping,
) -> Analysis:
    """Fit the classes and the supervisor together. With no `shrinkage`, choose one."""
    x, reports, gold = training
    sample = Sample(Features.of(x), reports.logits)
    rows = Rows(reports.offsets, reports.cells, len(reports.sides), gold, reports.weights, sample)
    first = 0 if reports.weights is None else reports.weights.argmax()
    gaussians = Gaussians(ThreadBackend.split(rows, 2), x[first])

    n_labelled = training.n_labelled
    if shrinkage is None and gaussians.size >= _AMPLE * x.shape[1]:
        shrinkage = Shrinkage(0.0)
    if shrinkage is None:
        shrinkage = _shrink(gaussians, training)
    else:
        gaussians.shrink(shrinkage)
    suggested = _at_face_value(gaussians, reports, n_labelled)
    start = State(reports.start(suggested), suggested.totals, _tamed(suggested))

    def step(state: State, direction: Floats | None = None) -> tuple[float, State]:
        reporting, *classes = state
        evidence = reports.evidence(reporting)
        sums = gaussians.sums(gaussians.discriminant(*classes), evidence)
        moments = sums.moments if direction is None else _along(direction, sums.moments)
        following = State(reports.improve(reporting, sums), sums.totals, moments)
        return sums.log_likelihood + evidence.log_prior, following

    def mirrored(state: State) -> State:
        return State(reports.mirrored(state.reporting), state.totals[::-1].copy(), -state.moments)

    def converge(state: State, direction: Floats | None) -> Run[State]:
        each = partial(step, direction=direction)
        positive = ("reporting", "totals") if reports.positive else ("totals",)
        return maximise(each, state, positive=positive, size=gaussians.size, stopping=stopping)

    nearby, direction = start, None
    if (
        stopping.accelerate
        and reports.weights is None
        and n_labelled >= _THINNING * max(5000, 100 * x.shape[1])
    ):
        part = training.take(np.arange(0, len(x), _THINNING, dtype=np.int32))
        rough = analyse(part, shrinkage, False, Stopping(tol=1e-4))
        sums = gaussians.sums(gaussians.adopt(rough.classes), reports.evidence(rough.reporting))
        nearby = State(reports.improve(rough.reporting, sums), sums.totals, sums.moments)
    run = converge(nearby, None)
    if anchor and _strayed(suggested, n_labelled, run.best.following.moments):
        run = converge(start, direction := suggested.moments)

    # Swapping the classes changes only the likelihood of gold. Without it, the labels name them.
    if gold is not None and step(mirrored(run.best.state))[0] > run.best.objective + _CONVINCING:
        run = converge(mirrored(run.best.state), direction)
    state = run.best.following
    if gold is None and reports.backwards(state.reporting):
        state = mirrored(state)
    reporting, totals, moments = state
    classes = gaussians.discriminant(totals, moments)
    posterior, log_likelihood = gaussians.infer(classes, reports.evidence(reporting))
    anchored, drift = direction is not None, _drift(suggested.moments, moments)
    return Analysis(classes, reporting, posterior, log_likelihood, run, anchored, drift, shrinkage)


def _shrink(gaussians: Gaussians, training: Training) -> Shrinkage:
    """Choose the shrinkage from the labels at face value, and apply it."""
    reports, labelled, n_labelled = training.reports, training.labelled, training.n_labelled
    sums = _at_face_value(gaussians, reports, n_labelled)
    flat = gaussians.discriminant(sums.totals, np.zeros(len(gaussians.centre)))
    labels = gaussians.infer(flat, reports.face_value())[0][:, 1]
    mean, square = (reports.total(labelled * labels**k) / (n_labelled or 1) for k in (1, 2))
    variance = max(square - mean**2, 1e-12)
    with_labels = np.clip(sums.moments / math.sqrt(variance), -1, 1)
    shrinkage = Shrinkage.chosen(gaussians.correlation, with_labels, gaussians.size)
    noise = gaussians.shrink(shrinkage) * variance / gaussians.size
    moments = _at_face_value(gaussians, reports, n_labelled).moments
    shrinkage = shrinkage.tempered(float(moments @ moments), noise)
    gaussians.sharpness = shrinkage.sharpness
    return shrinkage


def _at_face_value(gaussians: Gaussians, reports: Reports, n_labelled: float) -> Sums:
    """Return the sums that the labelled rows alone suggest, with no help from the features."""

    def blind(totals: Floats) -> Sums:
        flat = gaussians.discriminant(totals, np.zeros(len(gaussians.centre)))
        return gaussians.sums(flat, reports.face_value())

    sums = blind(np.ones(2))
    if math.isclose(n_labelled, gaussians.size):
        return sums
    # At the labelled rows' prevalence the others add nothing to the moments, but they dilute them.
    sums = blind(np.maximum(sums.totals - (gaussians.size - n_labelled) / 2, 0.01))
    return sums._replace(moments=sums.moments * (gaussians.size / (n_labelled or 1)))


def _tamed(sums: Sums) -> Floats:
    """Shorten the moments where a few labelled rows suggest more variance than there is."""
    most = math.sqrt(0.9 * sums.totals.prod() / sums.totals.sum() ** 2)
    length = math.sqrt(sums.moments @ sums.moments)
    return sums.moments * (most / length if length > most else 1.0)


def _along(direction: Floats, vector: Floats) -> Floats:
    return direction * (direction @ vector) / (direction @ direction + 1e-300)


def _strayed(suggested: Sums, n_labelled: float, fitted: Floats) -> bool:
    """Return whether the fitted classes are clusters in the features that the labels contradict.

    Under the model, labels depend on the features only along the gap between the class means. So
    what the labels' moments have across the fitted gap is noise, with a χ² length.
    """
    share, length = _drift(suggested.moments, fitted), suggested.moments @ suggested.moments
    noise = suggested.totals.prod() / suggested.totals.sum() ** 2 / max(n_labelled, 1)
    by_chance = noise * special.chdtri(max(len(fitted) - 1, 1), _BY_CHANCE)
    return bool(share > _STRAY and share * length > by_chance)


def _drift(suggested: Floats, fitted: Floats) -> float:
    across = suggested - _along(fitted, suggested)
    return float(across @ across / (suggested @ suggested + 1e-300))
