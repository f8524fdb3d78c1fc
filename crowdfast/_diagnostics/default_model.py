"""The default model's view of any fit's votes.

Other models take shared errors for skill, so their probabilities are often far too high. Whatever
says how many labels are right therefore asks the default model, which is fitted on first use.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._components.consensus import dependence
from crowdfast._components.consensus.stages import Job, Known
from crowdfast._components.sampling import thinned
from crowdfast._diagnostics.standings import Calibrated, standings
from crowdfast._engine.driver import Stopping
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics

UNCHECKED = "no vote can be checked against another, so accuracy is unknown"
AT_CHANCE = "agreement is at chance, so the votes say nothing of the true classes"

_PROBE = 200_000  # votes that show whether workers agree


def calibrated(result: FitResult) -> Calibrated | None:
    """Return the parameters of the default model, or None if this is another."""
    return result.parameters if isinstance(result.parameters, Calibrated) else None


def judges_itself(result: FitResult) -> bool:
    """Return whether this is the default model of its kind of answer."""
    return isinstance(result.parameters, Calibrated) or result.parameters.raters is not None


def default_fit(result: FitResult) -> FitResult:
    """Return the default model's fit to a result's last batch.

    A model that was chosen for its sparse passes over very many classes stands for itself.
    """
    if judges_itself(result) or result.second_opinion or result.statistics.cells.collapsed:
        return result.judge
    return result.once(_fit_default) if measurable(result) else result


def measurable(result: FitResult) -> bool:
    """Return whether any vote could be checked, against another or against gold."""
    seen, earlier = result.observations, result.earlier.record
    if seen and seen.store.outline.overlap:
        return True
    if seen and result.posterior and result.posterior.in_memory and not result.featured:
        # Anonymous workers share one name, so only the number of votes shows their overlap.
        several = result.local.votes.anonymous and result.local.votes.votes_per_task.max() > 1
        return bool(several or seen.gold is not None or (earlier and earlier.n_checked.any()))
    return bool(standings(result).worth.any())


def at_chance(result: FitResult) -> bool:
    """Return whether workers agree no more than if they had not seen the tasks. It fits nothing."""
    if default := calibrated(result):
        return default.checks.at_chance
    return result.once(_at_chance)


def why_unknown(result: FitResult) -> str | None:
    """Return why votes alone say nothing of the labels' accuracy, if that is so."""
    if not measurable(result):
        return UNCHECKED
    return AT_CHANCE if at_chance(result) or at_chance(default_fit(result)) else None


def rivals(result: FitResult) -> list[pd.Index]:
    """Return two groups of workers, if either could be the one that shares its errors."""
    default = default_fit(result)
    parameters = calibrated(default)
    return [default.workers[[*side]] for side in parameters.rivals] if parameters else []


def _fit_default(result: FitResult) -> FitResult:
    assert result.observations
    return _fit(result.observations)


def _fit(seen: Observations) -> FitResult:
    empty, nothing = Statistics.empty(seen.workers, seen.domain), Known.nothing(len(seen.workers))
    fit = Job(seen.batch(), empty, nothing, Stopping(tol=1e-6)).fit()
    return FitResult.of("Consensus", {}, fit, seen, refit=_fit)


def _at_chance(result: FitResult) -> bool:
    seen = result.observations
    if not seen or result.featured or result.statistics.cells.collapsed:
        return False
    if not (result.posterior and result.posterior.in_memory):
        return False
    batch = seen.batch()
    if np.bincount(batch.cells.worker).max() == 1:  # rules never agree, however good they are
        return False
    probe, votes = thinned(batch.tasks, _PROBE / batch.n_votes), batch.shares[0].sum(axis=1)
    kappas = dependence.agreement(probe, batch.cells, votes)
    return dependence.Checks(dependence.Products(), *kappas).at_chance
