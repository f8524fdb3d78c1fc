"""A table of the judges of comparisons, with flags for those who need a look."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Judges

_NOISY_SKILL = 0.5  # such a judge's comparison is worth a quarter of a typical one
_MARKED_SIDE = np.log(60 / 40)
_MANY_TIES = np.log(3)  # in odds, over the typical judge's


def judge_table(judges: Judges, level: float) -> pd.DataFrame:
    """Return a row for each judge, from the most skilled. A flag needs a whole interval past it."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    skill, side = judges.skill.mean, judges.side.mean
    skill_margin, side_margin = z * np.sqrt([judges.skill.variance, judges.side.variance])
    found = {
        "reversed": skill + skill_margin < 0,
        "noisy": (skill + skill_margin >= 0) & (skill + skill_margin < _NOISY_SKILL),
        "prefers left": side - side_margin > _MARKED_SIDE,
        "prefers right": side + side_margin < -_MARKED_SIDE,
    }
    if tie := judges.tie:
        found["many ties"] = tie.mean - z * np.sqrt(tie.variance) > tie.centre + _MANY_TIES
    texts = [
        ", ".join(flag for bit, flag in enumerate(found) if mix >> bit & 1)
        for mix in range(2 ** len(found))
    ]
    mixes = sum(flagged.astype(int) << bit for bit, flagged in enumerate(found.values()))
    counts = judges.record.sum(1)
    columns = {
        "comparisons": counts,
        "skill": skill,
        "skill_low": skill - skill_margin,
        "skill_high": skill + skill_margin,
        "side": side,
        "side_low": side - side_margin,
        "side_high": side + side_margin,
        "left_share": judges.record[:, 2] / counts,
        "tie_share": judges.record[:, 1] / counts,
        "flags": pd.Index(texts).take(np.asarray(mixes)).array,
    }
    table = pd.DataFrame(columns, judges.ids.rename("worker"))
    return table.sort_values("skill", ascending=False, kind="stable")
