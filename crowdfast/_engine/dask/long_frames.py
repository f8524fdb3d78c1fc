"""Bring a Dask DataFrame of votes to the columns task, worker and label, ready to be shuffled."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import pandas as pd

from crowdfast._data.answers import as_lists, as_ratings
from crowdfast._data.assembly import refuse_rounded
from crowdfast._data.list_texts import listed_sets
from crowdfast._data.options import Kind, ReadOptions
from crowdfast._data.vote_table import ROLES
from crowdfast._io.headings import Headings
from crowdfast._io.layouts.long import find_columns
from crowdfast._io.layouts.question_columns import named_like_questions
from crowdfast._utils.errors import InputError

_LOOKED_AT = 1000  # labels, to see whether text is lists


def standard(votes: Any, options: ReadOptions, name: str = "the table") -> tuple[Any, ReadOptions]:
    """Return the three columns, and options on which every partition comes to the same kind."""
    if not isinstance(votes, dd.DataFrame):
        raise InputError(
            "votes on Dask must be a DataFrame with the columns task, worker and label"
        )
    if options.repeats in ("first", "last"):
        raise InputError(
            f'repeats="{options.repeats}" depends on the order of rows, which a shuffle loses'
        )
    several = any(len(getattr(options, role)) > 1 for role in ROLES)
    if several or options.question or options.keep or options.layout not in (None, "long"):
        raise InputError(
            "on a cluster, the task, worker and label must be one column each, with one vote a "
            "row, one question and no columns to keep"
        )
    headings = Headings(name, [*votes.columns], str)
    headings.ignored = {i for unwanted in options.ignore for i in headings.named(unwanted)}
    used = find_columns(headings, options)
    for i in named_like_questions(headings):
        title = headings.titles[i]
        if i not in used and votes[title].nunique().compute() > 1:
            raise InputError(
                f"{name} has several values of {title!r}, and a cluster takes one question at a "
                "time; select its rows, or if they are not questions, leave them out with ignore="
            )
    names = {headings.titles[i]: role for i, role in zip(used, ROLES, strict=True)}
    votes = votes[[*names]].rename(columns=names)

    options = replace(options, task=(), worker=(), label=(), ignore=())
    label = votes["label"].dtype
    if isinstance(label, pd.CategoricalDtype) and label.ordered and options.classes is None:
        levels = votes["label"].cat.as_known().cat.categories
        kind = "ordinal" if options.kind == "auto" else options.kind
        options = replace(options, classes=levels, kind=kind)
    if options.kind == "auto":
        options = replace(options, kind=_kind(votes, options))
    return votes.map_partitions(_plain, meta=_plain(votes._meta)), options


def _kind(votes: Any, options: ReadOptions) -> Kind:
    """Return the kind that the first partition's answers are."""
    dtype = votes["label"].dtype
    if options.split:
        return "multilabel"
    if isinstance(dtype, pd.StringDtype) and options.classes is None:  # as Dask makes of lists
        sets = listed_sets(pd.Index(votes["label"].partitions[0].compute()[:_LOOKED_AT].dropna()))
        return "multilabel" if sets and max(map(len, sets)) > 1 else "nominal"
    if dtype.kind in "biu" or isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
        return "nominal"
    first = votes["label"].partitions[0].compute()
    if as_lists(first, "auto", "the column 'label'") is not None:
        return "multilabel"
    if dtype.kind == "f" and options.classes is None:
        return "nominal" if as_ratings(first.astype(float), "auto") is None else "numeric"
    return "nominal"


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a partition's types ones that a shuffle can put beside any other's."""
    for role in ROLES[:2]:
        if frame[role].dtype.kind == "f":  # as a null makes of a column of integers
            ends = pd.Index([frame[role].min(), frame[role].max()], dtype=float)
            refuse_rounded(ends, role)
    # Partitions may each have their own categories.
    categorical = [role for role in ROLES if isinstance(frame[role].dtype, pd.CategoricalDtype)]
    return frame.astype(dict.fromkeys(categorical, object)) if categorical else frame
