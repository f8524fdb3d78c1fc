"""Which columns of a long table hold the labels, and which says whose they are."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._data.columns import Column
from crowdfast._data.options import FILE, NOBODY, POSITION, ReadOptions
from crowdfast._data.vote_table import ROLES
from crowdfast._io.headings import Headings
from crowdfast._io.layouts import families
from crowdfast._io.layouts.parts import (
    as_one_answer,
    choice_names,
    gather_flags,
    in_step,
    is_flags,
    side_by_side,
)
from crowdfast._io.layouts.roles import pick_worker
from crowdfast._io.names import is_derived, key, role_of, words
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet

#: What lists are called that hold several people's answers, and not one person's choices.
_VOTES = {"votes", "annotations", "ratings", "judgments", "judgements", "responses", "answers"}


def candidates(sheet: Headings, options: ReadOptions, role: str) -> list[int]:
    """Return the columns that are named like a role, and were not chosen for another."""
    taken = {i for name in options.named for i in sheet.matching(name) or sheet.named(name)}
    free = [i for i in sheet.columns if i not in taken]
    keys = [key(sheet.header[i]) for i in sheet.columns]
    if all(keys.count(name) == 1 for name in ROLES):
        usual = [i for i in free if key(sheet.header[i]) == role]
    else:
        usual = [i for i in free if sheet.role(i) == role]
    return usual or [i for i in free if sheet.role(i) == f"{role}?"]


def labels_and_worker(sheet: Sheet, options: ReadOptions) -> tuple[list[int], int | None]:
    if not options.label and not options.worker and (pair := families.paired(sheet)):
        options = options.updated(worker=pair[0], label=pair[1])
    if len(options.worker) > 1 or any(map(sheet.matching, options.worker)):
        return _in_pairs(sheet, options)
    labels = [i for name in options.label for i in _chosen_labels(sheet, options, name)]
    if options.kind == "multilabel" and labels[1:] and not any(map(sheet.depth, labels)):
        flags = sheet.encoded(labels, ragged=True)
        if all(map(is_flags, flags)):
            sheet.stated["label"] = [*options.label]
            ticked = as_one_answer(flags, [*map(sheet.title, labels)])
            labels = [sheet.add("options", Field(ticked), labels)]
    workers = candidates(sheet, options, "worker")
    if not (options.worker or options.label) and (lists := _parallel_lists(sheet)):
        return lists[1:], lists[0]
    if not labels:
        labels, workers = _unchosen_label(sheet, options, workers)
    if options.worker == (POSITION,):
        labels = [opened(sheet, i) for i in labels]
        return labels, _positions(sheet, labels[0])
    # Text that spells lists is found once it is read, so that a plain table is read just once.
    named = bool(options.worker or workers) and options.worker != (NOBODY,)
    labels = [i if named and sheet.is_stored(i) else opened(sheet, i) for i in labels]
    if options.worker or workers:
        workers = [] if options.worker else unlike(sheet, workers)
        workers = sorted(workers, key=lambda i: key(sheet.header[i]).startswith("user"))
        return labels, pick_worker(sheet, options, workers)
    if sheet.depth(labels[0]) == 1 and _is_list_of_votes(sheet, labels[0]):
        return labels, None
    if sheet.n_files > 1:
        return labels, sheet.find(FILE)
    if len(sheet.columns) > 3:
        raise sheet.doubt(
            f"the header ({sheet.show()}) names the label but not the worker; choose it with "
            "worker=, or for a column a worker, list them with worker="
        )
    return labels, sheet.pick("worker", (), ())


def _positions(sheet: Sheet, label: int) -> int:
    """Add a column of each vote's place in its list."""
    (field,) = sheet.fields([label])
    sizes = np.diff(field.lists[-1]) if field.lists else np.zeros(0, int)
    if len(np.unique(sizes[sizes > 0])) != 1:
        raise sheet.error(
            f"worker={POSITION!r} needs lists of one length, which {sheet.show([label])} lacks"
        )
    places = np.arange(sizes.max(), dtype=np.int32)
    ids = pd.Index(places if sheet.typed else places.astype(str))
    column = Column(np.tile(places, np.count_nonzero(sizes)), ids, POSITION)
    return sheet.add(POSITION, Field(column, field.lists, field.given))


def _chosen_labels(sheet: Sheet, options: ReadOptions, name: str) -> list[int]:
    """Return the columns that `label=` names. True-or-false columns under one pattern are one."""
    group = sheet.matching(name) or ([] if sheet.named(name) else sheet.starting(f"{name}."))
    if len(group) < 2:
        return group or [sheet.find(name)]
    sheet.stated["label"] = [*options.label]
    fields = sheet.fields(group, ragged=True)
    stem, choices = choice_names([sheet.header[i] for i in group])
    if options.worker == (NOBODY,) and not any(field.lists for field in fields):
        return [sheet.add(name, side_by_side([field.leaves for field in fields]), group)]
    if all(is_flags(field.leaves) for field in fields):
        answer = as_one_answer([field.leaves for field in fields], choices)
        return [sheet.add(stem or name, Field(answer, fields[0].lists, fields[0].given), group)]
    return group


