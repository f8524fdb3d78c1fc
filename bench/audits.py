"""Check the intervals, ranges and forecasts on the public sets, and fit their constants.

    python -m bench.audits [PART ...] [--draws N]

The parts are audits, range, workers and forecasts. A figure that rests on a fitted constant is
given with each source repository left out of that fit in turn.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import crowdfast as cf
from bench import datasets
from crowdfast._diagnostics import outlook, standings
from crowdfast._diagnostics.audits.intervals import wilson
from crowdfast._diagnostics.labels.evidence import evidence
from crowdfast._diagnostics.labels.guess import SPREAD, Spread, accuracy_range

N_GOLD, ENOUGH = 100, 300
MOST_TASKS = 3000  # that are kept of a set for repeated audits, each of which is a new fit
PILOT = 3  # votes a task
# The constants aim a little past the nominal levels, since a new source is unlike those seen.
RANGE_TAILS, WORKERS_COVERED = 0.085, 0.85


@dataclass(frozen=True)
class Set:
    name: str
    source: str
    votes: pd.DataFrame
    truth: pd.Series

    def accuracy(self, model) -> float:
        return float((model.labels_[self.truth.index] == self.truth).mean())

    def pilot(self, seed: int) -> pd.DataFrame:
        votes = self.votes.sample(frac=1, random_state=seed)
        return votes[votes.groupby("task").cumcount() < PILOT]


@cache
def sets() -> list[Set]:
    found = []
    for pattern in ("crowd/*", "dependent/*", "varied/*/*"):
        for folder in sorted(filter(lambda each: each.is_dir(), datasets.FOLDER.glob(pattern))):
            name, page = str(folder.relative_to(datasets.FOLDER)), folder / "SOURCE.md"
            source = page.exists() and re.search(r"github.com/[\w-]+/[\w-]+", page.read_text())
            votes, truth = datasets.votes(name).drop_duplicates(), datasets.truth(name)
            truth = truth[truth.index.isin(votes["task"])]
            found.append(Set(name, source[0] if source else name.split("/")[0], votes, truth))
    return found


def large() -> list[Set]:
    return [each for each in sets() if len(each.truth) >= ENOUGH]


def left_out(table: pd.DataFrame, fit: Callable, apply: Callable) -> pd.DataFrame:
    """Apply to each source's rows the constants that were fitted to the others'."""
    parts = table.groupby("source")
    return pd.concat(apply(part, fit(table[table["source"] != source])) for source, part in parts)


def audit_once(each: Set, votes: cf.Votes, shares: pd.DataFrame, model, rng) -> dict[str, float]:
    truth, gold = each.truth, each.truth.sample(N_GOLD, random_state=rng)
    fitted = model().fit(votes, true_labels=gold)
    rates = fitted.rates()
    real = truth.value_counts(normalize=True).reindex(rates.index, fill_value=0)
    low, high = wilson(
        gold.value_counts(normalize=True).reindex(real.index, fill_value=0), 100, 1.96
    )
    accuracy, rest = fitted.label_accuracy(), truth.drop(gold.index)
    right = (fitted.labels_[rest.index] == rest).mean()

    # Two systems that differ in a class's rate, answering prompts that are alike in it.
    label = truth.iloc[rng.integers(len(truth))]
    is_label = truth == label
    order = (is_label + rng.normal(0, 0.5, len(truth))).sort_values().index
    prompt = pd.Series(np.arange(len(order)) // 2, order)
    lean = (is_label + rng.normal(0, 1, len(truth))).groupby(prompt).rank()
    system = lean.map({1: "A", 2: "B"})[prompt < len(order) // 2]
    gap = -is_label.groupby(system).mean().diff().iloc[1]
    gaps = [fitted.compare(system, label, pairs).iloc[0] for pairs in (None, prompt)]
    row = {
        "rates": real.between(rates["low"], rates["high"]).mean(),
        "accuracy": accuracy.low <= right <= accuracy.high,
        "difference": gaps[0]["low"] <= gap <= gaps[0]["high"],
        "paired": gaps[1]["low"] <= gap <= gaps[1]["high"],
        "gold alone": real.between(low, high).mean(),
        "width": (rates["high"] - rates["low"]).mean(),
        "gold's width": (high - low).mean(),
        "accuracy's width": accuracy.high - accuracy.low,
        "accuracy's bias": accuracy.estimate - right,
        "paired width": (gaps[1]["high"] - gaps[1]["low"]) / (gaps[0]["high"] - gaps[0]["low"]),
        "unfair": (rates["basis"] == "unaudited").all(),
    }
    if each.name.startswith("varied"):
        return row
    from ppi_py import ppi_mean_ci

    known, others = shares.loc[gold.index], shares.loc[rest.index]
    ends = [
        ppi_mean_ci((gold == k).to_numpy(float), known[k].to_numpy(), others[k].to_numpy(), 0.05)
        for k in shares
    ]
    low, high = np.clip(np.reshape(ends, (-1, 2)).T, 0, 1)
    covered = real[shares.columns].between(low, high).mean()
    return row | {"ppi_py": covered, "ppi_py's width": (high - low).mean()}


def audits(n_draws: int, model=cf.Consensus, chosen: slice = slice(None)) -> pd.DataFrame:
    """Return each large set's coverage and widths, over audits of N_GOLD random tasks."""
    rows = {}
    for each in large()[chosen]:
        truth = each.truth.sample(min(MOST_TASKS, len(each.truth)), random_state=0)
        votes, rng = (
            cf.Votes(each.votes[each.votes["task"].isin(truth.index)]),
            np.random.default_rng(0),
        )
        part, shares = (
            Set(each.name, each.source, each.votes, truth),
            cf.MajorityVote().fit(votes).probas_,
        )
        draws = [audit_once(part, votes, shares, model, rng) for _ in range(n_draws)]
        rows[each.name] = pd.DataFrame(draws).astype(float).mean()
    table = pd.DataFrame(rows).T
    for column in {"width", "ppi_py's width"} & {*table}:
        table[column] /= table["gold's width"]
    return table


