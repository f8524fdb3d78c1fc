"""The calibrator: a logistic regression on the two fits, whose prior comes from public sets.

For a task with n votes, the model's tempered posterior p, and weighted votes v,

    logit[k] = (a log(p[k] + floor) + b log(v[k] + pseudo-votes) + c log share[k]) / temperature

The temperature grows with the share of tasks on which the two fits differ. As far as the votes show
that workers err independently, the model's own posterior takes the place of all this.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdfast._components.consensus.assignment import Evidence
from crowdfast._components.consensus.dependence import Checks
from crowdfast._engine import passes
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _blend
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats


class Learned(NamedTuple):
    """The constants that `python -m bench.accuracy` fits to the public sets."""

    model: float
    votes: float
    rarity: float
    doubt: float


LEARNED = Learned(model=0.21, votes=1.46, rarity=-0.12, doubt=44.0)

_SOURCES = 5, 100  # the range that the public sets cover well
_FLOOR = 0.01  # the model is never trusted to be surer than this
_PSEUDO_VOTES = 2.0
_OPTIMISM = 5.0  # a worker's votes confirm themselves by this over their number and the classes
_UNPROVEN = 0.7  # the weight of a model that stands alone, until independence is shown
_RARE = 2.0  # a class that has under 1 / this of an even share of votes gets less of those two
_PUBLIC_CLASSES = 16  # past this many, further classes share the probability of those without votes
_AT_CHANCE = 0.25  # the votes' weight where they agree only by chance: enough to order the labels
_TELLING_GOLD = 30  # fair gold tasks that say more than the votes' agreement does
OVERRULE = 4.0  # how many times as likely a class must be to overrule a unanimous vote


class Setting(NamedTuple):
    """What the blend depends on, beside the checks."""

    #: Each class's share of the votes.
    shares: Floats
    n_sources: int
    n_votes: float
    #: Whether the workers are a panel of rules, and whether they cannot be told apart.
    panel: bool
    anonymous: bool
    #: The share of tasks on which another story about the sources would differ.
    rivalry: float
    #: The fair gold tasks that will correct it.
    n_gold: int


@dataclass(frozen=True, eq=False)
class Terms:
    """What gold adds to the logits."""

    #: Changes to a and b.
    shifts: Floats
    #: By class.
    offsets: Floats
    #: Labels × classes, times each label's share of the votes; empty where classes are many.
    relabel: Floats
    #: By worker, added to the class voted, over √n.
    bonuses: Floats


@dataclass(frozen=True, eq=False)
class Blend:
    """The calibrator before gold."""

    #: n votes count in the model as n / (1 + (n − 1) × correlation).
    correlation: float
    #: The temperature is 1 + doubt × (1 − 1 / n).
    doubt: float
    model_weight: float
    vote_weight: float
    #: The part of the model's weight that no doubt lessens.
    sure_weight: float
    #: By class.
    floor: Floats
    pseudo_votes: Floats
    offsets: Floats
    #: The log of how many classes each of those that the weights were learned with stands for.
    crowding: float
    overrule: float

    @classmethod
    def of(cls, checks: Checks, setting: Setting) -> Blend:
        """Return the blend for a crowd."""
        shares, panel, anonymous = setting.shares, setting.panel, setting.anonymous
        rivalry, n_gold = setting.rivalry, setting.n_gold
        n_classes, learned = len(shares), LEARNED
        tested = not (panel or rivalry or anonymous or checks.at_chance)
        sure, credit = (checks.independence, checks.credit) if tested else (0.0, 0.0)
        model, votes, rarity = ((1 - credit) * each for each in learned[:3])
        if lost := checks.at_chance and n_gold < _TELLING_GOLD:
            model, votes, rarity = 0.0, _AT_CHANCE, 0.0
        elif anonymous:  # the model could only favour common classes over a task's own plurality
            model, votes, rarity = 0.0, model + votes, 0.0
        even = np.full(n_classes, 1 / n_classes)
        base = even if panel or not model + credit else np.minimum(even, _RARE * shares)
        # In a large crowd the fits differ over who is skilled, and in a small one over the truth.
        few = math.sqrt(np.clip(setting.n_sources, *_SOURCES))
        doubt = learned.doubt * max(checks.disputed, rivalry / 3) / few
        optimism = _OPTIMISM * setting.n_sources / (n_classes * max(1, setting.n_votes))
        return cls(
            checks.correlation,
            doubt,
            model,
            votes,
            credit * (_UNPROVEN + (1 - _UNPROVEN) * sure) / (1 + checks.disputed + optimism),
            _FLOOR * (1 - sure) ** 2 * base + 1e-12,
            _PSEUDO_VOTES * base,
            rarity * np.log(np.maximum(shares, even / _RARE)) / (1 + doubt),
            0.0 if lost else math.log(max(1, n_classes / _PUBLIC_CLASSES)),
            1 + (OVERRULE - 1) / (1 + n_gold / _TELLING_GOLD) ** 2,
        )

    def on(
        self, label: Codes, weight: Floats, bonus: Floats, terms: Terms | None, unvoted: Floats
    ) -> Calibration:
        """Lay this out for a pass, given each cell's label, weight and bonus."""
        shifts, offsets = (terms.shifts, terms.offsets) if terms else (np.zeros(2), 0)
        return Calibration(
            len(self.floor),
            label,
            weight,
            bonus,
            passes.padded(terms.relabel) if terms and terms.relabel.size else None,
            passes.padded(self.floor[None], 1)[0],
            passes.padded(self.pseudo_votes[None], 1)[0],
            passes.padded_prior(self.offsets + offsets),
            passes.padded_prior(np.log(unvoted)),
            self.correlation,
            self.doubt,
            self.model_weight,
            self.vote_weight,
            self.sure_weight + shifts[0],
            shifts[1],
            self.crowding,
            self.overrule,
        )


class Calibration(NamedTuple):
    """What the kernel reads: a `Blend` and its `Terms`, by cell and padded."""

    n_classes: int
    label: Codes
    weight: Floats
    bonus: Floats
    relabel: Floats | None
    floor: Floats
    pseudo_votes: Floats
    offset: Floats
    #: The logits of a task that has no votes.
    unvoted: Floats
    correlation: float
    doubt: float
    model_weight: float
    vote_weight: float
    model_shift: float
    vote_shift: float
    crowding: float
    overrule: float

    def posterior(self, rows: Rows, evidence: Evidence, out: Floats | None = None) -> Floats:
        """Return the calibrated probabilities of some rows of sources' votes."""
        out = np.empty((len(rows), self.n_classes)) if out is None else out
        best(_blend).posterior(rows, evidence, self, out)
        return out

    def inputs(self, rows: Rows, evidence: Evidence) -> Floats:
        """Return rows × classes × 2: the logs that a and b multiply."""
        both = np.empty((2, len(rows), len(self.floor)))
        best(_blend).inputs(rows, evidence, self, both[0], both[1])
        return np.moveaxis(both[:, :, : self.n_classes], 0, -1)
