"""Find the header among the first rows of a table, below any titles."""

from __future__ import annotations

from collections.abc import Sequence

from crowdfast._data.options import ReadOptions
from crowdfast._io.names import key, role_of, unprefixed

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 50
_PLATFORMS_OWN = "responseid", "assignmentid", "annotationid", "classificationid"


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> tuple[int, int] | None:
    """Return the header's place in `rows`, and how many kinds of known name it has.

    A title seldom fills every column, a header seldom lacks known names, and values recur. So the
    search ends at the first full row with known names, or before the first row of values. Of the
    rows until then, the one with the most known names wins, or else the first full one.
    """
    filled = [{i for i, cell in enumerate(row) if cell.strip()} for row in rows]
    wide_enough = [cells for cells in filled if len(cells) > 1]
    if not wide_enough:
        return None
    # The first column has no name where pandas or R wrote it.
    in_use = set().union(*wide_enough[len(wide_enough) // 2 :]) - {0}
    given = {*map(key, options.named), *_PLATFORMS_OWN} - {""}

    ranks: dict[int, tuple[int, bool, int]] = {}
    for at, cells in enumerate(filled[:_MAX_TITLE_ROWS]):
        if len(cells) < 2 and not (cells == in_use and len(rows[at]) == 2):
            continue
        row = rows[at]
        values = _recurring(row, rows) if ranks else set()
        score = len({_kind(row[i], given) for i in cells - values} - {None})
        if not score and 2 * len(values & cells) >= len(cells):
            break
        full = cells >= in_use
        ranks[at] = (score, full, 0 if full else len(cells))
        if score and full:
            break
    best = max(ranks, key=ranks.__getitem__, default=None)
    return None if best is None else (best, ranks[best][0])


def _recurring(row: Sequence[str], rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the columns in which a row's cell comes again, other than in a copy of the row."""
    others = (
        other for other in rows if other and (key(other[0]), other[1:]) != (key(row[0]), row[1:])
    )
    return {
        i for other in others for i, (a, b) in enumerate(zip(row, other, strict=False)) if a == b
    }


def _kind(name: str, given: set[str]) -> str | None:
    """Return what makes a name a known one: that the user gave it, or its role."""
    kind = key(name) if key(name) in given else role_of(unprefixed(name))
    return None if kind in ("remark", "outcome") else kind
