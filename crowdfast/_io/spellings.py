"""The rules for labels that come from a file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.answers import NO_VALUE, as_one_class, parse_numbers
from crowdfast._data.classes import MAX_CLASSES
from crowdfast._data.columns import Column
from crowdfast._data.domain import Domain
from crowdfast._data.doubts import Doubt
from crowdfast._data.matching import as_index, fold, locate, truth, whole_number
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.names import listed
from crowdfast._io.text import NUMBER
from crowdfast._utils.errors import counted, warn

#: More spellings than this are no labels, and are left for `Votes` to refuse.
MAX_SPELLINGS = MAX_CLASSES
_OFTEN_NO_VOTE = ("n/a", "#n/a", "null", "\\n", "-", "?", ".")


def as_listed(option: object) -> list[Any]:
    """Return the values of `classes=` or `missing=`."""
    return [] if option is None else as_index(option).tolist()


def drop_missing(votes: VoteTable, classes: object, missing: object, exact: bool) -> None:
    """Empty the labels that mean no vote."""
    label = votes.label
    if len(label.values) > MAX_SPELLINGS:
        return
    # A set of options is never a mark for no vote.
    texts: list[str] = [v if isinstance(v, str) else "{}" for v in label.values.tolist()]
    spell: Callable[[Any], str] = str if exact else fold
    unwanted = {spell(whole_number(str(value), value)) for value in as_listed(missing)}
    dropped = np.array(
        [bool(unwanted) and spell(whole_number(t, t)) in unwanted for t in texts], bool
    )
    marks = {*NO_VALUE} - {*as_listed(classes)}
    blank = np.array([text in marks for text in texts], bool) & ~dropped
    if not blank.any() and not dropped.any():
        return

    numeric = all(
        re.match(NUMBER, text.replace(",", ".")) for text in compress(texts, ~dropped & ~blank)
    )
    if "NA" in label.values[blank] and not votes.wide and not numeric and classes is None:
        at = texts.index("NA")
        if missing is None:
            raise Doubt(
                f"{votes.place(int(np.argmax(label.codes == at)))}: the label NA could mean no "
                "vote, or be a class; pass missing='NA', or missing='' to keep it as a class",
                [{"missing": "NA"}, {"missing": ""}],
            )
        blank[at] = False
    if (gone := dropped | blank).any():
        count = np.count_nonzero(np.append(gone, False)[label.codes])
        shown = listed(label.values[gone].tolist())
        votes.notes.append(f"{counted(int(count), 'cell')} of {shown} read as no vote")
        votes.label = label.without(gone)


def settle_labels(label: Column, exact: bool, notes: list[str], weights: Any = None) -> Column:
    """Merge the spellings of each class, and make whole numbers integers.

    `weights` says how many votes each row stands for.
    """
    if len(label.values) > MAX_SPELLINGS:
        return label
    texts: list[str] = label.values.tolist()
    keys = texts if exact else [*map(fold, texts)]
    numbers = [*map(whole_number, keys)]
    if None not in numbers:
        return label.replace(pd.Index(numbers, dtype=np.int64))
    # Files of different types, or from different programs, write one answer as true and as 1.
    meanings = [*map(truth, texts)]
    if not exact and {0, 1} & {*numbers} and {"true", "false"} & {*keys}:
        if {*meanings} <= {"0", "1"}:
            notes.append("merged the labels true and false into 1 and 0")
            return label.replace(pd.Index([*map(int, meanings)]))
        keys = [m if m in ("0", "1") else own for m, own in zip(meanings, keys, strict=True)]
    if not exact:
        _warn_of_slips({*keys}, {*keys})
    if marks := [text for text in texts if text.lower() in _OFTEN_NO_VOTE]:
        notes.append(f"{listed(marks)} read as a class; for no vote, pass missing=")
    if len({*keys}) == len(keys):
        return label

    counts = np.bincount(label.codes + 1, weights, minlength=len(texts) + 1)[1:]
    spellings = _commonest(texts, keys, counts.tolist())
    merged = [
        f"{listed([old])} into {listed([new])}"
        for old, new in zip(texts, spellings, strict=True)
        if old != new
    ]
    more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
    notes.append(f"merged the labels {', '.join(merged[:5])}{more}")
    return label.replace(pd.Index(spellings))


def _warn_of_slips(labels: set[str], classes: set[str]) -> None:
    """Point out a label that is a class but for punctuation. It could be meant, so it stays."""
    for label in sorted(labels):
        if (bare := label.strip(".,;:!\"'")) != label and bare in classes:
            warn(f"the labels {bare!r} and {label!r} differ only in punctuation, and stay apart")
            return


def settle_gold(gold: pd.Series, domain: Domain, missing: object) -> pd.Series:
    """Return gold answers, read as text, in the terms of the votes' `domain`."""
    if domain.kind == "numeric":
        numbers = pd.Series(parse_numbers(pd.Index(gold)), gold.index, name="label")
        return numbers.dropna().rename_axis("task")
    classes = domain.labels if len(domain) else None
    if domain.kind == "multilabel":
        sets = [own if isinstance(own, frozenset) else {own} for own in gold]
        options = pd.Index([*{*chain.from_iterable(sets)}], dtype=object)
        found = locate(options, domain.labels, loosely=True) if len(domain) else [-1] * len(options)
        spelt = {
            o: o if at < 0 else domain.labels[at] for o, at in zip(options, found, strict=True)
        }
        lists = [sorted({spelt[option] for option in own}, key=str) for own in sets]
        return pd.Series(lists, gold.index, object, "label").rename_axis("task")
    if gold.dtype == object:
        gold = gold.map(as_one_class).dropna()
    codes, values = gold.factorize()
    texts = [*map(str, values)]
    voted = set() if classes is None else {*map(str, classes)}
    unknown = {*NO_VALUE, *map(str, as_listed(missing))} - voted
    _warn_of_slips({*map(fold, {*texts} - voted)}, {*map(fold, voted)})
    # A voted spelling stays, since the votes may have been read with their labels exact.
    keys = [text if text in voted else f"\0{fold(text)}" for text in texts]
    labels: list[Any] = _commonest(texts, keys, np.bincount(codes).tolist())
    if classes is None:
        numeric = all(whole_number(text) is not None for text in {*texts} - unknown)
    else:
        numeric = classes.dtype.kind in "iufb"
    if numeric:
        labels = [whole_number(label, label) for label in labels]
    known = np.array([text not in unknown for text in texts], bool)[codes]
    settled = pd.Series(np.array(labels, object)[codes[known]], gold.index[known], name="label")
    return settled.infer_objects().rename_axis("task")


def _commonest(texts: Sequence[str], keys: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Return for each text the commonest with the same key; of a tie, the first when sorted."""
    groups = defaultdict(list)
    for text, key, count in zip(texts, keys, counts, strict=True):
        groups[key].append((-count, text))
    best = {key: min(group)[1] for key, group in groups.items()}
    return [best[key] for key in keys]
