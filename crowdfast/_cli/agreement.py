"""`crowdfast agreement`."""

from typing import Annotated

import typer

from crowdfast._cli.output import Output, check_output, write
from crowdfast._cli.reading import Reading, reads_votes, split


@reads_votes
def agreement(
    reading: Reading,
    output: Output = None,
    order: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL,...", help="Text labels that form a scale, lowest first."),
    ] = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Write Cohen's kappa for each pair of workers instead.")
    ] = False,
    min_shared: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest tasks that such a pair shares.")
    ] = 2,
) -> None:
    """Measure how far the workers agree."""
    import pandas as pd

    from crowdfast._diagnostics.agreement import coefficients as measure
    from crowdfast._diagnostics.agreement.cohen import cohen_kappa
    from crowdfast._evaluation.judges import effective_judges

    check_output(output, reading.inputs)
    (votes, gold), threads = reading.read(), reading.threads
    if pairs:
        write(cohen_kappa(votes, min_shared, n_threads=threads), output, threads)
        return
    levels: list[measure.Level] = ["nominal"]
    if order or (len(votes.classes) > 2 and pd.api.types.is_numeric_dtype(votes.classes)):
        levels += ["ordinal", "interval"]
    values = {
        f"alpha_{level}": measure.krippendorff_alpha(
            votes, level, order=split(order), n_threads=threads
        )
        for level in levels
    }
    values["fleiss_kappa"] = measure.fleiss_kappa(votes, n_threads=threads)
    values["effective_judges"] = effective_judges(votes, gold, n_threads=threads)
    write(pd.Series(values).rename_axis("measure").to_frame("value"), output)
