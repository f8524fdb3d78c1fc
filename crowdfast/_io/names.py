"""What columns are usually called."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


def vocabulary(text: str) -> frozenset[str]:
    """Return the words in a text."""
    return frozenset(text.split())


_WORDS = {
    "task": "task item question example instance sample object unit subject case hit",
    "worker": "worker annotator rater judge labeler labeller coder reviewer assessor grader user "
    "observer contributor voter evaluator participant respondent turker completedby createdby "
    "listener viewer volunteer tagger labeledby labelledby annotatedby ratedby codedby judgemodel",
    "label": "label answer response vote rating annotation judgment judgement choice class "
    "category verdict decision grade",
    "gold": "gold golden goldlabel goldanswer goldstandard truth groundtruth gt true truelabel "
    "trueclass correctanswer correctlabel expected",
    # These count only where no column has a name from the first three lists.
    "task?": "id uid uuid key index idx image img photo picture file doc document record patient "
    "sentence tweet post video audio clip prompt stimulus",
    "worker?": "model llm expert reader source who",
    "label?": "score prediction value result output tag code sentiment diagnosis",
    # Labels that were worked out from the votes.
    "outcome": "majority majorityvote consensus final finallabel agglabel adjudicated",
    "remark": "remark remarks feedback description text content title url link date time "
    "timestamp createdat updatedat duration status batch split agreement",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_REMARK_ENDING = re.compile("(comments?|notes?|conf|confidence|reason|rationale|explanation)$")
_ID_ENDING = re.compile("(ids?|name|number|no|index|idx|url|path|email)$")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
# Words that, anywhere in a name, mark a column as something other than one worker's votes.
_DERIVED = vocabulary(
    "gold golden truth true gt correct expected maj majority mv consensus final agg aggregate "
    "aggregated adjudicated resolved agreed mean avg average median mode total sum std sd "
    "variance entropy agreement disagreement agree soft mace"
)
_CRITERIA = vocabulary(
    "toxic obscene insult threat hate spam anger fear disgust surprise trust overall grammar "
    "style tone safety bias irony sarcasm stance topic age gender length width valence arousal "
    "sentiment relevant correct syntax vocabulary spelling structure logic depth recall joy "
    "taste aroma flavor flavour texture comfort price service speed"
)
_CRITERION_ENDINGS = "ence", "ency", "ance", "ness", "ity", "acy", "tion", "sion", "sive", "ful"
#: How the names end of what a form sends about itself.
_BOOKKEEPING = vocabulary("time timer timestamp seconds ms duration spent elapsed browser ip")


@lru_cache(4096)
def key(name: str) -> str:
    """Return a name's letters and digits, so that Worker ID and worker_id are the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@lru_cache(4096)
def role_of(name: str) -> str | None:
    """Return what a column of this name usually holds."""
    word = key(name)
    if word in _ROLES:
        return _ROLES[word]
    if _REMARK_ENDING.search(word):
        return "remark"
    role = _ROLES.get(_ID_ENDING.sub("", word), "")
    if role.startswith(("task", "worker")):
        return role
    *_, before, last = "", "", *(own for own in words(name) if not own.startswith("anon"))
    return "worker" if last in ("id", "ids") and _ROLES.get(before) == "worker" else None


def words(name: str) -> list[str]:
    """Return the words and numbers in a name such as label_2 or RaterB, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def is_derived(name: str) -> bool:
    """Return whether a name speaks of the truth, or of something worked out from votes."""
    own = words(name)
    is_rule = own[:1] in (["lf"], ["rule"])  # which may be named after anything
    return role_of(name) in ("gold", "outcome") or not (is_rule or _DERIVED.isdisjoint(own))


def is_criterion(name: str) -> bool:
    """Return whether a name is more likely that of a quality, such as fluency, than a person's."""
    own = words(name)
    return own[:1] in (["is"], ["has"]) or any(
        word in _CRITERIA or (len(word) > 6 and word.endswith(_CRITERION_ENDINGS)) for word in own
    )


def is_bookkeeping(name: str) -> bool:
    """Return whether a name is that of a comment, a timer or the like, and not of a question."""
    return role_of(name) == "remark" or not _BOOKKEEPING.isdisjoint(words(name)[-1:])


def unprefixed(name: str) -> str:
    """Return a name such as Answer.animal or OUTPUT:animal without its platform's prefix."""
    return re.sub(r"^\w+[.:]", "", name)


def numbered(n_columns: int) -> list[str]:
    """Return the names of columns that have none."""
    return [str(number) for number in range(1, n_columns + 1)]


def listed(values: Sequence[object], most: int = 8) -> str:
    """Show the first few names or values in a message."""
    texts = [repr(v[:40] + "…" if isinstance(v, str) and len(v) > 41 else v) for v in values[:most]]
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(texts) + rest
