"""EM for any pair of a class model and an annotator model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crowdfast._components.annotators import Annotators
from crowdfast._components.class_priors import ClassModel
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import State, Stopping, maximise
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


class Fit(NamedTuple):
    """What a fit found."""

    learned: Statistics
    #: Tasks × classes, as `Backend.fill` returns it.
    posterior: Any
    log_likelihood: float
    history: list[float]
    converged: bool
    #: The class model's last state.
    class_state: State = ()


def align(batch: Batch, learned: Statistics) -> tuple[Batch, Statistics]:
    """Put votes and knowledge of the same workers on the same cells, with what followers heard."""
    batch = batch.following(learned.leaders)
    if not len(learned.cells):
        return batch, learned.on(batch.cells, np.empty(0, np.int32))
    cells, places, own_places = batch.cells.union(learned.cells)
    return batch.recoded(cells, places), learned.on(cells, own_places)


def train(
    batch: Batch,
    earlier: Statistics,
    make_annotators: Callable[[Statistics], Annotators],
    classes: ClassModel,
    stopping: Stopping,
    warm: Statistics | None = None,
) -> Fit:
    """Fit to a batch, adding to the counts of `earlier` ones. `warm` is a model to start from."""
    remembering = bool(earlier.totals.any())
    batch, earlier = align(batch, earlier)
    known = earlier if remembering else warm
    counts, class_state = _first_counts(batch, earlier, known, make_annotators, classes)
    learned = _pooling(earlier, counts)
    annotators, remembered = make_annotators(learned), earlier.counts

    def step(state: State) -> tuple[float, State]:
        tally = state[0]
        table, log_prior = annotators.table(tally)
        objective, counts, following = classes.step(batch, table, state[1:])
        if remembering:
            objective += float((remembered * table).sum())
            counts += remembered
        return objective + log_prior, (annotators.split(tally, counts), *following)

    run = maximise(
        step,
        (annotators.start(counts + remembered), *class_state),
        positive=(True, *classes.positive),
        size=batch.n_votes,
        stopping=stopping,
    )
    tally, *rest = run.best.state
    posterior, log_likelihood = classes.infer(batch, annotators.table(tally)[0], tuple(rest))
    # An iteration ends with its M-step. Once converged, keep the parameters of the posterior.
    tally, *rest = run.best.state if run.converged else run.best.following
    learned = replace(learned, tally=tally, totals=rest[0])
    return Fit(learned, posterior, log_likelihood, run.history, run.converged, tuple(rest))


def vote_shares(batch: Batch, learned: Statistics) -> Any:
    """Return each task's shares of votes, or the classes' prevalence where it has none."""
    cells, prior = batch.cells, learned.totals / learned.totals.sum()
    tallying = passes.one_hot(cells.label, cells.n_classes)
    return batch.tasks.fill(passes.infer_shares, cells.n_classes, prior, *tallying)[0]


def _first_counts(
    batch: Batch,
    earlier: Statistics,
    known: Statistics | None,
    make_annotators: Callable[[Statistics], Annotators],
    classes: ClassModel,
) -> tuple[Floats, State]:
    """Return the counts that EM starts from, and the class model's state."""
    if known:
        # Shares would let a few votes outweigh a worker whom many have shown to be right.
        cells, places, own_places = batch.cells.union(known.cells)
        known = known.on(cells, own_places)
        table, totals = make_annotators(known).predictive(known.tally)[places], known.totals
    else:
        counts, totals = batch.shares
        annotators = make_annotators(_pooling(earlier, counts))
        if not annotators.smoothing:
            return counts, classes.start(batch, totals)
        # Shares blur the classes, and a prior taken from them would understate every worker.
        # And if most workers are wrong, EM would stay with the shares in spite of gold.
        table, _ = annotators.table(
            annotators.start(_gold_counts(batch) if batch.has_gold else counts)
        )
    return classes.step(batch, table, classes.start(batch, totals))[1:]


def _pooling(learned: Statistics, counts: Floats) -> Statistics:
    return replace(learned, pooled=learned.pooled + learned.cells.by_label(counts))


def _gold_counts(batch: Batch) -> Floats:
    """Count the votes on gold tasks alone, as the shares of a tally that ignores every vote."""
    table, prior = passes.one_hot(batch.cells.label, batch.cells.n_classes)
    _, counts, _ = batch.compact.sum(passes.count, np.zeros_like(table), prior, True)
    return passes.unpadded(counts, batch.cells.n_classes)
