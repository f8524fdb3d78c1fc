"""`crowdfast aggregate --scheduler`."""

from pathlib import Path
from typing import TYPE_CHECKING

import crowdfast
from crowdfast._cli.output import say
from crowdfast._cli.reading import Reading, as_options
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    from crowdfast._votes import Votes


def check_folder(output: Path | None) -> Path:
    """Refuse, before any work, a place where the labels would mix with other files."""
    if output is None:
        raise InputError("--scheduler needs -o, with a folder for the workers to write to")
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"cannot write to {output}: --scheduler needs a new or empty folder")
    return output


def read_on_cluster(reading: Reading) -> "Votes":
    """Return the votes, encoded on the cluster's workers, and say what was read."""
    from crowdfast._data.options import ReadOptions
    from crowdfast._engine.dask.parquet_folders import read_parquet

    options = ReadOptions.of(**reading.options)
    store, notes = read_parquet(reading.files, options)
    votes = crowdfast.Votes.from_store(store)
    votes.options = options
    for line in (repr(votes), *(f"  {as_options(note)}" for note in notes)):
        say(line)
    return votes
