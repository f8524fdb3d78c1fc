"""Flags and summary lines that models of numbers, levels and sets share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._diagnostics.wording import count_flagged, short
from crowdfast._engine.answer_result import AnswerResult
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import counted

FLAGS = pd.Index(["adversary", "spammer"])
_SURE, _VERY_SURE = 2.33, 3.1  # standard errors: one worker in a hundred, and in a thousand
_NAMED = 5


def flags_of(skill: Floats, error: Floats, good: float) -> Offsets:
    """Return each worker's place in FLAGS or -1, given a skill that is 0 for random answers."""
    adversary = skill + _VERY_SURE * error < 0
    spammer = (skill < good / 4) & (skill + _SURE * error < good / 2)
    return np.select([adversary, spammer], range(len(FLAGS)), -1)


def sizes_line(result: AnswerResult[Any, Any], n_answers: int, noun: str, *more: str) -> str:
    """Return a summary's first line."""
    sizes = {noun: n_answers, "task": result.n_tasks, "worker": len(result.workers)}
    listed = ", ".join([*(counted(n, name) for name, n in sizes.items()), *more])
    return f"{result.name}: {listed}{'' if result.convergence.converged else '; not converged'}"


def flagged_lines(table: pd.DataFrame) -> Iterator[str]:
    """Name the busiest workers with each flag in a table of workers."""
    for flag in FLAGS:
        if len(flagged := table["n_votes"][table["flag"] == flag]):
            names = ", ".join(map(short, flagged.nlargest(_NAMED).index))
            rest = f" and {len(flagged) - _NAMED:,} more" if len(flagged) > _NAMED else ""
            yield f"{count_flagged(len(flagged), flag)}: {names}{rest}"
