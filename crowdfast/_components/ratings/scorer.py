"""All that turns ratings into scores: the raters, and what gold showed of their shared errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdfast._components.kept_gold import GoldSample, looks_random
from crowdfast._components.ratings.gold_curve import GoldCurve, fit_curve, fit_offset
from crowdfast._components.ratings.rater_fit import Numbers, fit_raters
from crowdfast._components.ratings.raters import Raters, infer, residuals
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats

_SLICE = 1 << 16  # tasks corrected at a time


@dataclass(frozen=True, eq=False)
class Scorer:
    """A fitted model of numeric answers."""

    raters: Raters
    curve: GoldCurve | None = None
    #: The gold that looked like a fair sample, kept for later batches to add to.
    gold: GoldSample | None = None
    #: The ends of the scale, where it has them.
    low: float = -math.inf
    high: float = math.inf

    @property
    def n_gold(self) -> int:
        """How many gold tasks measured the scores' errors."""
        return self.curve.n_gold if self.curve else 0

    def taken(self, places: Codes) -> Scorer:
        """Return the workers at these places, where -1 is a new one, for scoring only."""
        curve = self.curve and replace(self.curve, weights=np.append(self.curve.weights, 0)[places])
        return replace(self, raters=self.raters.taken(places), curve=curve, gold=None)

    def widened(self, places: Codes) -> Scorer:
        """Like `taken`, where every worker stays, and so the gold can too."""
        return replace(self.taken(places), gold=self.gold and self.gold.among(places))


def fit_scorer(
    numbers: Numbers,
    gold: GoldSample | None,
    stopping: Stopping,
    earlier: Scorer | None,
    drawn: bool = False,
) -> tuple[Scorer, Convergence]:
    """Fit the raters without gold, which thousands of other tasks would outvote, then correct.

    Gold that is known to have been `drawn` at random need not look it.
    """
    raters, convergence = fit_raters(numbers, stopping, earlier.raters if earlier else None)
    fair, curve = (earlier.gold, earlier.curve) if earlier else (None, None)
    if gold and len(gold.truth):
        rows = gold.rows(numbers.n_workers)
        if drawn or looks_random(_looks(rows, raters), _looks(numbers.few, raters)):
            fair = gold.after(fair)
        else:
            curve = fit_offset(rows, gold.truth[:, 0], raters)
    if fair:
        curve = fit_curve(fair.rows(numbers.n_workers), fair.truth[:, 0], raters)
    return Scorer(raters, curve, fair), convergence


def score(rows: Rows, out: Floats, scorer: Scorer) -> float:
    """Write each task's score, in the votes' own units, and the variance of its error."""
    infer(rows, out, scorer.raters)
    if scorer.curve:
        for start in range(0, len(rows), _SLICE):
            at = slice(start, start + _SLICE)
            scorer.curve.correct(rows[at], out[at], scorer.raters)
    out[:, 0] += scorer.raters.centre
    return 0.0


def disagreement(rows: Rows, out: Floats, raters: Raters) -> float:
    """Write what `infer` does, then each task's mean squared residual, in variances of noise."""
    infer(rows, out, raters)
    errors = residuals(rows, raters, out[:, 0])
    errors.data **= 2
    out[:, 2] = errors @ np.ones(errors.shape[1]) / np.maximum(np.diff(rows.offsets), 1)
    return 0.0


def _looks(rows: Rows, raters: Raters) -> Floats:
    """Return what gold might be chosen for: each task's score, and how its raters disagree."""
    disagreement(rows, found := np.empty((len(rows), 3)), raters)
    return found[:, ::2]
