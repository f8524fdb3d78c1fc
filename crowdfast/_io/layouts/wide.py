"""A row a task, and a column a worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import Column
from crowdfast._data.joining import combine, join_columns
from crowdfast._data.options import ROW, ReadOptions
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts import families
from crowdfast._io.layouts.id_columns import row_ids
from crowdfast._io.layouts.misreadings import check_rows
from crowdfast._io.layouts.parts import AS_GOLD, flattened, is_unique
from crowdfast._io.layouts.question_columns import by_question, question_column
from crowdfast._io.layouts.roles import Questions, by_task
from crowdfast._io.layouts.wide_checks import check_ids, find_workers
from crowdfast._io.names import is_derived, listed
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import end_to_end, unescape
from crowdfast._utils.arrays import Flags

#: Names that a long table's label may have, but that are no worker's.
_RESULTS = "actual", "reference", "target", "match", "diff", "fold"


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    if options.worker or options.label:
        several = len(options.worker) > 1 or any("*" in name for name in options.worker)
        return several and not options.label
    taken = {sheet.find(name) for name in (*options.task, *options.question)}
    roles = {sheet.role(i) for i in sheet.columns if i not in taken}
    if sheet.exactly("annotators", "workers", "raters") and sheet.exactly("labels", "annotations"):
        return False
    if "worker" in roles or any(map(sheet.depth, sheet.columns)):
        return False
    if families.of_votes(sheet):
        return not families.paired(sheet)
    one_worker_a_file = sheet.n_files > 1 and "label?" in roles
    return "label" not in roles and not {"worker?", "label?"} <= roles and not one_worker_a_file


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    kept = sheet.find_all(options.keep)
    voters = _listed_workers(sheet, options)
    family = [] if voters else [i for own in families.of_votes(sheet).values() for i in own]
    tasks, certain = _tasks(sheet, options, voters or family, bool(voters or family))
    question = question_column(sheet, options, tasks, kept)
    (asked,) = [None] if question is None else sheet.encoded([question], ragged=True)
    sheet.ignored |= set() if question is None else {question}
    voters = [i for i in voters if i != question]
    if not voters:
        rest = [i for i in sheet.columns if i not in tasks and i not in kept]
        sheet.leave_out([i for i in rest if sheet.role(i) == "gold"], AS_GOLD)
        # Min and Max are people too, but seldom together.
        results = sheet.exactly(*_RESULTS, *("min", "max") * sheet.has("min", "max"))
        derived = (i for i in rest if i in results or is_derived(sheet.header[i]))
        sheet.leave_out([i for i in derived if i not in sheet.ignored])
    workers = [i for i in voters or sheet.columns if i not in tasks and i not in kept]
    if not workers:
        raise sheet.doubt(f"the columns {sheet.show()} hold no votes")

    parts, label = read_block(sheet, tasks, workers)
    task, codes = combine(parts), label.codes.reshape(len(workers), -1)
    if sheet.header[tasks[0]] == ROW:
        task = _numbered_rows(sheet, task, np.asarray((codes >= 0).any(axis=0)))
    check_ids(sheet, tasks[0], certain, task, label)
    if not voters:
        rows = task if asked is None else combine([task, asked])
        keep = find_workers(sheet, workers, np.isin(workers, family), rows, label)
        if not keep.all():
            workers, codes = np.compress(keep, workers).tolist(), codes[keep]
            label = Column(codes.ravel(), label.values, label.name).compact()

    if asked is None:
        check_rows(sheet, options, task, [*tasks, *workers])
    sheet.notes.insert(0, f"a column a worker, with tasks in {sheet.show(tasks)}")
    sheet.stated |= {
        "layout": "wide",
        "task": [*map(sheet.title, tasks)],
        "worker": [*options.worker] or families.shortest(sheet, workers),
    }
    label = Column(np.ascontiguousarray(codes.T).ravel(), label.values, label.name)
    worker = Column(np.arange(len(workers), dtype=np.int32), column_ids(sheet, workers), "")
    table = VoteTable(task, worker, label, wide=True, place=sheet.place)
    carried = dict(zip(tasks, parts, strict=True)) if tasks[1:] else {}
    carried |= zip(kept, sheet.encoded(kept, ragged=True), strict=True)
    table.kept = by_task(sheet, task, carried)
    if asked is None or question is None:
        return {"label": table}
    sheet.stated["question"] = sheet.title(question)
    return _by_question(table, asked)


def _by_question(table: VoteTable, asked: Column) -> Questions:
    """Part the rows by question. Each part stays wide, for the rules on NA and on -1."""
    cells = table.label.codes.reshape(len(asked.codes), -1)
    voted = np.where((cells >= 0).any(axis=1), 0, -1).astype(np.int32)
    numbers = Column(np.arange(len(cells), dtype=np.int32), pd.RangeIndex(len(cells)))
    by_row = VoteTable(table.task, numbers, Column(voted, pd.Index([0])), place=table.place)
    return {
        name: replace(
            table,
            task=part.task,
            worker=table.worker.copy(),
            label=replace(table.label, codes=cells[part.worker.values].ravel()).compact(),
            place=part.place,
            notes=[],
        )
        for name, part in by_question(by_row, asked).items()
    }


def read_block(
    sheet: Sheet, ids: Sequence[int], block: Sequence[int]
) -> tuple[list[Column], Column]:
    """Return some columns of ids, and a block of columns end to end."""
    stored = [i for i in ids if sheet.is_stored(i)]
    if sheet.typed or not all(map(sheet.is_stored, block)):
        parts = sheet.encoded(ids, ragged=True)
        label = join_columns([*map(flattened, sheet.fields(block, ragged=True))])
        return parts, Column(label.codes, label.values, sheet.name)
    arrays = sheet.cells([*stored, *block], ragged=True)
    own = {i: sheet.encode(array, i) for i, array in zip(stored, arrays, strict=False)}
    label = sheet.encode(end_to_end(arrays[len(stored) :]), None)
    return [own[i] if i in own else sheet.encoded([i])[0] for i in ids], label


def column_ids(sheet: Sheet, columns: Sequence[int]) -> pd.Index:
    """Return the ids that head some columns."""
    names = [sheet.header[i] for i in columns]
    if "" in names:
        raise sheet.doubt(f"column {columns[names.index('')] + 1} has votes but no name")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise sheet.error(f"several columns have the same name: {listed(repeated)}")
    if len(parents := {sheet.parents.get(i) for i in columns}) == 1 and None not in parents:
        prefix = sheet.header[sheet.parents[columns[0]]]
        return pd.Index([name.removeprefix(f"{prefix}.") for name in names])
    if sheet.typed:
        return pd.Index([sheet.titles[i] for i in columns], tupleize_cols=False)
    return pd.Index(unescape(pa.array(names)).to_pylist() if sheet.separator else names)


def _listed_workers(sheet: Sheet, options: ReadOptions) -> list[int]:
    """Return the columns that `worker=` lists. A pattern does not take in gold or results."""
    names = options.worker or (("*",) if options.layout == "wide" else ())
    found = sheet.find_all(names)
    ids = {i for name in options.task for i in sheet.named(name)}
    spelt = {i for name in names if not sheet.matching(name) for i in sheet.named(name)}
    derived = [i for i in found if is_derived(sheet.header[i]) and i not in spelt | ids]
    if len(derived) < len(found):
        sheet.leave_out(derived)
    return [i for i in found if i not in sheet.ignored]


def _tasks(
    sheet: Sheet, options: ReadOptions, voters: Sequence[int], known: bool
) -> tuple[list[int], bool]:
    """Return the ids' columns, and whether the header or the user says so."""
    first, everything = sheet.columns[0], len(voters) == len(sheet.columns)
    is_family = known and not options.worker and not options.layout
    if named := row_ids(sheet, options, () if everything and not is_family else voters):
        return named, True
    if not sheet.header[first]:
        return [first], True
    if not known or (everything and "*" in (options.worker or "*") and not is_family):
        return [first], False
    is_free = first not in voters and not is_derived(sheet.header[first]) and not sheet.depth(first)
    if is_free and is_unique(*sheet.encoded([first], ragged=True)):
        return [first], True
    return [sheet.find(ROW)], True


def _numbered_rows(sheet: Sheet, numbers: Column, voted: Flags) -> Column:
    """Leave out the empty rows at the end, and keep apart the rows of different files."""
    if sheet.n_files > 1:
        numbers = combine([*sheet.encoded([sheet.find(":file")]), numbers])
    return numbers.blank(np.cumsum(voted[::-1])[::-1] == 0).compact()
