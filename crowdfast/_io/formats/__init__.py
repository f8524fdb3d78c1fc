"""Open a file of any format as a `Sheet`. Its first bytes say which it is, so pipes work too."""

from __future__ import annotations

import re

from crowdfast._io.formats.delimited import open_delimited
from crowdfast._io.formats.records import open_json
from crowdfast._io.formats.workbook import open_workbook
from crowdfast._io.names import Chosen
from crowdfast._io.sheet import Sheet
from crowdfast._io.source import as_utf8, head, read_bytes, shown, split_sheet
from crowdfast._utils.errors import InputError

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w{2,3})?$", re.IGNORECASE)


def open_sheet(path: str, chosen: Chosen, encoding: str | None) -> Sheet:
    """Open a file, and leave out the columns that are to be ignored."""
    sheet = _open(path, chosen, encoding)
    sheet.leave_out([i for name in chosen.ignore for i in sheet.named(name)])
    return sheet


def _open(path: str, chosen: Chosen, encoding: str | None) -> Sheet:
    path, title = split_sheet(path)
    data, name = read_bytes(path), shown(path)
    if head(data, 4) == b"PAR1" or path.lower().endswith(".parquet"):
        from crowdfast._io.formats.parquet import open_parquet  # Arrow's part is slow to import

        return open_parquet(data, name)
    if head(data, 4) in _WORKBOOK:
        return open_workbook(data, name, title, chosen)

    data = as_utf8(data, name, encoding)
    if data.size <= 4096 and not head(data).strip():
        raise InputError(f"{name} is empty")
    if _JSON.match(head(data)) or _JSON_NAME.search(path):
        return open_json(data, name)
    return open_delimited(data, name, chosen)
