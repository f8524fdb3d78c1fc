"""The parameters of a classifier whose log-odds are linear in the features."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from crowdfast._components.supervisors.sources import Supervisor
from crowdfast._engine.model import Parameters
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class LinearParameters(Parameters):
    """The workers, and the weights. With two classes there is one row of those."""

    coef: Floats
    intercept: Floats
    feature_names: list[str] | None
    #: The `C` or `shrinkage` that the fit chose for itself, if it was asked to.
    chosen: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        n_classes = len(self.prevalence)
        if len(self.coef) != n_classes - (n_classes == 2):
            raise ValueError("its weights do not match its classes")

    @property
    def labels_unvoted(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class DiscriminantParameters(LinearParameters):
    """Two normal classes: the second's share, and their Mahalanobis distance."""

    share: float
    delta: float
    #: Whether the fit had to be held to the direction that the labels give.
    anchored: bool
    #: None for a crowd, which the workers describe.
    supervisor: Supervisor | None


def log_proba(scores: Floats, n_classes: int) -> Floats:
    """Return rows × classes, given rows × outputs. Two classes have one, the second's log-odds."""
    scores = scores.reshape(len(scores), n_classes - (n_classes == 2))
    if n_classes == 2:
        return special.log_expit(np.hstack([-scores, scores]))
    return special.log_softmax(scores, axis=1)
