"""Fit the default model's learned constants, and measure its accuracy and calibration.

    python -m bench.accuracy [public] [gold] [crowds] [--seeds N]

Every figure for a public set comes from constants that were fitted without the sets of its origin.

Targets: on the 60 sets, accuracy 0.762, log loss 0.65, confidence within 0.03 of accuracy, at most
2 sets over 2 points below the majority vote, and 0.69 on the rules. With 100 gold tasks, 0.825,
0.47 and an ECE of 0.04; with 30, 0.812. `verdict` has those for the simulated crowds.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import crowdfast as cf
from bench import crowds, datasets, more_crowds
from crowdfast._components.consensus import blend
from crowdfast._components.consensus.parameters import calibration, uncorrected
from crowdfast._components.consensus.rules import Rules
from crowdfast._engine.rows import Rows

FITTED_ON = 1000  # tasks of each set, which all count the same
RARITY_PENALTY = 0.05  # the public sets alone would overstate rare classes in simulations
GOLD_DRAWS = 5
SLOW = "classes_200", "classes_1000"  # DawidSkene takes up to a minute on these, so gets one seed


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    ece: float
    confidence: float


def score(probas: pd.DataFrame, truth: pd.Series) -> Score:
    """Score the tasks that have both. Ties share their credit, and ECE has ten equal bins."""
    probas, truth = probas.align(truth, join="inner", axis=0)
    p, right = probas.to_numpy(), probas.columns.to_numpy() == truth.to_numpy()[:, None]
    top = p.max(axis=1)
    tied = p >= top[:, None] - 1e-9
    credit = (tied & right).sum(axis=1) / tied.sum(axis=1)
    gaps = np.bincount(np.minimum(10 * top, 9).astype(int), credit - top)
    log_loss = -np.log(np.maximum((p * right).sum(axis=1), 1e-10)).mean()
    return Score(credit.mean(), log_loss, np.abs(gaps).sum() / len(p), top.mean())


@dataclass(eq=False)
class PublicSet:
    """A set, and its two fits, which the learned constants do not affect."""

    name: str

    def __post_init__(self) -> None:
        self.votes, truth = cf.Votes(datasets.votes(self.name)), datasets.truth(self.name)
        self.origin, self._fit = datasets.origin(self.name), cf.Consensus().fit(self.votes).result_
        grouped, self._found = self.votes.store.in_memory(), self._fit.parameters
        self.truth = truth[truth.index.isin(grouped.tasks[grouped.votes_per_task > 0])]
        some = self.truth.iloc[:: 1 + len(self.truth) // FITTED_ON]
        self._classes, self._merger = (
            self._fit.classes.get_indexer(some),
            self._found.sources.merger(grouped.cells),
        )
        places = grouped.tasks.get_indexer(some.index).astype(np.int32)
        self._rows = self._merger.rows(Rows.of(grouped).take(places))
        self._evidence = self._found.fits.evidence(self._merger.cells)

    def log_loss(self) -> float:
        """Return the log loss under the present constants."""
        found = self._found
        rules = Rules(found.assignment.rules, found.panel)
        fits = self._fit.statistics, found.annotators, found.sources, found.fits, rules
        smooth = replace(
            uncorrected(*fits, found.checks, found.rivalry, found.gold).blend, overrule=1
        )
        tables = calibration(found.fits, self._merger.cells, smooth, None, found.unvoted)
        posterior = tables.posterior(self._rows, self._evidence)
        return -np.log(posterior[np.arange(len(posterior)), self._classes] + 1e-10).mean()


def learn(sets: list[PublicSet]) -> blend.Learned:
    """Return the constants with the least mean log loss on some sets."""

    start = np.array(blend.LEARNED)

    def loss(factors: np.ndarray) -> float:
        with patch.object(blend, "LEARNED", learned := blend.Learned(*start * factors)):
            return np.mean([each.log_loss() for each in sets]) + RARITY_PENALTY * learned.rarity**2

    return blend.Learned(*(start * minimize(loss, np.ones(4), options={"gtol": 1e-4}).x).tolist())


@cache
def public_sets() -> tuple[list[PublicSet], dict[str, blend.Learned]]:
    """Return the sets, and for each origin the constants that the others give."""
    sets = [PublicSet(name) for name in datasets.single_choice()]
    print(f"\nFrom all sets: {blend.Learned(*np.round(learn(sets), 2).tolist())}")
    print(f"In use:        {blend.LEARNED}")
    origins = {each.origin for each in sets}
    return sets, {out: learn([each for each in sets if each.origin != out]) for out in origins}


def left_out() -> Iterator[PublicSet]:
    """Yield each set while the constants are those that its origin had no part in."""
    sets, learned = public_sets()
    for each in sets:
        with patch.object(blend, "LEARNED", learned[each.origin]):
            yield each


def public() -> None:
    models = cf.MajorityVote, cf.DawidSkene, cf.Consensus
    rows = {
        (model.__name__, each.name): score(model().fit_predict_proba(each.votes), each.truth)
        for each in left_out()
        for model in models
    }
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows))
    accuracy = table.accuracy.unstack(0)
    show("Set", accuracy.join(table.loc["Consensus", ["confidence", "log_loss"]]))
    means = table.groupby(level=0).mean()
    means["on rules"] = accuracy[accuracy.index.map(datasets.is_rules)].mean()
    means["sets 2 points under"] = accuracy.lt(accuracy.MajorityVote - 0.02, axis=0).sum()
    show("Mean", means)


def gold() -> None:
    rows = []
    for each in left_out():
        for draw in range(GOLD_DRAWS if len(each.truth) >= 300 else 0):
            shuffled = each.truth.sample(frac=1, random_state=draw)
            for n in 0, 30, 100:
                probas = cf.Consensus().fit_predict_proba(
                    each.votes, shuffled.iloc[:n] if n else None
                )
                rows.append((n, *score(probas, shuffled.iloc[n:])))
    show("Gold tasks", pd.DataFrame(rows, columns=["n", *Score._fields]).groupby("n").mean())


def simulated(module: ModuleType, name: str, model: type, seed: int, n_gold: int = 0) -> Score:
    """Score a model on a crowd's last batch, without its gold tasks."""
    votes, truth = module.REGIMES[name](seed)
    known = module.GOLD[name](votes, truth) if name in module.GOLD else None
    known = truth.sample(n_gold, random_state=seed) if n_gold else known
    first, *later = module.BATCHES[name](votes) if name in module.BATCHES else [votes]
    fitted = model().fit(first, true_labels=known)
    for batch in later:
        fitted.partial_fit(batch)
    truth = truth.loc[fitted.labels_.index].drop([] if known is None else known.index)
    accuracy = (fitted.labels_.loc[truth.index] == truth).mean()
    return score(fitted.probas_, truth)._replace(accuracy=accuracy)


