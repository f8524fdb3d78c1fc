"""The one call that most users need."""

from __future__ import annotations

from typing import Any

from crowdfast._data.options import Kind
from crowdfast._estimators.consensus import Consensus
from crowdfast._estimators.kinds import Choice, choose_kind
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes


def aggregate(
    votes: Any,
    true_labels: Any = None,
    *,
    kind: Kind = "auto",
    sources: Any = None,
    prior: Any = None,
    n_threads: int | None = None,
    **reading: Any,
) -> Any:
    """Fit the recommended model for this kind of answer, and return it.

    Parameters
    ----------
    votes : table, matrix, path or Votes
        A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a tasks ×
        workers matrix, or anything else that `read_votes` takes.
    true_labels : Series, dict, table or path, optional
        The known answers to some tasks. A random sample also calibrates the others.
    kind : {"auto", "nominal", "ordinal", "numeric", "multilabel"}, default "auto"
        By default an ordered Categorical is ordinal, lists are multi-label, and fractions or very
        many numbers are numeric. Whole numbers are classes unless the votes show their order.
    sources : dict or Series, optional
        {worker: source} for workers known to share errors, such as samples of one LLM.
    prior : DataFrame, optional
        Another model's class probabilities, by task, to be trusted as far as they prove right.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.
    **reading
        The options of `read_votes`, such as `classes`, `missing` and `repeats`.

    Returns
    -------
    Consensus, Ordinal, Ratings or MultiLabel
        Fitted. Printing it says which, and how far to believe it.

    Examples
    --------
    >>> import crowdfast as cf
    >>> model = cf.aggregate([["cat", "cat", "dog"], ["dog", "dog", "dog"], ["cat", None, "cat"]])
    >>> model.labels_.tolist()
    ['cat', 'dog', 'cat']
    >>> type(cf.aggregate([[1.5, 2.0, 1.8], [4.0, 4.4, 3.9]])).__name__
    'Ratings'
    """
    with threads.limit(n_threads):
        if reading or str(kind) != "auto" or not isinstance(votes, Votes):
            votes = Votes(votes, kind=kind, **reading)
        return fit_default(votes, votes.gold_with(true_labels), sources, prior, n_threads)[0]


def fit_default(
    votes: Votes, gold: Any, sources: Any, prior: Any, n_threads: int | None
) -> tuple[Any, Choice]:
    """Return the fitted model for these votes' kind of answer, and how that was chosen."""
    for_classes = sources is not None or prior is not None
    with threads.limit(n_threads):
        choice = choose_kind(votes, gold)
    if for_classes and choice.inferred:
        choice = Choice("nominal")
    if choice.kind == "nominal":
        return Consensus(sources=sources, n_threads=n_threads).fit(votes, gold, prior=prior), choice
    if for_classes:
        raise InputError(
            f"sources and a prior are for classes, and these answers are {choice.kind}; "
            "to take each as a class, use kind='nominal'"
        )
    model = _model_for(choice.kind, votes)
    model.n_threads = n_threads
    return model.fit(votes, gold), choice


def _model_for(kind: str, votes: Votes) -> Any:
    """Import only the model that is needed, so that single choices start quickly."""
    if kind == "ordinal":
        from crowdfast._estimators.ordinal import Ordinal

        return Ordinal()
    if kind == "numeric":
        from crowdfast._estimators.ratings import Ratings

        return Ratings(votes.options.scale)
    from crowdfast._estimators.multilabel import MultiLabel

    return MultiLabel()
