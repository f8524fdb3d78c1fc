"""Run the driver on a step that finds more than the next state."""

from collections.abc import Callable
from typing import Any, TypeVar

from crowdfast._engine.driver import Run, Stopping, maximise

State = TypeVar("State", bound=tuple[Any, ...])
Found = TypeVar("Found")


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
