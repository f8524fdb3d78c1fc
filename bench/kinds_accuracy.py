"""Score Ordinal, Ratings and MultiLabel on public sets: python -m bench.kinds_accuracy

It also chooses the learned constants again with each source left out, and scores that source.
"""

import json
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import crowdfast as cf
from bench import datasets, kind_crowds
from crowdfast._components.multilabel.option_odds import TEMPER
from crowdfast._components.ordinal import level_fit
from crowdfast._components.ratings import rater_fit

#: Each set's source. Sets from one repository are related, and are left out together.
RATINGS = {
    "ratings/cebab_llm": "AltTest",
    "ratings/prompts_llm": "AltTest",
    "ratings/summeval_llm": "AltTest",
    "ratings/emotion": "Snow",
    "ratings/wordsim": "Snow",
    "ratings/hanna_llm": "HANNA",
    "ratings/movies": "Rodrigues",
    "crowd/web": "Zhang",
    "dependent/llmjudge": "LLMJudge",
}
LEVELS = [name for name in RATINGS if name not in ("ratings/emotion", "ratings/hanna_llm")]
SETS = [f"multilabel/{name}" for name in ("affect", "chexpert", "ecg", "relations")]
N_GOLD, N_DRAWS = 50, 20


def error_ratio(scores: pd.Series, votes: pd.DataFrame, truth: pd.Series) -> float:
    """Return the RMSE of some scores over the plain mean's."""
    means = votes.groupby("task")["label"].mean()
    ours, plain = (np.mean((each[truth.index] - truth) ** 2) for each in (scores, means))
    return float(np.sqrt(ours / plain))


def rating_row(name: str) -> dict[str, float]:
    votes, truth = datasets.votes(name), datasets.truth(name)
    draws = []
    for seed in range(N_DRAWS):
        gold = truth.sample(min(N_GOLD, len(truth) // 2), random_state=seed)
        rest, numbers = truth.drop(gold.index), cf.Ratings().fit(votes, gold)
        low, high = numbers.intervals().loc[rest.index].to_numpy().T
        ratios = [error_ratio(m.scores_, votes, rest) for m in (cf.aggregate(votes, gold), numbers)]
        draws.append([*ratios, rest.between(low, high).mean()])
    plain = [
        error_ratio(m.scores_, votes, truth) for m in (cf.aggregate(votes), cf.Ratings().fit(votes))
    ]
    columns = "aggregate", "Ratings", "aggregate, gold", "Ratings, gold", "covered"
    return dict(zip(columns, [*plain, *np.mean(draws, axis=0)], strict=True))


def level_row(votes: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    """Score against the nearest level to each truth."""
    model, truth = cf.Ordinal().fit(votes), truth.round()
    probas = model.probas_.loc[truth.index]
    right = probas.to_numpy()[np.arange(len(truth)), probas.columns.get_indexer(truth)]
    return {
        "error": np.mean(model.labels_[truth.index] != truth),
        "majority's": np.mean(cf.MajorityVote().fit_predict(votes)[truth.index] != truth),
        "stated": 1 - probas.max(axis=1).mean(),
        "log loss": -np.log(right).mean(),
        "flags": model.worker_table()["flag"].count(),
    }


def judged_options(name: str) -> pd.DataFrame:
    """Return the probability, truth and ticks of each task and option with a truth."""
    votes = datasets.votes(name)
    model = cf.MultiLabel().fit(votes.assign(label=votes["label"].map(json.loads)))
    truth = pd.read_csv(datasets.FOLDER / name / "truth.csv", index_col="task")
    rows = [
        (task, option, option in json.loads(row["label"]))
        for task, row in truth.iterrows()
        for option in (json.loads(row["judged"]) if "judged" in row else model.probas_)
    ]
    table = pd.DataFrame(rows, columns=["task", "label", "true"]).set_index(["task", "label"])
    ticked = model.option_table().set_index("label", append=True).index
    return table.assign(proba=model.probas_.stack(), ticked=table.index.isin(ticked))


def set_row(table: pd.DataFrame, temper: float = TEMPER) -> dict[str, float]:
    proba = table["proba"].mask(table["ticked"], expit(logit(table["proba"]) * temper / TEMPER))
    said, true = proba > 0.5, table["true"]
    f1 = 2 * (said & true).sum() / (said.sum() + true.sum())
    return {"micro-F1": f1, "Brier": np.mean((proba - true) ** 2)}


def left_out(
    loss: Callable[[str, float], float], names: list[str], values: list[float]
) -> pd.DataFrame:
    """Return the value that the other sources choose for each set, and the set's loss under it."""
    losses = pd.DataFrame(
        [[loss(name, value) for value in values] for name in names], names, values
    )
    sources = np.array([RATINGS.get(name, name) for name in names])
    chosen = [losses[sources != source].mean().idxmin() for source in sources]
    found = [losses.at[pair] for pair in zip(names, chosen, strict=True)]
    return pd.DataFrame({"chosen": chosen, "loss": found}, names)


def log_ratio(name: str, dof: float) -> float:
    with patch.object(rater_fit, "LIGHT_TAILS", dof):
        votes = datasets.votes(name)
        return np.log(error_ratio(cf.Ratings().fit(votes).scores_, votes, datasets.truth(name)))


def log_loss(name: str, shared: float) -> float:
    with patch.object(level_fit, "SHARED_TOGETHER", shared):
        return level_row(datasets.votes(name), datasets.truth(name))["log loss"]


def show(title: str, table: pd.DataFrame, geometric: bool = False) -> None:
    table = table.astype(float)
    table.loc["mean"] = np.exp(np.log(table).mean()) if geometric else table.mean()
    print(f"\n{title}\n{table.round(4).to_string()}", flush=True)


def main() -> None:
    show("RMSE over the mean's", pd.DataFrame(map(rating_row, RATINGS), RATINGS), geometric=True)
    public = [level_row(datasets.votes(name), datasets.truth(name)) for name in LEVELS]
    show("Levels", pd.DataFrame(public, LEVELS))
    crowds = [kind_crowds.levels(seed=seed) for seed in range(10)]
    show("Harsh and lenient raters", pd.DataFrame(level_row(c.votes, c.truth) for c in crowds))
    tables = {name: judged_options(name) for name in SETS}
    show("Sets", pd.DataFrame(map(set_row, tables.values()), SETS))

    tails = left_out(log_ratio, [*RATINGS], [4, 8, 15, 30])
    show("Degrees of freedom, left out", tails.assign(loss=np.exp(tails["loss"])), geometric=True)
    show("Shared error, left out", left_out(log_loss, LEVELS, [0.75, 1.5, 3, 6]))
    tempers = [*np.arange(0.5, 1.3, 0.02).round(2)]
    show("Temper, left out", left_out(lambda n, t: set_row(tables[n], t)["Brier"], SETS, tempers))


if __name__ == "__main__":
    main()
