"""How often the 95% intervals of agreement hold the value of 400,000 simulated tasks.

python -m bench.agreement_coverage [REPEATS]
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

import crowdfast as cf

POPULATION = 400_000
SIZES = 20, 50, 200
Panel = Callable[[np.random.Generator, int], np.ndarray]


def classes(shares: list[float], accuracy: float, n_workers: int, absent: float = 0) -> Panel:
    """Workers know the class with this chance, and otherwise guess by the classes' shares."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        truth, *guesses = rng.choice(len(shares), (n_workers + 1, n), p=shares)
        votes = np.where(rng.random((n_workers, n)) < accuracy, truth, guesses).T.astype(float)
        votes[:, 2:][rng.random((n, n_workers - 2)) < absent] = np.nan
        return votes

    return draw


def scores(noise: float, n_workers: int, then: Callable[[np.ndarray], np.ndarray]) -> Panel:
    """Workers see a normal score through normal noise."""
    return lambda rng, n: then(rng.normal(size=(n, 1)) + rng.normal(0, noise, (n, n_workers)))


PANELS: dict[str, tuple[Panel, str]] = {
    "Two classes, two workers": (classes([0.5, 0.5], 0.75, 2), "nominal"),
    "The same, who nearly always agree": (classes([0.5, 0.5], 0.97, 2), "nominal"),
    "A class of 8%, three workers": (classes([0.92, 0.08], 0.8, 3), "nominal"),
    "Five classes, 2 to 10 votes": (classes([0.4, 0.3, 0.1, 0.1, 0.1], 0.6, 10, 0.5), "nominal"),
    "Guesses": (classes([0.6, 0.3, 0.1], 0, 3), "nominal"),
    "A scale of five, two workers": (
        scores(0.6, 2, lambda x: x.round().clip(-2, 2) + 3),
        "ordinal",
    ),
    "Skewed measurements": (scores(0.4, 3, lambda x: np.exp(x / 2).round(2)), "numeric"),
}


def coverage(draw: Panel, kind: str, repeats: int, **options: int) -> pd.DataFrame:
    """Return measures × sizes: the share of the defined intervals that hold the true value."""
    rng = np.random.default_rng(0)
    names = [1, 2, 3, 4, 5] if kind == "ordinal" else None

    def measure(n: int, **options: int) -> pd.DataFrame:
        matrix = draw(rng, n)
        declared = np.unique(matrix[matrix == matrix]) if kind == "numeric" else names
        return cf.agreement(cf.Votes(matrix, classes=declared), kind, **options)

    truth = measure(POPULATION)["value"]

    def covered(n: int) -> pd.Series:
        found = pd.concat([measure(n, **options) for _ in range(repeats)]).dropna()
        true = truth[found.index]
        return ((found["low"] <= true) & (true <= found["high"])).groupby("measure").mean()

    return pd.DataFrame({n: covered(n) for n in SIZES})


def main(repeats: int = 400) -> None:
    print("| Panel | Method |", " | ".join(f"{n} tasks" for n in SIZES), "|")
    for name, (draw, kind) in PANELS.items():
        for method, options in ("Default", {}), ("Bootstrap", {"n_resamples": 1000}):
            found = 100 * coverage(draw, kind, repeats, **options)
            cells = (f"{found[n].mean():.0f} ({found[n].min():.0f})" for n in SIZES)
            print(f"| {name} | {method} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
