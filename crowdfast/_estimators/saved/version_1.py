"""Read the files of release 0.1.0, which held counts but no parameters.

Today's M-steps estimate the parameters from those counts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfast._components.abilities import Abilities, AbilityParameters, GladParameters
from crowdfast._components.coins import Coins
from crowdfast._components.copying import copying_model
from crowdfast._components.guessers import Guessers
from crowdfast._components.linear_weights import DiscriminantParameters, LinearParameters
from crowdfast._components.shares import ShareParameters
from crowdfast._engine.em import Convergence
from crowdfast._engine.model import AnnotatorModel, Parameters
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.result import FitResult, History
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.saved import consensus_format
from crowdfast._estimators.saved.classifier_formats import SUPERVISOR
from crowdfast._estimators.saved.version_2 import STATISTICS


@dataclass(frozen=True)
class _File:
    """A file's contents, and the counts among them."""

    contents: dict[str, Any]
    statistics: Statistics

    def estimated(self, kind: Callable[..., AnnotatorModel[Any]], **options: Any) -> Parameters:
        model = kind(self.statistics, self.contents["settings"]["smoothing"], **options)
        return Parameters.of(model.m_step(self.statistics.by_cause), self.statistics)


def migrate(contents: dict[str, Any]) -> FitResult:
    """Return the fit in a version 1 file. It has yet to be checked, by writing and reading it."""
    name, statistics = contents["model"], _statistics(contents["learned"])
    parameters = _PARAMETERS[name](_File(contents, statistics))
    history = History(contents["record"] and _record(contents["record"]))
    course = contents["log_likelihood"], tuple(contents["history"]), contents["converged"]
    return FitResult(
        name, contents["settings"], statistics, parameters, Convergence(*course), history
    )


def _statistics(old: dict[str, Any]) -> Statistics:
    domain = {"kind": "nominal", "ordered": False, "loose": old["loose_labels"]}
    renamed = {
        "domain": domain | {"labels": old["classes"]},
        "cells": {part: old[f"cell_{part}"] for part in ("worker", "heard", "label")}
        | {"collapsed": False},
        "by_cause": old["tally"],
    }
    return STATISTICS.read(old | renamed, {})


def _record(old: dict[str, Any]) -> WorkerRecord:
    own, checks = _statistics(old), np.nan_to_num(old["by_worker"]["checks"]).T
    # The votes that matched gold were not counted.
    checks = np.vstack([checks, np.where(checks[2] > 0, np.nan, 0)])
    return WorkerRecord(own.workers, own.domain, own.cells, own.counts, own.totals, *checks)


def _confusions(file: _File) -> Parameters:
    tied = file.contents["settings"].get("copy_rate") == "leader"
    return file.estimated(copying_model, tied=tied)


def _glad(file: _File) -> Parameters:
    old, typical = file.contents["learned"], Abilities(file.statistics).typical
    ability, levels = old["by_worker"]["ability"], old["by_worker"]["levels"]
    annotators = AbilityParameters(ability, typical, old["overall"]["spread"], levels)
    return GladParameters.with_equal_classes(annotators, file.statistics)


def _linear(file: _File) -> Parameters:
    old, names = file.contents, file.contents.get("feature_names_in_")
    return LinearParameters(
        **vars(_confusions(file)),
        coef=old["coef_"],
        intercept=old["intercept_"],
        feature_names=None if names is None else [*names],
    )


def _discriminant(file: _File) -> Parameters:
    old = file.contents
    return DiscriminantParameters(
        **vars(_linear(file)),
        share=old["prevalence"],
        delta=old["delta"],
        anchored=old["anchored"],
        supervisor=old["supervisor"] and SUPERVISOR.read(dict([old["supervisor"]]), {}),
    )


_PARAMETERS: dict[str, Callable[[_File], Parameters]] = {
    "Consensus": lambda file: consensus_format.migrate(file.statistics, file.contents["learned"]),
    "Cooperative": _confusions,
    "CooperativeClassifier": _linear,
    "DawidSkene": _confusions,
    "GLAD": _glad,
    "MACE": lambda file: file.estimated(Guessers),
    "MajorityVote": lambda file: ShareParameters.counted(file.statistics),
    "OneCoinDawidSkene": lambda file: file.estimated(Coins),
    "RaykarClassifier": _linear,
    "StochasticLDA": _discriminant,
}