@cache
def guesses() -> pd.DataFrame:
    """Return a row for each set, and for pilots of those with more votes."""
    rows = []
    for each in sets():
        sizes = each.votes.groupby("task").size()
        pilots = [each.pilot(seed) for seed in range(3)] if sizes.mean() > 1.5 * PILOT else []
        for votes in [each.votes, *pilots]:
            model = cf.Consensus().fit(votes)
            found, accuracy = evidence(model.result_), each.accuracy(model)
            row = {"set": each.name, "source": each.source, "accuracy": accuracy}
            row |= {
                "confidence": found.confidence.mean(),
                "n_tasks": len(found.gold),
                "n": len(each.truth),
            }
            row |= {"claims": not np.isnan(model.expected_accuracy()), "weight": 1.0}
            if votes is each.votes:
                whole = accuracy
            else:
                row |= {"outlook": outlook.Outlook.of(found), "weight": 1 / len(pilots)}
            rows.append(
                row | {"whole": whole, "sizes": sizes.to_numpy(), "pilot": "outlook" in row}
            )
    return pd.DataFrame(rows)


def ranges(table: pd.DataFrame, spread: Spread, level: float = 0.8) -> pd.DataFrame:
    ends = [
        accuracy_range(*row, level, spread) for row in table[["confidence", "n_tasks"]].to_numpy()
    ]
    return table.join(pd.DataFrame(ends, table.index, ["estimate", "low", "high"]))


def fit_spread(table: pd.DataFrame) -> Spread:
    table = table[table["claims"]]

    def outside(scale: float, side: int) -> float:
        found = ranges(table, Spread(scale, scale))
        missed = found["accuracy"] < found["low"] if side < 0 else found["accuracy"] > found["high"]
        return np.average(missed, weights=table["weight"]) - RANGE_TAILS

    return Spread(*(brentq(outside, 0, 2, (side,), 0.002) for side in (-1, 1)))


def show_range() -> None:
    table = guesses()
    print("fitted", np.round(fit_spread(table), 2), "in use", SPREAD)
    for level in (0.8, 0.95):
        found = left_out(table, fit_spread, lambda part, spread: ranges(part, spread, level))  # noqa: B023
        found = found[~found["pilot"]].assign(width=lambda rows: rows["high"] - rows["low"])
        found["held"] = found["accuracy"].between(found["low"], found["high"])
        found["error"] = (found["estimate"] - found["accuracy"]).abs()
        for name, part in ("all sets", found), ("large sets", found[found["n"] >= ENOUGH]):
            print(
                level, len(part), name, part[["held", "width", "error"]].mean().round(3).to_dict()
            )


