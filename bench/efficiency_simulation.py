"""Measure efficiency by simulation, beside the formula: python -m bench.efficiency_simulation

Each sample is fitted twice: by `StochasticLDA` on its noisy labels, and by ordinary LDA on its true
ones. The error of a linear rule on normal classes is known exactly, so there is no test set.
"""

import argparse

import numpy as np
from scipy import special

from crowdfast import StochasticLDA
from crowdfast.efficiency import (
    Beta,
    Flip,
    LogisticNormal,
    Panel,
    asymptotic_error_rate,
    bayes_error,
    plan,
    relative_efficiency,
    simulate_sample,
)

PREVALENCE, DELTA, N_FEATURES = 0.7, 2.0, 4
CASES = [
    ("beta", Beta(2, 4)),
    ("logistic-normal", LogisticNormal(1.5)),
    ("flip", Flip(0.15)),
    ("crowd", Panel([0.8, 0.7, 0.9], [0.75, 0.85, 0.6])),
]


def excess_error(coef, intercept):
    """Return how much more a linear rule errs than the best one."""
    length, shift = np.linalg.norm(coef), coef[0] * DELTA / 2
    misses = special.ndtr(-(intercept + shift) / length), special.ndtr((intercept - shift) / length)
    return PREVALENCE * misses[0] + (1 - PREVALENCE) * misses[1] - bayes_error(PREVALENCE, DELTA)


def ordinary_lda(X, truth):
    """Return the coefficients and intercept by maximum likelihood, given the true classes."""
    means = np.array([X[~truth].mean(axis=0), X[truth].mean(axis=0)])
    residuals = X - means[truth.astype(int)]
    coef = np.linalg.solve(residuals.T @ residuals / len(X), means[1] - means[0])
    return coef, special.logit(truth.mean()) - coef @ means.mean(axis=0)


def excess_errors(kind, supervisor, n_items, n_samples):
    """Return each sample's excess error with true labels, and with the supervisor's."""
    rng, found = np.random.default_rng(0), []
    for _ in range(n_samples):
        X, y, truth = simulate_sample(supervisor, PREVALENCE, DELTA, N_FEATURES, n_items, rng)
        model = StochasticLDA(supervisor=kind, shrinkage=0, n_threads=1).fit(X, y)
        noisy = excess_error(model.coef_[0], model.intercept_[0])
        found.append([excess_error(*ordinary_lda(X, truth)), noisy])
    return np.transpose(found)


def ratio(perfect, noisy):
    """Return the ratio of the means, and its standard error."""
    value = perfect.mean() / noisy.mean()
    return value, (perfect - value * noisy).std(ddof=1) / noisy.mean() / np.sqrt(len(noisy))


def coverage(n_pilots=200, n_items=500):
    """Return how often a pilot's 90% intervals hold the true efficiency and number of items."""
    supervisor, held = Beta(2, 4), []
    population = {"prevalence": PREVALENCE, "delta": DELTA, "n_features": N_FEATURES}
    truth = plan(**population, soft=supervisor, soft_price=1).table.iloc[0]
    for seed in range(n_pilots):
        X, y, _ = simulate_sample(supervisor, **population, n_items=n_items, seed=seed)
        row = plan(X, y, soft_price=1).table.iloc[0]
        held.append(
            [row[f"{x}_low"] <= truth[x] <= row[f"{x}_high"] for x in ("efficiency", "items")]
        )
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=8000)
    parser.add_argument("--samples", type=int, default=2000)
    size, n_samples = vars(parser.parse_args()).values()
    print("| Supervisor | Efficiency | Measured | AER | N × excess error |\n" + "|---" * 5 + "|")
    for kind, supervisor in CASES:
        cell = supervisor, PREVALENCE, DELTA, N_FEATURES
        perfect, noisy = excess_errors(kind, supervisor, size, n_samples)
        print(
            f"| `{supervisor}` | {relative_efficiency(*cell):.3f}",
            "| {:.3f} ± {:.3f}".format(*ratio(perfect, noisy)),
            f"| {asymptotic_error_rate(*cell):.3f}",
            f"| {size * noisy.mean():.3f} ± {size * noisy.std(ddof=1) / np.sqrt(n_samples):.3f} |",
        )
    print(
        "\nIntervals held the efficiency {:.0%} and the items {:.0%} of the time.".format(
            *coverage()
        )
    )


if __name__ == "__main__":
    main()
