"""Work out from a column of labels who won each comparison."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.columns import Column
from crowdfast._data.comparisons import LEFT_WON, RIGHT_WON, TIE, Comparisons
from crowdfast._data.matching import example, locate, truth
from crowdfast._kernels import _outcomes
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags
from crowdfast._utils.errors import InputError

#: Beside the outcomes: a label that is neither item, and a row with no label.
UNKNOWN, UNJUDGED = 2, 3

_TIE_WORDS = (
    "tie tied draw equal same both neither nopreference nodifference a=b "
    "tiebothbad tiebothgood bothbad bothgood botharebad botharegood"
)
_LEFT_WORDS = "left a first modela responsea answera optiona itema a>b a>>b"
_RIGHT_WORDS = "right b second modelb responseb answerb optionb itemb b>a b>>a a<b a<<b"


@dataclass(frozen=True)
class Words:
    """The labels that the user said mean each outcome."""

    left: Sequence[Any] = ()
    right: Sequence[Any] = ()
    tie: Sequence[Any] = ()
    missing: Sequence[Any] = ()

    def __post_init__(self) -> None:
        if bool(self.left) != bool(self.right):
            raise InputError("give left_wins= and right_wins= together")
        given = [{*map(_word, words)} for words in (self.left, self.right, self.tie, self.missing)]
        if sum(map(len, given)) > len(set[str]().union(*given)):
            raise InputError("left_wins=, right_wins=, tie= and missing= must not share a label")


def decide(
    pairs: Comparisons, label: Column, headers: Sequence[str], words: Words
) -> NDArray[np.int8]:
    """Return each row's outcome, or UNKNOWN or UNJUDGED.

    A label is an item's name, or a word for a tie. Only if no label is any item's name may it be a
    word for a side, such as one of the `headers` of the two sides' columns.
    """
    left, right = pairs.left, pairs.right
    named = np.full(len(label.values), -1) if words.left else locate(label.values, pairs.items)
    meanings = _meanings([_TIE_WORDS.split()], [TIE])
    if words.left:
        meanings |= _meanings([words.left, words.right], [LEFT_WON, RIGHT_WON])
    elif (named < 0).all():
        meanings |= _meanings([_LEFT_WORDS.split(), _RIGHT_WORDS.split()], [LEFT_WON, RIGHT_WON])
        meanings |= _meanings([headers[:1], headers[1:]], [LEFT_WON, RIGHT_WON])
    meanings |= _meanings([words.tie, words.missing], [TIE, UNJUDGED])

    # The kernel looks both up by a label's code plus one, since no label has the code -1.
    item = np.concatenate([[-2], np.where(named < 0, -2, named)]).astype(np.int32)
    meant = np.full(len(item), UNKNOWN, np.int8)
    meant[0], others = UNJUDGED, np.flatnonzero(named < 0)
    meant[1 + others] = [meanings.get(_word(value), UNKNOWN) for value in label.values[others]]
    outcome = np.empty(len(left), np.int8)
    threads.over(
        lambda at: _outcomes.decide(left[at], right[at], label.codes[at], item, meant, outcome[at]),
        len(left),
    )
    return outcome


def flags_of(column: Column) -> Flags:
    """Return a column of true and false, 1 and 0, or yes and no. An empty cell is false."""
    words = pd.Index([*map(truth, column.values)], dtype=object)
    if (odd := ~words.isin(["1", "0", "yes", "no"])).any():
        raise InputError(f"{column.name} must be true or false, not {example(column.values[odd])}")
    return column.holds(words.isin(["1", "yes"]))


def _meanings(words: Sequence[Sequence[Any]], outcomes: Sequence[int]) -> dict[str, int]:
    return {_word(w): outcome for some, outcome in zip(words, outcomes, strict=True) for w in some}


def _word(value: Any) -> str:
    """Return a label without its case, spaces or brackets."""
    return re.sub(r"[\s_()\[\]]|(?<=[a-z])-", "", truth(value))
