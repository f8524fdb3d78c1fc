"""Public data sets, which are not part of the project. CROWDFAST_DATA says where they are."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(os.environ.get("CROWDFAST_DATA", Path(__file__).parents[2] / "shared" / "data"))

CROWD = [
    f"crowd/{name}"
    for name in ("bird", "cf", "dog", "ms", "product", "rte", "sp", "trec", "web", "zc_all")
]
DEPENDENT = [
    f"dependent/{name}"
    for name in ("llmjudge", "llmjudge_binary", "magic", "tennis", "wrench_yelp", "wrench_youtube")
]


def single_choice() -> list[str]:
    """Return the names of the 60 sets of single-choice votes that have truths."""
    varied = sorted(FOLDER.glob("varied/*/*/truth.csv"))
    return CROWD + DEPENDENT + [path.parent.relative_to(FOLDER).as_posix() for path in varied]


def origin(name: str) -> str:
    """Return whose repository a set is from. Sets from one are related."""
    if name in CROWD:
        return "yuan-li"
    return re.findall(r"github\.com/([\w-]+)", (FOLDER / name / "SOURCE.md").read_text())[0]


def is_rules(name: str) -> bool:
    """Return whether a set's workers are labelling rules."""
    return any(part in name for part in ("rules/", "wrench", "tennis"))


def votes(name: str) -> pd.DataFrame:
    """Return a set's votes, such as those of "crowd/dog"."""
    return pd.read_csv(FOLDER / name / "labels.csv")


def truth(name: str) -> pd.Series:
    """Return a set's true labels, by task."""
    return pd.read_csv(FOLDER / name / "truth.csv", index_col="task")["label"]


def features(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a set's task ids, features, and the split that each row is in."""
    with np.load(FOLDER / name / "features.npz") as arrays:
        return arrays["task"], arrays["X"], arrays["split"]
