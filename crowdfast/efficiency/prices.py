"""The ways to label an item that a plan compares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdfast._components.supervisors.panel import MAX_VOTES, Panel
from crowdfast._components.supervisors.sources import Perfect, Supervisor
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count, check_number
from crowdfast.efficiency.plans import Setting


class Option(NamedTuple):
    """A way to label an item, and the price of the labels."""

    supervisor: Supervisor
    price: float


@dataclass(frozen=True)
class Prices:
    """The price of each kind of label that is on offer, and of an item itself."""

    expert: float | None
    soft: float | None
    vote: float | None
    item: float
    max_votes: int

    def __post_init__(self) -> None:
        check_number("item_price", self.item, 0)
        check_number("max_votes", check_count("max_votes", self.max_votes), 1, MAX_VOTES)
        labels = {"expert_price": self.expert, "soft_price": self.soft, "vote_price": self.vote}
        if all(price is None for price in labels.values()):
            raise InputError("give at least one of expert_price, soft_price and vote_price")
        for name, price in labels.items():
            if price is not None and check_number(name, price, 0) + self.item == 0:
                raise InputError(f"{name} and item_price are both 0, so there is nothing to save")

    def options(self, setting: Setting) -> dict[str, Option]:
        options, crowd = {}, setting.crowd
        if self.expert is not None:
            options["expert"] = Option(Perfect(), self.expert)
        if self.soft is not None:
            if setting.soft is None:
                raise InputError("soft_price needs a pilot with soft labels, or their distribution")
            options["soft"] = Option(setting.soft, self.soft)
        if self.vote is not None:
            if crowd is None:
                raise InputError("vote_price needs a pilot with votes, or the crowd's rates")
            if crowd.n_votes is None:
                options["panel"] = Option(crowd, np.size(crowd.sensitivity) * self.vote)
                return options
            for n in range(1, self.max_votes + 1):
                votes = Panel(crowd.sensitivity, crowd.specificity, n_votes=n)
                options[f"{n} votes" if n > 1 else "1 vote"] = Option(votes, n * self.vote)
        return options
