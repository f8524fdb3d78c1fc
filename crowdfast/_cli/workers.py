"""`crowdfast workers`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crowdfast._cli.fit_each import Earlier, Fitting, fit_each, joined, load
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import reads_votes
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class OptionalVotes(Fitting):
    """A saved model has its workers without any votes."""

    files: Annotated[
        list[str], typer.Argument(metavar="[FILE]...", help="Votes, as for aggregate.")
    ] = ()  # type: ignore[assignment]

    def __post_init__(self) -> None:
        self.files = [*(self.files or ())]


@reads_votes
def workers(
    reading: OptionalVotes,
    output: Output = None,
    model: ModelName = DEFAULT,
    earlier: Earlier = None,
) -> None:
    """Rank the workers, and flag spammers, adversaries and copiers."""
    check_output(output, [*reading.inputs, earlier])
    if reading.files:
        models = fit_each(reading, model, earlier)
    elif earlier and not reading.gold:
        models = {"": load(earlier, model, reading.threads)}
        say(str(models[""]))
    else:
        raise InputError("give a FILE of votes, or only --from and a saved model")
    write(joined(models, _ranked), output, reading.threads)


def _ranked(model: Any) -> "pd.DataFrame":
    table = model.worker_table()
    if "accuracy" not in table:
        return table
    return table.sort_values("accuracy", ascending=False, kind="stable")
