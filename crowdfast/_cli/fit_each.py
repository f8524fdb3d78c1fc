"""Fit a model to each question, for the commands that describe one, and join their tables."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crowdfast
from crowdfast._cli.models import DEFAULT, find_aggregator
from crowdfast._cli.output import say
from crowdfast._cli.reading import Reading, split
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._votes import Votes

Earlier = Annotated[
    Path | None,
    typer.Option(
        "--from", metavar="MODEL", help="Draw on this saved model's history. It is not changed."
    ),
]


@dataclass
class Fitting(Reading):
    """What to read, and what else the default model is told."""

    same_source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORKER,...",
            help="Workers who share their errors, such as 'gpt*'. Give it again for each source.",
        ),
    ] = None
    prior: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Another model's probabilities: a column a class."),
    ] = None

    @property
    def inputs(self) -> list[str]:
        return [*super().inputs, *filter(None, [self.prior])]

    @property
    def informs_default(self) -> bool:
        return bool(self.same_source or self.prior)


def fit_each(reading: Fitting, name: str, earlier: Path | None) -> dict[str, Any]:
    """Return a fitted model for each question, and print their summaries. A lone one is ""."""
    if earlier:
        if reading.informs_default:
            raise InputError("--from cannot go with --same-source or --prior")
        model = load(earlier, name, reading.threads)
        models = {"": _continued(model, *reading.read())}
    else:
        models = {
            question: fit_one(question, votes, gold, name, reading)
            for question, (votes, gold) in reading.questions().items()
        }
    for question, model in models.items():
        say(titled(question, str(model)))
    return models


def fit_one(question: str, votes: "Votes", gold: Any, name: str, reading: Fitting) -> Any:
    """Fit the model named, or the default for this kind of answer, and say which kind that is."""
    from crowdfast._estimators.default import fit_default

    if name != DEFAULT and not (name == "consensus" and reading.informs_default):
        if reading.informs_default:
            raise InputError(f"--same-source and --prior are for the default model, not {name}")
        return find_aggregator(name)(n_threads=reading.threads).fit(votes, true_labels=gold)
    if question and reading.prior:
        raise InputError("--prior is for one question; choose it with --label")
    prior = None
    if reading.prior:
        options: dict[str, Any] = {"task": split(reading.task), "encoding": reading.encoding}
        prior = crowdfast.read_features(reading.prior, **options)
    sources = _sources(reading.same_source, votes)
    model, choice = fit_default(votes, gold, sources, prior, reading.threads)
    if choice.inferred or choice.kind != "nominal":
        say(titled(question, choice.wording()))
    return model


def load(path: Path, name: str, n_threads: int | None) -> Any:
    """Return a saved model, which must be the one named, if any is."""
    model: Any = crowdfast.load(path)
    if name != DEFAULT and type(model) is not find_aggregator(name):
        kind = type(model).__name__
        raise InputError(f"{path} holds a {kind} model, not {name}; leave --model out")
    model.n_threads = n_threads
    return model


def joined(models: Mapping[str, Any], table_of: "Callable[[Any], pd.DataFrame]") -> "pd.DataFrame":
    """Return each model's table, under a column `question` if there are several."""
    import pandas as pd

    tables = {question: table_of(model) for question, model in models.items()}
    if [*tables] == [""]:
        return tables[""]
    rows = [table.reset_index().astype(object) for table in tables.values()]
    return pd.concat(rows, keys=[*tables], names=["question", None]).droplevel(1).infer_objects()


def say_accuracy(question: str, model: Any) -> None:
    """Say how many labels are right, where that takes the fits that a summary does not make."""
    from crowdfast._diagnostics.default_model import judges_itself
    from crowdfast._diagnostics.labels.evidence import evidence
    from crowdfast._diagnostics.summary import accuracy_in_words
    from crowdfast._estimators.aggregator import Aggregator
    from crowdfast._utils import threads

    if isinstance(model, Aggregator) and not judges_itself(model.result_):
        with threads.limit(model.n_threads):
            say(titled(question, f"labels: {accuracy_in_words(evidence(model.result_))}"))


def titled(question: str, text: str) -> str:
    """Say which question some text is about."""
    return f"{question}: {text}" if question else text


def _sources(groups: list[str] | None, votes: "Votes") -> dict[Any, int] | None:
    """Return {worker: source} for groups of names, in which * stands for any text."""
    from crowdfast._io.names import listed

    if not groups:
        return None
    workers = {str(worker): worker for worker in votes.workers.tolist()}
    sources: dict[Any, int] = {}
    for source, group in enumerate(groups):
        for name in split([group]) or ():
            pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.DOTALL)
            found = [name] if name in workers else [*filter(pattern.fullmatch, workers)]
            if not found:
                raise InputError(
                    f"--same-source: no worker is {name!r}; they are {listed([*workers], 8)}"
                )
            for worker in found:
                if sources.setdefault(workers[worker], source) != source:
                    raise InputError(f"--same-source puts the worker {worker!r} in two sources")
    return sources


def _continued(model: Any, votes: "Votes", gold: Any) -> Any:
    """Add a batch to a model or, if it has absorbed that already, look at it again."""
    from crowdfast._engine.fingerprints import refuse_absorbed
    from crowdfast._estimators.aggregator import Aggregator

    if not hasattr(model, "audit"):
        raise InputError(f"a saved {type(model).__name__} cannot take more votes; fit it again")
    try:
        refuse_absorbed(votes.store, model.result_.fingerprints)
    except InputError:
        if gold is not None and isinstance(model, Aggregator) and model.result_.record.n_gold.any():
            say("  the model may have learned from this gold, so these votes are fitted afresh")
            return model.fit(votes, true_labels=gold)
        say("  the model has absorbed these votes already, and does not count them again")
        return model.revisit(votes, gold)
    return model.partial_fit(votes, true_labels=gold)
