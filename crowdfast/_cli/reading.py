"""The options of every command that reads votes."""

import ast
import csv
import functools
import inspect
import io
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crowdfast
from crowdfast._cli.output import say
from crowdfast._utils.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._votes import Votes

#: The keywords whose option has another name.
_RENAMED = {"exclude_workers": "exclude-worker"}
_OTHER_KEYWORDS = "header", "left", "right", "prompt", "left_wins", "right_wins", "tie", "same_item"
_LISTS = "task", "worker", "label", "ignore", "keep", "classes", "missing", "exclude_workers"


def _one(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Encoding = Annotated[str | None, _one("NAME", "The files' encoding, if it is not UTF-8.")]
#: An option that takes values with commas between them, and may be given again.
_List = list[str] | None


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
    gold: Annotated[_List, _one("FILE", "Known answers: task and label. May be given again.")] = (
        None
    )
    task: Annotated[
        _List, _one("COLUMN", "The tasks' column, or :row. Several make one id together.")
    ] = None
    worker: Annotated[
        _List,
        _one("COLUMN", "The workers' column, :file, :position or :none; or several, as 'rater*'."),
    ] = None
    label: Annotated[_List, _one("COLUMN", "The labels' column. Several are a question each.")] = (
        None
    )
    question: Annotated[
        str | None, _one("COLUMN", "The column that says which question a vote is on.")
    ] = None
    layout: Annotated[
        str | None, _one("NAME", "long, wide, raters, counts, patterns, or a platform's name.")
    ] = None
    keep: Annotated[_List, _one("COLUMN,...", "Columns to carry into the output, by task.")] = None
    ignore: Annotated[_List, _one("COLUMN,...", "Columns to leave out.")] = None
    kind: Annotated[
        str, _one("KIND", "The answers: nominal, ordinal, numeric or multilabel.", "--kind")
    ] = "auto"
    split: Annotated[str | None, _one("TEXT", "What separates several values in a cell.")] = None
    scale: Annotated[
        tuple[float, float] | None, _one("LOW HIGH", "The range of numeric answers.")
    ] = None
    classes: Annotated[
        _List, _one("LABEL,...", "Every class, in order. Any other label is an error.")
    ] = None
    missing: Annotated[_List, _one("LABEL,...", "Labels that mean no vote.")] = None
    repeats: Annotated[
        str,
        typer.Option(
            metavar="RULE",
            help="For a worker's repeated votes on a task: merge those that agree, keep, first "
            "or last.",
        ),
    ] = "merge"
    exclude_workers: Annotated[
        _List, _one("ID,...", "Workers whose votes are left out.", "--exclude-worker")
    ] = None
    exact_labels: Annotated[
        bool, typer.Option("--exact-labels", help="Keep apart labels such as cat and Cat.")
    ] = False
    sep: Annotated[str | None, _one("CHARACTER", "What separates the columns.")] = None
    no_header: Annotated[
        bool, typer.Option("--no-header", help="There is no row of names: columns are 1, 2, ...")
    ] = False
    encoding: Encoding = None
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use at most this many threads.")
    ] = None

    @property
    def inputs(self) -> list[str]:
        """The files that will be read."""
        return [*self.files, *(self.gold or ())]

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `read_votes`."""
        from crowdfast._data.matching import whole_number

        own = {field.name: getattr(self, field.name) for field in fields(Reading)}
        options = {name: split(own[name]) if name in _LISTS else own[name] for name in own}
        numbers = [*map(whole_number, options["classes"] or [])]
        if numbers and None not in numbers:  # as labels are
            options["classes"] = numbers
        options["header"] = not options.pop("no_header")
        del options["files"], options["gold"], options["threads"]
        return options

    def read(self, more_tasks: "pd.Index | None" = None) -> "tuple[Votes, pd.Series | None]":
        """Return the votes on one question and their gold answers, and say what was read.

        Gold may be for `more_tasks` too, which have no votes.
        """
        self.limit_arrow()
        votes = crowdfast.read_votes(self.files, n_threads=self.threads, **self.options)
        summarise(votes)
        return votes, self._gold_for(votes, more_tasks)

    def questions(self) -> "dict[str, tuple[Votes, pd.Series | None]]":
        """Return what `read` does for every question, by name. A lone question is called ""."""
        self.limit_arrow()
        every = crowdfast.read_questions(self.files, n_threads=self.threads, **self.options)
        found, said = {}, set[str]()
        for name, votes in every.items():
            summarise(votes, f"{name}: " if len(every) > 1 else "", said)
            found[name if len(every) > 1 else ""] = votes, self._gold_for(votes, None)
            said |= {*votes.notes}
        return found

    def limit_arrow(self) -> None:
        """Hold Arrow's own pool to the threads allowed. A library may not, but a command may."""
        if self.threads:
            import pyarrow as pa

            pa.set_cpu_count(self.threads)

    def _gold_for(self, votes: "Votes", more_tasks: "pd.Index | None") -> "pd.Series | None":
        gold = votes.gold_with([*map(Path, self.gold or ())] or None, more_tasks)
        if self.gold:
            n_known = 0 if gold is None else gold.index.unique().isin(votes.tasks).sum()
            say(f"  {', '.join(self.gold)}: gold answers for {n_known:,} of the tasks")
        return gold


