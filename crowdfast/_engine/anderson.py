"""Anderson acceleration: guess where EM is heading from its last few steps."""

from collections.abc import Collection
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar, cast

import numpy as np

from crowdfast._kernels import _anderson
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats

#: A named tuple of arrays.
State = TypeVar("State", bound=tuple[Floats, ...])

_DEPTH = 6  # steps remembered
_MEMORY = 2**26  # a history of larger states is shallower, to stay near this many entries


class Anderson(Generic[State]):
    """Finds the mixture of recent states whose EM steps most nearly cancel, and steps from it."""

    def __init__(self, example: State, positive: Collection[str]) -> None:
        self._kind = cast(Any, type(example))
        names = self._kind._fields
        ends = [0, *accumulate(array.size for array in example)]
        self._parts = [
            (slice(*at), array.shape, name in positive)
            for at, array, name in zip(pairwise(ends), example, names, strict=True)
        ]
        # Arrays may be in any units, so each is measured against its own size.
        self._scales = [1 / (np.sqrt(np.square(array).sum()) or 1) for array in example]
        depth = max(2, min(_DEPTH, _MEMORY // ends[-1]))
        self._step_changes, self._target_changes = np.empty((2, depth, ends[-1]))
        self._gram = np.empty((depth, depth))
        self._step = self._target = np.empty(0)
        self._seen = -1

    @property
    def ready(self) -> bool:
        """Whether enough steps are known to guess from."""
        return self._seen > 0

    def forget(self) -> None:
        """Keep only the last step."""
        self._seen = 0

    def observe(self, state: State, following: State) -> None:
        """Remember that EM steps from `state` to `following`."""
        target = np.concatenate(following, axis=None)
        step = np.concatenate(state, axis=None)
        np.subtract(target, step, out=step)
        for (at, *_), scale in zip(self._parts, self._scales, strict=True):
            step[at] *= scale
        self._seen += 1
        if self.ready:
            slot = (self._seen - 1) % len(self._gram)
            np.subtract(step, self._step, out=self._step_changes[slot])
            np.subtract(target, self._target, out=self._target_changes[slot])
            row = self._products(self._step_changes, self._step_changes[slot])
            self._gram[slot, : len(row)] = self._gram[: len(row), slot] = row
        self._step, self._target = step, target

    def guess(self, boldness: float) -> State:
        """Return a state `boldness` of the way from EM's next one to where it seems to head."""
        overlap = self._products(self._step_changes, self._step)
        gram = self._gram[: len(overlap), : len(overlap)]
        mixture = np.linalg.solve(gram + np.diag(1e-8 * gram.diagonal() + 1e-200), -overlap)

        # Steps cancel at a saddle too. A guess that goes against EM's own step is aimed at one,
        # and the way out lies opposite.
        along = self._step.copy()
        for (at, *_), scale in zip(self._parts, self._scales, strict=True):
            along[at] *= scale
        if mixture @ self._products(self._target_changes, along) < -np.square(self._step).sum():
            mixture = -mixture

        changes, out = self._target_changes[: len(mixture)], along
        best(_anderson).combine(self._target, boldness * mixture, changes, out)
        for at, _, keep_positive in self._parts:
            if keep_positive:
                np.maximum(out[at], 0.1 * self._target[at], out=out[at])
        return self._kind(*(out[at].reshape(shape) for at, shape, _ in self._parts))

    def _products(self, history: Floats, vector: Floats) -> Floats:
        known = history[: self._seen]
        out = np.empty(len(known))
        threads.over(
            lambda at: best(_anderson).products(known[at], vector, out[at]),
            len(known),
            len(vector) // 2,
        )
        return out
