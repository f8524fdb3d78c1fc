"""The one entrance: votes from any source, encoded once for any number of fits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.assembly import assemble
from crowdfast._data.domain import Domain
from crowdfast._data.doubts import Doubt
from crowdfast._data.gold import is_plain_gold, merge_gold
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.options import Kind, Names, ReadOptions, Repeats
from crowdfast._data.other_answers import answer_frame, answers_of
from crowdfast._data.plain import are_paths as are_paths
from crowdfast._data.plain import encode_plain, encode_wide, may_hide_questions
from crowdfast._data.vote_table import VoteTable
from crowdfast._engine.store import LocalVotes, VoteStore
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import InputError, counted

_MODELS = {"numeric": "numbers, which Ratings", "multilabel": "sets of options, which MultiLabel"}


class Votes:
    """Votes on one question, as integer codes grouped by task.

    Parameters
    ----------
    votes : table, matrix or path
        A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a tasks ×
        workers matrix, or anything else that `read_votes` takes. NaN, None and the empty string
        are no vote.
    classes, missing, repeats, kind, n_threads, **options
        As for `read_votes`.

    Attributes
    ----------
    tasks, workers, classes : pandas.Index
        The distinct ids and labels. Tasks are sorted if they are numbers, and otherwise in order
        of appearance. Workers are sorted. So are classes, unless `classes=` or an ordered
        Categorical gave them an order.
    kind : str
        "nominal", "ordinal", "numeric" or "multilabel".
    gold : pandas.Series or None
        Known answers that came in the same file, by task.
    kept : pandas.DataFrame or None
        By task, the columns of `keep=`, and those that together make the id.
    seconds : pandas.Series or None
        Each worker's median time for a vote, where the source has times.
    anonymous : bool
        Whether the votes do not say who gave them.
    question : str or None
        The question's name, where the source asks several or `label=` chose one.
    notes : list of str
        What was merged or dropped.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.Votes([["cat", "cat", None], ["dog", "cat", "dog"]])
    5 votes on 2 tasks by 3 workers, 2 classes
    """

    store: VoteStore
    gold: pd.Series | None = None
    question: str | None = None
    notes: list[str]
    options: ReadOptions = ReadOptions()

    def __init__(
        self,
        votes: Any,
        *,
        classes: object = None,
        missing: object = None,
        repeats: Repeats = "merge",
        kind: Kind = "auto",
        n_threads: int | None = None,
        **options: Any,
    ) -> None:
        given = {"classes": classes, "missing": missing, "repeats": repeats, "kind": kind}
        reading = ReadOptions.of(**given, **options)
        with threads.limit(n_threads):
            (read,) = _read(votes, reading, several=False).values()
        vars(self).update(vars(read))

    @classmethod
    def from_wide(cls, frame: Any, **options: Any) -> Self:
        """Encode a frame with a column a worker.

        Parameters
        ----------
        frame : table
            Its tasks are its index, or its column `task`. Every other column is a worker.
        **options
            As for `Votes`.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import crowdfast as cf
        >>> cf.Votes.from_wide({"task": ["a", "b"], "ana": [1, 0], "bo": [1, 1]})
        4 votes on 2 tasks by 2 workers, 2 classes
        """
        with threads.limit(options.get("n_threads")):
            return cls(encode_wide(frame, options.get("kind", "auto")), **options)

    @classmethod
    def from_store(cls, store: VoteStore, gold: pd.Series | None = None) -> Self:
        """Wrap votes that are encoded already."""
        votes = object.__new__(cls)
        votes.store, votes.gold, votes.notes = store, gold, []
        return votes

    def __len__(self) -> int:
        if self.kind == "multilabel":
            return int(self.store.sum(_count_answers))
        return self.store.outline.n_votes

    def __repr__(self) -> str:
        return "; ".join([self.sizes, *self.notes])

    @property
    def sizes(self) -> str:
        """How many votes, tasks, workers and classes there are, in words."""
        who = "anonymous workers" if self.anonymous else counted(len(self.workers), "worker")
        what = counted(len(self.classes), "option" if self.kind == "multilabel" else "class")
        return (
            f"{counted(len(self), 'vote')} on {counted(self.n_tasks, 'task')} by {who}, "
            f"{'as numbers' if self.kind == 'numeric' else what}"
        )

    @property
    def tasks(self) -> pd.Index:
        return self.store.in_memory().tasks

    @property
    def workers(self) -> pd.Index:
        return self.store.outline.workers

    @property
    def classes(self) -> pd.Index:
        return self.store.outline.domain.labels

    @property
    def kind(self) -> str:
        return self.store.outline.domain.kind

    @property
    def n_tasks(self) -> int:
        return self.store.outline.n_tasks

    @property
    def kept(self) -> pd.DataFrame | None:
        return self.store.votes.kept if isinstance(self.store, LocalVotes) else None

    @property
    def seconds(self) -> pd.Series | None:
        return self.store.votes.seconds if isinstance(self.store, LocalVotes) else None

    @property
    def anonymous(self) -> bool:
        return isinstance(self.store, LocalVotes) and self.store.votes.anonymous

    @property
    def votes_per_task(self) -> Offsets:
        """How many votes each of `tasks` has."""
        return answers_of(self.store.in_memory()).votes_per_task

    def to_frame(self) -> pd.DataFrame:
        """Return one row a vote, grouped by task."""
        votes = self.store.in_memory()
        return answer_frame(votes) if self.kind in _MODELS else votes.to_frame()

    def to_matrix(self, tasks: Any = None) -> NDArray[Any]:
        """Return a row for each of `tasks` (by default all) and a column for each of `workers`.

        NaN is no vote. A worker's repeated votes on a task must agree.
        """
        if self.kind in _MODELS:
            raise InputError("to_matrix is for classes; for numbers or sets, pivot to_frame()")
        return self.store.in_memory().to_matrix(tasks)

    def gold_with(self, true_labels: Any, more_tasks: pd.Index | None = None) -> Any:
        """Return the known answers for a fit: `true_labels`, and the source's own for other tasks.

        A file of gold may be for `more_tasks` too, which have no votes.
        """
        if true_labels is None:
            return self.gold
        tasks = self.tasks if isinstance(self.store, LocalVotes) else None
        if tasks is not None and more_tasks is not None:
            tasks = tasks.union(more_tasks, sort=False)
        domain = self.store.outline.domain
        given = load_gold(true_labels, tasks, domain, self.options, self.question)
        return merge_gold([given, self.gold], tasks, domain)


def _count_answers(votes: GroupedVotes) -> Any:
    return len(answers_of(votes))


def load_gold(
    true_labels: Any,
    tasks: pd.Index | None,
    domain: Domain,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    question: str | None = None,
) -> Any:
    """Read gold that is in files, or in a table whose columns have to be found."""
    if is_plain_gold(true_labels, domain):
        return true_labels
    from crowdfast._io.gold_tables import known_labels

    sources = true_labels if isinstance(true_labels, list | tuple) else [true_labels]
    alone = len(options.label) == 1
    options = replace(options, label=(), header=True, sep=None, ignore=())
    read = [known_labels(source, options, tasks, domain, question, alone) for source in sources]
    return merge_gold(read, tasks, domain, must_agree=True)


def as_votes(votes: Any, n_threads: int | None = None, kind: Kind = "nominal") -> Votes:
    """Encode votes, unless that is done already, for a model of one `kind` of answer or of any."""
    if isinstance(votes, GroupedVotes):
        votes = Votes.from_store(LocalVotes(votes))
    elif not isinstance(votes, Votes):
        # What a file's answers are is for the file to say, and not the model.
        unsaid = kind == "nominal" and are_paths(votes)
        votes = Votes(votes, kind="auto" if unsaid else kind, n_threads=n_threads)
    if kind == "nominal" and votes.kind in _MODELS:
        raise InputError(
            f"the answers are {_MODELS[votes.kind]} or aggregate takes; to take each as a class, "
            "read them with kind='nominal'"
        )
    return votes


def is_partitioned(source: Any) -> bool:
    """Return whether `source` is a Dask collection, without importing Dask."""
    return hasattr(type(source), "__dask_graph__")


def _read(source: Any, options: ReadOptions, several: bool) -> dict[str, Votes]:
    """Return the votes on each question, or refuse if there are `several` and may not be."""
    if isinstance(source, Votes):
        raise InputError("these votes are encoded already; give the options where they are read")
    if is_partitioned(source):
        from crowdfast._engine.dask.partitioned_votes import PartitionedVotes

        votes = Votes.from_store(PartitionedVotes.of(source, options))
        votes.options = options
        return {"label": votes}
    if isinstance(source, VoteTable):
        return as_questions({"label": source}, options)
    plain = options.are_plain and not are_paths(source)
    if plain and (table := encode_plain(source, options.kind)):
        wide, questions = table.wide, as_questions({"label": table}, options)
        votes = questions["label"]
        n_repeats = votes.store.in_memory().n_repeats if options.repeats == "merge" else 0
        if wide or not n_repeats or not may_hide_questions(source, n_repeats, len(votes)):
            return questions
    from crowdfast._io.vote_files import read_tables

    return read_tables(source, options, as_questions if several else _as_one).result


def as_questions(tables: dict[str, VoteTable], options: ReadOptions) -> dict[str, Votes]:
    """Group the votes on each question."""
    questions = {}
    for name, table in tables.items():
        gold, grouped = table.gold, assemble(table, options)
        questions[name] = votes = Votes.from_store(LocalVotes(grouped), gold)
        votes.notes, votes.options = [*grouped.notes], options
        votes.question = name if len(tables) > 1 or options.label else None
    return questions


def _as_one(tables: dict[str, VoteTable], options: ReadOptions) -> dict[str, Votes]:
    if len(tables) > 1:
        names = ", ".join(map(repr, [*tables][:12])) + ", …" * (len(tables) > 12)
        column = [name for name in options.label if name not in tables and "*" not in name]
        raise Doubt(
            f"the votes are on {len(tables):,} questions: {names}; choose one with label=, or "
            "take them all with read_questions",
            ({"label": [*column, name]} for name in [*tables][:12]),
        )
    return as_questions(tables, options)


def read_votes(
    source: Any,
    *,
    task: Names = None,
    worker: Names = None,
    label: Names = None,
    question: str | None = None,
    layout: str | None = None,
    keep: Names = None,
    ignore: Names = None,
    sep: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    kind: Kind = "auto",
    split: str | None = None,
    scale: tuple[float, float] | None = None,
    exact_labels: bool | None = None,
    classes: object = None,
    missing: object = None,
    repeats: Repeats = "merge",
    exclude_workers: object = None,
    n_threads: int | None = None,
) -> Votes:
    """Read the votes on one question, as a spreadsheet, a program or a platform saved them.

    A source that could be read in two ways is refused, with options that settle it.

    Parameters
    ----------
    source : path, list of paths, table or matrix
        A file, a folder, a pattern such as "**/*.csv", or "-" for standard input. Or a pandas,
        Polars, Arrow or Dask table, a dict of columns, a list of records or a matrix.
    task, worker, label : str or list of str, optional
        The columns, where the header leaves them in doubt. Each is a name, a pattern with `*`,
        or a path such as "responses.worker_id". ":file" is the file's name and ":row" the row's
        number; `worker=":none"` makes the workers anonymous, and ":position" numbers them by their
        place in a list. Several for `task` make one id together, and several for `worker` are a
        column a worker. `label` also chooses a question.
    question : str, optional
        The column that says which question each vote is on.
    layout : str, optional
        "long", "wide", "raters" (a row a worker), "counts", "patterns", or a platform's name.
    keep : str or list of str, optional
        Columns to carry along by task, into `kept` and the command's outputs.
    ignore : str or list of str, optional
        Columns to leave out.
    sep : str, optional
        The character between columns.
    header : bool, default True
        Whether there is a row of names. If not, the columns are called "1", "2" and so on.
    encoding : str, optional
        The text's encoding, if it is not UTF-8.
    kind : {"auto", "nominal", "ordinal", "numeric", "multilabel"}, default "auto"
        The kind of answer.
    split : str, optional
        What separates several values in a cell.
    scale : (float, float), optional
        The lowest and highest answer. It makes the answers numeric.
    exact_labels : bool, optional
        Whether labels that differ only in case, spacing or Unicode form are different classes.
        By default they are in memory, and in files they are not.
    classes : list, optional
        Every class in order, where some may have no votes. Any other label is an error.
    missing : label or list of labels, optional
        What means no vote.
    repeats : {"merge", "keep", "first", "last"}, default "merge"
        What to do where a worker voted on a task again. "merge" counts the votes once if they
        all agree, and otherwise keeps them. "first" and "last" go by the time where the source
        has one, and otherwise by the order of rows.
    exclude_workers : id or list of ids, optional
        Workers whose votes are left out.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    Votes

    Examples
    --------
    >>> import crowdfast as cf
    >>> table = {"photo": ["a", "b"], "said": [["cat", "cat", "dog"], ["dog", "dog"]]}
    >>> votes = cf.read_votes(table, task="photo", worker=":none", label="said")
    >>> votes.sizes
    '5 votes on 2 tasks by anonymous workers, 2 classes'
    """
    options = dict(locals())
    return Votes(options.pop("source"), **options)


def read_questions(
    source: Any, *, n_threads: int | None = None, **options: Any
) -> dict[str, Votes]:
    """Read the votes on every question that a source asks.

    Parameters
    ----------
    source : path, list of paths, table or matrix
        As for `read_votes`. Its questions are an export's answers, the columns that `label`
        lists, or the values in a column of questions.
    n_threads, **options
        As for `read_votes`. They hold for every question.

    Returns
    -------
    dict of str to Votes
        By question, in the source's order.

    Examples
    --------
    >>> import crowdfast as cf
    >>> table = {"task": [1, 1], "worker": ["ana", "bo"], "pet": ["cat", "cat"], "age": [3, 4]}
    >>> list(cf.read_questions(table, label=["pet", "age"]))
    ['pet', 'age']
    """
    with threads.limit(n_threads):
        return _read(source, ReadOptions.of(**options), several=True)
