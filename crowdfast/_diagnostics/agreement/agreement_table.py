"""Every coefficient of agreement that suits the votes, with its interval."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from crowdfast._data.other_answers import label_numbers
from crowdfast._diagnostics.agreement import catalogue
from crowdfast._diagnostics.agreement.measures import Measure
from crowdfast._diagnostics.agreement.ratio import Ratio
from crowdfast._diagnostics.agreement.responses import Responses, read
from crowdfast._diagnostics.agreement.task_bootstrap import deviations, percentiles, resampled
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice, check_count, check_flag, check_number, seeded

Kind = Literal["auto", "nominal", "ordinal", "numeric", "multilabel"]

FEWEST_RESAMPLES = 100  # fewer cannot place the ends of an interval
COLUMNS = "value", "low", "high", "standard_error"


def agreement(
    votes: Any,
    kind: Kind = "auto",
    *,
    order: Any = None,
    by_class: bool = False,
    level: float = 0.95,
    n_resamples: int | None = None,
    seed: Any = 0,
    n_threads: int | None = None,
) -> pd.DataFrame:
    """Measure how far workers agree, by every coefficient that suits their answers.

    Tasks may have any number of votes. Those with only one are left out.

    Parameters
    ----------
    votes : Votes, table, matrix or path
        Anything that `Votes` takes.
    kind : {"auto", "nominal", "ordinal", "numeric", "multilabel"}
        The kind of answer. "auto" takes three or more numbers as ordinal, which gives the
        nominal coefficients too.
    order : list, optional
        Every point of an ordinal scale, lowest first. They are taken as evenly spaced.
    by_class : bool
        Measure each class against all the others, or each option of multi-label answers.
    level : float
        The intervals' confidence level. They allow for the sample of tasks, not of workers.
    n_resamples : int, optional
        Give the percentile intervals of a bootstrap over tasks. The default intervals, in closed
        form, cover better where tasks are few or a class is rare.
    seed : int
        For the bootstrap.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    pandas.DataFrame
        The columns `value`, `low`, `high` and `standard_error`, and `n_tasks`, which were counted.
        The index is `measure`, or (`label`, `measure`) by class. What is undefined is NaN.

    See Also
    --------
    krippendorff_alpha, fleiss_kappa : One value alone.
    cohen_kappa : A row for each two workers.

    References
    ----------
    Krippendorff, K. (2011). Computing Krippendorff's alpha-reliability.

    Gwet, K. L. (2008). Computing inter-rater reliability and its variance in the presence of high
    agreement. British Journal of Mathematical and Statistical Psychology 61, 29-48.

    Passonneau, R. (2006). Measuring agreement on set-valued items (MASI) for semantic and
    pragmatic annotation. LREC.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = [["cat", "cat", "cat"], ["cat", "dog", "dog"], ["dog", "dog", "dog"]] * 20
    >>> cf.agreement(votes)["value"].round(2).to_dict()
    {'alpha_nominal': 0.55, 'fleiss_kappa': 0.55, 'gwet_ac1': 0.56, 'percent_agreement': 0.78}
    """
    check_choice("kind", kind, get_args(Kind))
    level, rng = check_number("level", level, 0.01, 0.999999), None
    if n_resamples is not None:
        n_resamples, rng = check_count("n_resamples", n_resamples, FEWEST_RESAMPLES), seeded(seed)
    by_class = check_flag("by_class", by_class)
    with threads.limit(n_threads), np.errstate(divide="ignore", invalid="ignore"):
        responses, kind = _responses(votes, kind, order)
        if by_class and kind == "numeric":
            raise InputError('numeric answers have no classes; if they do, pass kind="ordinal"')
        names: list[str] = []
        parts, n_tasks = [], []
        for group in _groups(responses, kind, by_class, distinct=rng is not None):
            names += group
            parts.append(_figures([*group.values()], level, n_resamples, rng))
            n_tasks += [int(measure.tallies.n_tasks.sum()) for measure in group.values()]
    figures, index = np.vstack(parts), pd.Index(names, name="measure")
    if by_class:
        figures = figures.reshape(len(names), -1, 4).transpose(1, 0, 2).reshape(-1, 4)
        levels: Any = [responses.names, index]
        codes: Any = np.divmod(np.arange(len(figures)), len(names))
        index = pd.MultiIndex(levels, codes, names=["label", "measure"])
    columns = dict(zip(COLUMNS, figures.T, strict=True))
    return pd.DataFrame(columns | {"n_tasks": np.resize(n_tasks, len(figures))}, index)


def _responses(source: Any, kind: Kind, order: Any) -> tuple[Responses, Kind]:
    """Read the votes, and settle their kind."""
    if order is not None and kind not in ("auto", "ordinal"):
        raise InputError(f"order= is for ordinal answers, not {kind} ones")
    votes = read(source, kind if kind in ("numeric", "multilabel") else "auto")
    responses, domain = Responses.of(votes), votes.store.outline.domain
    if kind == "auto" and order is not None:
        kind = "ordinal"
    elif kind == "auto":
        unsaid = domain.kind == "nominal" and not domain.declared and len(domain) > 2
        kind = (
            "ordinal" if unsaid and np.isfinite(label_numbers(domain.labels)).all() else domain.kind
        )
    if kind == "multilabel" and responses.members is None:
        raise InputError("these votes were read as single answers; read them as multilabel")
    if kind == "nominal":
        responses = replace(responses, values=None)
    if kind in ("ordinal", "numeric"):
        responses = responses.on_scale(order, f"the {kind} kind")
    return responses, kind


def _groups(
    responses: Responses, kind: Kind, by_class: bool, distinct: bool
) -> Iterator[dict[str, Measure]]:
    """Yield the measures by name, in groups that share their tallies."""
    tallies = responses.tallies().distinct() if distinct else responses.tallies()
    if by_class:
        yield dict(catalogue.of_classes(responses, tallies))
        return
    yield dict(catalogue.overall(kind, responses, tallies))
    if responses.n_workers == 2 and kind in ("nominal", "ordinal"):
        yield dict(catalogue.of_two(kind, responses, responses.tallies_of_two().distinct()))


def _figures(
    measures: list[Measure], level: float, n_resamples: int | None, rng: np.random.Generator | None
) -> Floats:
    """Return a row of `COLUMNS` for each figure of each measure."""
    if n_resamples is None or rng is None:
        work = 10 * len(measures) * measures[0].tallies.counts.nnz
        ratio = Ratio.join(threads.map(lambda measure: measure.estimate(), measures, work))
        values, ends, errors = ratio.value, ratio.interval(level), ratio.standard_error
    else:
        values = np.vstack([measure.ratios(measure.as_given) for measure in measures])[:, 0]
        ratios = resampled(measures, len(values), n_resamples, rng)
        ends, errors = percentiles(ratios, level), deviations(ratios)
    return np.column_stack([1 - values, 1 - ends[1], 1 - ends[0], errors])
