"""Known numbers and known sets by task, from any form that gold comes in.

Gold is read as the votes of one worker, so it is spelled, checked and refused as votes are.
"""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from crowdfast._data.answers import split_text
from crowdfast._data.domain import Domain
from crowdfast._data.gold import ids_and_answers
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example, locate
from crowdfast._data.other_answers import answers_of
from crowdfast._engine.store import LocalVotes, VoteStore
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes

Gold = TypeVar("Gold", pd.Series | None, pd.DataFrame | None)


def known_numbers(true_labels: Any, store: VoteStore, scale: Any) -> pd.Series | None:
    """Return each gold task's number."""
    gold = _as_votes(true_labels, store, kind="numeric", scale=scale)
    if gold is None:
        return None
    return pd.Series(gold.values, gold.tasks[gold.votes_per_task > 0])


def known_sets(
    true_labels: Any, store: VoteStore, domain: Domain
) -> tuple[pd.DataFrame | None, Domain]:
    """Return gold tasks × options of 1, 0, or -1 for not judged, and all the options."""
    if _is_grid(true_labels):
        return _from_grid(true_labels, store, domain)
    gold = _as_votes(true_labels, store, kind="multilabel")
    if gold is None:
        return None, domain
    label = gold.cells.label[gold.codes]
    ticks = label < len(gold.domain)
    task = np.repeat(np.arange(len(gold.tasks)), gold.votes_per_task)[ticks]
    domain = _including(domain, gold.classes)
    truth = np.zeros((len(gold.tasks), len(domain)), np.int8)
    truth[task, domain.locate(gold.classes)[label[ticks]]] = 1
    answered = gold.votes_per_task > 0
    return pd.DataFrame(truth[answered], gold.tasks[answered]), domain


def split_like(votes: Votes, true_labels: Any) -> Any:
    """Return gold whose texts are split into options as the votes' were."""
    if (separator := votes.options.split) is None or true_labels is None or _is_grid(true_labels):
        return true_labels
    tasks = votes.tasks if isinstance(votes.store, LocalVotes) else None
    ids, answers = ids_and_answers(true_labels, tasks)
    sets = [split_text(x, separator) if isinstance(x, str) and x else x for x in answers]
    return pd.Series(sets, pd.Index(ids), object)


def _is_grid(gold: Any) -> bool:
    return isinstance(gold, pd.DataFrame) and not {"label", "gold"} & {*gold}


def for_correcting(gold: Gold, store: VoteStore) -> tuple[Gold, bool]:
    """Return the gold that `audit` drew and True; or if it drew none, all of it and False."""
    if gold is not None and isinstance(store, LocalVotes):
        from crowdfast._diagnostics.answer_audits import drawn_audit

        places = locate(gold.index, store.votes.tasks)
        if (drawn := drawn_audit(store.votes, places[places >= 0].astype(np.int64))) is not None:
            return gold[np.isin(places, drawn)], True
    return gold, False


def _from_grid(
    grid: pd.DataFrame, store: VoteStore, domain: Domain
) -> tuple[pd.DataFrame | None, Domain]:
    grid = grid.set_index("task") if "task" in grid else grid
    if not (grid.isna() | grid.isin([0, 1])).all(axis=None):
        raise InputError(
            "a table of gold needs the columns task and label, or a column an option that holds "
            "only true, false, or nothing where the option was not judged"
        )
    if not (grid.index.is_unique and grid.columns.is_unique):
        raise InputError("the table of gold has a task or an option twice")
    if (grid := grid.dropna(how="all")).empty:
        return None, domain
    _check_ids(grid.index, store)
    domain = _including(domain, grid.columns)
    truth = np.full((len(grid), len(domain)), -1, np.int8)
    truth[:, domain.locate(grid.columns)] = grid.astype("Float64").fillna(-1).to_numpy(np.int8)
    return pd.DataFrame(truth, grid.index), domain


def _including(domain: Domain, options: pd.Index) -> Domain:
    if len(options) and domain.locate(options).max() < 0:
        raise InputError(
            f"no gold option matches one that was ticked: gold has options like "
            f"{example(options)}, and the votes have {example(domain.labels)}"
        )
    return domain.including(options)


def _as_votes(true_labels: Any, store: VoteStore, **options: Any) -> GroupedVotes | None:
    if true_labels is None:
        return None
    tasks = store.votes.tasks if isinstance(store, LocalVotes) else None
    ids, answers = ids_and_answers(true_labels, tasks)
    table = pd.DataFrame({"task": np.asarray(ids), "worker": 0, "label": pd.Series(answers).array})
    if (table := table[table["task"].notna()])["label"].isna().all():
        return None
    try:
        gold = Votes(table, **options).store.in_memory()
    except InputError as error:
        raise InputError(f"in the gold, {error}") from None
    if (twice := answers_of(gold).votes_per_task > 1).any():
        task = example(gold.tasks, int(twice.argmax()))
        raise InputError(f"gold gives the task {task} different labels")
    _check_ids(gold.tasks, store)
    return gold


def _check_ids(ids: pd.Index, store: VoteStore) -> None:
    found, examples = store.sum(_among, ids)
    if not found:
        raise InputError(
            f"no gold id matches a task: gold has ids like {example(ids)}, "
            f"and the votes have {examples[0]}"
        )


def _among(votes: GroupedVotes, ids: pd.Index) -> tuple[int, list[str]]:
    found = np.count_nonzero(locate(ids, votes.tasks) >= 0)
    return int(found), [example(votes.tasks)] if len(votes.tasks) else []
