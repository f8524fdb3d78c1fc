"""Write users' names on a plot, distinctly and in fonts that have their letters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from crowdfast._diagnostics.wording import distinct


def lettered(names: Iterable[Any], most: int) -> dict[str, Any]:
    """Return the keywords that make `set_ticks` write these names as plain text."""
    from matplotlib import font_manager, rcParams

    labels, families = distinct(names, most), [*rcParams["font.family"]]
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {*map(ord, "".join(labels))} - usual.get_charmap().keys()
    for font in font_manager.fontManager.ttflist if lacking else ():
        # The Last Resort font claims every letter, and draws a box for each.
        if not lacking or font.name in families or font.name.startswith("Last Resort"):
            continue
        if found := lacking & font_manager.get_font(font.fname).get_charmap().keys():
            families.append(font.name)
            lacking -= found
    return {"labels": labels, "fontfamily": families, "parse_math": False}
