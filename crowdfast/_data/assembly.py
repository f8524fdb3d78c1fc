"""From a `VoteTable` of any kind of answer to `GroupedVotes`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from crowdfast._data.answers import parse_numbers, settle_kind
from crowdfast._data.classes import as_classes
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.grouping import Repeats
from crowdfast._data.matching import as_index, example, locate
from crowdfast._data.options import ReadOptions
from crowdfast._data.other_answers import group_numbers, group_ticks
from crowdfast._data.vote_table import VoteTable
from crowdfast._utils.errors import InputError, counted, warn


def assemble(table: VoteTable, options: ReadOptions) -> GroupedVotes:
    """Apply the rules that hold for votes from any source, and group them. The table is spent."""
    table = settle_kind(table, options, text=False)
    refuse_rounded(table.task.values, "task")
    refuse_rounded(table.worker.values, "worker")
    if options.exclude_workers is not None:
        table = _without_workers(table.as_long(), as_index(options.exclude_workers))
    repeats: Repeats = "last" if options.repeats == "first" else options.repeats
    if table.anonymous:
        repeats = "keep"
    elif options.repeats == "first" or table.times is not None:
        table = _in_order(table.as_long(), backwards=options.repeats == "first")
    seconds, kept, anonymous = _seconds_by_worker(table), table.kept, table.anonymous

    if table.values is not None:
        votes = group_numbers(table, repeats, options.scale)
    elif table.ticks is not None:
        table.label = as_classes(table, options.classes, options.missing)
        votes = group_ticks(table, repeats)
    else:
        classes = options.classes
        if classes is None and options.kind == "ordinal" and table.order is None:
            classes = _numbers_in_order(table.label.values)
        votes = GroupedVotes.of(table, classes, options.missing, repeats)
        is_scale = options.kind == "ordinal" or (options.kind == "auto" and table.order is not None)
        if is_scale or options.kind != "auto":
            kind = "ordinal" if is_scale else "nominal"
            votes = replace(votes, domain=votes.domain.declared_as(kind))
    if anonymous:
        notes = tuple(note for note in votes.notes if "repeated vote" not in note)
        overlap = bool(votes.votes_per_task.max() > 1)
        votes = replace(votes, notes=notes, overlap=overlap, anonymous=True)
    if kept is not None:
        votes = replace(votes, kept=kept.reindex(votes.tasks))
    return votes if seconds is None else replace(votes, seconds=seconds.reindex(votes.workers))


def refuse_rounded(ids: pd.Index, role: str) -> None:
    """Refuse 64-bit ids that have passed through floats, as a null among them makes pandas do."""
    if ids.dtype.kind == "f" and len(ids):
        numbers = ids.to_numpy()
        if (large := (np.abs(numbers) >= 2**53) & (np.abs(numbers) <= 2**64)).any():
            raise InputError(
                f"the {role} ids are floats as large as {example(ids[large])}, which "
                "cannot keep 64-bit ids apart; load them as integers or text, such as with "
                "dtype_backend='pyarrow'"
            )


def _numbers_in_order(labels: pd.Index) -> pd.Index | None:
    """Return levels such as 0.5 and 10, which a file gives as text, from lowest to highest."""
    numbers = parse_numbers(labels) if labels.inferred_type == "string" else np.array([np.nan])
    return None if np.isnan(numbers).any() else labels[np.argsort(numbers, kind="stable")]


def _without_workers(table: VoteTable, unwanted: pd.Index) -> VoteTable:
    found = locate(unwanted, table.worker.values)
    if (found < 0).any() and not table.partial:
        warn(
            f"exclude_workers= names {example(unwanted[found < 0])}, who has no votes here; the "
            f"workers are like {example(table.worker.values)}"
        )
    gone = np.isin(table.worker.codes, found[found >= 0])
    n_votes, n_workers = np.count_nonzero(gone & table.answered), np.count_nonzero(found >= 0)
    table.notes.append(
        f"{counted(int(n_votes), 'vote')} by {counted(int(n_workers), 'worker')} excluded"
    )
    return table.take(np.flatnonzero(~gone))


def _in_order(table: VoteTable, backwards: bool) -> VoteTable:
    """Sort the rows by their times. Where those are equal or unknown, their order decides."""
    if table.times is None or np.isnan(table.times[table.answered]).any():
        order = np.arange(len(table.task.codes))
    else:
        order = np.argsort(table.times, kind="stable")
    return table.take(order[::-1] if backwards else order)


def _seconds_by_worker(table: VoteTable) -> pd.Series | None:
    if table.seconds is None or table.anonymous:
        return None
    rows = table.answered & (table.worker.codes >= 0) & (table.seconds > 0)
    medians = pd.Series(table.seconds[rows]).groupby(table.worker.codes[rows]).median()
    medians.index = table.worker.values[medians.index]
    return medians.rename("seconds") if len(medians) else None
