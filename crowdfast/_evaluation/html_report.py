"""The report on a fitted model, or on one for each of several questions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.multilabel import MultiLabel
from crowdfast._estimators.ranker import Ranker
from crowdfast._estimators.ratings import Ratings
from crowdfast._evaluation.answer_reports import options_section, ratings_section
from crowdfast._evaluation.findings import labels_section
from crowdfast._evaluation.page_writer import Destination, Section, check_packages, write_page
from crowdfast._evaluation.ranking_report import ranking_section
from crowdfast._utils.errors import InputError

#: What describes each kind of estimator, given the model, unseen gold and a target. The first
#: kind that fits is taken.
_SECTIONS: dict[type, Callable[[Any, Any, float], Section]] = {
    Aggregator: labels_section,
    Ranker: ranking_section,
    Ratings: ratings_section,
    MultiLabel: options_section,
}


def write_report(
    model: Any,
    path: Destination,
    true_labels: Any = None,
    *,
    target: float = 0.95,
    title: str | None = None,
) -> None:
    """Write a page that says how good the labels are, and what to do to reach `target` accuracy.

    It opens with what is measured and what is only estimated. It has no scripts and loads nothing.

    Parameters
    ----------
    model : fitted aggregator, or dict of them by question
        Each question gets a section.
    path : str, path or binary stream
        A file is replaced whole, or not at all.
    true_labels : Series, dict, table or path, optional
        Gold beyond what the model was fitted with. It measures the labels, and changes none.
    target : float, default=0.95
        The accuracy that the advice aims for.
    title : str, optional
        By default "Label quality", or "Ranking".

    Examples
    --------
    >>> import io
    >>> import crowdfast as cf
    >>> page = io.BytesIO()
    >>> cf.write_report(cf.aggregate(cf.simulate(200, 5).votes), page)
    >>> b"No audit" in page.getvalue()
    True
    """
    check_packages()
    models = model if isinstance(model, Mapping) else {None: model}
    if not models or (len(models) > 1 and true_labels is not None):
        raise InputError("give a model for each question, each fitted with its own gold")
    sections = [
        replace(_section(each, true_labels, target), question=question)
        for question, each in models.items()
    ]
    usual = "Ranking" if isinstance(model, Ranker) else "Label quality"
    write_page(sections, path, usual if title is None else title)


def _section(model: Any, true_labels: Any, target: float) -> Section:
    for kind, describe in _SECTIONS.items():
        if isinstance(model, kind):
            return describe(model, true_labels, target)
    raise InputError(f"the report needs a fitted aggregator, not a {type(model).__name__}")
