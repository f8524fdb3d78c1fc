"""Version 2 of a saved `Consensus`, and its parameters from a version 1 file."""

from typing import Any

import numpy as np

from crowdfast._components.consensus.assignment import Assignment
from crowdfast._components.consensus.blend import Blend, Terms
from crowdfast._components.consensus.correction import Correction
from crowdfast._components.consensus.dependence import GAIN, Checks, Products
from crowdfast._components.consensus.entries import EntryBlend
from crowdfast._components.consensus.fairness import GoldCheck
from crowdfast._components.consensus.fitting import Crowd
from crowdfast._components.consensus.many_classes import CopyingCoins, ManyClassParameters
from crowdfast._components.consensus.merging import Sources
from crowdfast._components.consensus.parameters import ConsensusParameters, uncorrected
from crowdfast._components.consensus.pooling import PooledParameters, Profiles
from crowdfast._components.consensus.rules import Rules
from crowdfast._components.consensus.voting import weigh
from crowdfast._components.copying import FreeCopying, FreeCopyingParameters
from crowdfast._engine.model import AnnotatorParameters, Parameters, class_shares
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.saved.fields import (
    Array,
    CellList,
    OneOf,
    Optional,
    Record,
    Scalar,
    Several,
)
from crowdfast._estimators.saved.trust_format import TRUST
from crowdfast._estimators.saved.version_2 import (
    BY_CELL,
    BY_CLASS,
    BY_LABEL,
    BY_WORKER,
    CONFUSIONS,
    FLAG,
    NUMBER,
    fit_of,
    parameters_of,
)

_TYPICAL_DISPUTES = 0.06  # version 1 did not count them; this is the public sets' mean

_RULES = Array("workers", low=-1, below="classes")
_PROFILES = Record(Profiles, crowd=BY_LABEL, odds=BY_WORKER, rules=_RULES, strength=NUMBER)
_POOLED = Record(
    PooledParameters, cells=CellList(), counts=BY_CELL, profiles=_PROFILES, smoothing=NUMBER
)
_COPYING = Record(FreeCopyingParameters, cells=CellList(), alone=CONFUSIONS, rates=BY_WORKER)
_TERMS = Record(
    Terms,
    shifts=Array(2),
    offsets=Array("classes"),
    relabel=Array("relabelled", "relabelled"),
    bonuses=Array("workers"),
)
_PRODUCTS = Record(Products, **dict.fromkeys(Products._fields, NUMBER))

CONSENSUS_PARAMETERS = parameters_of(
    ConsensusParameters,
    OneOf(pooled=_POOLED, free_copying=_COPYING),
    say=Array("workers", low=1),
    merges=FLAG,
    voices=Optional(_POOLED),
    assignment=Record(
        Assignment,
        rules=_RULES,
        firing=Array("rules", "classes", low=0),
        queues=Optional(Array("workers", "classes")),
    ),
    model_prevalence=BY_CLASS,
    weights=BY_WORKER,
    panel=FLAG,
    blend=Record(
        Blend,
        correlation=NUMBER,
        doubt=NUMBER,
        model_weight=NUMBER,
        vote_weight=NUMBER,
        sure_weight=NUMBER,
        floor=BY_CLASS,
        pseudo_votes=BY_CLASS,
        offsets=Array("classes"),
        crowding=NUMBER,
        overrule=NUMBER,
    ),
    correction=Optional(Record(Correction, terms=_TERMS, information=_TERMS)),
    unvoted=BY_CLASS,
    checks=Record(
        Checks,
        errors=_PRODUCTS,
        beyond_crowd=_PRODUCTS,
        beyond_own=_PRODUCTS,
        n_tasks=NUMBER,
        disputes=NUMBER,
        explained=NUMBER,
    ),
    gold=Record(GoldCheck, n_fair=Scalar(int), problem=Scalar(str)),
    rivals=Several(Several(Scalar(int))),
    rivalry=NUMBER,
    trust=Optional(TRUST),
)
_MANY_CLASSES = parameters_of(
    ManyClassParameters,
    Record(CopyingCoins, skill=BY_WORKER, smoothing=NUMBER, rates=BY_WORKER),
    **{
        name: CONSENSUS_PARAMETERS.fields[name]
        for name in ("say", "merges", "checks", "gold", "rivals")
    },
    by_worker=Array("workers and a stranger", 2),
    blend=Record(
        EntryBlend,
        correlation=NUMBER,
        doubt=NUMBER,
        model_weight=NUMBER,
        vote_weight=NUMBER,
        sure_weight=NUMBER,
        floor=NUMBER,
        pseudo_votes=NUMBER,
        coincidence=NUMBER,
        favour=Array("classes"),
        base=BY_CLASS,
        shifts=Array(3),
        information=Array(3, 3),
    ),
)
CONSENSUS_FIT = fit_of(OneOf(confusions=CONSENSUS_PARAMETERS, many_classes=_MANY_CLASSES))


def migrate(statistics: Statistics, old: dict[str, Any]) -> Parameters:
    """Return the parameters for a version 1 file's counts. `old` has its other values."""
    overall, n_tasks = old["overall"], float(statistics.totals.sum())
    sources = Sources.of(statistics.leaders, np.ones(len(statistics.workers)))
    merged = sources.merger(statistics.cells).statistics(statistics)
    cells, counts = merged.cells, merged.counts

    given = counts.sum(axis=1) > 1e-6
    labels = np.full(cells.n_workers, -1, np.int32)
    labels[cells.worker[given]] = cells.label[given]
    labels[(old["by_worker"]["rule"] != 1) | (cells.by_worker(given * 1.0) != 1)] = -1
    rules = Rules(labels, bool(overall["panel"]) and labels.max() >= 0)
    pooled = PooledParameters(cells, counts, Profiles.estimate(cells, counts, labels))
    assignment = Assignment(labels, rules.firing(cells, counts, merged.totals, 0), None)
    weights = weigh(cells, counts, labels, n_tasks)
    fits = Crowd(pooled, assignment, class_shares(merged.totals), weights)

    # The old correlation includes what gold showed of it.
    correlation = max(0, overall["correlation"] ** 0.5 + overall["gold_shift"]) ** 2
    left, largest = np.arctanh(min(correlation, 0.99)) / GAIN, overall["most"]
    crowding = largest * overall["crowding"] / max(1, overall["pairs"])
    errors = Products(float(left * largest), overall["noise"], largest, crowding)
    checks = Checks(errors, n_tasks=n_tasks, disputes=_TYPICAL_DISPUTES * n_tasks)
    annotators: AnnotatorParameters = pooled
    if statistics.leaders.max() >= 0:
        annotators = FreeCopying(statistics).m_step(statistics.by_cause)
    return uncorrected(statistics, annotators, sources, fits, rules, checks, 0.0, GoldCheck())
