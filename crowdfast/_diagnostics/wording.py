"""Show users' values, such as classes and workers, in little room."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable
from os.path import commonprefix

from crowdfast._utils.errors import counted

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts


def short(value: object, most: int = 40) -> str:
    """Return a user's value as one printable line. Long ones keep both ends."""
    text = str(value)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"
    return "".join(map(_shown, text))


def distinct(values: Iterable[object], most: int = 40) -> list[str]:
    """Shorten several values so that they can still be told apart."""
    texts = [str(value) for value in values]
    names = [short(text, most) for text in texts]
    for clash in [name for name, n in Counter(names).items() if n > 1]:
        at = [i for i, name in enumerate(names) if name == clash]
        # Keep the start, and the word from which they differ.
        shared = commonprefix([texts[i] for i in at])  # noqa: RUF071 (these are no paths)
        start, room = max(shared.rfind(" ") + 1, len(shared) - most // 4), most - most // 4 - 2
        for i in at if start > most // 4 else ():
            end = "…" if len(texts[i]) > start + room else ""
            names[i] = short(f"{texts[i][: most // 4]}…{texts[i][start : start + room]}{end}", most)
    counts, seen = Counter(names), Counter[str]()
    for i, name in enumerate(names):
        seen[name] += 1
        names[i] = name if counts[name] == 1 else f"{name} ({seen[name]})"
    return names


def count_flagged(n: int, flag: str) -> str:
    """Return "1 spammer" or "2 adversaries"."""
    return counted(n, flag).replace("ys", "ies")


def width(text: str) -> int:
    """Return a text's width in Latin letters. One of Chinese, Japanese or Korean takes two."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _shown(letter: str) -> str:
    if letter.isprintable() or letter in _JOINERS:
        return letter
    return " " if letter in "\n\r\t" or unicodedata.category(letter) == "Zs" else "\ufffd"
