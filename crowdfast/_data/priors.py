"""Match another model's class probabilities to tasks and classes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.domain import Domain
from crowdfast._data.matching import example, locate
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, counted, warn

_ROUNDING = 0.03  # how far from 1 a row's sum may be


def align_prior(prior: Any, tasks: pd.Index, domain: Domain) -> Floats:
    """Return tasks × classes of probabilities, with a row of NaN for a task that `prior` lacks.

    `prior` is a frame with a column a class, whose tasks are its index or its column `task`. With
    two classes, one's column is enough. An array serves for tasks numbered from 0.
    """
    frame = _as_frame(prior, tasks, domain)
    if not frame.index.is_unique:
        twice = example(frame.index[frame.index.duplicated()])
        raise InputError(f"prior has several rows for the task {twice}")
    values = _by_class(frame, domain)
    rows = locate(tasks, frame.index.to_flat_index())
    if rows.max(initial=-1) < 0:
        raise InputError(
            f"no id in prior matches a task: it has ids like {example(frame.index)}, and the votes "
            f"have {example(tasks)}"
        )
    if lacking := int(np.count_nonzero(rows < 0)):
        warn(f"prior has no row for {counted(lacking, 'task')}, which the votes alone will label")
    return np.where(rows[:, None] < 0, np.nan, values[rows])


def _as_frame(prior: Any, tasks: pd.Index, domain: Domain) -> pd.DataFrame:
    if isinstance(prior, pd.Series):
        prior = prior.to_frame()
    elif not isinstance(prior, pd.DataFrame) and hasattr(prior, "__arrow_c_stream__"):
        prior = pa.table(prior).to_pandas()
    if isinstance(prior, pd.DataFrame):
        return prior.set_index("task") if "task" in prior.columns else prior
    shape = len(tasks), len(domain)
    if getattr(prior, "shape", None) != shape or not tasks.equals(pd.RangeIndex(len(tasks))):
        raise InputError(
            "prior must be a frame indexed by task, with a column a class; an array serves only "
            "for tasks numbered from 0, with a row each and a column for each class"
        )
    return pd.DataFrame(prior, columns=domain.labels)


def _by_class(frame: pd.DataFrame, domain: Domain) -> Floats:
    """Return the frame's probabilities in the order of the classes, with rows that add up to 1."""
    places, classes = domain.locate(frame.columns), domain.labels[:12].tolist()
    found = places[places >= 0]
    complement = len(domain) == 2 and len(places) == len(found) == 1
    if not complement and sorted(found) != [*range(len(domain))]:
        raise InputError(
            f"prior needs one column for each of the classes {classes}, but has "
            f"{frame.columns[:12].tolist()}"
        )
    try:
        given = frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError("prior must hold only probabilities, apart from its task ids") from None
    if complement:
        given, places = np.hstack([given, 1 - given]), np.array([found[0], 1 - found[0]])
    valid = (given >= 0).all(axis=1) & (np.abs(given.sum(axis=1) - 1) <= _ROUNDING)
    if not (valid := valid | np.isnan(given).all(axis=1)).all():
        at = int(valid.argmin())
        raise InputError(
            f"prior's row for the task {example(frame.index, at)} is {given[at, :12].tolist()}, "
            "but must be probabilities that add up to 1"
        )
    # The model may know classes that nobody voted for. A row with only those is no opinion.
    values = given[:, places >= 0][:, np.argsort(places[places >= 0])]
    with np.errstate(invalid="ignore"):
        return values / values.sum(axis=1, keepdims=True)
