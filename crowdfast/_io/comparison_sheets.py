"""Read pairwise comparisons from files and tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import astuple, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.columns import Column
from crowdfast._data.comparisons import LEFT_WON, RIGHT_WON, TIE, Comparisons, joined, with_items
from crowdfast._data.options import Names, ReadOptions
from crowdfast._data.verdicts import UNJUDGED, UNKNOWN, Words, decide, flags_of
from crowdfast._io.comparison_columns import Named, Places, find_pair, find_parts
from crowdfast._io.names import listed
from crowdfast._io.sheet import NoRowsError, Sheet
from crowdfast._io.sheets import open_sheets
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags
from crowdfast._utils.errors import counted
from crowdfast._utils.validation import as_list, check_choice


def read_comparisons(
    source: Any,
    *,
    left: str | None = None,
    right: str | None = None,
    label: str | None = None,
    worker: str | None = None,
    prompt: str | None = None,
    left_wins: Any = None,
    right_wins: Any = None,
    tie: Any = None,
    missing: Any = None,
    same_item: str = "error",
    ignore: Names = None,
    sep: str | None = None,
    encoding: str | None = None,
    n_threads: int | None = None,
) -> Comparisons:
    """Read and check pairwise comparisons, a row each.

    The columns may be left, right and label; model_a, model_b and winner; or winner and loser. A
    label is the winning item, its side, or a tie. Workers and prompts are optional.

    Parameters
    ----------
    source : table, path or list of paths
        A pandas, Polars or Arrow table, a dict of columns, or files in any format of `read_votes`.
    left, right, label, worker, prompt : str, optional
        The columns' names, if they are unusual.
    left_wins, right_wins, tie, missing : label or list of labels, optional
        The labels that mean each outcome, or no verdict, if they are unusual.
    same_item : {"error", "drop"}
        What to do with a comparison of an item with itself.
    ignore, sep, encoding, n_threads
        As for `read_votes`.

    Returns
    -------
    Comparisons

    Examples
    --------
    >>> import crowdfast as cf
    >>> games = {"model_a": ["x", "y"], "model_b": ["y", "z"], "winner": ["model_b", "tie"]}
    >>> cf.read_comparisons(games).outcome.tolist()
    [-1, 0]
    """
    check_choice("same_item", same_item, ("error", "drop"))
    named = Named(left, right, label, worker, prompt)
    words = Words(*([] if w is None else as_list(w) for w in (left_wins, right_wins, tie, missing)))
    given = [name for name in astuple(named) if name is not None]
    options = ReadOptions.of(ignore=ignore, sep=sep, encoding=encoding, task=given)
    read = partial(_judged, named=named, words=words, drop_same=same_item == "drop")
    with threads.limit(n_threads):
        return _read_each(open_sheets(source, options), read)


def as_comparisons(source: Any) -> Comparisons:
    """Return comparisons as they are, or read them with the defaults."""
    return source if isinstance(source, Comparisons) else read_comparisons(source)


def as_pairs(source: Any) -> Comparisons:
    """Return the items and judges of comparisons that need have no verdicts, as ties."""
    if isinstance(source, Comparisons):
        return source
    return _read_each(open_sheets(source, ReadOptions.of()), _unjudged)


def _read_each(sheets: Sequence[Sheet], read: Callable[[Sheet], Comparisons]) -> Comparisons:
    parts: list[Comparisons] = []
    for sheet in sheets:
        try:
            part = read(sheet)
        except NoRowsError:
            continue
        if parts and _known(part) != _known(parts[0]):
            raise sheet.error("the files must all have a worker's column or none, and a prompt's")
        parts.append(part)
    return joined(parts)


def _known(part: Comparisons) -> tuple[bool, bool]:
    return part.judge is None, part.prompt is None


def _unjudged(sheet: Sheet) -> Comparisons:
    places = find_pair(sheet, Named())
    columns = _encode(sheet, places)
    _refuse_gaps(sheet, places, columns, True)
    return with_items(columns["left"], columns["right"], columns.get("worker"), None)


def _judged(sheet: Sheet, named: Named, words: Words, drop_same: bool) -> Comparisons:
    places = find_parts(sheet, named)
    columns = _encode(sheet, places)
    found = with_items(
        columns["left"], columns["right"], columns.get("worker"), columns.get("prompt")
    )
    outcome = _outcomes(sheet, places, columns, found, words)
    notes, same = [*sheet.format_notes(), *sheet.notes], found.left == found.right
    complete = all(column.codes.min(initial=0) >= 0 for column in columns.values())
    if complete and outcome.max(initial=0) <= LEFT_WON and not same.any():
        return replace(found, outcome=outcome, notes=tuple(notes))

    blank = np.logical_and.reduce([column.codes < 0 for column in columns.values()])
    unjudged = (outcome == UNJUDGED) & ~blank
    kept = ~(blank | unjudged)
    _refuse_gaps(sheet, places, columns, kept)
    same &= kept
    if same.any() and not drop_same:
        item = listed(found.items[[found.left[same.argmax()]]].tolist())
        cause = f"{item} is compared with itself; same_item='drop' leaves such rows out"
        raise _error(sheet, cause, same)
    kept &= ~same
    if (unknown := kept & (outcome == UNKNOWN)).any():
        raise _error(sheet, _neither(columns.get("label"), found, int(unknown.argmax())), unknown)
    for rows, what in (unjudged, "with no verdict"), (same, "of an item with itself"):
        if rows.any():
            notes.append(f"left out {counted(int(rows.sum()), 'comparison')} {what}")
    return replace(found, outcome=outcome, notes=tuple(notes)).take(kept)


def _encode(sheet: Sheet, places: Places) -> dict[str, Column]:
    wanted = {part.name: getattr(places, part.name) for part in fields(places)}
    wanted = {part: at for part, at in wanted.items() if at is not None}
    if len({*wanted.values()}) < len(wanted):
        raise sheet.error(f"{listed([*wanted])} must be different columns")
    return dict(zip(wanted, sheet.encoded([*wanted.values()]), strict=True))


def _outcomes(
    sheet: Sheet, places: Places, columns: dict[str, Column], found: Comparisons, words: Words
) -> NDArray[np.int8]:
    if "label" in columns:
        headers = sheet.header[places.left], sheet.header[places.right]
        outcome = decide(found, columns["label"], headers, words)
    elif "left_won" in columns:
        left, right = flags_of(columns["left_won"]), flags_of(columns["right_won"])
        outcome = np.select([left & right, left, right], [TIE, LEFT_WON, RIGHT_WON], UNJUDGED)
    else:
        outcome = np.full(len(found), LEFT_WON)
    if "tied" in columns:
        outcome[flags_of(columns["tied"])] = TIE
    return outcome.astype(np.int8, copy=False)


def _refuse_gaps(sheet: Sheet, places: Places, columns: dict[str, Column], kept: Any) -> None:
    for part in "left", "right", "worker", "prompt":
        if part in columns and (empty := kept & (columns[part].codes < 0)).any():
            advice = "; fill it in, or leave it out with ignore=" * (part in ("worker", "prompt"))
            cause = f"the column {sheet.show([getattr(places, part)])} is empty{advice}"
            raise _error(sheet, cause, empty)


def _neither(label: Column | None, found: Comparisons, row: int) -> str:
    assert label is not None  # only a label can be unknown
    pair: pd.Index = found.items[[found.left[row], found.right[row]]]
    winner, (left, right) = label.values[[label.codes[row]]].tolist(), pair.tolist()
    return (
        f"the winner {listed(winner)} is neither {listed([left])} nor {listed([right])}; if it "
        "means a side, a tie or no verdict, say so with left_wins= and right_wins=, tie= or "
        "missing="
    )


def _error(sheet: Sheet, cause: str, rows: Flags) -> Exception:
    others = int(rows.sum()) - 1
    return sheet.error(
        cause + f" ({counted(others, 'more row')} too)" * bool(others), int(rows.argmax())
    )
