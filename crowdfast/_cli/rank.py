"""`crowdfast rank`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from crowdfast._cli.output import Output, check_output, is_pipe, say, write
from crowdfast._cli.reading import Encoding, split
from crowdfast._utils.errors import InputError


def _column(holds: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holds}.")


def _labels(meaning: str) -> Any:
    return typer.Option(metavar="LABEL,...", help=f"Labels that mean {meaning}.")


def _file(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=help, readable=False)


def rank(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Comparisons: left, right and label; model_a, model_b and winner; or winner and "
            "loser. - is standard input.",
        ),
    ],
    output: Output = None,
    elo: Annotated[bool, typer.Option("--elo", help="Give Elo ratings, not logits.")] = False,
    level: Annotated[
        float, typer.Option(min=0.01, max=0.999999, metavar="SHARE", help="The intervals' level.")
    ] = 0.95,
    judges: Annotated[Path | None, _file("Also write the table of judges.")] = None,
    next_pairs: Annotated[Path | None, _file("Also write the pairs to ask next.", "--next")] = None,
    budget: Annotated[int, typer.Option(min=0, metavar="N", help="The most pairs to ask.")] = 100,
    report: Annotated[Path | None, _file("Also write an HTML page.")] = None,
    save: Annotated[Path | None, _file("Also save the model.")] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Fit plain Bradley-Terry, with all judges alike.")
    ] = False,
    sides: Annotated[
        bool, typer.Option(help="Whether left and right are where the judges saw the items.")
    ] = True,
    left: Annotated[str | None, _column("the left items")] = None,
    right: Annotated[str | None, _column("the right items")] = None,
    label: Annotated[str | None, _column("the winners, or their sides")] = None,
    worker: Annotated[str | None, _column("the judges")] = None,
    prompt: Annotated[str | None, _column("the prompts")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN,...", help="Columns to leave out.")
    ] = None,
    left_wins: Annotated[list[str] | None, _labels("that left won")] = None,
    right_wins: Annotated[list[str] | None, _labels("that right won")] = None,
    tie: Annotated[list[str] | None, _labels("a tie")] = None,
    missing: Annotated[list[str] | None, _labels("no verdict")] = None,
    same_item: Annotated[
        str, typer.Option(metavar="RULE", help="For an item compared with itself: error or drop.")
    ] = "error",
    sep: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What parts the columns, if unusual.")
    ] = None,
    encoding: Encoding = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use at most this many threads.")
    ] = None,
) -> None:
    """Rank items from pairwise comparisons, with intervals."""
    import crowdfast as cf

    _check_outputs(files, tables=[output, judges, next_pairs], others=[report, save])
    if plain and judges:
        raise InputError("--plain takes all judges to be alike, so it has no table for --judges")
    if report:
        from crowdfast._evaluation.page_writer import check_packages

        check_packages()
    comparisons = cf.read_comparisons(
        files,
        left=left,
        right=right,
        label=label,
        worker=worker,
        prompt=prompt,
        ignore=split(ignore),
        left_wins=split(left_wins),
        right_wins=split(right_wins),
        tie=split(tie),
        missing=split(missing),
        same_item=same_item,
        sep=sep,
        encoding=encoding,
        n_threads=threads,
    )
    if not len(comparisons):
        raise InputError("there are no comparisons to rank by")
    noisy = cf.NoisyBradleyTerry(sides=sides, n_threads=threads)
    model = (cf.BradleyTerry(n_threads=threads) if plain else noisy).fit(comparisons)
    say(str(model))
    write(model.ranking(level, elo=elo), output, threads)
    if judges:
        write(noisy.judge_table(level), judges, threads)
    if next_pairs:
        write(model.next_pairs(budget), next_pairs, threads)
    if report:
        cf.write_report(model, report, target=level, title=f"Ranking: {Path(files[0]).name}")
        say(f"wrote {report}")
    if save:
        model.save(save)
        say(f"saved the model to {save}")


def _check_outputs(inputs: list[str], tables: list[Path | None], others: list[Path | None]) -> None:
    for path in tables + others:
        check_output(path, inputs, table=path in tables)
    if any(path and is_pipe(path) for path in others):
        raise InputError("--report and --save each need a file")
    paths = [tables[0], *filter(None, tables[1:] + others)]
    places = [None if path is None or is_pipe(path) else path.resolve() for path in paths]
    if len({*places}) < len(places):
        raise InputError("two results would go to the same place; give each its own file")
