"""What columns are usually called."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crowdfast._utils.validation import as_list

Names = str | Iterable[str] | None

_WORDS = {
    "task": "task item question example instance sample object unit subject case hit",
    "worker": "worker annotator rater judge labeler labeller coder reviewer assessor grader user "
    "observer contributor voter evaluator participant respondent turker completedby",
    "label": "label answer response vote rating annotation judgment judgement choice class "
    "category verdict decision grade",
    "gold": "gold golden goldlabel goldanswer goldstandard truth groundtruth gt true truelabel "
    "trueclass correctanswer correctlabel expected",
    # These count only where no column has a name from the first three lists.
    "task?": "id uid uuid key index idx image img photo picture file doc document record patient "
    "sentence tweet post video audio clip prompt",
    "worker?": "model llm expert reader source who",
    "label?": "score prediction value result output tag code sentiment diagnosis",
    # Labels that were worked out from the votes.
    "outcome": "majority majorityvote consensus final finallabel agglabel adjudicated",
    "remark": "remark remarks feedback description text content title url link date time "
    "timestamp createdat updatedat duration status batch split agreement",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_REMARK_ENDING = re.compile("(comments?|notes?|conf|confidence|reason|rationale|explanation)$")
_ID_ENDING = re.compile("(id|name|number|no|index|idx|url|path|email)$")


@dataclass(frozen=True)
class Chosen:
    """The columns that the user named."""

    task: tuple[str, ...] = ()
    worker: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(cls, **options: Names) -> Chosen:
        """Take each option as None, one name or several."""
        return cls(**{role: _several(names) for role, names in options.items()})


def key(name: str) -> str:
    """Return a name's letters and digits, so that Worker ID and worker_id are the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def role_of(name: str) -> str | None:
    """Return what a column of this name usually holds."""
    word = key(name)
    if word in _ROLES:
        return _ROLES[word]
    if _REMARK_ENDING.search(word):
        return "remark"
    role = _ROLES.get(_ID_ENDING.sub("", word), "")
    return role if role.startswith(("task", "worker")) else None


def listed(values: Sequence[object], most: int = 8) -> str:
    """Show the first few names or values in a message."""
    texts = [repr(v[:40] + "…" if isinstance(v, str) and len(v) > 41 else v) for v in values[:most]]
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(texts) + rest


def _several(names: Names) -> tuple[str, ...]:
    return () if names is None else tuple(map(str, as_list(names)))
