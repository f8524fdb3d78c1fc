"""Version 2 of a saved fit to single-choice votes. The names here are the file format.

It holds the parameters that prediction needs, so no constant in the code can change what a saved
model predicts, and the statistics that further batches add to. A change to anything here needs a
new version, with a migration.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from crowdfast._components.abilities import LEVELS, AbilityParameters, GladParameters
from crowdfast._components.coins import CoinParameters
from crowdfast._components.confusions import ConfusionParameters
from crowdfast._components.copying import FreeCopyingParameters, TiedCopyingParameters
from crowdfast._components.elected import ElectedParameters
from crowdfast._components.guessers import GuesserParameters
from crowdfast._components.shares import ShareParameters
from crowdfast._data.domain import Domain
from crowdfast._engine.em import Convergence
from crowdfast._engine.model import Parameters
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.result import FitResult, History
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.saved.fields import (
    Array,
    CellList,
    Field,
    Ids,
    OneOf,
    Optional,
    Record,
    Scalar,
    Several,
)

NUMBER, FLAG = Scalar(float), Scalar(bool)
WORKERS = Ids("worker", "workers")
BY_WORKER = Array("workers", low=0)
BY_CLASS = Array("classes", low=0)
BY_CELL = Array("cells", "width", low=0)
BY_LABEL = Array("classes", "width", low=0)
LEADERS = Array("workers", low=-1, below="workers")

DOMAIN = Record(Domain, labels=Ids("label", "classes"), kind=Scalar(str), ordered=FLAG, loose=FLAG)
STATISTICS = Record(
    Statistics,
    workers=WORKERS,
    domain=DOMAIN,
    cells=CellList(),
    by_cause=Array("causes", "cells", "width", low=0),
    totals=BY_CLASS,
    pooled=BY_LABEL,
    leaders=LEADERS,
)
CONVERGENCE = Record(Convergence, log_likelihood=NUMBER, history=Several(NUMBER), converged=FLAG)
FINGERPRINTS = Several(Array("hashes", dtype=np.uint64))
RECORD = Record(
    WorkerRecord,
    workers=WORKERS,
    domain=DOMAIN,
    cells=CellList(),
    counts=BY_CELL,
    totals=BY_CLASS,
    doubt=Array("workers"),
    n_checked=BY_WORKER,
    n_gold=BY_WORKER,
    n_gold_right=Array("workers", low=0, gaps=True),
)
HISTORY = Record(History, record=Optional(RECORD), fingerprints=FINGERPRINTS)

CONFUSIONS = Record(
    ConfusionParameters,
    cells=CellList(),
    counts=Array("cells", "classes", low=0),
    pseudo_counts=Array("classes", "classes", low=0),
    smoothing=NUMBER,
)
ANNOTATORS = OneOf(
    confusions=CONFUSIONS,
    elected=Record(
        ElectedParameters,
        cells=CellList(),
        right=Array("cells", low=0),
        keys=Array("keys", low=0, dtype=np.int64),
        mistakes=Array("keys", low=0),
    ),
    coins=Record(CoinParameters, skill=BY_WORKER, smoothing=NUMBER),
    guessers=Record(
        GuesserParameters,
        competence=BY_WORKER,
        cells=CellList(),
        guesses=Array("cells", low=0),
        smoothing=NUMBER,
    ),
    free_copying=Record(FreeCopyingParameters, cells=CellList(), alone=CONFUSIONS, rates=BY_WORKER),
    tied_copying=Record(
        TiedCopyingParameters,
        cells=CellList(),
        alone=CONFUSIONS,
        leaders=LEADERS,
        choices=Array("cells", 2, low=0),
    ),
)
ABILITIES = Record(
    AbilityParameters,
    ability=Array("workers"),
    typical=NUMBER,
    spread=NUMBER,
    level_counts=Array("workers", 2 * len(LEVELS)),
    smoothing=NUMBER,
)


def parameters_of(kind: type[Parameters], annotators: Field = ANNOTATORS, **own: Field) -> Record:
    """Return the record of some parameters: those that all have, and their own."""
    shared = {"prevalence": BY_CLASS, "leaders": LEADERS, "crowd": BY_LABEL}
    return Record(kind, **shared, annotators=annotators, **own)


def fit_of(parameters: Field) -> Record:
    """Return the record of a whole fit with these parameters."""

    def make(history: History, **others: Any) -> FitResult:
        return FitResult(earlier=history, **others)

    return Record(
        make,
        name=Scalar(str),
        settings=Field(),
        statistics=STATISTICS,
        parameters=parameters,
        convergence=CONVERGENCE,
        history=HISTORY,
    )


TABLE_FIT = fit_of(parameters_of(Parameters))
SHARES_FIT = fit_of(parameters_of(ShareParameters))
GLAD_FIT = fit_of(parameters_of(GladParameters, ABILITIES))
