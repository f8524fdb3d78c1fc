"""Run the driver on a step that finds more than the next state, and only as long as it matters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from crowdfast._engine.driver import Run, Stopping, maximise

State = TypeVar("State", bound=tuple[Any, ...])
Found = TypeVar("Found")

#: A parameter that is one standard error off costs half a unit of log-likelihood. The tolerance for
#: each grows between these limits as the square of the votes over this many, as passes cost more.
#: The driver stops once one step gains a thirtieth of it.
_GAIN_EACH, _VOTES = (0.001, 30.0), 2_000_000
_LOOSEST = 0.02  # for each vote


def until_precise(stopping: Stopping, n_parameters: int, n_votes: float) -> Stopping:
    """Loosen a positive tolerance to where no parameter has much of a standard error to go."""
    each = min(max((n_votes / _VOTES) ** 2, _GAIN_EACH[0]), _GAIN_EACH[1])
    tol = min(each * min(n_parameters / n_votes, 1.0), _LOOSEST)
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
