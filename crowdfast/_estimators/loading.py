"""Open a saved model."""

from __future__ import annotations

import os
from typing import Any

import crowdfast
from crowdfast._estimators.estimator import Estimator
from crowdfast._estimators.saved.version_1 import migrate
from crowdfast._io.archive import DAMAGE, read_archive
from crowdfast._utils.errors import InputError


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model that `save` wrote, in this release or an earlier one.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The saved file.

    Returns
    -------
    model
        A fitted estimator of the class that was saved. It predicts and takes further batches, but
        holds no tasks.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.DawidSkene().fit([["a", "a", "b"], ["b", "b", "b"]]).save("crowd.model")
    >>> cf.load("crowd.model").predict([["b", "b", "a"]]).tolist()
    ['b']
    """
    version, contents = read_archive(path)
    name = str(contents.get("model" if version == 1 else "name"))
    kind = getattr(crowdfast, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise InputError(f"{path} holds a {name}, which this crowdfast lacks")
    try:
        return kind.from_saved(kind.saved_as.write(migrate(contents)) if version == 1 else contents)
    except (*DAMAGE, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
