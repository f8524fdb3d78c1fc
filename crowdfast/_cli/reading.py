"""The options of every command that reads votes."""

import csv
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crowdfast._cli.output import say
from crowdfast._utils.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._votes import Votes


def _list_of(metavar: str, help: str) -> Any:
    """An option that takes values with commas between them, and may be given again."""
    return typer.Option(metavar=metavar, help=help, show_default=False)


Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The files' encoding, if it is not UTF-8.")
]


@dataclass
class Reading:
    """What to read, and how. Each field is an argument or option of the command."""

    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Votes: CSV, Parquet, JSON or Excel, long or wide, or a platform's export. "
            "- is standard input.",
        ),
    ]
    gold: Annotated[
        str | None, typer.Option(metavar="FILE", help="Known answers: task and label.")
    ] = None
    task: Annotated[
        list[str] | None, _list_of("COLUMN", "The tasks' column. Several make one id together.")
    ] = None
    worker: Annotated[
        list[str] | None,
        _list_of("COLUMN", "The workers' column; or one a worker, as a list or 'rater*'."),
    ] = None
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The labels' column.")] = None
    ignore: Annotated[list[str] | None, _list_of("COLUMN,...", "Columns to leave out.")] = None
    classes: Annotated[
        list[str] | None, _list_of("LABEL,...", "Every class. Any other label is an error.")
    ] = None
    missing: Annotated[list[str] | None, _list_of("LABEL,...", "Labels that mean no vote.")] = None
    repeats: Annotated[
        str,
        typer.Option(
            metavar="RULE",
            help="For a worker's repeated votes on a task: merge those that agree, keep, or last.",
        ),
    ] = "merge"
    exact_labels: Annotated[
        bool, typer.Option("--exact-labels", help="Keep apart labels such as cat and Cat.")
    ] = False
    encoding: Encoding = None
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use at most this many threads.")
    ] = None

    @property
    def inputs(self) -> list[str]:
        """The files that will be read."""
        return [*self.files, *filter(None, [self.gold])]

    @property
    def class_list(self) -> list[Any] | None:
        """The classes that were asked for: integers if all are whole numbers, like labels."""
        from crowdfast._data.matching import whole_number

        classes = split(self.classes)
        numbers = [*map(whole_number, classes or [])]
        return numbers if classes and None not in numbers else classes

    def read(self, more_tasks: "pd.Index | None" = None) -> "tuple[Votes, pd.Series | None]":
        """Return the votes and the gold answers, and say what was read.

        Gold may be for `more_tasks` too, which have no votes.
        """
        import pandas as pd
        import pyarrow as pa

        from crowdfast._io import read_gold, read_votes

        if self.threads:
            pa.set_cpu_count(self.threads)
        task, missing = split(self.task), split(self.missing)
        votes = read_votes(
            self.files,
            task=task,
            worker=split(self.worker),
            label=self.label,
            ignore=split(self.ignore),
            encoding=self.encoding,
            exact_labels=self.exact_labels,
            classes=self.class_list,
            missing=missing,
            repeats=self.repeats,  # type: ignore[arg-type]
            n_threads=self.threads,
        )
        _summarise(votes)
        if self.gold is None:
            return votes, votes.gold
        tasks = votes.tasks if more_tasks is None else votes.tasks.union(more_tasks, sort=False)
        gold = read_gold(
            self.gold,
            tasks,
            votes.classes,
            task=task,
            encoding=self.encoding,
            missing=missing,
        )
        n_known = gold.index.unique().isin(tasks).sum()
        say(f"  {self.gold}: gold answers for {n_known:,} of the tasks")
        if votes.gold is not None:  # the file that was asked for wins over the export's own
            gold = pd.concat([gold, votes.gold[~votes.gold.index.isin(gold.index)]])
        return votes, gold


def reads_votes(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the fields of `Reading`, for Typer to find."""
    files, *options = inspect.signature(Reading).parameters.values()
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [files, *(p for name, p in own.items() if name != "reading"), *options]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{field.name: arguments.pop(field.name) for field in fields(Reading)})
        command(reading=reading, **arguments)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def split(values: list[str] | None) -> list[str] | None:
    """Split an option's values at commas. One that holds a comma is quoted, as in CSV."""
    if not values:
        return None
    rows = csv.reader("\n".join(values).splitlines(), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row]


def as_options(message: str) -> str:
    """Spell the keywords in a message as options: missing='NA' becomes --missing 'NA'."""
    names = "|".join(field.name for field in fields(Reading))
    return re.sub(
        rf"(?<![\w'\"/.-])({names})=([^\s,;]?)",
        lambda found: f"--{found[1].replace('_', '-')} {found[2]}".rstrip(),
        message,
    )


def _summarise(votes: "Votes") -> None:
    from crowdfast._io.names import listed

    classes = votes.classes.tolist()
    say(
        f"{counted(len(votes), 'vote')} on {counted(len(votes.tasks), 'task')} by "
        f"{counted(len(votes.workers), 'worker')}; "
        f"{counted(len(classes), 'class')}: {listed(classes, 12)}"
    )
    for note in votes.notes:
        say(f"  {as_options(note)}")
    if n_empty := int((votes.votes_per_task == 0).sum()):
        say(f"  {counted(n_empty, 'task')} with no votes")
