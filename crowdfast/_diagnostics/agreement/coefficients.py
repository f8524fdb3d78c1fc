"""One coefficient of agreement at a time. Tasks with a single vote say nothing here."""

from __future__ import annotations

from typing import Any, get_args

from crowdfast._diagnostics.agreement import catalogue
from crowdfast._diagnostics.agreement.catalogue import Level, Weights
from crowdfast._diagnostics.agreement.distances import Distance, Nominal
from crowdfast._diagnostics.agreement.measures import Pooled
from crowdfast._diagnostics.agreement.responses import Responses, read
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice


def krippendorff_alpha(
    votes: Any, level: Level = "nominal", *, order: Any = None, n_threads: int | None = None
) -> float:
    """Return Krippendorff's alpha: 1 for full agreement, and 0 for chance.

    Parameters
    ----------
    votes : Votes, table, matrix or path
        Anything that `Votes` takes. Tasks may have any number of votes.
    level : {"nominal", "ordinal", "interval", "ratio", "jaccard", "masi"}
        How far apart two answers are. The last two are for multi-label answers.
    order : list, optional
        The labels, lowest first, where they are not numbers. They are taken as evenly spaced.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    float
        NaN where no task has two votes, or all those votes are the same.

    See Also
    --------
    agreement : Every coefficient, with intervals.

    References
    ----------
    Krippendorff, K. (2011). Computing Krippendorff's alpha-reliability.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = [[1, 1, None], [2, 3, 3], [4, 4, 5], [1, 2, 1]]
    >>> round(cf.krippendorff_alpha(votes), 3), round(cf.krippendorff_alpha(votes, "interval"), 3)
    (0.348, 0.868)
    """
    check_choice("level", level, get_args(Level))
    with threads.limit(n_threads):
        responses = Responses.of(read(votes))
        if level in catalogue.SET_METRICS:
            if responses.members is None:
                raise InputError(f"the {level} level is for multi-label answers, such as lists")
        elif level != "nominal":
            responses = responses.on_scale(order, f"the {level} level")
        return catalogue.alpha(level, responses, responses.tallies()).value()


def fleiss_kappa(
    votes: Any, *, weights: Weights | None = None, order: Any = None, n_threads: int | None = None
) -> float:
    """Return Fleiss' kappa. Each task counts once, however many its votes.

    Parameters
    ----------
    votes : Votes, table, matrix or path
        Anything that `Votes` takes. For a table of counts, tasks × classes, pass
        ``read_votes(table, layout="counts")``.
    weights : {"linear", "quadratic"}, optional
        Count a disagreement by the labels' difference, or by its square.
    order : list, optional
        For `weights`, the labels, lowest first, where they are not numbers.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    float
        NaN where no task has two votes, or all those votes are the same.

    See Also
    --------
    agreement : Every coefficient, with intervals.

    References
    ----------
    Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. Psychological
    Bulletin 76, 378-382.

    Examples
    --------
    >>> import crowdfast as cf
    >>> round(cf.fleiss_kappa([["a", "a", "a"], ["a", "b", "b"], ["b", "b", "b"]]), 3)
    0.55
    """
    with threads.limit(n_threads):
        responses = Responses.of(read(votes))
        distance: Distance = Nominal()
        if weights is not None:
            check_choice("weights", weights, get_args(Weights))
            responses = responses.on_scale(order, "weighted kappa")
            distance = catalogue.weighted(weights, responses.values)
        return Pooled(responses.tallies(), distance, by_task=True).value()
