"""Turn a refusal to guess into options that work, by trying each before it is printed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from crowdfast._data.doubts import Doubt, spelled
from crowdfast._data.options import ReadOptions
from crowdfast._io.proposals import propose
from crowdfast._io.sheet import Loader, Sheet
from crowdfast._utils.errors import InputError

Choice = dict[str, Any]
_MAX_SHOWN, _MAX_TRIED, _MAX_STEPS = 4, 16, 3
#: A table of more cells is tried on its first rows, so that a refusal stays quick.
_TRIED_CELLS = 1_000_000
#: The options that change how a file is opened.
_OPENING = "header", "sep", "encoding", "ignore"


def settled(
    doubt: Doubt,
    options: ReadOptions,
    open_with: Callable[[ReadOptions], list[Sheet]],
    read: Callable[[Sequence[Sheet], ReadOptions], object],
    kind: type[Doubt],
) -> Doubt:
    """Return the doubt with the choices that work, and what each gives."""
    trials = _Trials(options, open_with, read)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = dict(islice(trials.working(doubt, {}, _MAX_STEPS), _MAX_SHOWN))
    lines = [f"  {text}  # {trials.outcomes[text]}" for text in found]
    heading = "Any of these would read it:" if len(lines) > 1 else "This would read it:"
    result = kind("\n".join([str(doubt), *[heading] * bool(lines), *lines]), found.values())
    result.cause, result.outcomes = str(doubt), [trials.outcomes[text] for text in found]
    return result


class _Trials:
    def __init__(
        self,
        options: ReadOptions,
        open_with: Callable[[ReadOptions], list[Sheet]],
        read: Callable[[Sequence[Sheet], ReadOptions], object],
    ) -> None:
        self._options, self._open_with, self._read = options, open_with, read
        self._opened: dict[tuple[Any, ...], list[Sheet]] = {}
        self._tried: set[str] = set()
        self._is_sample = False
        self.outcomes: dict[str, str] = {}

    def working(self, doubt: Doubt, made: Choice, steps: int) -> Iterator[tuple[str, Choice]]:
        """Yield the choices that settle a doubt, and any further doubts that they lead to."""
        n_found = len(self.outcomes)
        for choice in doubt.choices:
            yield from self._try(made | choice, steps)
        if len(self.outcomes) == n_found:
            with suppress(InputError):
                options = self._options.updated(**made)
                for choices in propose(self._sheets(options)[0], options):
                    for choice in choices:
                        yield from self._try(made | choice, steps)
                    if len(self.outcomes) > n_found:  # the other kinds are then far-fetched
                        return

    def _try(self, choice: Choice, steps: int) -> Iterator[tuple[str, Choice]]:
        choice = {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in choice.items()}
        text = spelled(choice)
        if text in self._tried or len(self._tried) >= _MAX_TRIED:
            return
        self._tried.add(text)
        try:
            options = self._options.updated(**choice)
            result = self._read(self._sheets(options), options)
        except Doubt as doubt:
            if steps > 1:
                yield from self.working(doubt, choice, steps - 1)
        except InputError:
            return
        else:
            self.outcomes[text] = "in the first rows, " * self._is_sample + _outcome(result)
            yield text, choice

    def _sheets(self, options: ReadOptions) -> list[Sheet]:
        opening = tuple(getattr(options, name) for name in _OPENING)
        if opening not in self._opened:
            self._opened[opening] = self._open_with(options)
            for sheet in self._opened[opening]:
                sheet.load = self._first_rows(sheet)
        return [sheet.fork() for sheet in self._opened[opening]]

    def _first_rows(self, sheet: Sheet) -> Loader:
        """Return a loader that reads each column once, and only keeps its start."""
        load, n_rows = sheet.load, max(1000, _TRIED_CELLS // len(sheet.header))
        kept: dict[tuple[int, bool], Any] = {}

        def load_first(columns: Sequence[int], least: int) -> list[Any]:
            ragged = least <= 2
            if new := [i for i in columns if (i, ragged) not in kept]:
                for i, cells in zip(new, load(new, least), strict=True):
                    self._is_sample |= len(cells) > n_rows
                    kept[i, ragged] = getattr(cells, "iloc", cells)[:n_rows]
                left = n_rows
                for at, size in enumerate(sheet.sizes):
                    sheet.sizes[at], left = min(size, left), max(0, left - size)
            return [kept[i, ragged] for i in columns]

        return load_first


def _outcome(result: object) -> str:
    """Say what a reading gives: one question's votes, or several's by name."""
    if isinstance(result, dict) and len(result) > 1:
        return f"{len(result)} questions"
    votes: Any = next(iter(result.values())) if isinstance(result, dict) else result
    classes = ", ".join(repr(label)[:24] for label in votes.classes[:4].tolist())
    more = ", …" * (len(votes.classes) > 4)
    return votes.sizes + ("" if votes.kind == "numeric" else f": {classes}{more}")
