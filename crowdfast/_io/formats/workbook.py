"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
from collections.abc import Sequence

import pyarrow as pa

from crowdfast._data.options import ReadOptions
from crowdfast._io.formats.header import SAMPLE_ROWS, find_header
from crowdfast._io.names import listed, numbered
from crowdfast._io.sheet import Sheet
from crowdfast._io.source import File
from crowdfast._io.text import TEXT, cell_text, from_cells
from crowdfast._utils.errors import InputError, counted


def open_workbook(file: File, options: ReadOptions) -> list[Sheet]:
    """Read the chosen sheet, or for * every table in view, or else the only one."""
    name, every = file.name, file.title == "*"
    title = None if every else file.title
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(f"to read {name}, install the library python-calamine") from None
    try:
        book = calamine.load_workbook(io.BytesIO(file.data))
        if title is not None and title not in book.sheet_names:
            raise InputError(f"{name} has no sheet {title!r}, only {listed(book.sheet_names)}")
        visible = calamine.SheetVisibleEnum.Visible
        titles = (
            [title] if title else [s.name for s in book.sheets_metadata if s.visible == visible]
        )
        sheets = {t: book.get_sheet_by_name(t, load_merged_cells=False) for t in titles}
        pages = {title: sheet.to_python() for title, sheet in sheets.items()}
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {name} as a workbook: {error}") from None

    headers = {}
    for title, rows in pages.items():
        sample = [[cell_text(cell) or "" for cell in row] for row in rows[:SAMPLE_ROWS]]
        if found := find_header(sample, options):
            headers[title] = found
    tables = [title for title, (_, known_names) in headers.items() if known_names] or list(headers)
    if not tables:
        raise InputError(f"{name} has no sheet with a table")
    if len(tables) > 1 and not every:
        raise InputError(
            f"several sheets of {name} hold tables: {listed(tables)}; "
            f"choose one, as in {f'{name}#{tables[0]}'!r}, or all with {f'{name}#*'!r}"
        )
    return [
        _as_sheet(
            pages[title],
            headers[title][0] if options.header else -1,
            (sheets[title].start or (0, 0))[0],  # empty rows at the top are not among the rows
            f"{name}#{title}" if len(book.sheet_names) > 1 else name,
        )
        for title in tables
    ]


def _as_sheet(rows: Sequence[Sequence[object]], at: int, top: int, name: str) -> Sheet:
    # The table need not start in the first column.
    left = next(i for i in range(len(rows[at])) if any(row[i] != "" for row in rows[max(at, 0) :]))
    header = [cell_text(cell) or "" for cell in rows[at][left:]]
    header = header if at >= 0 else numbered(len(header))

    def load(columns: Sequence[int], _: int) -> list[pa.ChunkedArray]:
        cells = ([row[left + i] for row in rows[at + 1 :]] for i in columns)
        return [from_cells(column).cast(TEXT) for column in cells]

    titles = sum(any(cell != "" for cell in row) for row in rows[: max(at, 0)])
    sheet = Sheet(name, header, load, lambda row: f"{name}, row {top + at + row + 2}")
    if titles:
        sheet.format_notes = lambda: [f"{name}: {counted(titles, 'row')} above the header left out"]
    return sheet
