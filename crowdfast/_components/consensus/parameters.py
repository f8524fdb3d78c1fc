"""All that the default model needs to label tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._components.consensus.assignment import Assignment, Evidence
from crowdfast._components.consensus.blend import Blend, Calibration, Setting, Terms
from crowdfast._components.consensus.correction import Correction
from crowdfast._components.consensus.dependence import Checks
from crowdfast._components.consensus.fairness import GoldCheck
from crowdfast._components.consensus.fitting import Crowd
from crowdfast._components.consensus.merging import Merger, Sources
from crowdfast._components.consensus.pooling import PooledParameters, extended
from crowdfast._components.consensus.rules import Rules
from crowdfast._components.sampling import repeats
from crowdfast._components.trust import Trust
from crowdfast._data.cells import Cells
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import AnnotatorParameters, Parameters, class_shares, crowd_confusion
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

_RARE = 0.15  # of an even share of the tasks
_SLACK, _FEW = (
    1.2,
    10.0,
)  # the factor, and the tasks, by which a rare class may pass the model's own


@dataclass(frozen=True, eq=False)
class ConsensusParameters(Parameters):
    """`annotators` describes each worker, and `prevalence` is the mean calibrated posterior."""

    #: As in `Sources`.
    say: Floats
    merges: bool
    #: How the sources answer, if any has several workers. Otherwise `annotators` says so.
    voices: PooledParameters | None
    #: As in `Crowd`, whose prevalence is the model's own.
    assignment: Assignment
    model_prevalence: Floats
    weights: Floats
    panel: bool
    blend: Blend
    correction: Correction | None
    #: The probabilities of a task that has no votes.
    unvoted: Floats
    checks: Checks
    gold: GoldCheck
    #: As in `Story`.
    rivals: tuple[tuple[int, ...], ...]
    rivalry: float
    #: How far another model's probabilities are trusted, where tasks have those as features.
    trust: Trust | None
    #: For the last batch's gold tasks, in order: probabilities that did not see the task's own
    #: gold. They are not saved.
    held_out: Floats | None = None

    @property
    def sources(self) -> Sources:
        return Sources(self.leaders, self.say, self.merges)

    @property
    def fits(self) -> Crowd:
        pooled = self.voices or self.annotators
        assert isinstance(pooled, PooledParameters)
        return Crowd(pooled, self.assignment, self.model_prevalence, self.weights)

    @property
    def labels_unvoted(self) -> bool:
        return len(self.assignment.firing) > 0 or self.trust is not None

    def infer(self, batch: Batch) -> Any:
        return self._filled(batch)[0]

    def restrained(self, cells: Cells, probe: Rows) -> Blend:
        """Return the blend, with rare classes held down to about the model's prevalence.

        Doubt spreads probability to the other classes, which for a rare one is more than its own.
        `probe` is a sample of the sources' votes, on `cells`.
        """
        blend, fits = self.blend, self.fits
        rare = fits.prevalence * len(fits.prevalence) < _RARE
        if self.panel or not (rare.any() and blend.model_weight):
            return blend
        tables, weights = calibration(fits, cells, blend, None, self.unvoted), repeats(probe)
        posterior = tables.posterior(replace(probe, gold=None), fits.evidence(cells))
        most, factors = _SLACK * fits.prevalence * weights.sum() + _FEW, np.ones(len(rare))
        for _ in range(3):
            totals = factors * ((weights / (posterior @ factors)) @ posterior)
            factors[rare] = np.minimum(1, factors * most / (totals + 1e-9))[rare]
        return replace(blend, offsets=blend.offsets + np.log(factors))

    def with_prevalence(self, batch: Batch) -> tuple[ConsensusParameters, Any]:
        """Return the posterior, with its mean as the prevalence and as an unvoted task's."""
        posterior, (totals, n_blank) = self._filled(batch)
        if self.labels_unvoted:
            return replace(self, prevalence=class_shares(totals)), posterior
        prevalence = class_shares(np.maximum(totals - n_blank * self.unvoted, 0))
        parameters = replace(self, prevalence=prevalence, unvoted=prevalence)
        return parameters, parameters.infer(batch) if n_blank else posterior

    def _filled(self, batch: Batch) -> tuple[Any, tuple[Floats, int]]:
        """Return the posterior, its sums by class, and the tasks with neither votes nor gold."""
        merger, fits = self.sources.merger(batch.cells), self.fits
        terms = self.correction.terms if self.correction else None
        tables = calibration(fits, merger.cells, self.blend, terms, self.unvoted)
        evidence = fits.evidence(merger.cells)
        return batch.tasks.fill(_fill, batch.cells.n_classes, merger, evidence, tables, self.trust)


def uncorrected(
    statistics: Statistics,
    annotators: AnnotatorParameters,
    sources: Sources,
    fits: Crowd,
    rules: Rules,
    checks: Checks,
    rivalry: float,
    gold: GoldCheck,
) -> ConsensusParameters:
    """Return the parameters of some fits, before any gold corrects them."""
    pooled = fits.annotators
    shares = class_shares(pooled.cells.by_label(pooled.counts @ np.ones(len(fits.prevalence))))
    n_sources = int(np.count_nonzero(sources.leaders < 0))
    sizes = n_sources, float(pooled.counts.sum())
    setting = Setting(shares, *sizes, rules.panel, not sources.merges, rivalry, gold.n_fair)
    blend = Blend.of(checks, setting)
    # Rules' silences repeat one another, so all of them together count for half.
    unvoted = fits.prevalence * np.exp((silence := fits.assignment.silence) / 2 - silence.max() / 2)
    return ConsensusParameters(
        annotators,
        fits.prevalence,
        sources.leaders,
        crowd_confusion(statistics.cells.by_label(statistics.counts)),
        say=sources.say,
        merges=sources.merges,
        voices=None if annotators is pooled else pooled,
        assignment=fits.assignment,
        model_prevalence=fits.prevalence,
        weights=fits.weights
        if blend.model_weight or blend.sure_weight
        else np.ones(len(sources.say)),
        panel=rules.panel,
        blend=blend,
        correction=None,
        unvoted=class_shares(unvoted, smoothed=False),
        checks=checks,
        gold=gold,
        rivals=(),
        rivalry=rivalry,
        trust=None,
    )


def calibration(
    fits: Crowd, cells: Cells, blend: Blend, terms: Terms | None, unvoted: Floats
) -> Calibration:
    """Lay out the calibrator for the sources' cells. Half of each vote's weight is fixed."""
    weights = (1 + extended(fits.weights, cells, 1).take(cells.worker)) / 2
    bonuses = extended(terms.bonuses, cells, 0).take(cells.worker) if terms else 0 * weights
    return blend.on(cells.label, weights, bonuses, terms, unvoted)


def _fill(
    rows: Rows,
    out: Floats,
    merger: Merger,
    evidence: Evidence,
    tables: Calibration,
    trust: Trust | None,
) -> tuple[Floats, int]:
    tables.posterior(merger.rows(rows), evidence, out)
    if trust and isinstance(rows.features, np.ndarray):
        out[:] = trust.apply(out, rows.features, np.diff(rows.offsets))
    blank = rows.offsets[1:] == rows.offsets[:-1]
    if rows.gold is not None:
        blank &= rows.gold < 0
    return np.einsum("ik->k", out), int(np.count_nonzero(blank))
