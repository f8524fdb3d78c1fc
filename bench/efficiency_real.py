"""How well plans match measurement on real data: python -m bench.efficiency_real

The features are the leading components of each text's TF-IDF, so "10 features" is the first
ten columns. Every measured figure is a mean over random subsets of the training items.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bench import datasets
from crowdfast import CrowdfastWarning, StochasticLDA, Votes
from crowdfast.efficiency import plan

DRAWS = 100


def load(name, n_features):
    """Return the training tasks and features, and the test features and truths."""
    file = np.load(datasets.FOLDER / name / "features.npz")
    task, X, split = file["task"], file["X"][:, :n_features].astype(float), file["split"]
    train, test = split == "train", split == "test"
    return task[train], X[train], (X[test], datasets.truth(name)[task[test]].to_numpy())


def measure(model, X, labels_for, size, test):
    """Return the mean test error of fits to `size` items, and its standard error."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(DRAWS):
        rows = rng.choice(len(X), size, replace=False)
        errors.append(1 - model.fit(X[rows], labels_for(rows, rng)).score(*test))
    return np.mean(errors), np.std(errors, ddof=1) / np.sqrt(DRAWS)


def predicted_error(result, option, size):
    return result.error(size * result.table["price"][option])[option].item()


def describe(name, result):
    print(f"\n{name}: {result.summary()}", *(f"Note: {note}." for note in result.notes), sep="\n")


def crowd(n_features, size, name="features/amazon_isbook"):
    """Plan from all the votes; then fit to a few of each item's, without their workers' ids."""
    tasks, X, test = load(name, n_features)
    frame, truth = datasets.votes(name), datasets.truth(name)[tasks].to_numpy()
    result = plan(X, Votes(frame), tasks=tasks, expert_price=1, vote_price=0.1, item_price=0.1)
    describe(name, result)
    right = frame["label"] == datasets.truth(name)[frame["task"]].to_numpy()
    print(f"By the true labels, {right.mean():.1%} of the votes are right.")
    frame["turn"] = frame.groupby("task").cumcount()
    votes = frame.pivot(index="task", columns="turn", values="label").loc[tasks].to_numpy()

    def some_votes(n_votes):
        def draw(rows, rng):
            order = np.argsort(rng.random(votes[rows].shape) + np.isnan(votes[rows]), axis=1)
            return np.take_along_axis(votes[rows], order[:, :n_votes], axis=1)

        return draw

    def with_experts(size):
        return measure(LinearDiscriminantAnalysis(), X, lambda rows, _: truth[rows], size, test)

    # The measured efficiency is the number of true labels that give the same error, over `size`.
    sizes = np.geomspace(size / 2, size, 5).astype(int)
    curve = [with_experts(n) for n in sizes]
    slope, floor = np.polyfit(1 / sizes, [error for error, _ in curve], 1)
    rows = {"expert": curve[-1]}
    for n_votes, option in enumerate(result.table.index[1:4], 1):
        rows[option] = measure(
            StochasticLDA("crowd", shrinkage=0), X, some_votes(n_votes), size, test
        )
    for option, (error, spread) in rows.items():
        row, worth = result.table.loc[option], slope / (error - floor) / size
        print(
            f"| {n_features} | {size} | {option} | {predicted_error(result, option, size):.4f}",
            f"| {error:.4f} ± {spread:.4f}",
            f"| {row.efficiency:.2f} ({row.efficiency_low:.2f} to {row.efficiency_high:.2f})",
            f"| {worth:.2f} ± {worth * spread / (error - floor):.2f} |",
        )


def soft(n_features, sizes, name="features/soft_disaster"):
    """Plan from all the soft labels; then fit to some of them, as they are and hardened."""
    tasks, X, test = load(name, n_features)
    z = pd.read_csv(datasets.FOLDER / name / "soft.csv", index_col="task")["p1"][tasks].to_numpy()
    result = plan(X, z, expert_price=1, soft_price=0.3, item_price=0.1, n_bootstrap=0)
    describe(name, result)
    for size in sizes:
        ours = measure(StochasticLDA(shrinkage=0), X, lambda rows, _: z[rows], size, test)
        hard = measure(LinearDiscriminantAnalysis(), X, lambda rows, _: z[rows] > 0.5, size, test)
        print(
            f"| {n_features} | {size} | {predicted_error(result, 'soft', size):.4f}",
            "| {:.4f} ± {:.4f} | {:.4f} ± {:.4f} |".format(*ours, *hard),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", CrowdfastWarning)  # the plans' notes are printed
    crowd(10, 100)
    crowd(100, 500)
    soft(100, [500, 1000, 2000, 5000])
