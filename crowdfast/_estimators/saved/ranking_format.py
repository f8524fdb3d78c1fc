"""Version 2 of a saved ranking. The names here are the file format.

It holds the scores, the judges and the covariance, and none of the comparisons.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from crowdfast._components.ranking.estimate import Estimate, Judges, Trait
from crowdfast._diagnostics.ranking.covariance import Covariance
from crowdfast._diagnostics.ranking.ranking_result import RankingResult
from crowdfast._diagnostics.ranking.uncertainty import Uncertainty
from crowdfast._estimators.saved.fields import Array, Field, Ids, Optional, Record, Scalar, Several
from crowdfast._estimators.saved.version_2 import BY_WORKER, FLAG, NUMBER, WORKERS

_TRAIT = Record(Trait, mean=Array("workers"), variance=BY_WORKER, centre=NUMBER, spread=NUMBER)
_JUDGES = Record(
    Judges,
    ids=WORKERS,
    record=Array("workers", 3, low=0, dtype=np.int64),
    skill=_TRAIT,
    side=_TRAIT,
    tie=Optional(_TRAIT),
)
_ESTIMATE = Record(
    Estimate,
    items=Ids("item", "items"),
    groups=Array("items", low=0, below="items"),
    scores=Array("items"),
    history=Array("passes"),
    converged=FLAG,
    judges=Optional(_JUDGES),
)
_UNCERTAINTY = Record(
    Uncertainty,
    record=Array("items", 3, low=0, dtype=np.int64),
    covariance=Record(Covariance, own=Array("items", low=0), factor=Array("items", "factors")),
    degrees=Array("items", low=1),
    unit_variance=NUMBER,
    upside_down=NUMBER,
    side_share=NUMBER,
)


def _result(uncertainty: Uncertainty, **others: Any) -> RankingResult:
    return RankingResult(evidence=uncertainty, **others)


RANKING = Record(
    _result,
    name=Scalar(str),
    settings=Field(),
    estimate=_ESTIMATE,
    notes=Several(Scalar(str)),
    uncertainty=_UNCERTAINTY,
)
