"""Time every model and table through every interface, and on many shapes: python -m bench.sweep

Iterative models make ten plain iterations, and so do their rivals. Consensus and Cooperative have
no counterpart, and run with their defaults. Each time is a whole call, from the input to labels.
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
from bench.numpy_em import NumpyDawidSkene, NumpyOneCoin, numpy_majority
from bench.numpy_mace_glad import NumpyGLAD, NumpyMACE
from bench.timing import best_time, forget, peak_bytes, seconds

N_ITER = 10
PLAIN = {"n_iter": N_ITER, "tol": -np.inf, "accelerate": False}
Time = partial(best_time, budget=0.25)


def iterated(baseline: Any) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return lambda votes: baseline(votes).fit(N_ITER).probas


#: Our model, the NumPy version, and crowd-kit's with the most votes that it is given by default.
MODELS: dict[str, tuple[Any, Any, Any, float]] = {
    "majority": (cf.MajorityVote, numpy_majority, crowdkit.MajorityVote, 1e7),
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
    "consensus": (cf.Consensus, None, None, 0),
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
    calls = [
        baseline and (lambda: labels_of(baseline(votes))),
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


def interfaces(sizes: Iterable[int], models: list[str], all_peers: bool, folder: Path) -> None:
    names = "pandas", "Polars", "Arrow", "CSV", "Parquet", "Matrix", "Command"
    header("Interfaces", "Model", "Votes", *names, "NumPy, from pandas", "crowd-kit")
    for size in sizes:
        votes, csv, parquet = crowd(size), folder / "votes.csv", folder / "votes.parquet"
        polars = pl.from_pandas(votes)
        polars.write_csv(csv)
        votes.to_parquet(parquet)
        matrix = cf.Votes(crowd(size, 20, per_task=10)).to_matrix()
        for name in models:
            model, sources = MODELS[name][0], (votes, polars, pa.table(votes), csv, parquet, matrix)
            times = [Time(partial(model().fit_predict, source)) for source in sources]
            command = [sys.executable, "-Pm", "crowdfast", "aggregate", parquet, "-m", name]
            run = partial(subprocess.run, check=True, capture_output=True)
            times.append(Time(partial(run, [*command, "-o", folder / "labels.parquet"])))
            row(name, f"{size:,}", *map(seconds, times), *rivals(name, votes, times[0], all_peers))


def tables(sizes: Iterable[int], *_: object) -> None:
    names = "probas_", "errors_", "task_table", "worker_table", "next_votes", "predict"
    header("Tables of a fitted DawidSkene", "Votes", *names, "krippendorff_alpha")
    for size in sizes:
        votes = cf.Votes(crowd(size))
        times = []
        for name in names:
            model = cf.DawidSkene().fit(votes)

            def first_use(model: Any = model, name: str = name, votes: Any = votes) -> None:
                forget(model)
                if callable(found := getattr(model, name)):
                    found(*[votes][: name == "predict"])

            times.append(Time(first_use))
        row(f"{size:,}", *map(seconds, [*times, Time(partial(cf.krippendorff_alpha, votes))]))


def shapes(sizes: Iterable[int], models: list[str], all_peers: bool, _: Path) -> None:
    names = "Model", "Shape", "Votes", "Time", "Bytes a vote", "NumPy", "crowd-kit"
    header("Shapes, from pandas", *names)
    for shape, make in SHAPES.items():
        for size in sizes:
            votes = make(size)
            for name in models:
                call = partial(MODELS[name][0]().fit_predict, votes)
                memory, ours = peak_bytes(call) / len(votes), Time(call)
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
    parts = {part.__name__: part for part in (interfaces, tables, shapes, start_up)}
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
