"""A row a task, and a column a worker."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import Column
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts.common import AS_GOLD, task_key
from crowdfast._io.layouts.wide_checks import check_ids, find_workers
from crowdfast._io.names import Chosen, listed
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import end_to_end, unescape


def matches(sheet: Sheet, chosen: Chosen) -> bool:
    if chosen.worker or chosen.label:
        return (len(chosen.worker) > 1 or "*" in "".join(chosen.worker)) and not chosen.label
    taken = {sheet.find(name) for name in chosen.task}
    usual, weak = (
        [i for i in sheet.with_role(*roles) if i not in taken]
        for roles in (("worker", "label"), ("worker?", "label?"))
    )
    return not usual and len({sheet.roles[i] for i in weak}) < 2


def read(sheet: Sheet, chosen: Chosen) -> VoteTable:
    tasks, certain = task_columns(sheet, chosen)
    if chosen.worker:
        workers = [i for i in sheet.find_all(chosen.worker) if i not in tasks]
    else:
        sheet.leave_out([i for i in sheet.with_role("gold") if i not in tasks], AS_GOLD)
        sheet.leave_out([i for i in sheet.with_role("outcome") if i not in tasks])
        workers = [i for i in sheet.columns if i not in tasks]
    if not workers:
        raise sheet.error(f"the columns {sheet.show()} hold no votes")

    arrays = sheet.read([*tasks, *workers], ragged=True)
    task = sheet.encode(task_key(arrays[: len(tasks)]), tasks[0])
    label = sheet.encode(end_to_end(arrays[len(tasks) :]), None)
    del arrays
    codes = label.codes.reshape(len(workers), -1)

    check_ids(sheet, tasks[0], certain, task, label)
    if not chosen.worker:
        keep = find_workers(sheet, workers, task, label)
        if not keep.all():
            workers, codes = np.compress(keep, workers).tolist(), codes[keep]
            label = Column(codes.ravel(), label.values, label.name)
            unused = np.bincount(codes[codes >= 0], minlength=len(label.values)) == 0
            label = label.without(unused)

    sheet.notes.insert(0, f"a column a worker, with tasks in {sheet.show(tasks)}")
    label = Column(np.ascontiguousarray(codes.T).ravel(), label.values, label.name)
    worker = Column(np.arange(len(workers), dtype=np.int32), _names(sheet, workers), "")
    return VoteTable(task, worker, label, wide=True, place=sheet.place, notes=sheet.notes)


def task_columns(sheet: Sheet, chosen: Chosen) -> tuple[list[int], bool]:
    """Return the ids' columns in a table with a row a task, and whether the header says so."""
    if chosen.task:
        return [*map(sheet.find, chosen.task)], True
    usual = sheet.named("task") or sheet.with_role("task")
    named = usual or sheet.named("id") or sheet.with_role("task?")
    if named:
        return [sheet.pick("task", (), named)], True
    if not sheet.columns:
        raise sheet.error("there are no columns to read")
    return sheet.columns[:1], not sheet.header[sheet.columns[0]]


def _names(sheet: Sheet, workers: list[int]) -> pd.Index:
    names = [sheet.header[i] for i in workers]
    if "" in names:
        raise sheet.error(f"column {workers[names.index('')] + 1} has votes but no name")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise sheet.error(f"several columns have the same name: {listed(repeated)}")
    return pd.Index(unescape(pa.array(names)).to_pylist() if sheet.separator else names)