def reads_votes(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the fields of its class, for Typer to find.

    A field that the command declares itself is left to the command.
    """
    own = dict(inspect.signature(command, eval_str=True).parameters)
    fielded = own.pop("reading").annotation
    files, *options = inspect.signature(fielded).parameters.values()
    parameters = [files, *own.values(), *(p for p in options if p.name not in own)]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        commands = {name: arguments.pop(name) for name in own}
        command(reading=fielded(**arguments), **commands)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def split(values: list[str] | None) -> list[str] | None:
    """Split an option's values at commas. One that holds a comma is quoted, as in CSV."""
    if not values:
        return None
    rows = csv.reader(io.StringIO("\n".join(values) + "\n"), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row or [""]]


def as_flags(options: Mapping[str, Any]) -> str:
    """Write keywords of `read_votes` as options that can be pasted into a shell."""
    flags = []
    for name, value in options.items():
        flag = f"--{_RENAMED.get(name, name.replace('_', '-'))}"
        if isinstance(value, bool):
            flags += [flag] if value else ["--no-header"] * (name == "header")
        elif name == "scale":
            flags += [flag, *map(str, value)]
        elif name in _LISTS:
            text = io.StringIO()
            csv.writer(text).writerow(value if isinstance(value, list | tuple) else [value])
            flags += [flag, text.getvalue()[:-2] if value != "" else ""]
        else:
            flags += [flag, str(value).replace("\n", "\\n").replace("\t", "\\t")]
    return shlex.join(flags)


def as_options(message: str) -> str:
    """Spell the keywords in a message as options: missing='NA' becomes --missing 'NA'."""
    names = "|".join([*(field.name for field in fields(Reading)), *_OTHER_KEYWORDS])

    def respell(found: re.Match[str]) -> str:
        if found[1]:  # a line of its own that suggests options
            try:
                call: Any = ast.parse(f"f({found[1]})", mode="eval").body
                return f"  {as_flags({k.arg: ast.literal_eval(k.value) for k in call.keywords})}"
            except (SyntaxError, ValueError):
                return found[0]
        return f"--{_RENAMED.get(found[2], found[2].replace('_', '-'))} {found[3]}".rstrip()

    pattern = rf"^  ((?:{names})=.*)(?=  # )|(?<![\w'\"/.-])({names})=([^\s,;]?)"
    worded = re.sub(pattern, respell, message, flags=re.MULTILINE)
    worded = worded.replace("sides=False", "--no-sides")
    return worded.replace("with read_questions", "with the command aggregate")


def summarise(votes: "Votes", title: str = "", said: set[str] | None = None) -> None:
    """Say what was read, less the notes that were `said` already."""
    from crowdfast._io.names import listed

    sizes, _, answers = votes.sizes.rpartition(", ")
    classes = "" if votes.kind == "numeric" else f": {listed(votes.classes.tolist(), 12)}"
    say(f"{title}{sizes}; {answers}{classes}")
    for note in votes.notes:
        if note not in (said or ()):
            say(f"  {as_options(note)}")
    if n_empty := int((votes.votes_per_task == 0).sum()):
        say(f"  {counted(n_empty, 'task')} with no votes")