def _unchosen_label(
    sheet: Sheet, options: ReadOptions, workers: list[int]
) -> tuple[list[int], list[int]]:
    """Return the one column that is named like the label, and the workers' that go with it."""
    found = candidates(sheet, options, "label")
    # In nested records, a worker and the worker's answer lie in the same list.
    if inner := [i for i in workers if sheet.depth(i)]:
        workers = inner
        lists = [i for i in sheet.columns if sheet.depth(i) >= sheet.depth(inner[0])]
        found = [i for i in lists if sheet.role(i) == "label"] or [
            i for i in lists if sheet.role(i) == "label?"
        ]
    if not found and workers and not inner:  # such as HandLabel or chosen_label
        free = [i for i in sheet.columns if not is_derived(sheet.header[i])]
        found = [i for i in free if words(sheet.header[i])[-1:] in (["label"], ["rating"])]
        found *= len(found) == 1 and sheet.role(workers[0]) == "worker"
    if not found:
        columns = sheet.columns
        found = [i for i in gather_flags(sheet, columns) if i not in columns]
        sheet.stated |= {"label": [f"{sheet.header[i]}.*" for i in found]} if found else {}
    if not found and not workers and not options.worker:
        found = [i for i in sheet.columns if sheet.depth(i) == 1 and _is_list_of_votes(sheet, i)]
    if not found and len(sheet.columns) > 3 and (workers or options.worker):
        raise sheet.doubt(
            f"the header ({sheet.show()}) names the worker but not the label; choose it with "
            "label=, or for a column a worker, list them with worker="
        )
    return [sheet.pick("label", (), found)], workers


def opened(sheet: Sheet, column: int, role: str = "label") -> int:
    """Take apart a column of lists, or of their text. One of objects needs a path."""
    paths = sheet.take_apart(column)
    if column in paths:
        return column
    answers = gather_flags(sheet, paths, strict=True)
    if len(answers) > 1:
        fields = dict(zip(answers, sheet.fields(answers), strict=True))
        answers = [i for i in answers if len(fields[i].leaves.values) > 1] or answers
        raise sheet.doubt(
            f"{sheet.show([column])} holds objects, not a {role}; choose a path in it, such as "
            f"{sheet.show(answers)}, with {role}=",
            *({role: sheet.title(i)} for i in answers),
        )
    return answers[0]


def _parallel_lists(sheet: Sheet) -> list[int]:
    """Return the lists named like workers and like labels, if there is just one of each."""
    for keys in sheet.matching("*.key"):  # an object keyed by many workers is a list of pairs
        stem = sheet.header[keys].removesuffix(".key")
        if sheet.depth(keys) and words(stem)[-1:] and words(stem)[-1] in {*_VOTES, "labels"}:
            return [keys, *sheet.exactly(f"{stem}.value")] * sheet.has(f"{stem}.value")
    plural = {i: words(sheet.header[i]) for i in sheet.columns if i not in sheet.parents}
    found: dict[str | None, list[int]] = {"worker": [], "label": []}
    for i, own in plural.items():
        if own and own[-1].endswith("s") and len(own) <= 2 and not is_derived(sheet.header[i]):
            found.get(role_of("".join(own)[:-1]) or role_of(own[-1][:-1]), []).append(i)
    if [*map(len, found.values())] != [1, 1]:
        return []
    columns = [*found["worker"], *found["label"]]
    return columns if all(sheet.take_apart(i) == [i] and sheet.depth(i) for i in columns) else []


def _is_list_of_votes(sheet: Sheet, column: int) -> bool:
    """Return whether a column's lists hold several people's answers, and nothing says whose."""
    own = words(sheet.header[column])
    by_workers = own[-1:] == ["labels"] and any(role_of(word) == "worker" for word in own)
    if not (by_workers or (own[-1:] and own[-1] in _VOTES)):
        return False
    lists = [i for i in sheet.columns if sheet.depth(i)]
    starts = [field.lists[0] for field in sheet.fields(lists)]
    return sum(np.array_equal(other, starts[lists.index(column)]) for other in starts) == 1


def _in_pairs(sheet: Sheet, options: ReadOptions) -> tuple[list[int], int]:
    """Read columns such as rater1, label1, rater2 and label2 as parallel lists."""
    workers, labels = sheet.find_all(options.worker), sheet.find_all(options.label)
    if len(workers) != len(labels) or {*workers} & {*labels}:
        raise sheet.error(
            f"the workers in {sheet.show(workers)} do not pair with the labels in "
            f"{sheet.show(labels)}; for a column a worker, leave label= out"
        )
    if not options.label[1:] and not options.worker[1:]:  # patterns pair by their numbers
        workers, labels = (families.in_order(sheet, group) for group in (workers, labels))
    sheet.stated |= {"worker": [*options.worker], "label": [*options.label]}
    label, worker = (
        sheet.add(", ".join(names), side_by_side(sheet.encoded(group, ragged=True)), group)
        for names, group in ((options.label, labels), (options.worker, workers))
    )
    return [label], worker


def unlike(sheet: Sheet, columns: list[int]) -> list[int]:
    """Return just the first of some columns if all part the rows alike, as an id and a name do."""
    if len(columns) < 2 or not all(map(sheet.is_stored, columns)):
        return columns
    first, *others = sheet.encoded(columns, ragged=True)
    repeats = 1 < len(first.values) < np.count_nonzero(first.codes >= 0)
    return columns[:1] if repeats and all(in_step(first, own) for own in others) else columns
