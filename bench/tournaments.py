"""Simulated pairwise comparisons, with known scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Tournament:
    """Each number after the counts is a standard deviation in logits, but for the last."""

    n_items: int = 12
    n_comparisons: int = 3000
    n_judges: int = 30
    n_prompts: int = 100
    scores: float = 1.0
    #: Of an item's strength on one prompt, and in one judge's eyes.
    prompts: float = 0.0
    tastes: float = 0.0
    skills: float = 0.0
    sides: float = 0.0
    #: The odds of a tie between equal items, against one of them winning.
    ties: float = 0.0
    #: "random" pairs; all against one "baseline"; one pair for each "prompt"; or "neighbours".
    design: str = "random"

    def play(self, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
        """Return comparisons with text ids, and the items' scores."""
        rng, n, size = np.random.default_rng(seed), self.n_items, self.n_comparisons
        scores = rng.normal(0, self.scores, n)
        judge, prompt = (
            rng.integers(self.n_judges, size=size),
            rng.integers(self.n_prompts, size=size),
        )
        left, right = rng.permuted(self._pairs(rng, prompt), axis=0)
        gap = scores[left] - scores[right]
        for spread, cluster in (self.prompts, prompt), (self.tastes, judge):
            if spread:
                effects = rng.normal(0, spread, (cluster.max() + 1, n))
                gap += effects[cluster, left] - effects[cluster, right]
        skill, side = (rng.normal(*p, self.n_judges) for p in [(1, self.skills), (0, self.sides)])
        odds = np.exp((skill[judge] * gap + side[judge]) / 2)
        draw = rng.random(size) * (odds + 1 / odds + self.ties)
        label = np.where(draw < odds, left, np.where(draw < odds + 1 / odds, right, n))
        names = pd.Index([*(f"item-{i}" for i in range(n)), "tie"])
        frame = {
            "worker": pd.Index([f"judge-{j}" for j in range(self.n_judges)])[judge],
            "left": names[left],
            "right": names[right],
            "label": names[label],
            "prompt": prompt,
        }
        return pd.DataFrame(frame), pd.Series(scores - scores.mean(), names[:n])

    def long_run(self, frame: pd.DataFrame, scores: pd.Series) -> pd.Series:
        """Return the scores that these pairs would give with endless prompts and judges.

        Prompts and tastes add noise, so those are nearer 0 than the scores on any one prompt.
        """
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        noise = nodes * np.sqrt(2 * (self.prompts**2 + self.tastes**2))
        found, games = scores.to_numpy(), np.zeros((len(scores),) * 2)
        np.add.at(games, tuple(scores.index.get_indexer(frame[s]) for s in ("left", "right")), 1)
        games += games.T
        wins = (
            games * (expit((found[:, None] - found)[..., None] + noise) @ weights) / weights.sum()
        )
        found = found / np.sqrt(1 + 0.7 * (self.prompts**2 + self.tastes**2))
        for _ in range(4):
            p = expit(found[:, None] - found)
            pull = games * p * (1 - p)
            found += np.linalg.solve(np.diag(pull.sum(1)) - pull + 1, (wins - games * p).sum(1))
        return pd.Series(found, scores.index)

    def _pairs(self, rng: np.random.Generator, prompt: np.ndarray) -> np.ndarray:
        n, size = self.n_items, len(prompt)
        first = rng.integers(n, size=size) * (self.design != "baseline")
        reach = max(2, n // 30) if self.design == "neighbours" else n
        pairs = np.array([first, (first + rng.integers(1, reach, size=size)) % n])
        return pairs[:, prompt] if self.design == "prompt" else pairs
