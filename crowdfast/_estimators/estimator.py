"""What every estimator has: settings, one result, and a saved form."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from crowdfast._engine.em import Convergence
from crowdfast._utils.errors import InputError, NotFittedError


class Result(Protocol):
    """An immutable result, which knows what made it."""

    @property
    def settings(self) -> Mapping[str, Any]: ...


class Format(Protocol):
    """A record of `saved.fields`, with the estimator's `name` and `settings` among its own."""

    def write(self, value: Any) -> Any: ...

    def read(self, stored: Any, sizes: dict[str, int]) -> Any: ...


class IteratedResult(Result, Protocol):
    """A result that also knows how its fit went."""

    @property
    def convergence(self) -> Convergence: ...


R = TypeVar("R", bound=Result)
IR = TypeVar("IR", bound=IteratedResult)


class Estimator(Generic[R]):
    """Its constructor only stores settings. A fit replaces its result, or fails and keeps it."""

    saved_as: ClassVar[Format]
    _result: R | None = None

    @property
    def result_(self) -> R:
        """All that the last fit found. Its inside may change in any release."""
        if self._result is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, for `crowdfast.load`.

        It holds workers' ids and no tasks' ids. `Ordinal`, `Ratings` and `MultiLabel` also keep
        the votes and answers of the gold tasks that correct them.

        Parameters
        ----------
        path : str or path
            The file is replaced whole, or not at all.
        """
        from crowdfast._io.archive import write_archive  # zip and JSON are slow to import

        if not type(self).__module__.startswith("crowdfast."):
            name = type(self).__name__
            raise InputError(f"{name} is not one of crowdfast's own models, so could not be loaded")
        write_archive(path, self.saved_as.write(self.result_))

    @classmethod
    def from_saved(cls, contents: dict[str, Any]) -> Self:
        """Return the model whose result `saved_as` wrote."""
        result = cls.saved_as.read(contents, {})
        return cls(**result.settings)._keep(result)

    def _keep(self, result: R) -> Self:
        self._result = result
        return self

    def _settings(self) -> dict[str, Any]:
        """Return the settings for a result. How many threads suit is no fact about a model."""
        return {name: getattr(self, name) for name in _names(self) if name != "n_threads"}


class Iterated(Estimator[IR]):
    """An estimator whose fit makes passes until it converges."""

    @property
    def n_iter_(self) -> int:
        """The passes that the last fit made, in its last stage if it has several."""
        return len(self.result_.convergence.history)

    @property
    def converged_(self) -> bool:
        """Whether the last fit met its tolerance."""
        return self.result_.convergence.converged

    @property
    def loss_history_(self) -> list[float]:
        """The objective for each vote, priors included, after each pass. It never falls."""
        return list(self.result_.convergence.history)


class Configurable:
    """scikit-learn's protocol for settings, without importing it."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name.

        Parameters
        ----------
        deep : bool
            Whether to add the settings of any estimator among them, as `name__setting`.
        """
        params = {name: getattr(self, name) for name in _names(self)}
        for name, value in [*params.items()] if deep else ():
            if isinstance(value, Configurable):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next fit, and return the estimator."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise InputError(
                f"{type(self).__name__} has no setting {unknown[0]!r}; it has {', '.join(known)}"
            )
        for key, value in sorted(params.items()):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self


def _names(estimator: Any) -> list[str]:
    return [*_signature(type(estimator)).parameters]


_signature: Any = cache(inspect.signature)
