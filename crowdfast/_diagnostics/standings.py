"""Judge workers: how accurate each is, how sure we can be of that, and whom to flag."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdfast._components.consensus.many_classes import ManyClassParameters
from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.shares import ShareParameters
from crowdfast._data.matching import as_index, locate
from crowdfast._diagnostics.audits.intervals import standard_errors, wilson
from crowdfast._diagnostics.wording import count_flagged
from crowdfast._diagnostics.worker_errors import copy_rates
from crowdfast._engine.result import FitResult
from crowdfast._utils.arrays import Flags, Floats, Offsets

#: The default model's parameters.
Calibrated = ConsensusParameters | ManyClassParameters

FLAGS = pd.Index(["adversary", "spammer", "copier"])
WEAK = "weak worker"
LEVEL = 0.9  # of workers' intervals, unless another is asked for
CROWD_VOTES = 10.0  # the crowd's accuracy says about as much of a worker as this many votes

_SURE = 2.33  # standard errors: one worker in a hundred who is right at a limit crosses it
_VERY_SURE = 3.1  # one in a thousand
_GOOD_SKILL = 0.6  # however good the crowd, nobody is held to more
_CHOOSY = 0.25  # less skill than this in a worker's tasks may be how they were dealt out
_COPYING = 0.25  # the least copy rate that is worth a flag
_MENDING = 50.0  # random gold tasks that halve the variance of the default model's misfit
_WEAK, _LEAST_GAP = 2.0, 0.05  # times the usual odds of an error, and less accuracy
_REGULAR = 50.0  # checked votes, from which a worker is well enough known
_TINY = 1e-300  # in place of a zero divisor


class Misfit(NamedTuple):
    """The standard deviation of a real worker's accuracy about its estimate, from many votes."""

    #: For each unit of √(mean p (1 − p)), where p is the probability that a vote is right.
    calibrated: float
    #: Under other models, for each unit of √(error rate), within limits.
    plain: float


#: Fitted to the public sets by `python -m bench.audits`.
MISFIT = Misfit(calibrated=0.16, plain=0.35)


@dataclass(frozen=True, eq=False)
class Concern:
    """The workers who have one fault."""

    kind: str
    workers: pd.Index
    #: Their share of all votes, and the sum of `Standings.harm`.
    share: float
    harm: float

    def __str__(self) -> str:
        return count_flagged(len(self.workers), self.kind)


