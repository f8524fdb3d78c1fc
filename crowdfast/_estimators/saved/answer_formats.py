"""Version 2 of a saved `Ordinal`, `Ratings` and `MultiLabel`. The names are the file format."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crowdfast._components.kept_gold import GoldSample
from crowdfast._components.multilabel.option_odds import Calibration
from crowdfast._components.multilabel.task_options import Ticker
from crowdfast._components.multilabel.tick_rates import Factors, TickRates
from crowdfast._components.ordinal.levels import OrdinalParameters, Readings
from crowdfast._components.ordinal.near_misses import N_FEATURES, NearMisses
from crowdfast._components.ratings.gold_curve import GoldCurve
from crowdfast._components.ratings.raters import Raters
from crowdfast._components.ratings.scorer import Scorer
from crowdfast._engine.answer_result import AnswerResult
from crowdfast._estimators.saved.fields import Array, Field, Optional, Record, Scalar, Sizes
from crowdfast._estimators.saved.version_2 import (
    BY_WORKER,
    CONVERGENCE,
    DOMAIN,
    FINGERPRINTS,
    FLAG,
    NUMBER,
    WORKERS,
    fit_of,
    parameters_of,
)

_TINY = math.ulp(0)


class _Gold(Record):
    """Gold tasks with this many columns of truth, whose offsets the kernels will trust."""

    def __init__(self, answer: Array, n_columns: str | int) -> None:
        super().__init__(
            GoldSample,
            offsets=Array("gold_ends", low=0, dtype=np.int64),
            worker=Array("gold_votes", low=0, below="workers"),
            answer=answer,
            truth=Array("gold_tasks", n_columns),
        )

    def read(self, stored: Any, sizes: Sizes) -> Any:
        gold = super().read(stored, sizes)
        ends = len(gold.offsets), gold.offsets[0], gold.offsets[-1]
        if ends != (len(gold.truth) + 1, 0, len(gold.worker)) or np.diff(gold.offsets).min() < 1:
            raise ValueError("its gold tasks do not match their votes")
        return gold


class _End(Field):
    """An end of a scale, which may be infinite."""

    def write(self, value: float) -> str:
        return repr(float(value))

    def read(self, stored: Any, sizes: Sizes) -> float:
        return float(stored)


_SCORER = Record(
    Scorer,
    raters=Record(
        Raters,
        bias=Array("workers"),
        slope=Array("workers"),
        noise=Array("workers", low=_TINY),
        n_votes=BY_WORKER,
        seen_mean=Array("workers"),
        seen_variance=BY_WORKER,
        centre=NUMBER,
        dof=NUMBER,
        usual_noise=NUMBER,
        bias_variance=NUMBER,
        score_mean=NUMBER,
        score_variance=NUMBER,
        measured=FLAG,
    ),
    curve=Optional(
        Record(
            GoldCurve,
            curve=Array(3),
            covariance=Array(3, 3),
            weights=Array("workers"),
            error=NUMBER,
            usual_variance=NUMBER,
            n_gold=Scalar(int),
        )
    ),
    gold=Optional(_Gold(Array("gold_votes"), 1)),
    low=_End(),
    high=_End(),
)
_READINGS = Record(
    Readings,
    positions=Array("classes"),
    scorer=_SCORER,
    shared_error=NUMBER,
    together=NUMBER,
    shaping=NUMBER,
    near_misses=Optional(
        Record(
            NearMisses,
            workers=Array("workers", N_FEATURES),
            crowd=Array(N_FEATURES),
            prior=Array("classes", "qualities", low=_TINY),
        )
    ),
    trust=NUMBER,
    dependence=NUMBER,
    lead=NUMBER,
    n_compared=NUMBER,
)


def _factors(low: float) -> Record:
    def make(**arrays: Any) -> Factors:
        if arrays["pair"].shape[1] not in (0, len(arrays["option"])):
            raise ValueError("its pairs do not match its options")
        return Factors(**arrays)

    return Record(
        make,
        crowd=Array(2, low=low),
        worker=Array("workers", 2, low=low),
        option=Array("classes", 2, low=low),
        pair=Array("workers", "paired", 2, low=low),
        prevalence=Array("classes", low=low),
    )


_TICKER = Record(
    Ticker,
    domain=DOMAIN,
    rates=Record(TickRates, factors=_factors(_TINY), evidence=_factors(0)),
    calibration=Record(
        Calibration,
        temper=NUMBER,
        share=NUMBER,
        offsets=Array("classes"),
        unticked_offsets=Array("classes"),
        weights=Array("workers"),
    ),
    n_answers=BY_WORKER,
    n_ticks=BY_WORKER,
    measured=FLAG,
    gold=Optional(_Gold(Array("gold_votes", low=-1, below="classes"), "classes")),
)


def _result_of(model: Field) -> Record:
    def make(fingerprints: Any, **others: Any) -> AnswerResult[Any, Any]:
        return AnswerResult(earlier=fingerprints, **others)

    return Record(
        make,
        name=Scalar(str),
        settings=Field(),
        workers=WORKERS,
        model=model,
        n_tasks=Scalar(int),
        convergence=CONVERGENCE,
        fingerprints=FINGERPRINTS,
    )


ORDINAL_FIT = fit_of(parameters_of(OrdinalParameters, readings=_READINGS))
RATINGS_FIT = _result_of(_SCORER)
MULTILABEL_FIT = _result_of(_TICKER)
