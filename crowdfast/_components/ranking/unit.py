"""The scores' unit, which is the typical judge's skill.

The likelihood is the same if skills are halved and scores doubled, or both change sign. Only the
priors choose among those.
"""

import numpy as np

from crowdfast._components.ranking.estimate import Trait
from crowdfast._components.ranking.student_prior import PSEUDO_COUNT, WIDE, StudentPrior
from crowdfast._utils.arrays import Offsets

# The prior odds against a judge's being reversed. They are lower with under five items, where
# an opposite order is easily an honest taste.
_UPRIGHT_ODDS, _UPRIGHT_ODDS_AN_ITEM = 9, 3


def best_unit(
    score_prior: StudentPrior, score: Trait, skill_prior: StudentPrior, skill: Trait
) -> tuple[Trait, Trait]:
    """Rescale scores and skills as the priors prefer, which EM would take many passes to do."""
    precision = skill_prior.precision(skill)
    # The bound's slope in the unit u is pull - stiffness * u + floor / u³.
    pull = float((precision * skill.mean).sum())
    scores, skills = (
        score.spread / score_prior.usual_spread,
        skill.spread / skill_prior.usual_spread,
    )
    stiffness = float(precision.sum() + PSEUDO_COUNT / skills + scores / WIDE)
    floor = float(PSEUDO_COUNT / scores + skills / WIDE)
    unit = (floor / stiffness) ** 0.25  # below the root, from where Newton's steps only rise
    for _ in range(12):
        unit += (abs(pull) - stiffness * unit + floor / unit**3) / (stiffness + 3 * floor / unit**4)
    unit = unit if pull >= 0 else -unit
    return _scaled(score, unit), _scaled(skill, 1 / unit)


def _scaled(trait: Trait, by: float) -> Trait:
    return Trait(trait.mean * by, trait.variance * by**2, trait.centre, trait.spread * by**2)


def unit_variance(prior: StudentPrior, skill: Trait, counts: Offsets) -> float:
    """Return how much the unit would vary between crowds, beyond the comparisons' own noise."""
    precision = prior.precision(skill)
    measured = np.maximum(1 - precision * skill.variance, 1e-9)
    pulls = precision * (skill.mean - skill.centre)
    # A judge far out in the tail pulls less as the centre moves away.
    softening = 2 * measured * pulls**2 / (precision * (prior.degrees + 1))
    stiffness = (precision * measured * np.maximum(1 - softening, 0.25)).sum()
    sandwich = (pulls**2).sum() / max(stiffness, 1e-9) ** 2 * len(pulls) / (len(pulls) - 1)
    between = max(sandwich - 1 / (measured / skill.variance).sum(), 0)
    # Unmeasured skill blurs the verdicts, and the fit stretches the scores by about half its
    # variance to make up. That rests on the prior's shape, so counts as an error.
    stretch = np.average(skill.variance, weights=counts) / 2
    return float(min(between + stretch**2, 1))


def upside_down(skill: Trait, n_items: int) -> float:
    """Return the probability that the judges who seem reversed are the ones who are right."""
    from scipy.special import betaln, erf, expit

    # A judge counts only as far as the sign of their skill is known.
    signs = erf(skill.mean / np.sqrt(2 * skill.variance)) ** 3
    n_with, n_against = signs[signs > 0].sum(), -signs[signs < 0].sum()
    odds = min(_UPRIGHT_ODDS, _UPRIGHT_ODDS_AN_ITEM * (n_items - 2))
    doubt = expit(betaln(1 + n_with, odds + n_against) - betaln(1 + n_against, odds + n_with))
    return float(min(doubt, 0.5) * min(n_against, 1))
