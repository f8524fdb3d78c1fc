"""What a model of numbers or levels says of its raters."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crowdfast._components.ratings.raters import Raters, of_good_worker
from crowdfast._components.ratings.scorer import Scorer
from crowdfast._components.ratings.task_scores import RatingsResult, covered
from crowdfast._diagnostics.answer_flags import FLAGS, flagged_lines, flags_of, sizes_line
from crowdfast._diagnostics.audits.intervals import standard_errors
from crowdfast._engine.posterior import optional
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import counted

HABITS = pd.Index(["harsh", "lenient", "middle", "extremes"])
#: A habit is a bias of this many standard deviations of scores, or a scale this far from 1, that is
#: also this many standard errors from none.
_BIAS, _SCALE, _SURE = 0.3, 0.25, 2.33


def rater_table(raters: Raters, workers: pd.Index, level: float) -> pd.DataFrame:
    """Return the table that `Ratings.worker_table` describes."""
    spread, n = np.sqrt(raters.score_variance), np.maximum(raters.n_votes, 1)
    bias = raters.bias + (raters.slope - 1) * raters.score_mean
    # The tasks' scores are estimates too, which adds about as much again.
    information = n / (raters.noise + raters.usual_noise / 2)
    error = 1 / np.sqrt(information + 1 / raters.bias_variance)
    reach, flags = standard_errors(level) * error, rater_flags(raters)
    biased = np.abs(bias) > np.maximum(_BIAS * spread, _SURE * error)
    slope_error = 1 / np.sqrt(information * raters.seen_variance + 1e-300)
    scaled = np.abs(raters.slope - 1) > np.maximum(_SCALE, _SURE * slope_error)
    tests = biased & (bias < 0), biased, scaled & (raters.slope < 1), scaled
    weight = raters.slope**2 / raters.noise
    measures = {
        "bias": bias,
        "bias_low": bias - reach,
        "bias_high": bias + reach,
        "scale": raters.slope,
        "noise": np.sqrt(raters.noise_variance),
        "correlation": _correlation(raters, raters.slope),
        "weight": weight / np.average(weight, weights=n),
    }
    table = pd.DataFrame(measures, workers) * (1 if raters.measured else np.nan)
    table.insert(0, "n_votes", raters.n_votes.round().astype(np.int64))
    habits = np.select([(flags >= 0) | (not raters.measured), *tests], range(-1, len(HABITS)), -1)
    return table.assign(habit=optional(HABITS, habits), flag=optional(FLAGS, flags))


def rater_flags(raters: Raters) -> Offsets:
    """Flag those whose ratings do not follow the scores. Harshness is no fault."""
    if not raters.measured:
        return np.full(len(raters.bias), -1)
    skill = _correlation(raters, raters.own_slopes())
    # A rater who was given only tasks that are alike had little chance to show any skill.
    chances = raters.n_votes * np.minimum(raters.seen_variance / raters.score_variance, 1)
    return flags_of(skill, 1 / np.sqrt(chances + 1e-9), of_good_worker(skill, raters.n_votes))


def _correlation(raters: Raters, slope: Floats) -> Floats:
    signal = slope * np.sqrt(raters.score_variance)
    return np.asarray(signal / np.sqrt(signal**2 + raters.noise_variance))


def summarise_ratings(result: RatingsResult) -> str:
    """Return what a model was fitted to, what its scores mean, and which raters stand out."""
    scorer, raters = result.model, result.model.raters
    lines = [sizes_line(result, round(raters.n_votes.sum()), "rating")]
    if result.parts and (local := result.parts.in_memory):
        scores, ends = local.scores(), local.intervals(0.9).to_numpy()
        lines.append(
            f"scores: mean {scores.mean():.3g}, from {scores.min():.3g} to {scores.max():.3g}"
        )
        if len(widths := (widths := ends[:, 1] - ends[:, 0])[widths > 0]):
            lines.append(f"90% intervals: about ±{np.median(widths) / 2:.2g}, {_target(scorer)}")
    if result.gold is not None and not scorer.n_gold:
        lines.append("gold: unlike the other tasks, so it only shifts the scores")
    return "\n  ".join([*lines, *rater_lines(raters, result.workers)])


def _target(scorer: Scorer) -> str:
    if covered(scorer) == "truth":
        return f"for the truth, as measured on {counted(scorer.n_gold, 'gold task')}"
    return "for the crowd's long-run mean; only random gold can show how far off that is"


def rater_lines(raters: Raters, workers: pd.Index) -> Iterator[str]:
    """Yield a summary's lines on the raters."""
    if not raters.measured:
        yield "workers: no two share a task, so nothing is known of them"
        return
    table = rater_table(raters, workers, 0.9)
    habits = table["habit"].value_counts(sort=False)
    wording = {"middle": "keeping to the middle", "extremes": "going to extremes"}
    found = [f"{n:,} {wording.get(str(name), name)}" for name, n in habits.items() if n]
    yield f"workers: {', '.join([*found, f'{table.flag.count():,} flagged'])}"
    yield from flagged_lines(table)
