"""Find a model by its name on the command line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import crowdfast
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    from crowdfast._estimators.aggregator import Aggregator

ModelName = Annotated[
    str,
    typer.Option(
        "--model",
        "-m",
        metavar="NAME",
        help="consensus, cooperative, dawid-skene, glad, mace, majority or one-coin.",
    ),
]
DEFAULT = "consensus"


def find_aggregator(name: str) -> type[Aggregator]:
    """Return the exported aggregator whose name starts with these words."""
    from crowdfast._estimators.aggregator import Aggregator

    def exported(prefix: str) -> Iterator[type[Aggregator]]:
        for public in sorted(dir(crowdfast)):
            if f"{_dashed(public)}-".startswith(prefix):
                model = getattr(crowdfast, public)
                if isinstance(model, type) and issubclass(model, Aggregator):
                    yield model

    for model in exported(f"{_dashed(name)}-"):
        return model
    choices = ", ".join(_dashed(model.__name__) for model in exported(""))
    raise InputError(f"there is no model {name!r}; choose from {choices}")


def _dashed(name: str) -> str:
    return re.sub("_|(?<=[a-z])(?=[A-Z])", "-", name).lower()
