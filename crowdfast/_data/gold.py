"""Match known answers to tasks and classes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import encode
from crowdfast._data.domain import Domain
from crowdfast._data.matching import example, locate
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError


def match_gold(true_labels: Any, tasks: pd.Index, domain: Domain) -> tuple[Codes | None, Domain]:
    """Return each task's known class or -1, and `domain` with any class that only gold has.

    `true_labels` is a Series or mapping by task, a table with the columns task and label, a path,
    or for tasks numbered from 0, one label a task. NaN is unknown.
    """
    if true_labels is None:
        return None, domain
    ids, answers = ids_and_answers(true_labels, tasks, domain.labels)
    task = encode(ids, "the gold ids")
    label = encode(answers, "the gold labels")
    known = (task.codes >= 0) & (label.codes >= 0)
    if not known.any():
        return None, domain

    place = locate(task.values, tasks)[task.codes[known]]
    if place.max() < 0:
        raise InputError(
            f"no gold id matches a task: gold has ids like {example(task.values)}, "
            f"and the votes have {example(tasks)}"
        )
    place, answer = place[place >= 0], label.codes[known][place >= 0]
    used = label.values[np.unique(answer)]
    if domain.locate(used).max() < 0:
        raise InputError(
            f"no gold label matches a voted class: gold has labels like {example(used)}, "
            f"and the votes have {example(domain.labels)}"
        )
    domain = domain.including(used)
    answer = domain.locate(label.values)[answer]

    gold = np.full(len(tasks), -1, np.int32)
    gold[place] = answer
    if (clash := gold[place] != answer).any():
        raise InputError(f"gold gives the task {example(tasks, place[clash][0])} different labels")
    return gold, domain


def ids_and_answers(gold: Any, tasks: pd.Index | None, classes: pd.Index) -> tuple[Any, Any]:
    """Return the two columns of gold in any form. A plain sequence needs all the `tasks`."""
    if isinstance(gold, str | os.PathLike):
        from crowdfast._io import read_gold

        gold = read_gold(gold, tasks, classes)
    if isinstance(gold, Mapping):
        gold = pd.Series(list(gold.values()), pd.Index(list(gold), tupleize_cols=False), object)
    if isinstance(gold, pd.Series):
        return gold.index.to_flat_index(), gold
    if hasattr(gold, "columns"):
        table = gold if isinstance(gold, pd.DataFrame) else pa.table(gold).to_pandas()
        table = table.reset_index() if table.index.name == "task" else table
        if [list(table.columns).count(name) for name in ("task", "label")] != [1, 1]:
            raise InputError(
                f"a table of gold needs the columns task and label, not {list(table.columns)[:12]}"
            )
        return table["task"], table["label"]
    answers = np.asarray(gold, object if isinstance(gold, list | tuple) else None)
    if tasks is None or answers.ndim != 1 or not tasks.equals(pd.RangeIndex(len(answers))):
        raise InputError(
            "true_labels must be a Series or dict by task id, or a table with the columns task "
            "and label; a plain sequence serves only for tasks numbered from 0, with a label each"
        )
    return tasks, answers
