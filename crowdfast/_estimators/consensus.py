"""The default model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from crowdfast._components.consensus.many_classes import ManyClassParameters, fit_many_classes
from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.consensus.stages import Job, Known
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example, locate
from crowdfast._data.priors import align_prior
from crowdfast._diagnostics.audits.gold_sample import random_gold
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.observations import FEW_CLASSES, Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult, Start
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import reindexed
from crowdfast._engine.store import LocalVotes, VoteStore
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.crowd_model import Followers
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.consensus_format import CONSENSUS_FIT
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Integers
from crowdfast._utils.errors import InputError, warn
from crowdfast._votes import as_votes

Either = ConsensusParameters | ManyClassParameters

# Tables by class are given up past this many entries: the first for up to so many classes, whose
# confusions are worth learning, and the second for more.
_LARGEST_TABLE, _MODERATE, _LARGEST_WITH_MORE = 2**25, 64, 2**21
_VOTES_PER_CLASS = 10  # fewer show nothing of how classes are confused
_ENTRIES_PER_TASK = 1 / 32  # a posterior is one table, where a fit has many, and is made once


@dataclass(eq=False)
class Consensus(IterativeAggregator, Followers):
    """The recommended model: accurate on most crowds, with probabilities that can be believed.

    It counts workers who share their errors as one source, allows for who was given which tasks,
    and blends pooled confusion matrices with a weighted vote. The blend was learned on public
    sets. Gold that is a fair sample updates it. There is nothing to tune.

    Parameters
    ----------
    n_iter : int, default=1000
        The most passes in the last run of EM.
    tol : float, default=1e-6
        That run stops once three steps gain at most this much log-probability for each vote.
    sources : dict or Series, optional
        {worker: source} for workers known to share errors, such as samples of one LLM. Each
        source has one vote on a task. Others are looked for in the votes.
    accelerate : bool, default=True
        Whether that run uses Anderson acceleration.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's workers.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_ : Series
        Each task's likeliest class.
    probas_ : DataFrame
        Each task's class probabilities.
    priors_ : Series
        The mean of those, for the last batch.
    skills_, errors_ : Series, DataFrame
        Each worker's accuracy, and confusion matrix.
    leaders_, copy_rates_ : Series
        For each worker who is part of another's source, that other, and how often they copy.
    rules_ : Index
        The workers who give one label or none, and whose silence is evidence.
    correlation_ : float
        How far two votes on one task err together.
    pooling_ : float
        How hard workers are pulled toward the crowd.

    References
    ----------
    A. P. Dawid and A. M. Skene (1979). Maximum likelihood estimation of observer error-rates
    using the EM algorithm. Applied Statistics 28(1), 20-28.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(1000, 5, 2, 5, accuracy=0.8, leaders={1: 0}, copy_rate=1)
    >>> model = cf.Consensus().fit(crowd.votes)
    >>> len(model.leaders_), bool((model.labels_ == crowd.truth).mean() > 0.85)
    (1, True)
    """

    tol: float = 1e-6
    sources: Any = field(default=None, kw_only=True)

    saved_as: ClassVar[Format] = CONSENSUS_FIT

    @property
    def correlation_(self) -> float:
        """How far two votes on one task err together, given its class: from 0 to 1."""
        return _own(self.result_).blend.correlation

    @property
    def pooling_(self) -> float:
        """The pseudo-counts on each class that pull a worker toward what is usual at its skill."""
        own = _own(self.result_)
        if isinstance(own, ManyClassParameters):
            return own.annotators.smoothing
        return own.fits.annotators.profiles.strength

    @property
    def rules_(self) -> pd.Index:
        """The workers whose silence counts as evidence."""
        own = _own(self.result_)
        if isinstance(own, ManyClassParameters):
            return self.result_.workers[:0]
        return self.result_.workers[own.assignment.rules[own.sources.roots] >= 0]

    def fit(self, votes: Any, true_labels: Any = None, *, prior: Any = None) -> Self:
        """Learn about the workers, and label the tasks.

        Parameters
        ----------
        votes : table, matrix, path or Votes
            A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a
            tasks × workers matrix, or a file.
        true_labels : Series, dict, table or path, optional
            The known classes of some tasks. A random sample also calibrates the others.
        prior : DataFrame, optional
            Another model's class probabilities, by task. They are trusted as far as the votes and
            the gold bear them out. The votes must be in memory.

        Returns
        -------
        self
        """
        if prior is None:
            return self._fit(votes, true_labels)
        with threads.limit(self.n_threads):
            votes = as_votes(votes)
            seen = Observations.first(votes.store, votes.gold_with(true_labels))
            seen = replace(seen, store=_with_prior(seen.store, prior, seen.domain))
            return self._keep(self._result_of(seen, self._afresh(seen)))

    def predict(self, votes: Any, *, prior: Any = None) -> pd.Series:
        """Label new tasks without changing the model. Unseen workers count as typical ones.

        Parameters
        ----------
        votes, prior
            As for `fit`, which must have had a prior too.

        Returns
        -------
        Series
        """
        return self._predict_with(votes, prior).labels

    def predict_proba(self, votes: Any, *, prior: Any = None) -> pd.DataFrame:
        """Return new tasks' class probabilities, as `predict` finds them."""
        return self._predict_with(votes, prior).frame

    def _predict_with(self, votes: Any, prior: Any) -> Posterior:
        if prior is None:
            return self._predict(votes)
        if _own(result := self.result_).trust is None:
            raise InputError("this model has not learned how far to trust a prior; give fit one")
        with threads.limit(self.n_threads):
            store = _with_prior(as_votes(votes).store, prior, result.statistics.domain)
            return result.predict(store)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"sources": _checked(self.sources)}

    def _is_sparse(self, seen: Observations) -> bool:
        own, n_classes = seen.store.outline, len(seen.domain)
        if n_classes <= FEW_CLASSES or getattr(seen.store, "features", None) is not None:
            return False  # a prior has a column a class already
        if own.n_votes < _VOTES_PER_CLASS * n_classes:
            return True
        size = (len(own.cells) + n_classes + _ENTRIES_PER_TASK * own.n_tasks) * n_classes
        return size > (_LARGEST_TABLE if n_classes <= _MODERATE else _LARGEST_WITH_MORE)

    def _learn_from(self, seen: Observations, start: Start) -> Fit:
        return self._learn(seen.batch(start.earlier.cells.collapsed), start, seen)

    def _learn(self, batch: Batch, start: Start, seen: Observations | None = None) -> Fit:
        earlier, last = start.earlier, start.last
        known, continued = Known.nothing(len(earlier.workers)), None
        if last and not earlier.is_empty:
            continued = _own(last)
            if isinstance(continued, ConsensusParameters):
                known = Known.of(continued, last.statistics, earlier)
            else:
                say = reindexed(continued.say, last.workers, earlier.workers, 1.0)
                known = replace(
                    known, say=say, checks=continued.checks, n_fair=continued.gold.n_fair
                )
        declared = _declared(_checked(self.sources), earlier.workers)
        job = Job(batch, earlier, known, self._stopping(batch, start), declared, warm=start.warm)
        if seen and isinstance(store := seen.store, LocalVotes):
            if isinstance(store.features, np.ndarray):
                job = replace(job, with_prior=Rows.of(store.votes, seen.gold, store.features))
            if seen.gold is not None:
                job = replace(job, drawn=_drawn(store.votes, seen.gold, seen.domain))
        fit = fit_many_classes(job, continued) if batch.cells.collapsed else job.fit()
        _report(cast(Either, fit.parameters), earlier.workers)
        return fit