def forecasts(table: pd.DataFrame, shared: float) -> pd.DataFrame:
    table = table[table["pilot"] & table["claims"]]
    sizes = [np.minimum(each, outlook.MOST_VOTES) for each in table["sizes"]]
    rows = zip(table["outlook"], sizes, table["confidence"], table["accuracy"], strict=True)
    both = [[own.accuracy(n, now, shared).mean() for now in nows] for own, n, *nows in rows]
    errors = np.reshape(both, (-1, 2)) - table[["whole"]].to_numpy()
    return table.assign(error=errors[:, 0], from_truth=errors[:, 1])


def fit_shared(table: pd.DataFrame) -> float:
    """Make the forecast rise right on average, starting from the pilots' real accuracy."""
    return brentq(lambda c: forecasts(table, c)["from_truth"].mean(), 0, 60, (), 0.05)


def show_forecasts() -> None:
    table = guesses()
    print("fitted", round(fit_shared(table), 2), "in use", outlook.SHARED)
    for name, found in {
        "left out": left_out(table, fit_shared, forecasts),
        "in use": forecasts(table, outlook.SHARED),
    }.items():
        by_set = found.groupby("set")[["error", "from_truth", "n"]].mean().astype(float)
        five = by_set.loc[[f"crowd/{each}" for each in ("rte", "dog", "bird", "sp", "web")]]
        for part in by_set, by_set[by_set["n"] >= ENOUGH], five:
            errors = part[["error", "from_truth"]]
            both = pd.DataFrame({"mean": errors.mean(), "absolute": errors.abs().mean()})
            print(name, len(part), "sets", both.round(3).to_dict())
        print(five["error"].round(3).to_dict())


def workers(model, n_gold: int) -> pd.DataFrame:
    """Return each large set's standings, and the real accuracy of its workers with 30 votes."""
    rows = []
    for each in large():
        gold = each.truth.sample(n_gold, random_state=0) if n_gold else None
        result = model().fit(each.votes, true_labels=gold).result_
        known = each.votes[each.votes["task"].isin(each.truth.index)]
        right = (known["label"] == known["task"].map(each.truth)).groupby(known["worker"])
        real = right.mean()[right.size() >= 30].reindex(result.workers).to_numpy()
        if not np.isnan(real).all():
            rows.append((each.source, standings.standings(result), real))
    return pd.DataFrame(rows, columns=["source", "standing", "real"])


def covered(table: pd.DataFrame, misfit: float) -> pd.DataFrame:
    rows = []
    for standing, real in zip(table["standing"], table["real"], strict=True):
        at, ends = ~np.isnan(real), standing.interval(0.9, standings.Misfit(misfit, misfit))
        low, high, real = ends[0][at], ends[1][at], real[at]
        rows.append([np.mean((low <= real) & (real <= high)), np.mean(high - low), len(real)])
    return pd.DataFrame(rows, columns=["covered", "width", "n"])


def fit_misfit(table: pd.DataFrame) -> float:
    return brentq(lambda c: covered(table, c)["covered"].mean() - WORKERS_COVERED, 0, 2, (), 0.002)


def show_workers() -> None:
    for model, used in zip((cf.Consensus, cf.DawidSkene), standings.MISFIT, strict=True):
        bare = workers(model, 0)
        print(model.__name__, "fitted", round(fit_misfit(bare), 2), "in use", used)
        misfits = {each: fit_misfit(bare[bare["source"] != each]) for each in {*bare["source"]}}
        for n_gold, table in (0, bare), (N_GOLD, workers(model, N_GOLD)):
            found = pd.concat(
                covered(part, misfits[each]) for each, part in table.groupby("source")
            )
            pooled = np.average(found["covered"], weights=found["n"])
            means = found[["covered", "width"]].mean().round(3).to_dict()
            print(f"  {n_gold} gold, {len(found)} sets:", means, f"of all workers {pooled:.3f}")


def show_audits(table: pd.DataFrame) -> None:
    standard = table[~table.index.str.startswith("varied")]
    lines = {"mean": table.mean(), "worst": table.min(), "standard sets": standard.mean()}
    print(pd.DataFrame(lines | {"their worst": standard.min()}).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["audits", "range", "workers", "forecasts"])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--model", default="Consensus", help="the model that is audited")
    options = parser.parse_args()
    warnings.simplefilter("ignore", cf.CrowdfastWarning)
    parts = {"range": show_range, "workers": show_workers, "forecasts": show_forecasts}
    parts["audits"] = lambda: show_audits(audits(options.draws, getattr(cf, options.model)))
    for part in options.parts:
        print(f"\n{part}")
        parts[part]()


if __name__ == "__main__":
    main()
