"""A batch's gold: which of it may calibrate the model, and the calibration itself."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from crowdfast._components.consensus.blend import Blend
from crowdfast._components.consensus.correction import FOLDS, Correction
from crowdfast._components.consensus.fairness import GoldCheck, find_problem, right_votes
from crowdfast._components.consensus.fitting import Fitting
from crowdfast._components.consensus.parameters import calibration
from crowdfast._components.sampling import gold_rows
from crowdfast._data.cells import Cells
from crowdfast._engine.batch import Batch
from crowdfast._engine.rows import Rows, hashes
from crowdfast._utils.arrays import Codes, Flags, Floats

_MOST_ENTRIES = 50_000  # tasks × classes that calibrate, which is plenty. The rest still teach EM
_LEAST_TASKS = 500  # that the limit above leaves


@dataclass(frozen=True, eq=False)
class GoldTasks:
    """The tasks that have gold, in order."""

    rows: Rows
    #: Those that may calibrate the model, in an order that the tasks' own does not affect.
    chosen: Codes
    problem: str

    @classmethod
    def of(cls, batch: Batch, probe: Rows, drawn: Flags | None) -> GoldTasks:
        """Gather a batch's gold, and unless it was `drawn`, compare it with all tasks."""
        rows, cells = gold_rows(batch.tasks), batch.cells
        chosen = np.flatnonzero(np.diff(rows.offsets)).astype(np.int32)
        chosen = chosen[np.argsort(hashes(rows)[chosen], kind="stable")]
        chosen = chosen[:: 1 + len(chosen) // max(_LEAST_TASKS, _MOST_ENTRIES // cells.n_classes)]
        voted = probe.take(np.flatnonzero(np.diff(probe.offsets)).astype(np.int32))
        problem = find_problem(rows.take(chosen), voted, cells) if len(chosen) else ""
        if drawn is not None:
            safe = GoldCheck(problem=problem).is_safe
            return cls(rows, chosen if safe else chosen[drawn[chosen]], "")
        return cls(rows, chosen, problem)

    @property
    def fair(self) -> Rows | None:
        """The rows that are a fair sample, if any are."""
        safe = len(self.chosen) and GoldCheck(problem=self.problem).is_safe
        return self.rows.take(self.chosen) if safe else None

    def against_the_crowd(self, cells: Cells) -> bool:
        """Return whether the commonest vote is clearly right less often than a guess would be."""
        if (fair := self.fair) is None:
            return False
        by_chance = len(fair) / cells.n_classes
        return bool(right_votes(fair, cells) < by_chance - 1.5 * np.sqrt(by_chance))

    def calibrate(
        self,
        fitting: Fitting,
        blend: Blend,
        earlier: Correction | None,
        unvoted: Floats,
        lost: bool,
    ) -> tuple[Correction | None, Floats]:
        """Return the correction, and for each gold task probabilities that did not see its gold.

        If the votes alone were `lost` for an answer, gold may move the blend further.
        """
        cells, merged = fitting.cells, fitting.merger.rows(self.rows)
        rows, fair = merged.take(self.chosen), self.fair is not None
        logits = np.empty((len(rows), cells.n_classes))
        inputs, terms = np.empty((*logits.shape, 2)), None if fair or not earlier else earlier.terms
        for fold in range(min(FOLDS, len(rows))):
            own = rows.take(np.arange(fold, len(rows), FOLDS, dtype=np.int32))
            fits, blind = fitting.without(own), replace(own, gold=None)
            tables, evidence = calibration(fits, cells, blend, terms, unvoted), fits.evidence(cells)
            logits[fold::FOLDS] = np.log(tables.posterior(blind, evidence) + 1e-300)
            inputs[fold::FOLDS] = tables.inputs(blind, evidence)

        correction, found = earlier, np.exp(logits)
        if fair:
            correction = earlier or Correction.none(cells.n_workers, cells.n_classes)
            inputs -= inputs.mean(axis=1, keepdims=True)
            trust = 2 if lost else 1 - 0.7 * blend.sure_weight
            correction, found = correction.updated(rows, cells, logits, inputs, trust)
        # The others have no votes, or are a few among thousands.
        terms = correction.terms if correction else None
        tables = calibration(fitting.crowd, cells, blend, terms, unvoted)
        held_out = tables.posterior(replace(merged, gold=None), fitting.crowd.evidence(cells))
        held_out[self.chosen] = found
        return correction, held_out
