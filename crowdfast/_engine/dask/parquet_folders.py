"""Parquet files that the cluster's workers read and write themselves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import Column
from crowdfast._data.options import ReadOptions
from crowdfast._data.vote_table import VoteTable
from crowdfast._engine.dask import long_frames
from crowdfast._engine.dask.graph import each, keep, total, wait
from crowdfast._engine.dask.partitioned_votes import PartitionedVotes
from crowdfast._io.source import expand
from crowdfast._io.spellings import MAX_SPELLINGS, drop_missing, settle_labels
from crowdfast._utils.errors import InputError
from crowdfast._utils.threads import cpu_allowance

_CLASSES = "auto", "nominal", "ordinal"


@contextmanager
def connect(address: str, n_threads: int | None) -> Iterator[None]:
    """Use the cluster at `address`, or for "local", start one on loopback with a process a core."""
    if address != "local":
        with distributed.Client(address):
            yield
        return
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    cluster = distributed.LocalCluster(
        n_workers=n_threads or cpu_allowance(), threads_per_worker=1, **options
    )
    with cluster, distributed.Client(cluster):
        yield


def read_parquet(paths: Sequence[str], options: ReadOptions) -> tuple[PartitionedVotes, list[str]]:
    """Return the votes, encoded on the cluster, and notes on what was done to them.

    Columns are found, and text labels settled, as in any file. Ids keep their types.
    """
    files = [str(Path(file).absolute()) for file in expand(paths)]
    try:
        # NumPy's types would hold a column with a null as floats, and round 64-bit ids.
        frame = dd.read_parquet(
            files, index=False, parquet_file_extension=None, dtype_backend="numpy_nullable"
        )
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"on a cluster the votes must be Parquet files: {error}") from None
    frame, stated = long_frames.standard(frame, options, paths[0])
    options = replace(stated, kind=options.kind if stated.kind == "nominal" else stated.kind)
    exact = bool(options.exact_labels)
    notes: list[str] = []
    if pd.api.types.is_string_dtype(frame["label"].dtype) and options.kind in _CLASSES:
        counts = pd.concat(total(each(_count_spellings, frame["label"].to_delayed())))
        counts = counts.groupby(level=0).sum()
        labels, notes = _settled(counts, exact, options.classes, options.missing)
        relabelled = frame["label"].map_partitions(_relabel, labels, meta=("label", labels.dtype))
        frame = frame.assign(label=relabelled)
    return PartitionedVotes.of(frame, options, loose=not exact), notes


def write_parquet(table: Any, folder: Path) -> None:
    """Have the workers write a file a partition, in a folder that they all can reach."""
    writing = table.reset_index().to_parquet(folder.absolute(), write_index=False, compute=False)
    (kept,) = keep([writing])
    wait([kept], "writing")
    kept.compute()


def _count_spellings(labels: pd.Series) -> list[pd.Series]:
    counts = labels.value_counts()
    if len(counts) > MAX_SPELLINGS:
        raise InputError(f"the label column has over {MAX_SPELLINGS:,} values, so is not of labels")
    return [counts[counts > 0].rename(str)]


def _settled(
    counts: pd.Series, exact: bool, classes: object, missing: object
) -> tuple[pd.Series, list[str]]:
    """Return the class that each spelling stands for, and the notes."""
    spellings = counts.index
    label = Column(np.arange(len(counts), dtype=np.int32), spellings, "the label column")
    label = label.replace(spellings.str.strip())
    label = label.without(np.asarray(label.values == ""))
    votes = VoteTable(label, label, label, place=lambda _: "the votes")
    drop_missing(votes, classes, missing, exact)
    votes.notes.clear()  # they would count spellings, not votes
    label = settle_labels(votes.label, exact, votes.notes, counts.to_numpy())
    values = pd.array(
        label.values.tolist(), "Int64" if label.values.dtype.kind == "i" else "string"
    )
    return pd.Series(values.take(label.codes, allow_fill=True), spellings), votes.notes


def _relabel(spellings: pd.Series, labels: pd.Series) -> pd.Series:
    places = labels.index.get_indexer(pd.Index(spellings))
    return pd.Series(labels.array.take(places, allow_fill=True), spellings.index, name="label")
