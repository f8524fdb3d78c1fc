"""Match known answers to tasks and classes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import encode
from crowdfast._data.domain import Domain
from crowdfast._data.matching import example, locate
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError

_FILE_NAME = re.compile(r"\.(csv|tsv|txt|jsonl?|parquet|feather|xlsx?|ods|gz|zip)(#.*)?$", re.I)


def match_gold(true_labels: Any, tasks: pd.Index, domain: Domain) -> tuple[Codes | None, Domain]:
    """Return each task's known class or -1, and `domain` with any class that only gold has.

    `true_labels` is a Series or mapping by task, a table with the columns task and label,
    or for tasks numbered from 0, one label a task. NaN is unknown.
    """
    if true_labels is None:
        return None, domain
    ids, answers = ids_and_answers(true_labels, tasks, domain.labels)
    task = encode(ids, "the gold ids")
    label = encode(answers, "the gold labels")
    if label.values.dtype.kind in "OT" and "nan" not in domain.labels:  # a gap in NumPy's text
        label = label.without(np.asarray(label.values == "nan"))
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


def is_plain_gold(gold: Any, domain: Domain) -> bool:
    """Return whether gold can be matched as it is, with no file to read or column to find."""
    if isinstance(gold, list | tuple):  # labels by position, unless they are files
        return not (gold and all(map(_names_a_file, gold)))
    if isinstance(gold, str | os.PathLike):
        return False
    if isinstance(gold, pd.Series) or not hasattr(gold, "columns") or hasattr(gold, "dask"):
        return True
    names = {*getattr(gold, "column_names", gold.columns)}
    if domain.kind == "multilabel" and not names & {"label", "gold"}:  # a column an option
        return True
    return names == {"task", "label"}


def _names_a_file(item: object) -> bool:
    if isinstance(item, str):
        return bool(_FILE_NAME.search(item)) or os.path.isfile(item)
    return isinstance(item, os.PathLike)


def merge_gold(
    sources: Sequence[Any], tasks: pd.Index | None, domain: Domain, *, must_agree: bool = False
) -> Any:
    """Join gold from several sources. For a task in two, the first wins unless they must agree."""
    given = [own for own in sources if own is not None and not _is_empty(own)]
    if len(given) < 2:
        return given[0] if given else None
    ids: list[Any] = []
    answers: list[Any] = []
    for source in given:
        names, labels = ids_and_answers(source, tasks)
        own = pd.Series([*labels], pd.Index(names), object).dropna()
        if not must_agree and ids:
            own = own[locate(own.index, pd.Index(ids).unique()) < 0]
        ids += _as_known(own.index, tasks)
        is_class = domain.kind in ("nominal", "ordinal")
        answers += _as_known(pd.Index(own.tolist()), domain.labels) if is_class else own.tolist()
    return pd.Series(answers, pd.Index(ids, name="task", tupleize_cols=False), name="label")


def _is_empty(gold: Any) -> bool:
    return isinstance(gold, pd.Series) and gold.empty


def _as_known(values: pd.Index, known: pd.Index | None) -> list[Any]:
    """Spell values as the known ones that they match, so that two sources have one type."""
    if known is None:
        return values.tolist()
    spelt = known.tolist()
    pairs = zip(values.tolist(), locate(values, known).tolist(), strict=True)
    return [value if at < 0 else spelt[at] for value, at in pairs]


def ids_and_answers(gold: Any, tasks: pd.Index | None, _: object = None) -> tuple[Any, Any]:
    """Return the two columns of gold in any form. A plain sequence needs all the `tasks`."""
    if isinstance(gold, Mapping):
        gold = pd.Series(list(gold.values()), pd.Index(list(gold), tupleize_cols=False), object)
    if isinstance(gold, pd.Series):
        return gold.index.to_flat_index(), gold
    if hasattr(gold, "columns"):
        table = gold if isinstance(gold, pd.DataFrame) else pa.table(gold).to_pandas()
        table = table.reset_index() if table.index.name == "task" else table
        column = "gold" if "gold" in table.columns else "label"
        if [list(table.columns).count(name) for name in ("task", column)] != [1, 1]:
            raise InputError(
                f"a table of gold needs the columns task and label, not {list(table.columns)[:12]}"
            )
        return table["task"], table[column]
    answers = np.asarray(gold, object if isinstance(gold, list | tuple) else None)
    if tasks is None or answers.ndim != 1 or not tasks.equals(pd.RangeIndex(len(answers))):
        raise InputError(
            "true_labels must be a Series or dict by task id, or a table with the columns task "
            "and label; a plain sequence serves only for tasks numbered from 0, with a label each"
        )
    # pandas takes only the machine's own byte order.
    return tasks, answers if answers.dtype.isnative else answers.astype(
        answers.dtype.newbyteorder()
    )
