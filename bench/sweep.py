"""Time every model and table through every interface, and on many shapes: python -m bench.sweep

Iterative models make ten plain iterations, and so do their rivals. Consensus and Cooperative run
with their defaults, the first beside crowd-kit's default. Each time is a whole call, from the input
to labels.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from crowdkit import aggregation as crowdkit

import crowdfast as cf
from bench import kind_crowds
from bench.numpy_em import NumpyDawidSkene, NumpyOneCoin, numpy_labels
from bench.numpy_mace_glad import NumpyGLAD, NumpyMACE
from bench.timing import best_time, forget, peak_bytes, seconds
from bench.tournaments import Tournament

N_ITER = 10
PLAIN = {"n_iter": N_ITER, "tol": -np.inf, "accelerate": False}
Time = partial(best_time, budget=0.25)


def iterated(baseline: Any) -> Callable[[pd.DataFrame], pd.Series]:
    return lambda votes: labels_of(baseline(votes).fit(N_ITER).probas)


#: Our model, the NumPy version, and crowd-kit's with the most votes that it is given by default.
MODELS: dict[str, tuple[Any, Any, Any, float]] = {
    "majority": (cf.MajorityVote, numpy_labels, crowdkit.MajorityVote, 1e7),
    "dawid-skene": (
        partial(cf.DawidSkene, **PLAIN),
        iterated(NumpyDawidSkene),
        partial(crowdkit.DawidSkene, N_ITER, -np.inf),
        1e6,
    ),
    "one-coin": (
        partial(cf.OneCoinDawidSkene, **PLAIN),
        iterated(NumpyOneCoin),
        partial(crowdkit.OneCoinDawidSkene, N_ITER, -np.inf),
        1e5,
    ),
    "mace": (
        partial(cf.MACE, **PLAIN),
        iterated(NumpyMACE),
        partial(crowdkit.MACE, 1, N_ITER),
        1e5,
    ),
    "glad": (
        partial(cf.GLAD, **PLAIN),
        iterated(NumpyGLAD),
        partial(crowdkit.GLAD, N_ITER, -np.inf),
        1e5,
    ),
    "cooperative": (cf.Cooperative, None, None, 0),
    "consensus": (cf.Consensus, None, crowdkit.DawidSkene, 1e6),
    "wawa": (cf.Wawa, None, crowdkit.Wawa, 1e6),
    "zero-based-skill": (cf.ZeroBasedSkill, None, crowdkit.ZeroBasedSkill, 1e3),
    "mmsr": (cf.MMSR, None, crowdkit.MMSR, 1e3),
}


def crowd(n_votes: int, n_workers: int = 0, n_classes: int = 3, per_task: int = 5) -> pd.DataFrame:
    n_workers = n_workers or max(20, min(2000, n_votes // 200))
    return cf.simulate(max(1, n_votes // per_task), n_workers, n_classes, per_task).votes


def heavy_tailed(n_votes: int) -> pd.DataFrame:
    """Task and worker sizes follow power laws, so some workers also repeat a task."""
    rng = np.random.default_rng(0)
    task, worker = (
        (rng.random(n_votes) ** 4 * n).astype(int) for n in (n_votes / 4, n_votes / 200)
    )
    right = rng.random(n_votes) < 0.4 + worker % 5 / 10
    label = np.where(right, task % 3, rng.integers(0, 3, n_votes))
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


def renamed(n_votes: int, names: Callable[[int], Any]) -> pd.DataFrame:
    votes = crowd(n_votes)
    ids = {role: names(votes[role].max() + 1).take(votes[role]) for role in ("task", "worker")}
    return votes.assign(**ids)


def hashes(n: int) -> np.ndarray:
    return np.random.default_rng(n).integers(0, 2**64, n, np.uint64)


def uuids(n: int) -> Any:
    bits = np.random.default_rng(n).bytes(16 * n)
    return pd.array(
        [str(uuid.UUID(bytes=bits[at : at + 16])) for at in range(0, 16 * n, 16)], "str"
    )


SHAPES: dict[str, Callable[[int], pd.DataFrame]] = {
    "3 classes": crowd,
    "20 classes": partial(crowd, n_classes=20),
    "200 classes, 100 workers": partial(crowd, n_workers=100, n_classes=200),
    "5,000 classes": partial(crowd, n_classes=5000),
    "5 workers": partial(crowd, n_workers=5),
    "200,000 workers": partial(crowd, n_workers=200_000),
    "1 vote a task": partial(crowd, per_task=1),
    "2,000 votes a task": partial(crowd, n_workers=4000, per_task=2000),
    "heavy tails": heavy_tailed,
    "sorted rows": lambda n: crowd(n).sort_values("task", ignore_index=True),
    "64-bit hashed ids": partial(renamed, names=hashes),
    "UUID strings": partial(renamed, names=uuids),
    "categoricals": lambda n: renamed(n, uuids).astype("category"),
}


def labels_of(probas: pd.DataFrame) -> pd.Series:
    return pd.Series(probas.columns[probas.to_numpy().argmax(axis=1)], probas.index)


def rivals(name: str, votes: pd.DataFrame, ours: float, all_peers: bool) -> list[str]:
    """Return the times of NumPy and crowd-kit, and how many times faster we are."""
    _, baseline, peer, most = MODELS[name]
    small = len(votes) * votes["label"].nunique() <= 3 * most
    fits = name == "majority" or len(votes) * votes["label"].nunique() <= 2e9  # tasks × classes
    calls = [
        baseline and fits and (lambda: baseline(votes)),
        peer and (all_peers or small) and (lambda: peer().fit_predict(votes)),
    ]
    return [beside(call, ours) if call else "" for call in calls]


def beside(rival: Callable[[], object], ours: float) -> str:
    try:
        time = Time(rival)
    except ValueError:  # crowd-kit's MACE underflows on long tasks
        return "fails"
    return f"{seconds(time)}, {time / ours:.1f}×"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(title: str, *names: str) -> None:
    print(f"\n## {title}\n")
    row(*names)
    row(*["---"] * len(names))


INTERFACES = "pandas", "Polars", "Arrow", "CSV", "Parquet", "Command"


def each_interface(
    call: Callable[[Any], object], table: pd.DataFrame, command: list[str], folder: Path
) -> list[float | None]:
    """Time a call on a table in each form, and a command from Parquet to Parquet."""
    csv, parquet, polars = folder / "votes.csv", folder / "votes.parquet", pl.from_pandas(table)
    table.to_parquet(parquet)
    if flat := not any(kind.is_nested() for kind in polars.dtypes):
        polars.write_csv(csv)
    sources = table, polars, pa.table(table), csv if flat else None, parquet
    words = [sys.executable, "-Pm", "crowdfast", *command, parquet, "-o", folder / "out.parquet"]
    run = partial(subprocess.run, words, check=True, capture_output=True)
    return [*(None if each is None else Time(partial(call, each)) for each in sources), Time(run)]


def shown(times: Iterable[float | None]) -> list[str]:
    return ["" if time is None else seconds(time) for time in times]


def interfaces(sizes: Iterable[int], models: list[str], all_peers: bool, folder: Path) -> None:
    header("Interfaces", "Model", "Votes", *INTERFACES, "Matrix", "NumPy, from pandas", "crowd-kit")
    for size in sizes:
        votes, matrix = crowd(size), cf.Votes(crowd(size, 20, per_task=10)).to_matrix()
        for name in models:
            call = MODELS[name][0]().fit_predict
            times = each_interface(call, votes, ["aggregate", "-m", name], folder)
            figures = shown([*times, Time(partial(call, matrix))])
            row(name, f"{size:,}", *figures, *rivals(name, votes, times[0], all_peers))


def answers(sizes: Iterable[int], _: list[str], __: bool, folder: Path) -> None:
    header("Other kinds of answer, with default settings", "Kind", "Answers", *INTERFACES)
    makers = {
        "ordinal": kind_crowds.levels,
        "numeric": kind_crowds.raters,
        "multilabel": kind_crowds.tickers,
    }
    for size in sizes:
        n_workers = max(20, min(2000, size // 200))
        for kind, make in makers.items():
            votes = make(size // 5, n_workers).votes.sample(frac=1, random_state=0)
            command = ["aggregate", "--kind", kind]

            def table(source: Any, kind: Any = kind) -> pd.DataFrame:
                return cf.aggregate(source, kind=kind).task_table()

            row(
                kind,
                f"{size:,}",
                *shown(each_interface(table, votes.reset_index(drop=True), command, folder)),
            )
        games = Tournament(100, size, n_workers, max(20, size // 200)).play()[0]
        times = each_interface(lambda source: cf.rank(source).ranking(), games, ["rank"], folder)
        row("comparisons", f"{size:,}", *shown(times))


def tables(sizes: Iterable[int], *_: object) -> None:
    names = (
        "probas_ errors_ task_table top_labels worker_table next_votes audit review rates predict"
    )
    header("Tables of a fitted Consensus", "Votes", *names.split(), "agreement")
    for size in sizes:
        simulated = cf.simulate(size // 5, max(20, min(2000, size // 200)), 3)
        votes, times = cf.Votes(simulated.votes), []
        audited = cf.aggregate(votes).audit(100).index
        model = cf.aggregate(votes, simulated.truth[audited])
        for name in names.split():

            def first_use(model: Any = model, name: str = name, votes: Any = votes) -> None:
                forget(model)
                if callable(found := getattr(model, name)):
                    found(*[votes][: name == "predict"])

            times.append(Time(first_use))
        row(f"{size:,}", *shown([*times, Time(partial(cf.agreement, votes))]))


def shapes(sizes: Iterable[int], models: list[str], all_peers: bool, _: Path) -> None:
    names = "Model", "Shape", "Votes", "Time", "Bytes a vote", "NumPy", "crowd-kit"
    header("Shapes, from pandas", *names)
    for shape, make in SHAPES.items():
        for size in sizes:
            votes = make(size)
            for name in models:
                call = partial(MODELS[name][0]().fit_predict, votes)
                try:
                    memory, ours = peak_bytes(call) / len(votes), Time(call)
                except cf.InputError:  # its tables would not fit in memory
                    row(name, shape, f"{size:,}", "refused", "", "", "")
                    continue
                figures = seconds(ours), f"{memory:.0f}", *rivals(name, votes, ours, all_peers)
                row(name, shape, f"{size:,}", *figures)


def start_up(*_: object) -> None:
    example = Path(__file__).parents[1] / "examples" / "votes.csv"
    commands = {
        "import numpy": ["-c", "import numpy"],
        "import crowdfast": ["-c", "import crowdfast"],
        "crowdfast --help": ["-m", "crowdfast", "--help"],
        "import crowdkit.aggregation": ["-c", "import crowdkit.aggregation"],
        "crowdfast aggregate examples/votes.csv": ["-m", "crowdfast", "aggregate", example],
    }
    header("Start-up, in a new process", "Command", "Time")
    for name, words in commands.items():
        run = partial(
            subprocess.run, [sys.executable, "-P", *words], check=True, capture_output=True
        )
        row(f"`{name}`", seconds(best_time(run, 2)))


def main() -> None:
    parts = {part.__name__: part for part in (interfaces, answers, tables, shapes, start_up)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e3, 1e5, 1e7])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument(
        "--all-peers", action="store_true", help="even where crowd-kit takes minutes"
    )
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for part in chosen.parts:
            parts[part]([*map(int, chosen.sizes)], chosen.models, chosen.all_peers, Path(folder))


if __name__ == "__main__":
    main()
