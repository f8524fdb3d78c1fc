"""`crowdfast next`."""

from typing import TYPE_CHECKING, Annotated

import typer

from crowdfast._cli.models import DEFAULT, ModelName, find_aggregator
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import Reading, reads_votes, split
from crowdfast._utils.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdfast._estimators.aggregator import Aggregator


@reads_votes
def next(
    reading: Reading,
    output: Output = None,
    budget: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most votes to ask for.")
    ] = 100,
    target: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="SHARE", help="Stop at this accuracy, such as 0.95."),
    ] = None,
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="WORKER,...", help="Suggest only these workers, known or new."),
    ] = None,
    per_worker: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most tasks for any one worker.")
    ] = None,
    model: ModelName = DEFAULT,
) -> None:
    """List the tasks that most need another vote, and whom to ask."""
    check_output(output, reading.inputs)
    aggregator = find_aggregator(model)(n_threads=reading.threads)
    votes, gold = reading.read()
    say(str(aggregator.fit(votes, true_labels=gold)))
    wanted = aggregator.next_votes(budget, target=target, workers=split(ask), per_worker=per_worker)
    _advise(aggregator, wanted, target)
    write(wanted, output, reading.threads)


def _advise(model: "Aggregator", wanted: "pd.DataFrame", target: float | None) -> None:
    from crowdfast._diagnostics.outlook import MOST_VOTES, measurable

    if not measurable(model.result_):
        say("ask for these votes, so that there is something to measure, then run this again")
        return
    now = model.expected_accuracy()
    if target is not None and now >= target:
        say(f"stop: the expected accuracy, {now:.1%}, meets the target")
    elif len(wanted):
        more, then = counted(len(wanted), "more vote"), wanted["expected_accuracy"].iloc[-1]
        say(f"{more} should raise the accuracy from {now:.1%} to {then:.1%}")
    if model.result_.local.gold is None:
        say("votes cannot reveal mistakes that most workers share: confirm that with --gold")
    target = 0.95 if target is None else target
    goal, best = f"{100 * target:g}%", model.accuracy_by_votes().max()
    if needed := model.votes_needed(target):
        say(f"with equal votes, {goal} takes about {needed} a task")
    else:
        say(f"{goal} looks out of this crowd's reach: {MOST_VOTES} votes a task give {best:.0%}")