def _with_prior(store: VoteStore, prior: Any, domain: Domain) -> LocalVotes:
    votes = store.in_memory()
    return LocalVotes(votes, align_prior(prior, votes.tasks, domain))


def _drawn(votes: GroupedVotes, gold: Codes, domain: Domain) -> Flags | None:
    """Return which gold tasks are those of an audit, if there is one among them."""
    sample = random_gold(votes, gold, domain)
    return np.isin(np.flatnonzero(gold >= 0), sample.places) if sample.drawn else None


def _own(result: FitResult) -> Either:
    return cast(Either, result.parameters)


def _checked(sources: Any) -> dict[Any, Any] | None:
    if sources is None:
        return None
    if not isinstance(sources, Mapping | pd.Series):
        raise InputError(f"sources must be {{worker: source}}, not {type(sources).__name__}")
    given = dict(sources.items())
    if not all(map(pd.api.types.is_hashable, given.values())):
        raise InputError("sources must be {worker: source}, with one source for each worker")
    return given


def _declared(given: dict[Any, Any] | None, workers: pd.Index) -> list[Integers]:
    """Return the groups in {worker: source}. Workers who have not voted yet are passed over."""
    if not given:
        return []
    names = pd.Index(list(given), tupleize_cols=False)
    places = locate(names, workers)
    if places.max() < 0:
        raise InputError(
            f"sources names no worker who has votes: it has ids like {example(names)}, "
            f"and the workers have {example(workers)}"
        )
    if (places < 0).any():
        warn(f"sources names the worker {example(names, int(places.argmin()))}, who has no votes")
    source = pd.factorize(pd.Series(list(given.values()), dtype=object))[0]
    groups = (
        places[(source == each) & (places >= 0)] for each in range(source.max(initial=-1) + 1)
    )
    return [group for group in groups if len(group) > 1]


def _report(found: Either, workers: pd.Index) -> None:
    """Warn of what the probabilities alone would not make plain."""
    if found.checks.at_chance:
        warn(
            "agreement is at chance: the workers agree no more than if they had not seen the "
            "tasks, so the labels are only the commonest votes"
        )
    if found.rivals:
        one, other = (workers[[*group[:6]]].tolist() for group in found.rivals)
        warn(
            f"the workers {one} agree closely against {other}, and votes cannot tell which of the "
            "two groups shares its errors; declare sources, or give random gold"
        )
    if problem := found.gold.problem:
        use = "They keep their labels and count toward their workers, but calibrate no other task"
        if found.gold.is_safe:
            use = "They calibrate the model, but understate how often the labels are right"
        warn(f"the gold tasks do not look like a random sample: {problem}. {use}")
