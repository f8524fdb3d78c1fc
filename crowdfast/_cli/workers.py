"""`crowdfast workers`."""

from crowdfast._cli.models import DEFAULT, ModelName, find_aggregator
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import Reading, reads_votes


@reads_votes
def workers(reading: Reading, output: Output = None, model: ModelName = DEFAULT) -> None:
    """Rank the workers, and flag spammers, adversaries and copiers."""
    check_output(output, reading.inputs)
    aggregator = find_aggregator(model)(n_threads=reading.threads)
    votes, gold = reading.read()
    say(str(aggregator.fit(votes, true_labels=gold)))
    ranked = aggregator.worker_table().sort_values("accuracy", ascending=False, kind="stable")
    write(ranked, output, reading.threads)
