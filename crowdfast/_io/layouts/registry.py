"""Every layout by name, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from crowdfast._data.options import ReadOptions
from crowdfast._data.vote_table import ROLES
from crowdfast._io.layouts import counted, keyed, long, surveys, wide
from crowdfast._io.layouts.platforms import (
    appen,
    argilla,
    doccano,
    label_studio,
    mturk,
    prodigy,
    qualtrics,
    sagemaker,
    toloka,
    zooniverse,
)
from crowdfast._io.layouts.question_columns import without_wanted
from crowdfast._io.layouts.roles import Questions
from crowdfast._io.names import key
from crowdfast._io.sheet import Sheet
from crowdfast._utils.errors import InputError


@dataclass(frozen=True)
class Layout:
    """A way for a table to hold votes."""

    name: str
    #: Returns each question's votes, with their labels as they are written.
    read: Callable[[Sheet, ReadOptions], Questions]
    #: Says whether a sheet has this layout. Without one, the layout is used only on request.
    recognises: Callable[[Sheet, ReadOptions], bool] | None = None
    #: Whether files with differing columns are read as one table.
    joins_files: bool = False


#: Exports, which are known by their signatures.
PLATFORMS = (
    Layout("appen", appen.read, appen.recognises),  # first, as its fields may be named like MTurk's
    Layout("mturk", mturk.read, mturk.recognises),
    Layout("toloka", toloka.read, toloka.recognises),
    Layout("label-studio", label_studio.read, label_studio.recognises, joins_files=True),
    Layout("prodigy", prodigy.read, prodigy.recognises, joins_files=True),
    Layout("doccano", doccano.read, doccano.recognises, joins_files=True),
    Layout("zooniverse", zooniverse.read, zooniverse.recognises),
    Layout("qualtrics", qualtrics.read, qualtrics.recognises),
    Layout("argilla", argilla.read, argilla.recognises),
    Layout("sagemaker", sagemaker.read, sagemaker.recognises, joins_files=True),
    Layout("peerannot", keyed.read, keyed.recognises),
)
#: Plain tables, which are known by their columns' names. The last takes whatever is left.
GENERAL = (
    Layout("counts", counted.read_counts),
    Layout("patterns", counted.read_patterns),
    Layout("raters", surveys.read, surveys.recognises),
    Layout("wide", wide.read, wide.recognises),
    Layout("long", long.read),
)
_BY_KEY = {key(layout.name): layout for layout in (*GENERAL, *PLATFORMS)}
_BY_KEY |= dict.fromkeys(["figureeight", "crowdflower"], _BY_KEY["appen"])


def named(name: object) -> Layout:
    """Return the layout that `layout=` names."""
    if not isinstance(name, str) or key(name) not in _BY_KEY:
        names = ", ".join(layout.name for layout in (*GENERAL[::-1], *PLATFORMS))
        raise InputError(f"layout must be one of {names}; not {name!r}")
    return _BY_KEY[key(name)]


def platform_of(sheet: Sheet, options: ReadOptions) -> Layout | None:
    """Return the platform whose signature a sheet has, unless another layout was asked for."""
    layouts = PLATFORMS if options.layout is None else [named(options.layout)]
    return _first(sheet, options, [layout for layout in layouts if layout in PLATFORMS])


def family(sheet: Sheet, options: ReadOptions) -> tuple[str, bool] | None:
    """Return what files have in common that are read as one table, whatever their columns."""
    layout = platform_of(sheet, options)
    return (layout.name, sheet.has("annotations")) if layout and layout.joins_files else None


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    """Return the votes on each question of a sheet, or on those that `label=` names."""
    wanted: list[str] = []
    if (layout := platform_of(sheet, options)) is None:
        options, wanted = without_wanted(sheet, options)
        layout = _general(sheet, options)
    questions = layout.read(sheet, options)
    if unknown := [name for name in wanted if name not in questions]:
        raise sheet.error(
            f"there is no column or question {unknown[0]!r}; the columns are {sheet.show()}"
        )
    sheet.stated = {"layout": layout.name} | sheet.stated
    return {name: questions[name] for name in wanted} or questions


def _general(sheet: Sheet, options: ReadOptions) -> Layout:
    """Return the layout of a sheet that is no platform's export."""
    if options.layout is not None and named(options.layout) in PLATFORMS:
        raise sheet.error(f"the columns {sheet.show()} are not those of {options.layout}'s exports")
    if not all(getattr(options, role) or sheet.has(role) for role in ROLES) or options.worker:
        for column in sorted(sheet.nested):
            if not options.label or any(_under(sheet, column, name) for name in options.named):
                sheet.take_apart(column)
    if not sheet.columns:
        raise sheet.error("there are no columns to read")
    if options.layout is not None:
        return named(options.layout)
    return _first(sheet, options, [*GENERAL]) or GENERAL[-1]


def _under(sheet: Sheet, column: int, name: str) -> bool:
    """Return whether a chosen name may be a path in a column."""
    return name.startswith(sheet.header[column]) or not (name.startswith(":") or sheet.named(name))


def _first(sheet: Sheet, options: ReadOptions, layouts: list[Layout]) -> Layout | None:
    return next((own for own in layouts if own.recognises and own.recognises(sheet, options)), None)
