"""`crowdfast aggregate`."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crowdfast._cli.cluster import check_folder, read_on_cluster
from crowdfast._cli.feature_file import fit_with_features
from crowdfast._cli.fit_each import Fitting, fit_one, joined, load, titled
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import Reading, reads_votes
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._votes import Votes


@reads_votes
def aggregate(
    reading: Fitting,
    output: Output = None,
    model: ModelName = DEFAULT,
    by_class: Annotated[
        bool, typer.Option("--by-class", help="Add each class's probability and count of votes.")
    ] = False,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Write a row for each task's N likeliest classes."),
    ] = None,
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
    given: dict[str, Any] = {"--by-class": by_class, "--top": top, "--features": features}
    given |= {"--from": earlier, "--scheduler": scheduler, "--prior": reading.prior}
    _check_together(given | {"--same-source": reading.same_source})
    if refit and not earlier:
        raise InputError("--refit needs --from, with the model to start from")
    if save and str(save) == "-":
        raise InputError("--save needs a file's name")
    if save and output and os.path.realpath(save) == os.path.realpath(output):
        raise InputError("--save and --output must be different files")
    check_output(None if scheduler else output, [*reading.inputs, features, earlier])
    check_output(save, [*reading.inputs, features], table=False)

    def fit(question: str, votes: "Votes", gold: Any) -> Any:
        if saved is None:
            fitted = fit_one(question, votes, gold, model, reading)
        else:
            fitted = (saved.fit if refit else saved.partial_fit)(votes, true_labels=gold)
        say(titled(question, str(fitted)))
        return fitted

    with _guarding(save):
        saved = _continuing(earlier, model, refit, reading) if earlier else None
        if scheduler:
            from crowdfast._engine.dask.parquet_folders import connect, write_parquet

            folder = check_folder(output)
            with connect(scheduler, reading.threads):
                fitted = fit("", votes := read_on_cluster(reading), votes.gold_with(reading.gold))
                write_parquet(fitted.task_table(), folder)
                say(f"wrote the labels to {folder}")
                _save(fitted, save)
            return
        if features:
            fitted, votes = fit_with_features(reading, features, model)
            say(str(fitted))
            tables = {"": _with_kept(fitted.task_table(), votes.kept)}
        else:
            tables, lone = {}, save or earlier or reading.prior
            for name, (votes, gold) in (
                {"": reading.read()} if lone else reading.questions()
            ).items():
                fitted = fit(name, votes, gold)
                tables[name] = _with_kept(_table(fitted, by_class, top), votes.kept)
        write(joined(tables, lambda table: table), output, reading.threads)
        _save(fitted, save)


#: Each option, and those that it cannot go with.
_APART = {
    "--features": ("--from", "--scheduler", "--same-source", "--prior", "--by-class", "--top"),
    "--scheduler": ("--prior", "--by-class", "--top"),
    "--from": ("--same-source", "--prior"),
    "--top": ("--by-class",),
}


def _check_together(given: dict[str, Any]) -> None:
    for option, others in _APART.items():
        for other in others:
            if given[option] and given[other]:
                raise InputError(f"{option} cannot go with {other}")


def _table(fitted: Any, by_class: bool, top: int | None) -> "pd.DataFrame":
    if not (by_class or top):
        return fitted.task_table()
    if not hasattr(fitted, "top_labels"):
        kind = type(fitted).__name__
        raise InputError(f"--by-class and --top are for single choices, and this model is {kind}")
    return fitted.top_labels(top) if top else fitted.task_table().join(fitted.class_table())


def _with_kept(table: "pd.DataFrame", kept: "pd.DataFrame | None") -> "pd.DataFrame":
    """Put the columns that were carried along before the results, whose names come first."""
    if kept is None:
        return table
    taken = {*table.columns, *table.index.names, "question"}
    kept = kept.rename(columns=lambda name: f"input_{name}" if name in taken else name)
    return table.join(kept)[[*kept.columns, *table.columns]]


def _guarding(save: Path | None) -> AbstractContextManager[None]:
    """Make runs that save one model take turns, so that each builds on the last."""
    from crowdfast._io.atomic import locked

    if save is None or (save.exists() and not save.is_file()):
        return nullcontext()
    return locked(save, lambda: say(f"waiting for another run that saves {save}"))


def _save(fitted: Any, save: Path | None) -> None:
    """Save last of all, so that a run that fails leaves the model as it was."""
    if save:
        fitted.save(save)
        say(f"saved the model to {save}")


def _continuing(path: Path, name: str, refit: bool, reading: Reading) -> Any:
    """Return a saved model that is ready for more votes."""
    model = load(path, name, reading.threads)
    if not hasattr(model, "partial_fit"):
        kind = type(model).__name__
        raise InputError(f"{path} holds a {kind}, which cannot take more votes; fit it again")
    if hasattr(model, "warm_start"):
        model.warm_start = refit
    return model
