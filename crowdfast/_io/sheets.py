"""From a user's source, files or a table in memory, to sheets."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, chain, groupby
from typing import Any

import pyarrow as pa

from crowdfast._data.options import FILE, ReadOptions
from crowdfast._data.plain import are_paths
from crowdfast._io.formats import open_files
from crowdfast._io.formats.in_memory import open_table
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.source import File, read_files
from crowdfast._io.text import end_to_end, from_cells
from crowdfast._utils import threads

_WORK_PER_FILE = 100_000


def fetch(source: Any) -> Any:
    """Return the contents of files, so that a pipe too can be opened again; or a table as it is."""
    return tuple(read_files(source)) if are_paths(source) else source


def open_sheets(
    source: Any,
    options: ReadOptions,
    family: Callable[[Sheet], Hashable] = lambda sheet: None,
) -> list[Sheet]:
    """Open a source, less the columns that are to be ignored.

    Neighbouring files become one sheet if they have the same header, or the same `family`.
    """
    source = fetch(source)
    if isinstance(source, tuple) and source and isinstance(source[0], File):
        opened = open_files(source, options)
        _name_files(opened)
        families: dict[tuple[str, ...], Hashable] = {}

        def likeness(sheet: Sheet) -> Hashable:
            header = tuple(sheet.header)
            if header not in families:
                families[header] = family(sheet) if len(opened) > 1 else None
            return families[header] or header, sheet.separator is None, tuple(sheet.by_file)

        sheets = [_merged([*alike]) for _, alike in groupby(opened, likeness)]
    else:
        opened = sheets = [open_table(source)]
    for sheet in sheets:
        sheet.n_files = len(opened)
        for name in [name for name in sheet.by_file if name != FILE and name not in sheet.header]:
            sheet.ignored.remove(sheet.find(name))
        ignored = (sheet.matching(name) or sheet.named(name) for name in options.ignore)
        sheet.leave_out([*chain.from_iterable(ignored)])
    return sheets


def _name_files(sheets: Sequence[Sheet]) -> None:
    """Give each file the shortest name of its own: its stem, its folder, or its whole path."""
    paths = [sheet.name for sheet in sheets]
    forms: list[Callable[[str], str]] = [
        lambda path: path.rpartition("#")[2] if "#" in path else _stem(path),
        lambda path: os.path.basename(os.path.dirname(path)),
        str,
    ]
    every = ([*map(form, paths)] for form in forms)
    names = next((names for names in every if len({*names} - {""}) == len(paths)), paths)
    for sheet, name in zip(sheets, names, strict=True):
        sheet.by_file[FILE] = [name]


def _stem(path: str) -> str:
    name, ending = os.path.splitext(os.path.basename(path))
    return os.path.splitext(name)[0] if ending in (".gz", ".bz2", ".zst", ".xz", ".lz4") else name


def _merged(parts: Sequence[Sheet]) -> Sheet:
    """Return one sheet with the rows of several, and every column that any has."""
    first = parts[0]
    if len(parts) == 1:
        return first
    same = all(part.header == first.header for part in parts)
    header = first.header if same else [*dict.fromkeys(chain(*(p.header for p in parts)))]
    nested = {header.index(part.header[i]) for part in parts for i in part.nested}
    name = f"{first.name} and {len(parts) - 1:,} more"
    sizes = [0] * len(parts)

    def load(columns: Sequence[int], least: int) -> list[Any]:
        def load_part(part: Sheet) -> list[Any]:
            if same:
                return part.load(columns, least)
            own = {i: part.header.index(header[i]) for i in columns if header[i] in part.header}
            arrays = part.load([*own.values()] or [0], min(least, 2))
            found = dict(zip(own, arrays, strict=False))
            return [found[i] if i in found else [None] * len(arrays[0]) for i in columns]

        loaded = threads.map(load_part, parts, _WORK_PER_FILE * len(parts))
        sizes[:] = [len(arrays[0]) for arrays in loaded]
        check_size(name, sum(sizes), len(columns))
        pieces = zip(columns, zip(*loaded, strict=True), strict=True)
        return [_concatenated(cells, i in nested) for i, cells in pieces]

    def place(row: int) -> str:
        starts = [0, *accumulate(sizes)]
        at = bisect_right(starts, row) - 1
        return parts[at].place(row - starts[at])

    sheet = Sheet(name, header, load, place, nested=[*nested], separator=first.separator)
    sheet.files, sheet.sizes = [part.name for part in parts], sizes
    sheet.by_file = {key: [part.by_file[key][0] for part in parts] for key in first.by_file}
    sheet.format_notes = lambda: [note for part in parts for note in part.format_notes()]
    return sheet


def _concatenated(pieces: Sequence[Any], nested: bool) -> Any:
    kinds = {list if isinstance(cells, list) else cells.type for cells in pieces}
    if kinds == {list} or (nested and len(kinds) > 1):
        lists = (c.to_pylist() if isinstance(c, pa.ChunkedArray) else c for c in pieces)
        return [*chain.from_iterable(lists)]
    return end_to_end([from_cells(cells) if isinstance(cells, list) else cells for cells in pieces])
