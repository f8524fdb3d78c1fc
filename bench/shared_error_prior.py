"""How many errors real crowds hide from their own votes: python -m bench.shared_error_prior

For each public set with two classes, a vote's error rate against Dawid-Skene's labels is the
visible one. The rest, against the truth, is put down to items that mislead the whole crowd.
"""

import numpy as np
import pandas as pd

import crowdfast as cf
from bench import datasets
from crowdfast.efficiency.real_crowds import HIDDEN


def hidden_over_visible(name):
    votes, truth = datasets.votes(name), datasets.truth(name)
    by_worker = votes.groupby("worker")["label"].nunique()
    if votes["label"].nunique() != 2 or (by_worker == 1).mean() > 0.9:  # rules are not a crowd
        return None
    posterior = cf.DawidSkene().fit(votes).probas_
    votes = votes[votes["task"].isin(truth.index)]
    said = posterior.columns.get_indexer(votes["label"])
    visible = 1 - posterior.loc[votes["task"]].to_numpy()[np.arange(len(votes)), said].mean()
    actual = (votes["label"].to_numpy() != truth[votes["task"]].to_numpy()).mean()
    return max(0, (actual - visible) / (1 - 2 * visible)) / visible


if __name__ == "__main__":
    paths = sorted(datasets.FOLDER.glob("**/labels.csv"))
    names = [str(path.parent.relative_to(datasets.FOLDER)) for path in paths]
    names = [name for name in names if name.split("/")[0] in ("crowd", "dependent", "varied")]
    ratios = pd.Series({name: hidden_over_visible(name) for name in names}).dropna().sort_values()
    print(ratios.round(2).to_string())
    print("Measured:", ratios.quantile(np.linspace(0.05, 0.95, len(HIDDEN))).round(2).tolist())
    print("In use:  ", HIDDEN.tolist())
