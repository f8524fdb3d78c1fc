"""Find which columns of a sheet hold the parts of a comparison."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from crowdfast._data.doubts import MissingColumnError
from crowdfast._io.names import key
from crowdfast._io.sheet import Sheet
from crowdfast._utils.errors import warn

_KINDS = "model", "item", "system", "player", "team", "option", "image", "response", "answer", ""
#: The usual names of the two items' columns. The first pair that a sheet has is taken.
_SIDES = [
    ("left", "right"),
    *(
        (form.format(kind, first), form.format(kind, second))
        for kind in (*_KINDS, "id")
        for form in ("{0}{1}", "{1}{0}")
        for first, second in [("left", "right"), ("a", "b"), ("1", "2"), ("first", "second")]
    ),
]
_WINNER_FIRST = [("winner", "loser"), ("winnerid", "loserid"), ("chosen", "rejected")]
_LABELS = "label", "winner", "preference", "preferred", "verdict", "choice", "outcome", "result"
_TIE_FLAGS = "tie", "istie", "draw", "isdraw", "winnertie"
_PROMPTS = "promptid", "questionid", "queryid", "taskid", "prompt", "question", "query", "task"
_COUNTS = "count", "counts", "weight", "frequency"


@dataclass(frozen=True)
class Named:
    """The columns that the user named."""

    left: str | None = None
    right: str | None = None
    label: str | None = None
    worker: str | None = None
    prompt: str | None = None


@dataclass(frozen=True)
class Places:
    """Each part's column. With neither a label nor flags for the sides, left is the winner."""

    left: int
    right: int
    worker: int | None
    prompt: int | None = None
    label: int | None = None
    #: Columns of true or false.
    left_won: int | None = None
    right_won: int | None = None
    tied: int | None = None


def find_pair(sheet: Sheet, named: Named) -> Places:
    """Find the items and the judge."""
    if named.left and named.right:
        left, right = sheet.find(named.left), sheet.find(named.right)
    else:
        left, right = _usual_sides(sheet)
        left = sheet.find(named.left) if named.left else left
        right = sheet.find(named.right) if named.right else right
    workers = sheet.named("worker") or [
        i for i in sheet.with_role("worker") if i not in (left, right)
    ]
    chosen = [named.worker] if named.worker else []
    return Places(left, right, sheet.pick("worker", chosen, workers) if chosen or workers else None)


def find_parts(sheet: Sheet, named: Named) -> Places:
    """Find the items, the judge, the prompt and the verdict."""
    pair = find_pair(sheet, named)
    prompt = sheet.find(named.prompt) if named.prompt else _first(sheet, _PROMPTS)
    if prompt in sheet.nested and not named.prompt:  # such as the turns of a conversation
        prompt = None
    found = pair.left, pair.right, pair.worker, prompt
    if (counts := _first(sheet, _COUNTS)) is not None:
        warn(f"each row counts once, so the column {sheet.show([counts])} has no effect")
    if named.label:
        return Places(*found, sheet.find(named.label))
    names, tied = (
        (key(sheet.header[pair.left]), key(sheet.header[pair.right])),
        _first(sheet, _TIE_FLAGS),
    )
    if names in _WINNER_FIRST:
        return Places(*found, tied=tied)
    if (label := _first(sheet, _LABELS)) is not None:
        return Places(*found, label, tied=tied)
    left_won, right_won = (_first(sheet, [f"winner{name}"]) for name in names)
    if left_won is not None and right_won is not None:
        return Places(*found, left_won=left_won, right_won=right_won, tied=tied)
    if others := [i for i in sheet.with_role("label") if i not in found]:
        return Places(*found, sheet.pick("label", [], others), tied=tied)
    raise _missing(sheet, "a column named label or winner; choose one with label=")


def _usual_sides(sheet: Sheet) -> tuple[int, int]:
    present = {key(sheet.header[i].rpartition(":")[2].rpartition(".")[2]) for i in sheet.columns}
    for left, right in [*_SIDES, *_WINNER_FIRST]:
        if left in present and right in present:
            return sheet.find(left), sheet.find(right)
    raise _missing(
        sheet,
        "the columns left and right, model_a and model_b, or winner and loser; choose others with "
        "left= and right=",
    )


def _first(sheet: Sheet, names: Iterable[str]) -> int | None:
    return next((sheet.find(name) for name in names if sheet.named(name)), None)


def _missing(sheet: Sheet, what: str) -> MissingColumnError:
    return MissingColumnError(f"{sheet.name} has the columns {sheet.show()}, but needs {what}")
