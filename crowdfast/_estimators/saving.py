"""Save and load fitted models."""

from __future__ import annotations

import inspect
import os
from typing import Any

import crowdfast
from crowdfast._utils.errors import InputError


class Saveable:
    """A model that is its constructor's settings and its `_contents`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, for `crowdfast.load`. It holds nothing about tasks."""
        from crowdfast._io.archive import write_archive

        name = type(self).__name__
        if _exported(name) is not type(self):
            raise InputError(f"{name} is not one of crowdfast's own models, so could not be loaded")
        # How many threads suit is a fact about a machine, not about the model.
        settings = {n: getattr(self, n) for n in inspect.signature(type(self)).parameters}
        settings.pop("n_threads", None)
        write_archive(path, {"model": name, "settings": settings, **self._contents()})

    def _contents(self) -> dict[str, Any]:
        """Return what was fitted, as plain values, arrays and indexes. The names are the format."""
        return {}

    def _restore(self, contents: dict[str, Any]) -> None:
        """Take back `_contents`, and raise a ValueError if they do not fit together."""


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model that `save` wrote. Loading runs no code from the file."""
    from crowdfast._io.archive import DAMAGE, read_archive

    contents = read_archive(path)
    kind = _exported(str(contents.get("model")))
    if kind is None:
        raise InputError(f"{path} holds a {contents.get('model')}, which this crowdfast lacks")
    try:
        model = kind(**contents["settings"])
        model._restore(contents)
    except (*DAMAGE, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return model


def _exported(name: str) -> type[Saveable] | None:
    kind = getattr(crowdfast, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, Saveable) else None
