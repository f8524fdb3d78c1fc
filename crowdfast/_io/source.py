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
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import IO
from urllib.parse import unquote

import pyarrow as pa

from crowdfast._data.doubts import Doubt
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import as_list, check_path

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Iterable[FilePath]

STDIN = "-"
MAX_UNPACKED_BYTES = 16 * 2**30
_WORTH_MAPPING, _BLOCK = 1 << 20, 1 << 16
# Spark and Dask leave files such as _SUCCESS beside the data, and Excel a lock such as ~$a.xlsx.
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)(\.\w+)?$", re.IGNORECASE)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_WORKBOOK_AND_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class File:
    """A file's contents, unpacked."""

    name: str
    data: pa.Buffer
    #: The chosen sheet of a workbook.
    title: str | None = None
    #: What folders such as batch=2 say of all its rows.
    partitions: tuple[tuple[str, str | None], ...] = ()


def read_files(paths: FilePaths) -> Iterator[File]:
    """Yield the files that some paths name, and those in any zip archives among them."""
    for path in expand(paths):
        path, title = split_sheet(path)
        data = read_bytes(path)
        members = _members(data, path) if head(data, 4) == b"PK\x03\x04" else None
        if members is None:
            yield File(shown(path), data, title, _partitions(path))
        else:
            for name, member in members.items():
                yield File(shown(path) if len(members) == 1 else f"{path}/{name}", member)


def expand(paths: FilePaths) -> list[str]:
    """Return the files that some paths, folders and patterns name, each once."""
    files: dict[Hashable, str] = {}
    for path in as_list(paths):
        name = os.path.expanduser(check_path(path))
        exists = os.path.exists(name)
        if not exists and re.match(r"[a-z][a-z0-9+]+:/", name):
            raise InputError(f"{name} is a URL: download it first, and give the file's path")
        for match in [name] if exists else sorted(glob.glob(name, recursive=True)) or [name]:
            found = sorted(_under(match)) if os.path.isdir(match) else [match]
            if not found and exists:
                raise InputError(f"the folder {name} has no files")
            for file in found:
                files.setdefault(_identity(file), file)
    if not files:
        raise InputError("no file was given")
    return list(files.values())


def _under(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _NOT_DATA.match(name)]
        yield from (os.path.join(parent, name) for name in names if not _NOT_DATA.match(name))


def _identity(path: str) -> Hashable:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _partitions(path: str) -> tuple[tuple[str, str | None], ...]:
    """Return the names and values in the folders just above a file, as Hive writes them."""
    folders = takewhile(lambda name: "=" in name[1:], os.path.dirname(path).split(os.sep)[::-1])
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    return tuple((name, None if value == _NO_PARTITION else value) for name, value in pairs)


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
                if os.fstat(file.fileno()).st_size > _WORTH_MAPPING:
                    data = pa.memory_map(os.fsencode(path)).read_buffer()
                else:
                    data = _drain(file, path)
        for signature, unpack in _UNPACKERS.items():
            if re.match(signature, head(data, 8)):
                return _drain(unpack(pa.BufferReader(data)), path)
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
    wide = b"\0" in head(data, 4)
    likely = [{"encoding": "utf-16" if wide else "cp1252"}] * (encoding is None)
    try:
        if encoding is not None or not _is_utf8(data):
            data = _drain(
                io.BytesIO(str(data, "utf-8" if encoding is None else encoding).encode()), name
            )
    except (LookupError, TypeError):
        raise InputError(f"encoding= does not know {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError as error:
        where = f"{name}, line {line_of(data, getattr(error, 'start', 0))}"
        raise Doubt(f"{where}: the text is not {encoding or 'UTF-8'}; {advice}", likely) from None
    if b"\0" in head(data, 4):  # UTF-16 that holds only ASCII is valid UTF-8 too
        raise Doubt(f"{name} is not {encoding or 'UTF-8'} text; {advice}", likely)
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
    while block := stream.read(_BLOCK):
        if sink.tell() + len(block) > MAX_UNPACKED_BYTES:
            raise _past_the_limit(path)
        sink.write(block)
    return sink.getvalue()


def _members(data: pa.Buffer, path: str) -> dict[str, pa.Buffer] | None:
    """Unpack the files in a zip archive. A workbook, which is a zip archive too, gives None."""
    try:
        archive = zipfile.ZipFile(pa.BufferReader(data))
        if {"[Content_Types].xml", "mimetype"} & {*archive.namelist()}:
            return None
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise _past_the_limit(path)
        names = [
            name
            for name in sorted(archive.namelist())
            if not name.endswith("/") and not any(map(_NOT_DATA.match, name.split("/")))
        ]
        if not names:
            raise OSError("it holds no files")
        return {name: _drain(archive.open(name), path) for name in names}
    except _DAMAGE as error:
        raise InputError(f"cannot read {shown(path)}: {error}") from None


def _past_the_limit(path: str) -> InputError:
    return InputError(
        f"{shown(path)} is past the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB for a pipe "
        "or a compressed file; save it as a plain file"
    )


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], IO[bytes]]] = {
    rb"\x1f\x8b": lambda stream: pa.input_stream(stream, "gzip"),
    rb"BZh\d1AY": lambda stream: pa.input_stream(stream, "bz2"),
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.input_stream(stream, "zstd"),
    rb"\x04\x22\x4d\x18": lambda stream: pa.input_stream(stream, "lz4"),
    rb"\xfd7zXZ": lzma.LZMAFile,
}
