"""`crowdfast aggregate`."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crowdfast
from crowdfast._cli.cluster import check_folder, read_on_cluster
from crowdfast._cli.models import DEFAULT, ModelName, find_aggregator
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import Reading, reads_votes, split
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._estimators.advice import WorkerAdvice
    from crowdfast._estimators.aggregator import Aggregator

#: The classifier that adds features to each model of the workers.
_CLASSIFIERS = {"DawidSkene": "RaykarClassifier", "Cooperative": "CooperativeClassifier"}


@reads_votes
def aggregate(
    reading: Reading,
    output: Output = None,
    model: ModelName = DEFAULT,
    features: Annotated[
        str | None, typer.Option(metavar="FILE", help="Learn from these numbers by task too.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the fitted model here.")
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", metavar="MODEL", help="Add these new tasks to a saved model."),
    ] = None,
    refit: Annotated[
        bool,
        typer.Option(
            "--refit",
            help="With --from: the files hold the old votes too, so fit again from that model.",
        ),
    ] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Run on this Dask cluster, or with 'local' start one. "
            "The files must be Parquet, and -o a folder.",
        ),
    ] = None,
) -> None:
    """Write each task's label and confidence."""
    if refit and not earlier:
        raise InputError("--refit needs --from, with the model to start from")
    if features and earlier:
        raise InputError("--features fits a new model, so it cannot go with --from")
    if save and str(save) == "-":
        raise InputError("--save needs a file's name")
    if save and output and os.path.realpath(save) == os.path.realpath(output):
        raise InputError("--save and --output must be different files")
    if features and scheduler:
        raise InputError("--features cannot go with --scheduler; classifiers take Dask in Python")
    check_output(None if scheduler else output, [*reading.inputs, features, earlier])
    check_output(save, [*reading.inputs, features], table=False)

    with _guarding(save):
        if features:
            fitted = _fit_with_features(reading, features, model)
            write(_labels(fitted), output, reading.threads)
            _save(fitted, save)
            return
        fitted = _load(earlier, model, refit) if earlier else find_aggregator(model)()
        fitted.n_threads = reading.threads
        fit = fitted.partial_fit if earlier and not refit else fitted.fit
        if scheduler:
            from crowdfast._engine.dask.parquet_folders import connect, write_parquet

            folder = check_folder(output)
            with connect(scheduler, reading.threads):
                fit(read_on_cluster(reading), true_labels=reading.gold)
                write_parquet(_labels(fitted), folder)
                say(f"wrote the labels to {folder}")
                _save(fitted, save)
        else:
            votes, gold = reading.read()
            write(_labels(fit(votes, true_labels=gold)), output, reading.threads)
            _save(fitted, save)


def _guarding(save: Path | None) -> AbstractContextManager[None]:
    """Make runs that save one model take turns, so that each builds on the last."""
    from crowdfast._io.atomic import locked

    if save is None or (save.exists() and not save.is_file()):
        return nullcontext()
    return locked(save, lambda: say(f"waiting for another run that saves {save}"))


def _labels(fitted: "WorkerAdvice") -> "pd.DataFrame":
    say(str(fitted))
    return fitted.task_table()


def _save(fitted: "WorkerAdvice", save: Path | None) -> None:
    """Save last of all, so that a run that fails leaves the model as it was."""
    if save:
        fitted.save(save)
        say(f"saved the model to {save}")


def _load(path: Path, name: str, refit: bool) -> "Aggregator":
    from crowdfast._estimators.aggregator import Aggregator, IterativeAggregator

    model = crowdfast.load(path)
    kind = type(model).__name__
    if not isinstance(model, Aggregator):
        raise InputError(f"{path} holds a {kind}, which cannot take more votes; fit it again")
    if name != DEFAULT and type(model) is not find_aggregator(name):
        raise InputError(f"{path} holds a {kind} model, not {name}; leave --model out")
    if isinstance(model, IterativeAggregator):
        model.warm_start = refit
    return model


def _fit_with_features(reading: Reading, path: str, name: str) -> "WorkerAdvice":
    """Return a classifier fitted to the tasks with votes, and then the others."""
    from crowdfast._io.names import listed

    workers = "DawidSkene" if name == DEFAULT else find_aggregator(name).__name__
    if workers not in _CLASSIFIERS:
        raise InputError(f"--features goes with --model dawid-skene or cooperative, not {name}")
    X = crowdfast.read_features(
        path, task=split(reading.task), ignore=split(reading.ignore), encoding=reading.encoding
    )
    votes, gold = reading.read(more_tasks=X.index)
    rows = X.index.get_indexer(votes.tasks)
    if len(lost := votes.tasks[rows < 0].tolist()):
        raise InputError(
            f"{path} has no features for {counted(len(lost), 'task')} of the votes: "
            f"{listed(lost, 3)}; its own ids are like {X.index[0]!r}"
        )
    unvoted = X.index.delete(rows)
    say(f"  {path}: {counted(X.shape[1], 'feature')} of {counted(len(X), 'task')}")
    if len(unvoted):
        examples = listed(unvoted.tolist(), 3)
        say(f"  {path}: {counted(len(unvoted), 'task')} with no votes, labelled too: {examples}")

    classifier = getattr(crowdfast, _CLASSIFIERS[workers])(n_threads=reading.threads)
    return classifier.fit(X.loc[votes.tasks.append(unvoted)], votes, true_labels=gold)
