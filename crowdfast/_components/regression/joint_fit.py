"""Fit a logistic regression and an annotator model together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdfast._components.regression.logistic import Logistic
from crowdfast._components.regression.penalty_search import Search, Spectrum
from crowdfast._components.regression.scaling import Scaling
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, Iterate, MakeAnnotators, align, run_em, train
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

_ROUGHLY = Stopping(50, 3e-3, rough=True)  # a start, from a sample
_NEARLY = Stopping(50, 1e-3, rough=True)  # enough for |w|² or for out-of-fold predictions
_TRIALS = 8  # values of C, at most
_UNAIDED = 150  # passes of L-BFGS, after which the workers are what is slow, and need accelerating
_LEAST_INFORMATION = 0.1  # as a share of a true label's: an overfitted model would claim none
_DOUBT = 0.1  # the share of a lone annotator's labels that a fit starts by doubting


@dataclass(frozen=True)
class Penalty:
    """|w|² / 2C, on the raw slopes as in scikit-learn, or on those of standardised features."""

    C: float
    standardised: bool

    def precisions(self, scaling: Scaling) -> Floats:
        return (np.ones_like(scaling.scale) if self.standardised else scaling.scale**2) / self.C


@dataclass(frozen=True, eq=False)
class JointFit:
    """A fit whose weights act on the raw features, and what it would take to repeat it."""

    fit: Fit
    penalty: Penalty
    scaling: Scaling


@dataclass(frozen=True)
class Regression:
    """The settings of a fit. With no `penalty`, the evidence chooses one."""

    penalty: Penalty | None
    annotators: MakeAnnotators
    stopping: Stopping

    def fit(self, batch: Batch, statistics: Statistics) -> JointFit:
        """Fit to rows with features. `statistics` is empty, and names the workers and leaders."""
        scaling, n_classes = Scaling.of(batch.tasks), len(statistics.classes)
        penalty = self.penalty or Penalty(Search(scaling.n_varying).C, True)
        prior = Logistic(scaling, n_classes, penalty.precisions(scaling))
        warm = None if batch.checked else doubting(batch, statistics, self.annotators)
        if (step := prior.sample_step()) > 1:  # most of the way can be made on a few rows
            few = Logistic(scaling, n_classes, penalty.precisions(scaling) / step)
            if self.penalty:
                rough = self._train(batch.sample(step), statistics, few, _ROUGHLY, warm)
            else:
                rough, penalty = self._search(batch.sample(step), statistics, few, warm)
            prior.continue_from(few, rough.weights)
            warm = rough.statistics
        elif not self.penalty:
            # The fit starts afresh, so that it is the one that this C would have given.
            searching = Logistic(scaling, n_classes, penalty.precisions(scaling))
            _, penalty = self._search(batch, statistics, searching, warm)
        prior.penalise(penalty.precisions(scaling))
        fit = self._train(batch, statistics, prior, self.stopping, warm)
        return JointFit(replace(fit, weights=scaling.raw(fit.weights)), penalty, scaling)

    def refit(self, whole: JointFit, batch: Batch, statistics: Statistics) -> Floats:
        """Return rough raw weights for a part of the rows. They owe nothing to the whole's."""
        scaling = whole.scaling
        prior = Logistic(scaling, len(statistics.classes), whole.penalty.precisions(scaling))
        return scaling.raw(
            self._train(batch, statistics, prior, _NEARLY, whole.fit.statistics).weights
        )

    def _train(
        self,
        batch: Batch,
        statistics: Statistics,
        prior: Logistic,
        stopping: Stopping,
        warm: Statistics | None,
    ) -> Fit:
        fit = partial(train, batch, statistics, self.annotators, prior)
        if prior.forms_hessian or not stopping.accelerate:
            return fit(stopping, warm)
        # L-BFGS is an acceleration already, and Anderson's on top of it only wastes passes.
        if stopping.n_iter <= _UNAIDED:
            return fit(replace(stopping, accelerate=False), warm)
        first = fit(Stopping(_UNAIDED, stopping.tol, False, rough=True), warm)
        if first.convergence.converged:
            return first
        prior.first = first.weights
        return fit(replace(stopping, n_iter=stopping.n_iter - _UNAIDED), first.statistics)

    def _search(
        self, batch: Batch, statistics: Statistics, prior: Logistic, warm: Statistics | None
    ) -> tuple[Fit, Penalty]:
        """Return the penalty with the most evidence, and a rough fit near it."""
        scaling, stopping = prior.scaling, replace(_NEARLY, accelerate=prior.forms_hessian)
        search = Search(scaling.n_varying)
        prior.penalise(Penalty(search.C, True).precisions(scaling))
        fit = self._train(batch, statistics, prior, stopping, warm)
        batch, annotators = align(batch, statistics)[0], self.annotators(fit.statistics)
        at = Iterate(fit.statistics.by_cause, fit.statistics.totals, fit.weights)

        def bend(slopes: Floats) -> Floats:
            return prior.bend(batch, fit.weights, np.vstack([slopes, 0 * slopes[0]]))[:-1]

        # H's shape changes little along the way, so it is measured once, and then only its size.
        spectrum, size = Spectrum.of(bend, at.weights[:-1].shape, search.C), prior.curvature
        for _ in range(_TRIALS):
            # Unsure labels carry only a share of H as information. Votes then bend the likelihood
            # that much less, and soft labels scatter that much less about the regression.
            share = max(1 - prior.doubt / prior.curvature, _LEAST_INFORMATION)
            bending, scatter = (1.0, share) if scaling.soft else (share, 1.0)
            determined = spectrum.determined(search.C * bending * prior.curvature / size)
            search.observe(at.weights[:-1] / np.sqrt(scatter), determined)
            if search.settled:
                break
            prior.penalise(Penalty(search.C, True).precisions(scaling))
            at = run_em(batch, annotators, prior, None, at, stopping).best.following
        counted = replace(fit.statistics, by_cause=at.by_cause, totals=at.totals)
        return replace(fit, statistics=counted, weights=at.weights), Penalty(search.C, True)


def doubting(batch: Batch, statistics: Statistics, annotators: MakeAnnotators) -> Statistics:
    """Return workers who sometimes err. From vote shares, EM would find lone ones perfect."""
    counts, totals = batch.shares
    counts = (1 - _DOUBT) * counts + _DOUBT * np.outer(counts.sum(1), totals / totals.sum())
    statistics = statistics.on(batch.cells, np.empty(0, np.int32))
    return replace(statistics, by_cause=annotators(statistics).start(counts), totals=totals)
