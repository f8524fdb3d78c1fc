"""`crowdfast next`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from crowdfast._cli.fit_each import Earlier, Fitting, fit_each, joined, say_accuracy, titled
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import reads_votes, split
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._estimators.aggregator import Aggregator


@reads_votes
def next(
    reading: Fitting,
    output: Output = None,
    budget: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most votes to ask for.")
    ] = 100,
    target: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="Stop once the accuracy is surely this high."
        ),
    ] = None,
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="WORKER,...", help="Suggest only these workers, known or new."),
    ] = None,
    per_worker: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most tasks for any one worker.")
    ] = None,
    model: ModelName = DEFAULT,
    earlier: Earlier = None,
) -> None:
    """List the tasks that most need another vote, and whom to ask."""
    check_output(output, [*reading.inputs, earlier])
    models = fit_each(reading, model, earlier)
    wanted = {}
    for question, fitted in models.items():
        if not hasattr(fitted, "next_votes"):
            kind = type(fitted).__name__
            raise InputError(f"{kind} does not plan votes; `crowdfast review` lists doubtful tasks")
        table = fitted.next_votes(budget, target=target, workers=split(ask), per_worker=per_worker)
        say_accuracy(question, fitted)
        for line in _advice(fitted, table, target):
            say(titled(question, line))
        wanted[question] = table
    write(joined(wanted, lambda table: table), output, reading.threads)


def _advice(model: "Aggregator", wanted: "pd.DataFrame", target: float | None) -> Iterator[str]:
    from crowdfast._diagnostics.default_model import AT_CHANCE, why_unknown
    from crowdfast._diagnostics.labels.evidence import evidence
    from crowdfast._diagnostics.outlook import MOST_VOTES
    from crowdfast._diagnostics.verdict import State, Verdict

    verdict = Verdict(evidence(model.result_), 0.95 if target is None else target)
    (now, low, _), goal = verdict.accuracy, f"{100 * verdict.target:g}%"
    if verdict.state is State.UNKNOWN:
        if why_unknown(model.result_) == AT_CHANCE:
            yield "more votes like these will not help: check the instructions, and audit a few"
        else:
            yield "ask for these votes, so that there is something to measure, then run this again"
    elif verdict.state is State.SETTLED:
        yield "every task with votes has a gold answer"
    elif verdict.state is State.MET:
        yield f"{'' if target is None else 'stop: '}even the low end, {low:.1%}, meets {goal}"
    elif verdict.state is State.UNCONFIRMED:
        yield f"the labels may meet {goal} already, but could be as low as {low:.1%}"
        if verdict.n_to_confirm or not verdict.n_audited:
            tasks = counted(verdict.n_to_confirm or 100, "more task")
            yield f"before you buy these votes, `crowdfast audit` about {tasks} to settle that"
    else:
        if len(wanted):
            more, then = counted(len(wanted), "more vote"), wanted["expected_accuracy"].iloc[-1]
            yield f"{more} should raise the accuracy from {now:.1%} to {then:.1%}"
        if needed := verdict.votes_needed:
            yield f"with equal votes, {goal} takes about {needed} a task"
        elif verdict.curve is not None:
            best = verdict.curve.max()
            yield f"{goal} looks out of reach: {MOST_VOTES} such votes a task give {best:.1%}"
        if not verdict.n_audited:
            yield "votes cannot reveal mistakes that most workers share: `crowdfast audit` can"
