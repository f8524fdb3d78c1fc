"""Open a file of any format as a `Sheet`. Its first bytes say which it is, so pipes work too."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crowdfast._data.options import ReadOptions
from crowdfast._io.formats.delimited import Dialects, open_delimited
from crowdfast._io.formats.records import open_json
from crowdfast._io.formats.workbook import open_workbook
from crowdfast._io.sheet import Sheet
from crowdfast._io.source import File, as_utf8, head
from crowdfast._utils.errors import InputError

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARROW = (b"ARROW1", b"\xff\xff\xff\xff")
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w{2,3})?$", re.IGNORECASE)


def open_files(files: Sequence[File], options: ReadOptions) -> list[Sheet]:
    """Return a sheet for each file, or for each chosen sheet of a workbook."""
    dialects: Dialects = {}
    sheets = []
    for file in files:
        for sheet in _open(file, options, dialects):
            sheet.by_file = {name: [value] for name, value in file.partitions}
            sheets.append(sheet)
    return sheets


def _open(file: File, options: ReadOptions, dialects: Dialects) -> list[Sheet]:
    data, name, start = file.data, file.name, head(file.data, 8)
    if start.startswith((b"PAR1", *_ARROW)) or name.lower().endswith(".parquet"):
        from crowdfast._io.formats import columnar  # Arrow's part is slow to import

        return [(columnar.open_arrow if start.startswith(_ARROW) else columnar.open_parquet)(file)]
    if start.startswith(_WORKBOOK):
        return open_workbook(file, options)

    data = as_utf8(data, name, options.encoding)
    if data.size <= 4096 and not head(data).strip():
        raise InputError(f"{name} is empty")
    if _JSON.match(head(data)) or _JSON_NAME.search(name):
        return [open_json(data, name)]
    return [open_delimited(data, name, options, dialects)]
