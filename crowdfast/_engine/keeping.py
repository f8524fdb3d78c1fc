"""Run the driver on a step that finds more than the next state, and only as long as it matters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from crowdfast._engine.driver import Run, Stopping, maximise

State = TypeVar("State", bound=tuple[Any, ...])
Found = TypeVar("Found")

#: A parameter that is one standard error off costs half a unit of log-likelihood. A fit may stop at
#: this gain for each, growing with the votes between these limits, since passes then cost more.
_GAIN_EACH, _VOTES = (0.001, 1.0), 5_000_000


def until_precise(stopping: Stopping, n_parameters: int, n_votes: float) -> Stopping:
    """Loosen a positive tolerance to where no parameter moves by much of a standard error."""
    each = min(max(n_votes / _VOTES, _GAIN_EACH[0]), _GAIN_EACH[1])
    tol = each * min(n_parameters / n_votes, 1.0)
    return replace(stopping, tol=tol) if 0 < stopping.tol < tol else stopping


def maximise_keeping(
    step: Callable[[State], tuple[float, State, Found]],
    start: State,
    positive: tuple[str, ...],
    size: float,
    stopping: Stopping,
) -> tuple[Run[State], Found]:
    """Return the run, and what the step found at its best state, which spares a last pass."""
    latest: list[tuple[State, Found]] = []

    def remembering(state: State) -> tuple[float, State]:
        objective, following, found = step(state)
        latest[:] = [(state, found)]
        return objective, following

    run = maximise(remembering, start, positive=positive, size=size, stopping=stopping)
    [(state, found)] = latest
    return run, found if state is run.best.state else step(run.best.state)[2]
