"""What a user may say about how votes are to be read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import as_list, check_choice, check_flag

Names = str | Iterable[str] | None
Repeats = Literal["merge", "keep", "first", "last"]
Kind = Literal["auto", "nominal", "ordinal", "numeric", "multilabel"]

#: Names that stand for no column of the table: the file's name, the row's number, and nobody.
FILE, ROW, NOBODY = ":file", ":row", ":none"
#: As the worker: a vote's place in its list.
POSITION = ":position"
_NAMES = "task", "worker", "label", "question", "ignore", "keep"
_ESCAPES = {"\\t": "\t", "tab": "\t", "\\n": "\n"}  # as they are typed in a shell


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_votes`, checked. Columns are tuples of names."""

    task: tuple[str, ...] = ()
    worker: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    question: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    layout: str | None = None
    sep: str | None = None
    header: bool = True
    encoding: str | None = None
    split: str | None = None
    kind: Kind = "auto"
    scale: tuple[float, float] | None = None
    exact_labels: bool | None = None
    classes: Any = None
    missing: Any = None
    repeats: Repeats = "merge"
    exclude_workers: Any = None

    @classmethod
    def of(cls, **options: Any) -> ReadOptions:
        """Check options as users give them: a column's option is None, one name or several."""
        return _DEFAULTS.updated(**options)

    def updated(self, **options: Any) -> ReadOptions:
        """Return these options with some changed."""
        options = {k: v for k, v in options.items() if v is not getattr(self, k, self)}
        for name, value in options.items():
            if name in _NAMES:
                options[name] = () if value is None else (*dict.fromkeys(map(str, as_list(value))),)
            elif name == "header" or (name == "exact_labels" and value is not None):
                options[name] = check_flag(name, value)
            elif name in ("sep", "split") and value is not None:
                options[name] = _separator(name, value)
            elif name in ("layout", "encoding") and not isinstance(value, str | None):
                raise InputError(f"{name} must be a name, not {value!r:.40}")
            elif name in ("repeats", "kind"):
                check_choice(name, value, get_args(Repeats if name == "repeats" else Kind))
            elif name not in _FIELDS:
                raise InputError(f"there is no option {name}=; there are {', '.join(_FIELDS)}")
        if options.get("scale") is not None:
            if options.get("kind", self.kind) not in ("auto", "numeric"):
                raise InputError("scale= is for numeric answers; for levels, list them in classes=")
            options["kind"] = "numeric"
        return replace(self, **options) if options else self

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that were given a role."""
        return (*self.task, *self.worker, *self.label, *self.question)

    @property
    def are_plain(self) -> bool:
        """Whether nothing is said of the table's columns or spellings."""
        said = self.named or self.ignore or self.keep or self.layout or self.split
        return not said and self.exact_labels is not False


def _separator(name: str, value: object) -> str:
    text = _ESCAPES.get(value, value) if isinstance(value, str) else ""
    if name == "sep" and (len(text.encode()) != 1 or text in '"\r\n'):
        raise InputError(f"sep must be one character, such as ';' or a tab, not {value!r}")
    if not text:
        raise InputError(f"{name} must be the text between values, such as '|', not {value!r}")
    return text


_DEFAULTS = ReadOptions()
_FIELDS = [field.name for field in fields(ReadOptions)]
