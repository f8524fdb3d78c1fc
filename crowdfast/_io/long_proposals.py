"""The likeliest task, worker and label in a table that may have one vote a row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdfast._data.answers import parse_numbers
from crowdfast._data.columns import Column
from crowdfast._data.joining import number_rows
from crowdfast._data.options import FILE, NOBODY, ReadOptions
from crowdfast._io.layouts.id_columns import named_like_ids
from crowdfast._io.layouts.parts import (
    agreement,
    completing,
    in_step,
    is_flags,
    n_distinct,
    varies_within,
)
from crowdfast._io.names import is_derived
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Codes

_MAX_IDS, _MAX_LABELS, _MAX_ROWS = 12, 40, 20_000
_SHOWN = 3


def could_be_labels(column: Column) -> bool:
    """Return whether a column's values recur as classes do, or are measurements."""
    n_filled = int(np.count_nonzero(column.codes >= 0))
    if 1 < len(column.values) <= max(2, min(n_filled // 2, 1000)):
        return True
    return bool(n_filled and (parse_numbers(column.values[:200]) % 1 > 0).mean() > 0.5)


def propose_long(
    sheet: Sheet, options: ReadOptions, flat: dict[int, Column]
) -> Iterator[dict[str, Any]]:
    """Yield readings in which each worker votes once on a task, and a task's votes agree."""
    flat = {i: column.take(slice(_MAX_ROWS)) for i, column in flat.items()}
    codes = {i: column.codes for i, column in flat.items()}

    def given(names: tuple[str, ...]) -> list[int]:
        return [i for name in names for i in sheet.named(name) if i in flat]

    ids = _repeating(sheet, flat)
    named = [i for i in flat if sheet.role(i) == "worker" or sheet.header[i] == FILE]
    workers = given(options.worker) or [i for i in named if i in ids] or ids
    labels = given(options.label) or [
        i
        for i in flat
        if could_be_labels(flat[i])
        and not is_derived(sheet.header[i])
        and sheet.role(i) != "remark"
    ]
    readings = []
    for worker in workers * (options.worker != (NOBODY,)):
        for task in [given(options.task)] if options.task else _tasks(ids, worker, codes):
            own = number_rows([codes[i] for i in task]) if task else codes[worker]
            if n_distinct(own) > 0.8 * len(own) or worker in task:
                continue
            fits = {
                i: _fit(sheet, i, own, codes[i])
                for i in labels[:_MAX_LABELS]
                if i not in (*task, worker)
                and varies_within(own, codes[i])
                and varies_within(codes[worker], codes[i])
            }
            # Tasks outnumber workers, and are named by one column, more often than not.
            usual = (n_distinct(own) >= n_distinct(codes[worker])) / 4 - len(task) / 8
            usual += (sheet.role(task[0]) in ("task", "task?")) / 4 if task else 0
            readings += [(max(fits.values()) + usual, task, worker, fits)] if fits else []
    readings.sort(key=lambda reading: -reading[0])
    for best, (fit, task, worker, fits) in enumerate(readings[:2]):
        if fit > max(0.1, readings[0][0] - 0.2) or (named and not best):
            choice = {"task": [*map(sheet.title, task)], "worker": sheet.title(worker)}
            yield from (choice | more for more in _answers(sheet, flat, fits)[: _SHOWN - best * 2])

    if not readings and not named:  # nothing says who voted
        for at in (given(options.task) or [i for i in named_like_ids(sheet) if i in ids])[:1]:
            fits = {i: _fit(sheet, i, codes[at], codes[i]) for i in labels[:_MAX_LABELS] if i != at}
            fits = {i: fit for i, fit in fits.items() if varies_within(codes[at], codes[i])}
            choice = {"task": sheet.title(at), "worker": NOBODY}
            yield from (choice | more for more in _answers(sheet, flat, fits)[:_SHOWN])


def _repeating(sheet: Sheet, flat: dict[int, Column]) -> list[int]:
    """Return the columns that could be ids, the likeliest first; of those in step, only one."""
    likely = [*sheet.with_role("worker"), *named_like_ids(sheet)]
    rest = sorted(flat, key=lambda i: -n_distinct(flat[i].codes))
    found: list[int] = []
    for i in dict.fromkeys(i for i in (*likely, *rest) if i in flat):
        recurs = 1 < n_distinct(flat[i].codes) < 0.8 * len(flat[i].codes)
        if recurs and len(found) < _MAX_IDS and not any(in_step(flat[j], flat[i]) for j in found):
            found.append(i)
    return found


def _tasks(ids: list[int], worker: int, codes: dict[int, Codes]) -> list[list[int]]:
    """Return the columns, alone or else together, with which a worker seldom comes twice."""
    others = {i: codes[i] for i in ids if i != worker}
    n_rows = len(codes[worker])
    alone = [[i] for i in others if n_distinct(others[i], codes[worker]) > 0.9 * n_rows]
    together = [] if alone else completing(np.zeros(n_rows, np.int32), codes[worker], others)
    return alone or [together] * bool(together)


def _fit(sheet: Sheet, label: int, task: Codes, codes: Codes) -> float:
    return agreement(task, codes) + {"label": 0.5, "label?": 0.25}.get(sheet.role(label) or "", 0)


def _answers(sheet: Sheet, flat: dict[int, Column], fits: dict[int, float]) -> list[dict[str, Any]]:
    """Return ways to choose among the answers: each alone, and all together."""
    ranked = sorted(fits, key=lambda i: -fits[i])
    choices: list[dict[str, Any]] = [{"label": sheet.title(i)} for i in ranked]
    flags = [i for i in fits if is_flags(flat[i])]
    agreed = [sheet.title(i) for i in fits if fits[i] > 0.1]
    if len(flags) > 2 and len(flags) > len(fits) / 2:
        choices.insert(0, {"label": [*map(sheet.title, flags)], "kind": "multilabel"})
    elif agreed[1:]:
        choices.insert(2, {"label": agreed})
    return choices
