"""The options that state a supervisor, and saving a plot: shared by `efficiency` and `plan`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    from crowdfast.efficiency import Panel, Supervisor


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


BetaOption = Annotated[
    list[str] | None, _text("M,N", "Soft labels: Beta(M, N) in class 0, Beta(N, M) in class 1.")
]
LogisticNormalOption = Annotated[
    list[str] | None, _text("SHIFT,SIGMA", "Soft labels whose logit is normal, with mean ±SHIFT/2.")
]
Sensitivity = Annotated[
    str | None, _text("RATES", "How often a vote is right in class 1: one rate, or one a worker.")
]
Specificity = Annotated[str | None, _text("RATES", "The same in class 0.")]
Leaders = Annotated[
    str | None, _text("POSITIONS", "Whom each worker follows, counting from 0; -1 is nobody.")
]
CopyRates = Annotated[
    str | None, _text("RATES", "How often each worker copies; by default, the leader's accuracy.")
]


def numbers(option: str, text: str, count: int | None = None) -> list[float]:
    """Read an option's numbers, which commas separate."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not values or len(values) != (count or len(values)):
        wanted = f"{count} numbers" if count else "numbers"
        raise InputError(f"{option} takes {wanted} with commas between them, not {text!r}")
    return values


def soft_supervisors(beta: list[str] | None, logistic_normal: list[str] | None) -> list[Supervisor]:
    """Return the sources of soft labels that the options state."""
    from crowdfast.efficiency import Beta, LogisticNormal

    return [
        *(Beta(*numbers("--beta", text, 2)) for text in beta or ()),
        *(LogisticNormal(*numbers("--logistic-normal", text, 2)) for text in logistic_normal or ()),
    ]


def panels(
    sensitivity: str | None,
    specificity: str | None,
    leaders: str | None,
    copy_rates: str | None,
    n_votes: str | None = None,
) -> list[Panel]:
    """Return the named panel that the options state, or one for each number of votes."""
    from crowdfast.efficiency import Panel

    if not any([sensitivity, specificity, leaders, copy_rates, n_votes]):
        return []
    if not (sensitivity and specificity):
        raise InputError("a crowd needs both --sensitivity and --specificity")
    rates = numbers("--sensitivity", sensitivity), numbers("--specificity", specificity)
    if len(rates[0]) == len(rates[1]) == 1 and not (leaders or copy_rates):
        counts = numbers("--votes", n_votes or "1")
        return [Panel(rates[0][0], rates[1][0], n_votes=count) for count in counts]
    if n_votes:
        raise InputError("--votes is for interchangeable workers: give one rate of each kind")
    following = numbers("--leaders", leaders) if leaders else None
    return [Panel(*rates, following, numbers("--copy-rates", copy_rates) if copy_rates else None)]


def save_plots(path: Path, *plots: Callable[..., object]) -> None:
    """Have each function draw on its `ax`, side by side, in the format of the file's extension."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("--plot needs Matplotlib: pip install matplotlib") from None
    from crowdfast._io.atomic import replacing

    figure = Figure(figsize=(6 * len(plots), 4.5), layout="constrained")
    kind = path.suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"--plot writes .png, .svg or .pdf, not {path.name}")
    for ax, plot in zip(figure.subplots(1, len(plots), squeeze=False)[0], plots, strict=True):
        plot(ax=ax)
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=150)
