"""Let gold choose how the two readings of a scale are blended."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crowdfast._components.ordinal.levels import Readings
from crowdfast._components.ordinal.near_misses import NearMisses
from crowdfast._components.ratings.gold_curve import MEASURING_GOLD, fit_curve
from crowdfast._data.cells import Cells
from crowdfast._engine.rows import Rows

_FOLDS, _MOST_FOLDED = 5, 1000  # with more gold than that, a curve fits its own no better
#: The log-likelihood that gold must gain to overturn the votes' trust wholly, and their shaping.
_TRUST_COST, _SHAPING_COST = 10.0, 1.0
_TRUSTS = np.linspace(0, 1, 21)


def after_gold(readings: Readings, misses: NearMisses) -> Readings:
    """Return the blend that best predicts gold that its curve has not seen."""
    scorer, positions = readings.scorer, readings.positions
    if (gold := scorer.gold) is None or len(gold.truth) < MEASURING_GOLD:
        return readings
    n_workers, tasks = len(scorer.raters.bias), np.arange(len(gold.truth), dtype=np.int32)
    label, truth = (np.abs(x - positions).argmin(1) for x in (gold.answer[:, None], gold.truth))
    unheard = np.full_like(gold.worker, -1)
    cells, codes = Cells.distinct(
        n_workers, len(positions), gold.worker, unheard, label.astype(np.int32)
    )
    by_cell, rows = Rows(gold.offsets, codes, len(cells)), gold.rows(n_workers)
    second = misses.infer(by_cell, misses.tables(cells, positions))[0][tasks, truth]

    shapings, first = (readings.shaping, 0.0), np.empty((2, len(tasks)))
    n_folds = _FOLDS if len(tasks) <= _MOST_FOLDED else 1
    for fold in range(n_folds):
        held, others = tasks[tasks % n_folds == fold], tasks[tasks % n_folds != fold]
        own = scorer
        if len(others):
            curve = fit_curve(rows.take(others), gold.truth[others, 0], scorer.raters)
            own = replace(scorer, curve=replace(curve, n_gold=scorer.n_gold))
        for at, shaping in enumerate(shapings):
            probas = replace(readings, scorer=own, shaping=shaping).on_continuum(rows.take(held))
            first[at, held] = probas[np.arange(len(held)), truth[held]]

    trust = _TRUSTS[:, None, None]
    fits = np.log((1 - trust) * first + trust * second + 1e-12).sum(axis=2)
    fits -= _TRUST_COST * np.abs(_TRUSTS - readings.trust)[:, None] + [0, _SHAPING_COST]
    best, at = divmod(int(fits.argmax()), len(shapings))
    return replace(readings, trust=float(_TRUSTS[best]), shaping=shapings[at])
