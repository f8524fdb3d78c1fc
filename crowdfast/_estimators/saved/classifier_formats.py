"""Version 2 of a saved classifier: a fit as in `version_2`, with weights among its parameters."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from crowdfast._components.linear_weights import DiscriminantParameters, LinearParameters
from crowdfast._components.supervisors.sources import Beta, Flip, LogisticNormal
from crowdfast._engine.result import FitResult
from crowdfast._estimators.classifier_result import ClassifierResult, Labeller
from crowdfast._estimators.saved.consensus_format import CONSENSUS_FIT
from crowdfast._estimators.saved.fields import Array, Field, OneOf, Optional, Record, Sizes
from crowdfast._estimators.saved.version_2 import FLAG, NUMBER, fit_of, parameters_of

_WEIGHTS = {
    "coef": Array("outputs", "features"),
    "intercept": Array("outputs"),
    "feature_names": Field(),
    "chosen": Optional(NUMBER),
}
SUPERVISOR = OneOf(
    Beta=Record(Beta, m=NUMBER, n=NUMBER),
    Flip=Record(Flip, rate=NUMBER),
    LogisticNormal=Record(LogisticNormal, shift=NUMBER, sigma=NUMBER),
)


_LINEAR = parameters_of(LinearParameters, **_WEIGHTS)
_LABELLERS = {"consensus": CONSENSUS_FIT, "recalibration": fit_of(_LINEAR)}


class _Classifier(Field):
    """A fit, and any that labels rows from its predictions and their votes."""

    def __init__(self, parameters: Record) -> None:
        self._fit = fit_of(parameters)

    def write(self, value: FitResult) -> Any:
        stored = self._fit.write(value) | {"labeller": None, "ruled": False}
        if isinstance(value, ClassifierResult) and value.labeller:
            own = isinstance(value.judge.parameters, LinearParameters)
            kind = "recalibration" if own else "consensus"
            stored |= {
                "labeller": {kind: _LABELLERS[kind].write(value.judge)},
                "ruled": value.ruled,
            }
        return stored

    def read(self, stored: Any, sizes: Sizes) -> ClassifierResult:
        fit, judge = self._fit.read(stored, sizes), None
        for kind, inner in (stored["labeller"] or {}).items():
            judge = _LABELLERS[kind].read(inner, {"features": sizes["outputs"]})
        if judge and not judge.classes.equals(fit.classes):
            raise ValueError("its two models have different classes")
        shared = {field.name: getattr(fit, field.name) for field in fields(fit) if field.init}
        shared["featured"] = True
        return ClassifierResult(
            **shared, labeller=judge and Labeller(judge), ruled=bool(judge and stored["ruled"])
        )


LINEAR_FIT = _Classifier(_LINEAR)
DISCRIMINANT_FIT = _Classifier(
    parameters_of(
        DiscriminantParameters,
        **_WEIGHTS,
        share=NUMBER,
        delta=NUMBER,
        anchored=FLAG,
        supervisor=Optional(SUPERVISOR),
    )
)
