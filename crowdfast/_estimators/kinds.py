"""Choose the kind of answer, and so the model, for votes whose kind nobody stated."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdfast._components.order import shown_kind
from crowdfast._data.domain import Kind
from crowdfast._data.gold import ids_and_answers
from crowdfast._data.other_answers import label_numbers
from crowdfast._engine.store import LocalVotes
from crowdfast._votes import Votes

_STATED = {
    "nominal": "single choices",
    "ordinal": "ordered levels",
    "numeric": "numbers",
    "multilabel": "sets of options",
}
_INFERRED = {
    "nominal": "single choices; if these numbers are a scale, use {option}ordinal or numeric",
    "ordinal": "ordered levels, as workers who differ give neighbouring numbers; if they are "
    "codes for classes, use {option}nominal",
    "numeric": "numbers; if they are codes for classes, use {option}nominal",
}


class Choice(NamedTuple):
    """A kind of answer, and whether it was inferred from numbers that might be either."""

    kind: Kind
    inferred: bool = False

    def wording(self, option: str = "--kind ") -> str:
        """Say which kind was taken and, if there was a choice, how to override it."""
        what = (_INFERRED if self.inferred else _STATED)[self.kind]
        return f"taking the answers as {what.format(option=option)}"


def choose_kind(votes: Votes, gold: Any = None) -> Choice:
    """Return the kind of answer. `gold` is what `votes.gold_with` returned."""
    domain = votes.store.outline.domain
    if domain.declared or domain.kind != "nominal":
        return Choice(domain.kind)
    if domain.labels.dtype.kind == "b" or np.isnan(label_numbers(domain.labels)).any():
        return Choice("nominal")
    kind = shown_kind(votes.store)
    if kind != "numeric" and _between_levels(gold, votes):
        kind = "numeric"
    elif kind == "ordinal" and (np.diff(label_numbers(domain.labels)) <= 0).any():
        kind = "numeric"  # numbers in text, whose classes are not in the scale's order
    return Choice(kind, inferred=kind != "nominal" or len(domain) > 2)


def _between_levels(gold: Any, votes: Votes) -> bool:
    """Return whether gold has fractions that no vote does, such as experts' means."""
    if gold is None or hasattr(gold, "dask"):
        return False
    tasks = votes.tasks if isinstance(votes.store, LocalVotes) else None
    answers = pd.Series(ids_and_answers(gold, tasks)[1]).dropna()
    if answers.dtype == object and not answers.map(pd.api.types.is_scalar).all():
        return False
    numbers = label_numbers(pd.Index(answers.unique()))
    fractions = numbers[np.isfinite(numbers) & (numbers != np.round(numbers))]
    return bool(np.isin(fractions, label_numbers(votes.classes), invert=True).any())
