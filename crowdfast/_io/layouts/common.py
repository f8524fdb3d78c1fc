"""What the layouts share."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.names import Chosen, listed, role_of
from crowdfast._io.sheet import Sheet, unprefixed
from crowdfast._io.text import SPACES, TEXT, as_text, cell_text, texts_of
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags
from crowdfast._utils.errors import InputError, counted

AS_GOLD = " (to use it, give this file as gold too)"


def encode_votes(sheet: Sheet, arrays: Sequence[pa.ChunkedArray], label: int) -> VoteTable:
    """Encode the tasks, workers and labels in `arrays`. `label` is the labels' column."""
    task, worker, labels = threads.map(
        lambda i: sheet.encode(arrays[i], label if i == 2 else None),
        range(3),
        3 * len(arrays[0]),
    )
    return VoteTable(task, worker, labels, place=sheet.place, notes=sheet.notes)


def trimmed(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column as text with no surrounding spaces and no nulls."""
    return pc.utf8_trim(as_text(array), SPACES).fill_null("")


def task_key(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return the task ids that one column makes, or several joined by bars."""
    if len(parts) == 1:
        return parts[0]
    # Escaping keeps (a|b, c) apart from (a, b|c).
    texts = [pc.replace_substring_regex(trimmed(part), r"[|\\]", r"\\\0") for part in parts]
    joined = pc.binary_join_element_wise(*texts, pa.scalar("|", TEXT))
    return pc.if_else(pc.equal(joined, "|" * (len(parts) - 1)), None, joined)


def among(array: pa.ChunkedArray, *words: str) -> Flags:
    """Return which cells hold one of these lower-case words, in any case."""
    return np.asarray(pc.is_in(pc.utf8_lower(trimmed(array)), pa.array(words, TEXT)))


def withdraw(sheet: Sheet, labels: pa.ChunkedArray, rows: Flags, what: str) -> pa.ChunkedArray:
    """Empty the labels of work that does not count, and say how much there was."""
    if not rows.any():
        return labels
    sheet.notes.append(f"{counted(int(rows.sum()), what)} left out")
    return pc.if_else(rows, None, trimmed(labels))


def known_answers(task: Column, gold: Column) -> pd.Series | None:
    """Return the gold labels in some rows by task, each pair once."""
    rows = (task.codes >= 0) & (gold.codes >= 0)
    if not rows.any():
        return None
    pairs = pd.DataFrame({"task": task.codes[rows], "label": gold.codes[rows]}).drop_duplicates()
    return pd.Series(gold.values[pairs["label"]], task.values[pairs["task"]])


def unwrap(label: Column, votes: VoteTable) -> Column:
    """Take each label out of any JSON that a platform put around it, as in [{"rating": 4}]."""
    wrapped = np.flatnonzero(
        pc.match_substring_regex(texts_of(label.values), r'^(\[\s*[\[{"\]]|\{\s*["}])')
    )
    if not len(wrapped):
        return label
    values = label.values.tolist()
    for at in wrapped:
        try:
            value = _inside(json.loads(values[at]))
        except (ValueError, RecursionError):
            continue
        if isinstance(value, list | dict):
            row = int(np.argmax(label.codes == at))
            raise InputError(
                f"{votes.place(row)}: the answer {listed([values[at]])} is not a single class; "
                "aggregate one question at a time, with one choice each"
            )
        values[at] = (cell_text(value) or "").strip(SPACES) or None
    return label.replace(pd.Index(values))


def _inside(value: object) -> object:
    if isinstance(value, dict):
        if len(value) > 1 and {*map(type, value.values())} == {bool}:  # radio buttons
            return _inside([choice for choice, on in value.items() if on])
        value = list(value.values())
    if isinstance(value, list) and len(value) <= 1:
        return _inside(value[0]) if value else None
    return value


def answers_among(sheet: Sheet, chosen: Chosen, answers: Sequence[int]) -> int:
    """Return the label's column among a platform's answers, of which comments are none."""
    if chosen.label:  # a gold column or an input may have the same name after its prefix
        named = [i for i in sheet.named(chosen.label[0]) if i in answers]
        return sheet.pick("label", () if named and not chosen.label[1:] else chosen.label, named)
    questions = [i for i in answers if role_of(unprefixed(sheet.header[i])) != "remark"]
    return sheet.pick("label", (), questions or answers)
