"""How well the rankings order items, forecast judges and cover the truth.

python -m bench.ranking_accuracy
"""

import warnings

import numpy as np
import pandas as pd

import crowdfast as cf
from bench import datasets
from bench.tournaments import Tournament

MODELS = cf.BradleyTerry, cf.NoisyBradleyTerry
TOURNAMENTS = {
    "No shared effects": Tournament(),
    "Prompt effects": Tournament(prompts=0.7),
    "Strong prompt effects": Tournament(8, 4000, 20, 60, prompts=1.2),
    "10 prompts": Tournament(n_prompts=10, prompts=0.7),
    "One judge": Tournament(n_judges=1, prompts=0.7),
    "1,000 judges": Tournament(n_judges=1000, prompts=0.7),
    "Prompt effects and judges' tastes": Tournament(prompts=0.7, tastes=0.5),
    "All against one baseline": Tournament(prompts=0.7, design="baseline"),
    "One pair a prompt": Tournament(n_prompts=300, prompts=0.7, design="prompt"),
    "100 items, 16 comparisons each": Tournament(100, 800, prompts=0.7),
}


def load(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a set's comparisons, less any of an item with itself, and its truth by item."""
    frame = pd.read_csv(datasets.FOLDER / "pairs" / name / "labels.csv", dtype=str)
    truth = pd.read_csv(datasets.FOLDER / "pairs" / name / "truth.csv", dtype={"item": str})
    truth = truth.set_index("item").assign(group=lambda truth: truth.get("group", 0))
    return frame[frame["left"] != frame["right"]], truth


def pair_accuracy(model: type, frame: pd.DataFrame, truth: pd.DataFrame) -> float:
    """Return the share of unequal pairs in the right order, averaged over the set's groups."""
    shares = []
    for _, rows in frame.groupby(frame["left"].map(truth["group"])):
        scores = model().fit(rows).result_.estimate
        known = truth["score"][scores.items].to_numpy()
        right = np.sign(np.subtract.outer(known, known))
        found = np.sign(np.subtract.outer(scores.scores, scores.scores).round(7))
        shares.append((1 + (right * found)[right != 0].mean()) / 2)
    return float(np.mean(shares))


def spoiled(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Make a fifth of the workers always choose left, and a tenth reverse their choices."""
    worker, workers = pd.factorize(frame["worker"])
    lot = np.random.default_rng(seed).random(len(workers))[worker]
    loser = frame["left"].where(frame["label"] == frame["right"], frame["right"])
    return frame.assign(label=frame["label"].mask(lot < 0.3, loser).mask(lot < 0.2, frame["left"]))


def held_out_loss(model: type, name: str, ties: bool = True) -> float:
    """Return the five-fold log loss of left's share of the win. A tie is half, or is left out."""
    frame, _ = load(name)
    fold, losses = np.random.default_rng(0).integers(5, size=len(frame)), []
    for k in range(5):
        test = frame[(fold == k) & (ties | (frame["label"] != "tie"))]
        p = model().fit(frame[fold != k]).predict_proba(test)
        share = p["left"] + p["tie"] / 2 if ties else p["left"] / (1 - p["tie"])
        won = (test["label"] == test["left"]) + (test["label"] == "tie") / 2
        losses.append(-won * np.log(share) - (1 - won) * np.log(1 - share))
    return float(pd.concat(losses).mean())


def coverage(model: type, tournament: Tournament, n_runs: int) -> pd.Series:
    """Return the shares of 95% intervals that hold the long-run score, and rank."""
    held = []
    for seed in range(n_runs):
        frame, scores = tournament.play(seed)
        table = model().fit(frame).ranking()
        truth = tournament.long_run(frame, scores)[table.index]
        ranks = truth.rank(ascending=False).between(table["rank_low"], table["rank_high"])
        held.append([truth.between(table["low"], table["high"]).mean(), ranks.mean()])
    return pd.DataFrame(held, columns=["score", "rank"]).mean()


def sparse_gains(name: str, n_samples: int) -> np.ndarray:
    """Return the default's pair accuracy less the plain model's, with 2 to 20 rows an item."""
    (frame, truth), gains = load(name), []
    for seed in range(n_samples):
        sample = frame.sample(len(truth) * (2, 5, 10, 20)[seed % 4], random_state=seed)
        plain, noisy = (pair_accuracy(model, sample, truth) for model in MODELS)
        gains.append(noisy - plain)
    return np.array(gains)


def main() -> None:
    """Print the tables. The targets are in brackets."""
    warnings.simplefilter("ignore", cf.CrowdfastWarning)

    def row(work: str, measure: object) -> None:
        print(f"| {work} | {' | '.join(f'{measure(model):.3f}' for model in MODELS)} |", flush=True)

    frame, truth = load("readability")
    row("readability (0.69)", lambda model: pair_accuracy(model, frame, truth))
    row(
        "readability, spoiled (0.68)",
        lambda model: np.mean([pair_accuracy(model, spoiled(frame, s), truth) for s in range(5)]),
    )
    row("lists_short (0.89)", lambda model: pair_accuracy(model, *load("lists_short")))
    row("vicuna80, log loss (0.52)", lambda model: held_out_loss(model, "vicuna80"))
    row("vicuna80, without ties", lambda model: held_out_loss(model, "vicuna80", ties=False))
    row("llmfao, log loss", lambda model: held_out_loss(model, "llmfao"))
    for name in "readability", "lists_short":
        gains = sparse_gains(name, 100)
        print(f"| {name}, sparse (-0.02) | mean {gains.mean():+.4f} | worst {gains.min():+.4f} |")
    for name, tournament in TOURNAMENTS.items():
        held = [coverage(model, tournament, 2400 // tournament.n_items) for model in MODELS]
        print(f"| {name} (93% to 97%) | {' | '.join(f'{x:.1%}' for h in held for x in h)} |")


if __name__ == "__main__":
    main()
