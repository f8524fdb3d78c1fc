"""`crowdfast agreement`."""

from typing import Annotated, Any

import typer

from crowdfast._cli.output import Output, check_output, write
from crowdfast._cli.reading import Reading, reads_votes, split
from crowdfast._utils.errors import InputError


@reads_votes
def agreement(
    reading: Reading,
    output: Output = None,
    order: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL,...", help="Text labels that form a scale, lowest first."),
    ] = None,
    by_class: Annotated[
        bool, typer.Option("--by-class", help="Measure each class against all the others.")
    ] = False,
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    resamples: Annotated[
        int | None,
        typer.Option(min=100, metavar="N", help="Take the intervals from a bootstrap over tasks."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The bootstrap's seed.")] = 0,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Write Cohen's kappa for each pair of workers instead.")
    ] = False,
    min_shared: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest tasks that such a pair shares.")
    ] = 2,
    weights: Annotated[
        str | None, typer.Option(metavar="NAME", help="Weigh a pair's kappa: linear or quadratic.")
    ] = None,
) -> None:
    """Measure how far the workers agree, with intervals."""
    from crowdfast._diagnostics.agreement import agreement_table
    from crowdfast._diagnostics.agreement.cohen import cohen_kappa
    from crowdfast._evaluation.judges import effective_judges

    if pairs and (by_class or resamples):
        raise InputError("--pairs writes a table of its own, without --by-class or --resamples")
    if weights and not pairs:
        raise InputError("--weights is for --pairs; without it, a scale gets every weighted kappa")
    check_output(output, reading.inputs)
    kind = reading.kind
    if order and kind == "ordinal":  # the order comes from here, and not from --classes
        reading.kind = "auto"
    (votes, gold), threads = reading.read(), reading.threads
    options: dict[str, Any] = {"order": split(order), "n_threads": threads}
    if pairs:
        options["weights"] = weights
        write(cohen_kappa(votes, min_shared, **options), output, threads)
        return
    options |= {"kind": kind, "by_class": by_class, "level": level, "seed": seed}
    table = agreement_table.agreement(votes, n_resamples=resamples, **options)
    classes = votes.kind in ("nominal", "ordinal") and not votes.anonymous
    if classes and "fleiss_kappa" in table.index and not by_class:
        table = table.astype({"n_tasks": "Int64"}).reindex([*table.index, "effective_judges"])
        table.loc["effective_judges", "value"] = effective_judges(votes, gold, n_threads=threads)
    write(table, output, threads)
