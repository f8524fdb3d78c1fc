"""From paths to bytes, and from bytes to UTF-8."""

from __future__ import annotations

import codecs
import glob
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import pyarrow as pa

from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import as_list, check_path

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Iterable[FilePath]

STDIN = "-"
MAX_UNPACKED_BYTES = 16 * 2**30
_WORKBOOK_AND_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def expand(paths: FilePaths) -> list[str]:
    """Return the files that some paths, folders and patterns name, each once."""
    files: dict[str, str] = {}
    for path in as_list(paths):
        name = os.path.expanduser(check_path(path))
        if os.path.isdir(name):
            # Spark and Dask leave files such as _SUCCESS beside the data.
            found = [str(p) for p in Path(name).iterdir() if p.name[0] not in "._"]
            if not found:
                raise InputError(f"the folder {name} has no files")
        else:
            found = [name] if os.path.exists(name) else glob.glob(name) or [name]
        for file in sorted(found):
            files.setdefault(os.path.realpath(file), file)
    if not files:
        raise InputError("no file was given")
    return list(files.values())


def split_sheet(path: str) -> tuple[str, str | None]:
    """Split book.xlsx#March into the file and the name of the sheet."""
    match = _WORKBOOK_AND_SHEET.fullmatch(path)
    return (match[1], match[2]) if match and not os.path.exists(path) else (path, None)


def shown(path: str) -> str:
    """Return what messages call a path."""
    return "standard input" if path == STDIN else path


def read_bytes(path: str) -> pa.Buffer:
    """Return the contents of a file, pipe or standard input, unpacked if they are compressed."""
    try:
        if path == STDIN:
            data = _drain(sys.stdin.buffer, path)
        else:
            with open(path, "rb") as file:
                # Arrow's threads may outlive Python, so they get memory that Arrow owns.
                regular = os.path.isfile(path)
                data = (
                    pa.memory_map(os.fsencode(path)).read_buffer()
                    if regular
                    else _drain(file, path)
                )
        for signature, unpack in _UNPACKERS.items():
            if re.match(signature, head(data)):
                stream = unpack(pa.BufferReader(data))
                return data if stream is None else _drain(stream, path)
        return data
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {shown(path)}: {cause}") from None


def head(data: pa.Buffer, size: int = 4096) -> bytes:
    """Return the first bytes."""
    return bytes(memoryview(data)[:size])


def as_utf8(data: pa.Buffer, name: str, encoding: str | None) -> pa.Buffer:
    """Return text as valid UTF-8, with no byte-order mark."""
    advice = "pass encoding= with the one that it was saved in, such as cp1252 or utf-16"
    try:
        if encoding is not None or not _is_utf8(data):
            data = _drain(
                io.BytesIO(str(data, "utf-8" if encoding is None else encoding).encode()), name
            )
    except (LookupError, TypeError):
        raise InputError(f"encoding= does not know {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError as error:
        where = f"{name}, line {line_of(data, getattr(error, 'start', 0))}"
        raise InputError(f"{where}: the text is not {encoding or 'UTF-8'}; {advice}") from None
    if b"\0" in head(data, 4):  # UTF-16 that holds only ASCII is valid UTF-8 too
        raise InputError(f"{name} is not {encoding or 'UTF-8'} text; {advice}")
    return data[3:] if head(data, 3) == codecs.BOM_UTF8 else data


def line_of(data: pa.Buffer, offset: int) -> int:
    """Return the number of the line that holds a byte."""
    before = head(data, offset)
    return 1 + before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")


def _is_utf8(data: pa.Buffer) -> bool:
    """Check in place, where decoding would copy the file."""
    offsets = pa.array([0, data.size], pa.int64()).buffers()[1]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, data]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _drain(stream: IO[bytes], path: str) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    while block := stream.read(1 << 22):
        if sink.tell() + len(block) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{shown(path)} is past the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB for a pipe "
                "or a compressed file; save it as a plain file"
            )
        sink.write(block)
    return sink.getvalue()


def _only_member(stream: IO[bytes]) -> IO[bytes] | None:
    """Open the one file in a zip archive. A workbook, which is a zip archive too, gives None."""
    archive = zipfile.ZipFile(stream)
    names = [name for name in archive.namelist() if not re.match(r"__MACOSX/|.*/$", name)]
    if {"[Content_Types].xml", "mimetype"} & {*names}:
        return None
    if len(names) != 1:
        raise OSError(f"it holds {len(names)} files, not one; unpack it first")
    return archive.open(names[0])


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], IO[bytes] | None]] = {
    rb"\x1f\x8b": lambda stream: pa.input_stream(stream, "gzip"),
    rb"BZh\d1AY": lambda stream: pa.input_stream(stream, "bz2"),
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.input_stream(stream, "zstd"),
    rb"\x04\x22\x4d\x18": lambda stream: pa.input_stream(stream, "lz4"),
    rb"\xfd7zXZ": lzma.LZMAFile,
    rb"PK\x03\x04": _only_member,
}
