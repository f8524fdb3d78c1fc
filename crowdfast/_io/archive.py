"""The file of a saved model: a zip of one JSON document and NumPy arrays, with no pickle."""

from __future__ import annotations

import datetime
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from crowdfast._io.atomic import replacing
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_path

VERSION = 2
_DOCUMENT = "crowdfast.json"
#: Ids that JSON has no word for are stored as {kind: text}.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "decimal": (Decimal, str, Decimal),
    "time": (datetime.datetime, str, pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
}
DAMAGE = (ArithmeticError, EOFError, LookupError, RuntimeError, TypeError, ValueError)


def write_archive(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    """Write nested plain values, arrays and indexes, atomically."""
    arrays: list[Any] = []
    document = {"version": VERSION, "contents": _encode(contents, arrays)}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def read_archive(path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    """Return a file's format version and contents. The zip's checksums reveal damage."""
    with open(check_path(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if archive.testzip():
                    raise ValueError("a checksum is wrong")
                document = json.loads(archive.read(_DOCUMENT))
                if (version := document["version"]) <= VERSION:
                    return version, dict(_decode(document["contents"], archive))
        except (*DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a crowdfast model, or is damaged: {error}") from None
    raise InputError(
        f"{path} has format version {version}, but this crowdfast reads up to {VERSION}; upgrade it"
    )


def _encode(value: Any, arrays: list[Any]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return _encode(value.item(), arrays)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Mapping | pd.Series):
        return {"mapping": [[_encode(k, arrays), _encode(v, arrays)] for k, v in value.items()]}
    for kind, container in (("index", pd.Index), ("objects", np.ndarray), ("tuple", tuple)):
        if isinstance(value, container):
            return {kind: [_encode(item, arrays) for item in value]}
    if isinstance(value, list | range | set):
        return [_encode(item, arrays) for item in value]
    for kind, (own_type, as_text, _) in _AS_TEXT.items():
        if isinstance(value, own_type):
            return {kind: as_text(value)}
    raise InputError(f"{value!r} is a {type(value).__name__}, which cannot be saved; use its text")


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, inner),) = value.items()
    if kind == "array":
        with archive.open(f"{inner}.npy") as member:
            return npy.read_array(member, allow_pickle=False)
    if kind in _AS_TEXT:
        return _AS_TEXT[kind][2](inner)
    containers: dict[str, Callable[[Any], Any]] = {
        "mapping": dict,
        "tuple": tuple,
        "index": lambda items: pd.Index(items, tupleize_cols=False),
        "objects": lambda items: np.fromiter(items, object),
    }
    return containers[kind](_decode(inner, archive))