class Standings:
    """What a model's record says of each worker."""

    def __init__(self, result: FitResult) -> None:
        self.record, self._statistics = result.record, result.statistics
        cells, counts = self.record.cells, self.record.counts
        self._parameters, self._featured = result.parameters, result.featured
        # Those whom the user named as parts of one source are expected to repeat one another.
        named = as_index([*dict(result.settings.get("sources") or {})])
        self._declared = locate(result.workers, named) >= 0
        #: NaN for a worker who follows nobody.
        self.copy_rates = copy_rates(result)
        #: Workers × classes: the tasks of each class that each worker answered, if classes are few.
        self.met = None if cells.collapsed else cells.by_worker(counts)
        self._said, self._right = counts @ np.ones(cells.width), cells.right(counts)
        self.n_votes = cells.by_worker(self._said)
        self._votes = np.maximum(self.n_votes, _TINY)
        self.accuracy = np.minimum(cells.by_worker(self._right) / self._votes, 1)
        self._doubt, self._checked = self.record.doubt, self.record.n_checked
        self._gold = self.record.n_gold
        # The variance of being right, among the votes that give one label, summed over votes.
        wrong = 1 - self._right / np.maximum(self._said, _TINY)
        self._variance = cells.by_worker(self._right * wrong)
        #: How many votes marked against the truth would say as much of each worker's skill.
        self.worth = self._discount(self._variance)[0]

    def _discount(self, variance: Floats) -> tuple[Floats, Floats]:
        """Return what each worker's votes are worth, and the share lost by not knowing the truth.

        Whether a vote is right varies as a coin does. What is lost is the part of that variance
        that remains once all votes are in (Louis, 1982). A vote that decides its own task leaves
        all of it.
        """
        usual = self._doubt.sum() / (variance.sum() + 1)
        lost = np.clip((self._doubt + usual / 4) / (variance + 1 / 4), 0, 1)
        # Peers' accuracies are estimates too, and two workers cannot tell which of them errs. This
        # is twice the cost in a panel of equals, since a strong worker among weak ones pays more.
        inflation = 1 + lost / max(len(lost) - 2, 1e-9)
        return np.clip(self.n_votes * (1 - lost) / inflation, self._gold, self._checked), lost

    def interval(self, level: float, misfit: Misfit = MISFIT) -> tuple[Floats, Floats]:
        """Return the ends of an interval for each worker's accuracy.

        It allows for few votes and, since no model of a real crowd is right, for its `misfit`.
        """
        parameters, accuracy = self._parameters, self.accuracy
        off = misfit.calibrated * np.sqrt(self._doubt / self._votes)
        if isinstance(parameters, Calibrated):
            off = off / np.sqrt(1 + parameters.gold.n_fair / _MENDING)
        elif not (isinstance(parameters, ShareParameters) or self._featured):
            # Such a model's own doubt says little. Vote shares are judged by the default model.
            unknown = np.maximum(1 - self._gold / self._votes, 0)
            off = misfit.plain * np.sqrt(np.clip(1 - accuracy, 0.02, 0.25)) * unknown.round(9)
        (low, high), reach = self._by_chance(z := standard_errors(level)), z * off
        low, high = np.hypot(accuracy - low, reach), np.hypot(high - accuracy, reach)
        return np.maximum(accuracy - low, 0), np.minimum(accuracy + high, 1)

    def _by_chance(self, z: float) -> tuple[Floats, Floats]:
        """Return the interval that would hold if the model were right."""
        # How often a worker gives each label tells too, as far as others show the prevalence.
        between = self.n_votes * self.accuracy * (1 - self.accuracy) - self._variance
        worth, lost = self._discount(self._variance + between * max(0, 1 - 2 / len(between)))
        # A model fills what is lost partly from the crowd. That steadies the estimate, but is off
        # by as much as workers differ.
        borrowed = lost * CROWD_VOTES / (worth + CROWD_VOTES)
        n = 1 / ((1 - borrowed + 1e-9) ** 2 / (worth + 1e-9) + borrowed**2 / CROWD_VOTES)
        return wilson(self.accuracy, np.minimum(n, self._checked), z)

    @cached_property
    def skill(self) -> tuple[Floats, Floats]:
        """Each worker's lead over chance, and its standard error for a worker who guesses.

        Skill is 0 for any answers that ignore the task, and 1 for perfect ones. With two classes
        it is sensitivity + specificity − 1, so a rare class does not distort it.
        """
        cells, totals = self.record.cells, self.record.totals
        prevalence = (totals + 1) / (totals + 1).sum()
        said = self._said / self._votes[cells.worker]
        if self.met is None:
            own, room = prevalence[cells.label], max(1 - prevalence @ prevalence, _TINY)
        else:
            classes = (self.met + prevalence) / (self._votes + 1)[:, None]
            room = np.maximum(1 - np.einsum("jk,jk->j", classes, classes), _TINY)
            own = self.met[cells.worker, cells.label] / self._votes[cells.worker]
        skill = (self.accuracy - cells.by_worker(said * own)) / room
        # A rule that fires only on its own class shows skill in its choice of tasks.
        overall = self.accuracy - cells.by_worker(said * prevalence[cells.label])
        overall /= max(1 - prevalence @ prevalence, _TINY)
        skill = np.where(overall > _CHOOSY, np.maximum(skill, overall), skill)

        chance = cells.by_worker(said * own)  # the variance is that of Cohen's kappa, at 0
        variance = chance + chance**2 - cells.by_worker(said * own * (said + own))
        variance = np.maximum(variance, 0) + 1 / (self.worth + 1)
        return np.clip(skill, -1, 1), np.sqrt(variance / (self.worth + 1e-9)) / room

    @cached_property
    def flags(self) -> Offsets:
        """Each worker's place in FLAGS, or -1."""
        if self._parameters.raters is not None:  # a harsh rater is seldom on the level
            from crowdfast._diagnostics.rater_table import rater_flags  # SciPy is slow to import

            return rater_flags(self._parameters.raters)
        skill, error = self.skill
        upper_quartile = np.quantile(skill, 0.75, weights=self.worth + 1e-9, method="inverted_cdf")
        good = min(upper_quartile, _GOOD_SKILL)
        adversary = skill + _VERY_SURE * error < 0
        spammer = (skill < good / 4) & (skill + _SURE * error < good / 2)
        copier = (self.copy_rates >= _COPYING) & ~self._declared
        if copier.any():
            copier &= self._too_alike()
        faults = [adversary & ~self._rivals, spammer & ~self._rivals, copier]
        return np.select(faults, range(len(FLAGS)), -1)

    @cached_property
    def _rivals(self) -> Flags:
        """Who is in one of two groups that disagree, where nothing shows which is right."""
        rivals, parameters = np.zeros(len(self.accuracy), bool), self._parameters
        if isinstance(parameters, Calibrated) and not parameters.gold.n_fair:
            rivals[[worker for side in parameters.rivals for worker in side]] = True
        return rivals

    @cached_property
    def usual(self) -> float:
        """The accuracy of a sound worker. The busiest have no more say than other regulars."""
        say = np.minimum(self.worth, _REGULAR) * (self.flags < 0) + 1e-9
        return float(np.quantile(self.accuracy, 0.6, weights=say, method="inverted_cdf"))

    @cached_property
    def weak(self) -> Flags:
        """Who has no flag, but surely errs more than is usual, and by a good deal."""
        if self._parameters.raters is not None:
            return np.zeros(len(self.accuracy), bool)
        own, usual = self.accuracy, self.usual
        much = ((1 - own) * usual > _WEAK * (1 - usual) * own) & (own < usual - _LEAST_GAP)
        clearly = (self.interval(LEVEL)[1] < usual) & (self.flags < 0) & ~self._rivals
        # Gold outweighs the estimate: a worker who does as well on it as the others is not weak.
        right = np.nan_to_num(self.record.n_gold_right)
        others = right[~much].sum() / max(self._gold[~much].sum(), 1)
        return much & clearly & ~((self._gold >= CROWD_VOTES) & (right >= others * self._gold))

    @cached_property
    def harm(self) -> Floats:
        """Each worker's wrong votes beyond a sound worker's; for a copier, the copied ones too."""
        copied = np.where(self.flags == FLAGS.get_loc("copier"), self.copy_rates, 0)
        excused = np.minimum(1 - self.accuracy, 1 - self.usual) * (1 - copied)
        return self.n_votes * (1 - self.accuracy - excused)

    @cached_property
    def concerns(self) -> list[Concern]:
        """The workers with each flag, and the weak ones: the most harmful first, at both levels."""
        kinds = {flag: self.flags == at for at, flag in enumerate(FLAGS)} | {WEAK: self.weak}
        found = []
        for kind, chosen in kinds.items():
            if len(at := np.flatnonzero(chosen)):
                at = at[np.lexsort((-self.n_votes[at].round(), -self.harm[at].round()))]
                share = self.n_votes[at].sum() / self.n_votes.sum()
                found.append(Concern(kind, self.record.workers[at], share, self.harm[at].sum()))
        return sorted(found, key=lambda concern: -concern.harm)

    def _too_alike(self) -> Flags:
        """Find followers who surely differ from their leader less than their accuracies explain."""
        cells = self._statistics.cells
        heard = self._statistics.counts.sum(axis=1) * (cells.heard >= 0)
        shared = cells.by_worker(heard)
        differed = cells.by_worker(heard * (cells.heard != cells.label))
        at_most = wilson(differed / np.maximum(shared, _TINY), shared, _SURE)[1]
        own, theirs = self.accuracy, self.accuracy[self._statistics.leaders]
        alone = 1 - own * theirs - (1 - own) * (1 - theirs) / max(1, cells.n_classes - 1)
        return at_most < (1 - _COPYING) * alone


def standings(result: FitResult) -> Standings:
    """Return the standings after a model's last fit."""
    return result.once(Standings)
