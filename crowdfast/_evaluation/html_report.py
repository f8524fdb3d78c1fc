"""The report on a fitted model, or on one for each of several questions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.ranker import Ranker
from crowdfast._evaluation.findings import labels_section
from crowdfast._evaluation.page_writer import Destination, Section, check_packages, write_page
from crowdfast._evaluation.ranking_report import ranking_section
from crowdfast._utils.errors import InputError

#: What describes each kind of estimator, given the model, unseen gold and a target. The first
#: kind that fits is taken.
_SECTIONS: dict[type, Callable[[Any, Any, float], Section]] = {
    Aggregator: labels_section,
    Ranker: ranking_section,
}


def write_report(
    model: Any,
    path: Destination,
    true_labels: Any = None,
    *,
    target: float = 0.95,
    title: str = "Label quality",
) -> None:
    """Write a page that says how good the labels are, and what to do to reach `target` accuracy.

    Calibration is measured on `true_labels`, and on any gold that the model was fitted with.
    """
    check_packages()
    models = model if isinstance(model, Mapping) else {None: model}
    sections = [
        replace(_section(each, true_labels, target), question=question)
        for question, each in models.items()
    ]
    write_page(sections, path, title)


def _section(model: Any, true_labels: Any, target: float) -> Section:
    for kind, describe in _SECTIONS.items():
        if isinstance(model, kind):
            return describe(model, true_labels, target)
    raise InputError(f"the report needs a fitted aggregator, not a {type(model).__name__}")
