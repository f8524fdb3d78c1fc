"""The one EM driver: acceleration, stopping, history and progress.

A model supplies `step`, which makes one pass at a state, and returns the objective there and the
state that EM would move to. The driver tries a bolder state in its place, and keeps it only if the
objective rises.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple

from crowdfast._engine.anderson import Anderson, State
from crowdfast._utils.errors import ConvergenceWarning, warn
from crowdfast._utils.progress import Progress
from crowdfast._utils.validation import check_count, check_flag, check_number

Step = Callable[[State], tuple[float, State]]

N_ITER = 1000
TOL = 1e-8
_ROUNDING = 1e-12  # a relative fall this small is no fault of the step


@dataclass(frozen=True)
class Stopping:
    """Stop after `n_iter` passes, or once three steps together gain at most `tol` for each vote."""

    n_iter: int = N_ITER
    tol: float = TOL
    accelerate: bool = True
    #: Whether the result is only a start, so that stopping at the cap needs no warning.
    rough: bool = False

    def __post_init__(self) -> None:
        check_count("n_iter", self.n_iter)
        check_number("tol", self.tol, -math.inf, math.inf)
        check_flag("accelerate", self.accelerate)


class Point(NamedTuple, Generic[State]):
    """A state, the objective there, and the state that EM moves to from it."""

    state: State
    objective: float
    following: State


class Run(NamedTuple, Generic[State]):
    """The best point, the best objective per vote after each pass, and whether `tol` was met."""

    best: Point[State]
    history: list[float]
    converged: bool


def maximise(
    step: Step[State], start: State, *, positive: Collection[str], size: float, stopping: Stopping
) -> Run[State]:
    """Raise the objective from `start`. It never falls.

    A state is a named tuple of arrays, and `positive` names those that must stay so.
    `size` is the number of votes, or of
    samples: gains are divided by it, so that one tolerance suits any amount of data.
    """
    history: list[float] = []
    kept: list[float] = []  # the same, less the passes whose state was refused
    gain = math.inf
    with Progress() as progress:
        for point, moved in _iterate(step, start, positive, stopping.accelerate):
            history.append(max([point.objective / size, *history[-1:]]))
            if moved:
                kept.append(history[-1])
                gain = _recent_gain(kept)
            if gain <= stopping.tol or len(history) == stopping.n_iter:
                break
            progress.show(
                f"iteration {len(history)}, gain {gain:.1e} (stops at {stopping.tol:.0e})"
            )
    if gain > stopping.tol > -math.inf and not stopping.rough:
        message = f"the fit had not converged after {len(history)} iterations; raise n_iter"
        warn(message, ConvergenceWarning)
    return Run(point, history, gain <= stopping.tol)


def _recent_gain(objectives: list[float]) -> float:
    """Return the gain of three steps, since one accelerated step may gain little by chance.

    If the last step gained next to nothing, it need not wait for two more like it.
    """
    three = objectives[-1] - objectives[-4] if len(objectives) > 3 else math.inf
    return min(three, 30 * (objectives[-1] - objectives[-2])) if len(objectives) > 1 else three


def _iterate(
    step: Step[State], start: State, positive: Collection[str], accelerate: bool
) -> Iterator[tuple[Point[State], bool]]:
    """After each pass, yield the best point and whether that pass found it."""

    def visit(state: State) -> Point[State]:
        return Point(state, *step(state))

    def rose(trial: Point[State]) -> bool:
        return trial.objective >= point.objective - _ROUNDING * (1 + abs(point.objective))

    point, boldness = visit(start), 1.0
    yield point, True
    anderson = Anderson(point.following, positive) if accelerate else None
    while True:
        trial = None
        if anderson:
            anderson.observe(point.state, point.following)
            while anderson.ready and not rose(trial := visit(anderson.guess(boldness))):
                yield point, False
                trial, boldness = None, boldness / 4
                if boldness < 1 / 32:
                    anderson.forget()
                    boldness = 1 / 8
            boldness = min(1.0, 2 * boldness)
        if trial is None:
            # EM's own step cannot fall. An inexact one, like Newton's, is halved until it does not.
            trial = visit(point.following)
            while not rose(trial):
                yield point, False
                trial = visit(_midway(point.state, trial.state))
        point = trial
        yield point, True


def _midway(first: State, second: State) -> State:
    return type(first)(*((a + b) / 2 for a, b in zip(first, second, strict=True)))
