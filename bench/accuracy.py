"""Print every aggregator's accuracy and calibration on the public sets and on simulated crowds.

Run `python -m bench.accuracy`. The last table chooses the constants of `Consensus` without the set
that is scored, which shows what to expect on sets that the project has never seen.
"""

from __future__ import annotations

import itertools
from contextlib import ExitStack
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import crowdfast as cf
from bench import datasets
from crowdfast._estimators.aggregator import Aggregator

GROUPS = {"crowd": datasets.CROWD, "dependent": datasets.DEPENDENT}
#: The constants that were chosen on these sets, and the values that compete.
CONSTANTS = {
    "dependence.GAIN": (4.0, 6.0, 9.0),
    "dependence.COPY_POWER": (0.0, 4.0),
    "fitting.ANCHOR": (0.0, 0.3, 0.6),
    "fitting.PANEL_ANCHOR": (0.5, 0.9),
    "pooling.MIX_VOTES": (1.5, 4.0, 10.0),
}


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    ece: float


def score(probas: pd.DataFrame, truth: pd.Series) -> Score:
    """Score the tasks that have both. Ties share their credit, and ECE has ten equal bins."""
    probas, truth = probas.align(truth, join="inner", axis=0)
    p, right = probas.to_numpy(), probas.columns.to_numpy() == truth.to_numpy()[:, None]
    top = p.max(axis=1)
    tied = p >= top[:, None] - 1e-9
    credit = (tied & right).sum(axis=1) / tied.sum(axis=1)
    gaps = np.bincount(np.minimum(10 * top, 9).astype(int), credit - top)
    log_loss = -np.log(np.maximum((p * right).sum(axis=1), 1e-10)).mean()
    return Score(credit.mean(), log_loss, np.abs(gaps).sum() / len(p))


Sets = dict[str, tuple[cf.Votes, pd.Series]]


def scores(model: type[Aggregator], sets: Sets) -> pd.DataFrame:
    """Return a row for each set, and a column for each measure."""
    rows = [score(model().fit_predict_proba(votes), truth) for votes, truth in sets.values()]
    return pd.DataFrame(rows, list(sets))


def left_out(sets: Sets) -> pd.DataFrame:
    """Score each set under the constants that give the other sets the best mean score.

    That score is accuracy less a tenth of the log loss, which makes the two vary about equally.
    """
    tried = []
    for values in itertools.product(*CONSTANTS.values()):
        with ExitStack() as stack:
            for name, value in zip(CONSTANTS, values, strict=True):
                stack.enter_context(patch(f"crowdfast._components.consensus.{name}", value))
            tried.append(scores(cf.Consensus, sets))
    merit = pd.DataFrame([each.accuracy - each.log_loss / 10 for each in tried], range(len(tried)))
    return pd.DataFrame(
        [tried[merit.drop(columns=name).mean(axis=1).argmax()].loc[name] for name in sets]
    )


def summary(table: pd.DataFrame, majority: pd.DataFrame) -> pd.Series:
    """Return each group's means, and its worst accuracy less that of the majority vote."""
    row = {}
    for group, names in GROUPS.items():
        row |= {f"{group} {measure}": mean for measure, mean in table.loc[names].mean().items()}
        row[f"{group} worst"] = (table.accuracy - majority.accuracy)[names].min()
    return pd.Series(row)


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n| {title} | {' | '.join(table.columns)} |\n|{'---|' * (1 + table.shape[1])}")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in row)} |", flush=True)


def main() -> None:
    exports = {name: getattr(cf, name) for name in cf.__all__}
    models = {
        name: each
        for name, each in exports.items()
        if isinstance(each, type) and issubclass(each, Aggregator)
    }
    names = datasets.CROWD + datasets.DEPENDENT
    public = {name: (cf.Votes(datasets.votes(name)), datasets.truth(name)) for name in names}
    simulated = {}
    for n_classes, (n_workers, n_votes) in itertools.product((2, 5), ((100, 5), (20_000, 3))):
        crowd = cf.simulate(50_000, n_workers, n_classes, n_votes)
        name = f"simulated, {n_classes} classes, {n_workers:,} workers"
        simulated[name] = cf.Votes(crowd.votes), crowd.truth

    tables = {name: scores(model, public | simulated) for name, model in models.items()}
    for measure in Score._fields:
        show(measure, pd.DataFrame({name: table[measure] for name, table in tables.items()}))
    tables["Consensus, each set left out"] = left_out(public)
    means = {name: summary(table, tables["MajorityVote"]) for name, table in tables.items()}
    show("means", pd.DataFrame(means).T)


if __name__ == "__main__":
    main()
