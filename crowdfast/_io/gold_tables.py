"""Known answers in a file or a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.answers import NO_VALUE, parse_numbers, singled, split_answers, with_values
from crowdfast._data.columns import Column
from crowdfast._data.domain import Domain
from crowdfast._data.joining import combine
from crowdfast._data.matching import as_ids, as_index, example
from crowdfast._data.options import Names, ReadOptions
from crowdfast._io.by_task import open_by_task, refuse_no_id, report_unmatched
from crowdfast._io.layouts.parts import flattened
from crowdfast._io.layouts.roles import known_answers
from crowdfast._io.names import key
from crowdfast._io.nesting import parse
from crowdfast._io.sheet import Sheet
from crowdfast._io.spellings import as_listed, settle_gold
from crowdfast._utils import threads


def read_gold(
    path: Any,
    tasks: pd.Index | None = None,
    classes: pd.Index | None = None,
    *,
    task: Names = None,
    label: str | None = None,
    encoding: str | None = None,
    missing: object = None,
    split: str | None = None,
) -> pd.Series:
    """Read known answers by task.

    Parameters
    ----------
    path : path or table
        A row a task. The answers are in the column named like gold, or else like the label, or
        else in the only one beside the id. Empty cells are unknown.
    tasks : sequence, optional
        The votes' tasks. Ids that are not among them give a warning.
    classes : sequence, optional
        The votes' classes. Labels are integers just if these are.
    task, label, encoding, missing, split
        As for `read_votes`. With `split`, each answer is a list.

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.read_gold({"item": ["a", "b"], "label": ["dog", "dog"], "gold": ["cat", None]}).to_dict()
    {'a': 'cat'}
    """
    options = ReadOptions.of(
        task=task, label=label, encoding=encoding, missing=missing, split=split
    )
    labels = pd.Index([]) if classes is None else as_index(classes)
    domain = Domain(labels, "multilabel" if split else "nominal")
    return known_labels(path, options, None if tasks is None else as_ids(tasks).unique(), domain)


def known_labels(
    source: Any,
    options: ReadOptions,
    tasks: pd.Index | None,
    domain: Domain,
    question: str | None = None,
    alone: bool = True,
) -> pd.Series:
    """Return the known answers to a question, in the terms of its votes' `domain`.

    Unless it is read `alone`, the source has to say which answers are to this question.
    """
    with threads.limit():
        sheet, ids = open_by_task(source, options)
        asked = [i for i in sheet.exactly("question", *options.question) if i not in ids][:1]
        column = _answers_column(sheet, options, ids, None if asked else question, alone)
        if column is None:
            return pd.Series([], dtype=object)
        *parts, answers = map(flattened, sheet.fields([*ids, column], ragged=True))
        task = combine(parts)
    refuse_no_id(sheet, task.codes, answers.codes >= 0)
    if not len(answers.values[~answers.values.isin({*NO_VALUE} - {*domain.labels})]):
        raise sheet.error(f"the column {sheet.show([column])} has no gold labels: fill some in")
    if asked and question is not None:
        (names,) = sheet.encoded(asked, ragged=True)
        own = names.values.astype(str) == question
        if own.any() or not alone:
            answers = answers.blank(~names.holds(own)).compact()
    answers = _of_kind(sheet, column, answers, options, domain)
    gold = known_answers(task, answers)
    if gold is None:
        return pd.Series([], dtype=object)
    if not sheet.typed or domain.kind == "multilabel":
        gold = settle_gold(gold, domain, options.missing)
    if tasks is not None and len(gold):
        report_unmatched(gold.index.unique(), sheet.name, tasks, "the votes")
    return gold.rename("label").rename_axis("task")


def _answers_column(
    sheet: Sheet, options: ReadOptions, ids: list[int], question: str | None, alone: bool
) -> int | None:
    """Return the answers' column, or None if the sheet only has those to other questions."""
    others = [i for i in sheet.columns if i not in ids and sheet.header[i]]
    if options.label:
        return sheet.pick("label", options.label, ())
    if question is not None:
        for form in ("{}gold", "gold{}", "{}"):
            if found := [i for i in others if key(sheet.header[i]) == form.format(key(question))]:
                return found[0]
        if not alone and not sheet.with_role("gold", "label"):
            return None
        if not alone:
            raise sheet.error(
                "the votes are on several questions; say which each answer is for, in a column "
                "'question', or name each column of answers after its question"
            )
    named = (
        sheet.exactly("gold")
        or sheet.with_role("gold")
        or sheet.exactly("label")
        or sheet.with_role("label", "outcome")
        or sheet.with_role("label?")
    )
    if len(named or others) != 1:
        raise sheet.error(
            f"the gold labels could be in {sheet.show(named or others) or 'no column'}; "
            "name the right column 'gold'"
        )
    return (named or others)[0]


def _of_kind(
    sheet: Sheet, at: int, answers: Column, options: ReadOptions, domain: Domain
) -> Column:
    """Return the answers as numbers, as sets of options, or as single labels."""
    if domain.kind == "numeric":
        answers = answers.without(
            answers.values.isin([*NO_VALUE, *map(str, as_listed(options.missing))])
        )
        numbers = parse_numbers(answers.values)
        if (bad := ~np.isfinite(numbers)).any():
            cause = f"{example(answers.values[bad])} in {sheet.show([at])} is not a finite number"
            raise sheet.error(cause, int(answers.holds(bad).argmax()))
        return answers.replace(pd.Index(numbers))
    if sheet.typed and domain.kind != "multilabel":
        return singled(answers)
    parsed = (parse(value) if isinstance(value, str) else value for value in answers.values)
    answers = with_values(
        answers,
        (
            frozenset(map(str, new)) if isinstance(new, list) else old
            for old, new in zip(answers.values, parsed, strict=True)
        ),
    )
    if domain.kind != "multilabel":
        return singled(answers)
    # An export's own separator was never stated, so take one that no option holds.
    texts, known = ("".join(map(str, own)) for own in (answers.values, domain.labels))
    usual = (mark for mark in "|;\n#," if mark in texts and mark not in known)
    return split_answers(answers, options.split or next(usual, "\0"))
