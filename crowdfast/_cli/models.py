"""Find a model by its name on the command line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import crowdfast
from crowdfast._utils.errors import InputError

ModelName = Annotated[
    str,
    typer.Option(
        "--model",
        "-m",
        metavar="NAME",
        help="cooperative, dawid-skene, glad, mace, majority, one-coin or another model's name. "
        "By default, the recommended one for the kind of answer.",
    ),
]
DEFAULT = "auto"


def find_aggregator(name: str) -> Any:
    """Return the exported aggregator whose name starts with these words."""
    from crowdfast._estimators.aggregator import Aggregator
    from crowdfast._estimators.answer_model import AnswerModel

    def exported(prefix: str) -> Iterator[type]:
        for public in sorted(dir(crowdfast)):
            if f"{_dashed(public)}-".startswith(prefix):
                model = getattr(crowdfast, public)
                if isinstance(model, type) and issubclass(model, Aggregator | AnswerModel):
                    yield model

    for model in exported(f"{_dashed(name)}-"):
        return model
    choices = ", ".join(_dashed(model.__name__) for model in exported(""))
    raise InputError(f"there is no model {name!r}; choose from {choices}")


def _dashed(name: str) -> str:
    return re.sub("_|(?<=[a-z])(?=[A-Z])", "-", name).lower()
