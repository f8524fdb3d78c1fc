"""Columns whose names differ in one part, such as annotator1, annotator2 and annotator3."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from crowdfast._io.headings import Headings
from crowdfast._io.names import is_criterion, is_derived, role_of, words

_NUMBER = re.compile(r"(\d+)")
_SHORT_FOR_WORKER = {"ann", "anno", "annot", "expert", "reader", "lf"}
_ITEM_WORDS = {"q", "question", "item", "task", "image", "img", "stimulus", "case", "sentence"}


def by_number(sheet: Headings, columns: Sequence[int]) -> dict[str, dict[int, int]]:
    """Return each group of names that differ only in one number: its pattern, and its columns."""
    found = _by_number(tuple(sheet.header[i] for i in columns))
    return {pattern: {n: columns[at] for n, at in own} for pattern, own in found.items()}


@lru_cache(4)
def _by_number(names: tuple[str, ...]) -> dict[str, list[tuple[int, int]]]:
    pieces = [_NUMBER.split(name) for name in names]
    alike = defaultdict(list)
    for at, own in enumerate(pieces):
        alike[tuple(own[::2])].append(at)
    found = {}
    for group in alike.values():
        parts = [*zip(*(pieces[at] for at in group), strict=True)]
        varying = [k for k, same in enumerate(parts) if len({*same}) > 1]
        if len(varying) == 1:
            first, k = pieces[group[0]], varying[0]
            numbers = (int(number[:18]) for number in parts[k])
            found["".join([*first[:k], "*", *first[k + 1 :]])] = sorted(
                zip(numbers, group, strict=True)
            )
    return found


def of_votes(sheet: Headings) -> dict[str, list[int]]:
    """Return the families whose names speak of workers or of labels, by their patterns."""
    numbered = by_number(sheet, sheet.columns)
    found = {p: [*own.values()] for p, own in numbered.items() if _role(p) in ("worker", "label")}
    if found:
        return found
    named = defaultdict(list)
    for i in sheet.columns:
        name = sheet.header[i]
        if not sheet.role(i) and not is_derived(name) and not is_criterion(name):
            for pattern in (
                re.sub(r"(?<=[\W_]).*", "*", name, count=1),
                re.sub(r".*(?=[\W_])", "*", name, count=1),
            ):
                named[pattern].append(i)
    return {p: own for p, own in named.items() if own[1:] and _role(p) and len(words(p)) == 1}


def are_numbered(sheet: Headings, columns: Sequence[int]) -> bool:
    """Return whether names such as label_1 or judge_gpt leave no doubt that these are workers."""
    names = [sheet.header[i] for i in columns]
    return all(_NUMBER.search(name) for name in names) or all(_role(n) == "worker" for n in names)


def paired(sheet: Headings) -> tuple[str, str] | None:
    """Return the patterns of workers' ids and of their labels, such as rater*_id and label*."""
    families = of_votes(sheet)
    workers, labels = ([p for p in families if _role(p) == role] for role in ("worker", "label"))
    if len(workers) == len(labels) == 1 and len(families[workers[0]]) == len(families[labels[0]]):
        return workers[0], labels[0]
    return None


def in_order(sheet: Headings, columns: Sequence[int]) -> list[int]:
    """Sort columns by name, with 2 before 10."""
    return sorted(columns, key=lambda i: [word.zfill(18) for word in words(sheet.header[i])])


def are_items(sheet: Headings, columns: Sequence[int]) -> bool:
    """Return whether most of some columns are named like questions or tasks, and not people."""

    def is_item(name: str) -> bool:
        own = words(name)
        numbered = len(own) > 1 and own[0] in _ITEM_WORDS and own[1].isdecimal()
        is_file = re.search(r"\.(jpe?g|png|wav|mp[34]|txt)$", name, re.IGNORECASE)
        return bool(numbered or is_file or "?" in name or name.count(" ") > 3)

    return 2 * sum(is_item(sheet.header[i]) for i in columns) > len(columns)


def grid(sheet: Headings, columns: Sequence[int]) -> list[list[int]]:
    """Part names such as ana_fluency, ana_style, bo_fluency and bo_style by question."""
    if len(columns) < 4:
        return []
    asked = defaultdict(list)  # rater1_style, rater2_style and so on need not fill the grid
    for i in columns:
        own = words(sheet.header[i])
        if own[2:] and role_of(own[0]) == "worker" and own[1].isdecimal():
            asked[tuple(own[2:])].append(i)
    if len(groups := [group for group in asked.values() if group[1:]]) > 1:
        return groups
    splits = [re.fullmatch(r"(.*[^\W_])[\W_]+([^\W_]+)", sheet.header[i]) for i in columns]
    parts = [match.groups() for match in splits if match]
    heads, tails = (dict.fromkeys(own[at] for own in parts) for at in (0, 1))
    if min(len(heads), len(tails)) < 2 or not len(heads) * len(tails) == len(parts) == len(columns):
        return []
    by_head = all(tail.isdecimal() for tail in tails) or any(map(is_criterion, heads))
    at, names = (0, heads) if by_head else (1, tails)
    return [[i for i, own in zip(columns, parts, strict=True) if own[at] == n] for n in names]


def shortest(sheet: Headings, columns: Sequence[int]) -> str | list[str]:
    """Return a pattern that matches just these columns, or else their names."""
    names = [sheet.title(i) for i in columns]
    start = re.sub(r"\d+$", "", _common(names))
    end = _common([name[len(start) :][::-1] for name in names])[::-1]
    # Letters that a few names share by chance make an obscure pattern.
    if (
        len(names) > 5
        or any(_NUMBER.search(name) for name in names)
        or re.search(r"[\W_]", start + end)
    ):
        for pattern in (f"{start}*", f"{start}*{end}"):
            if names[1:] and sorted(sheet.matching(pattern)) == sorted(columns):
                return pattern
    return "*" if len(names) > 8 and [*columns] == sheet.columns[1:] else names


def _common(names: Sequence[str]) -> str:
    first, last = min(names), max(names)
    return first[: next((at for at, c in enumerate(first) if c != last[at]), len(first))]


def _role(pattern: str) -> str | None:
    """Return what the columns of a pattern hold: labels, or perhaps workers' ids."""
    own = [word for word in words(pattern) if not word.isdecimal()]
    if is_derived(pattern) or role_of("".join(own)) == "remark":
        return None
    roles = ["worker" if word in _SHORT_FOR_WORKER else role_of(word) for word in own]
    if "remark" in roles:
        return None
    return "label" if "label" in roles else "worker" if "worker" in roles else None