def verdict(name: str, row: pd.Series, ambiguous: bool) -> str:
    gap = row.confidence - row.Consensus
    if ambiguous:
        met = gap <= 0.15 and abs(row["gap with gold"]) <= 0.05
        met &= row["with gold"] >= row.MajorityVote - 0.002  # on slightly different tasks
    else:
        met = gap <= (0.1 if name.startswith(("tiny", "ordinal")) else 0.05)
        met &= row.Consensus >= max(row.MajorityVote, row.DawidSkene) - 0.02
    return name if met else f"{name} (missed)"


def on_crowds(n_seeds: int) -> None:
    def mean(module: ModuleType, name: str, model: type, n_gold: int = 0) -> Score:
        seeds = range(1 if model is cf.DawidSkene and name.startswith(SLOW) else n_seeds)
        return Score(*np.mean([simulated(module, name, model, s, n_gold) for s in seeds], axis=0))

    for module in crowds, more_crowds:
        rows = {}
        for name in module.REGIMES:
            found, ambiguous = mean(module, name, cf.Consensus), name in module.AMBIGUOUS
            row = {
                m.__name__: mean(module, name, m).accuracy for m in (cf.MajorityVote, cf.DawidSkene)
            }
            row |= {"Consensus": found.accuracy, "confidence": found.confidence}
            if ambiguous:
                found = mean(module, name, cf.Consensus, n_gold=100)
                row |= {
                    "with gold": found.accuracy,
                    "gap with gold": found.confidence - found.accuracy,
                }
            rows[verdict(name, pd.Series(row), ambiguous)] = row
        show(module.__name__, pd.DataFrame(rows).T)

    rows = {}
    for n_workers in 10, 100, 2000, 20_000:
        for n_classes in 2, 5, 12:
            crowd = cf.simulate(20_000, n_workers, n_classes, 5)
            found = score(cf.Consensus().fit_predict_proba(crowd.votes), crowd.truth)
            rows[f"{n_workers:,} workers, {n_classes} classes"] = found
    show("Independent, 5 votes a task", pd.DataFrame(rows.values(), list(rows)))


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n| {title} | {' | '.join(table.columns)} |\n|{'---|' * (1 + table.shape[1])}")
    for name, row in table.iterrows():
        cells = ("" if np.isnan(value) else f"{value:.4f}" for value in row)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["public", "gold", "crowds"])
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    parts = {"public": public, "gold": gold, "crowds": lambda: on_crowds(args.seeds)}
    warnings.simplefilter("ignore", cf.CrowdfastWarning)
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
