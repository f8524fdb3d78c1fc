"""The answers that a question allows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from crowdfast._data.matching import as_index, locate, unite
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError

Kind = Literal["nominal", "ordinal", "numeric", "multilabel"]


@dataclass(frozen=True, eq=False)
class Domain:
    """The kind of answer, its labels, their order, and how spellings match."""

    labels: pd.Index
    kind: Kind = "nominal"
    #: Whether the labels are in an order that the user gave. If not, they are sorted.
    ordered: bool = False
    #: Whether a label matches in any case, spacing or Unicode form.
    loose: bool = False
    #: Whether the user, or the type of the answers, said what kind they are.
    declared: bool = False

    def __post_init__(self) -> None:
        if self.labels.name != "label":
            object.__setattr__(self, "labels", self.labels.rename("label"))

    def __len__(self) -> int:
        return len(self.labels)

    def declared_as(self, kind: Any) -> Domain:
        """Return the domain with its kind stated. Levels of text need an order."""
        if kind != "ordinal" or self.ordered or self.labels.dtype.kind in "biuf":
            return replace(self, kind=kind, declared=True)
        raise InputError(
            f"the levels {self.labels[:12].tolist()} have no order of their own; list them from "
            "lowest to highest in classes="
        )

    def locate(self, values: pd.Index) -> Codes:
        """Return where each value is among the labels, or -1."""
        return locate(values, self.labels, loosely=self.loose)

    def including(self, values: pd.Index) -> Domain:
        """Return the domain with those of the distinct `values` that it lacks."""
        new = values[self.locate(values) < 0]
        if not len(new):
            return self
        labels = as_index([*self.labels, *new]) if self.ordered else unite(self.labels, new)
        return replace(self, labels=labels)
