"""Draw tasks at random, and recognise such a draw among gold of any origin.

Each task holds a lottery ticket that depends only on its id and a seed, and an audit takes the
lowest tickets that have no gold yet. So an audit is the same in any row order, a second one extends
the first, and its answers need no marker: they can be told from their ids, however they are mixed
with other gold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._engine.fingerprints import hash_ids
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags, Floats, Hashes, Integers, Offsets
from crowdfast._utils.errors import InputError, counted
from crowdfast._utils.validation import check_count

ANSWER = "gold"  # the sheets' empty column
LEAST_AUDIT = 10  # tasks; of fewer, nothing shows whether they were chosen at random
N_SEEDS = 1024  # seeds are taken modulo this, so that all can be tried

_SEARCH = 2_000_000  # tickets that are worked out in search of an audit
_CROWDED = 22.0  # the log-likelihood ratio at which a run of gold is no accident, at any seed
_FALSE_ALARMS = 0.002  # how often a random sample may be taken for a chosen one
_REFIT = 0.05  # how much less sure a task may seem, only because its gold was hidden from the fit
_BEYOND_DOUBT = 1e-6  # for a whole audit, which only later votes on other tasks can make unfair
_COMPARED = 50_000  # tasks that stand for all when gold is compared with them


@dataclass(frozen=True, eq=False)
class Sample:
    """The tasks with gold that can speak for the others."""

    places: Offsets
    #: Why the other gold cannot, if there is some: a clause that follows "they".
    objection: str | None = None
    #: Whether they are known to come from `draw`, and do not merely look random.
    drawn: bool = False

    def __len__(self) -> int:
        return len(self.places)


def draw(tasks: pd.Index, open_: Flags, n: int, seed: int) -> Offsets:
    """Return the places of up to `n` random tasks among the open ones, in the order drawn."""
    n, seed = check_count("n", n), check_count("seed", seed, 0) % N_SEEDS
    places = np.flatnonzero(open_)
    return places[smallest(_tickets(_hashes(tasks)[places], seed), n)]


def smallest(values: Floats, n: int) -> Offsets:
    """Return the places of the `n` smallest values, in order. Ties keep theirs."""
    if n >= len(values):
        return np.argsort(values, kind="stable")
    places = np.flatnonzero(values <= np.partition(values, n)[n])
    return places[np.argsort(values[places], kind="stable")[:n]]


def sheet(tasks: pd.Index, places: Offsets, *columns: pd.DataFrame | None) -> pd.DataFrame:
    """Return some tasks with an empty column for answers, after `columns`, a row for each place."""
    index = tasks[places]
    parts = [part.set_axis(index) for part in columns if part is not None]
    table = pd.concat([*parts, pd.DataFrame({ANSWER: None}, index, dtype=object)], axis=1)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f"the sheet has a column {twice[0]!r} of its own, so do not keep that one")
    return table


def find_sample(
    tasks: pd.Index,
    voted: Flags,
    known: Flags,
    traits: Callable[[Offsets], Mapping[str, Floats | Integers]],
    confidence: Callable[[Offsets], Floats] | None = None,
) -> Sample:
    """Return the `known` tasks that are a random sample of the `voted` ones.

    Those are the audits that `draw` made or, if there are none, all but a review: a run of gold
    on the tasks of least `confidence`. They must look like the other tasks in `traits`, which
    come from the votes alone. A trait is a float for an amount and an integer for a category, and
    its name follows "differ from the other tasks in". Both functions take the tasks' places.
    """
    places, n_voted = np.flatnonzero(known & voted), int(np.count_nonzero(voted))
    if len(places) in (0, n_voted):
        return Sample(places)
    others = np.flatnonzero(voted)
    if n_voted > _COMPARED:
        others = np.sort(np.random.default_rng(0).choice(others, _COMPARED, replace=False))

    objection, reviewed = None, places[:0]
    if drawn := [*_audits(_hashes(tasks[places]))]:
        audited = np.unique(np.concatenate([at for _, at in drawn]))
        objection = "were not drawn at random" if len(audited) < len(places) else None
        places = places[audited]
    elif confidence and len(at := _review(confidence(places), confidence(others), n_voted)):
        objection = "are among the least sure, as a review's are"
        reviewed, places = places[at], np.delete(places, at)
        others = others[confidence(others) > confidence(reviewed).max()]
    if len(places) < LEAST_AUDIT or not len(others):
        few = f"are fewer than the {counted(LEAST_AUDIT, 'task')} that an audit needs"
        return Sample(places[:0], objection or few)

    own, usual = traits(places), traits(others)
    chances = {name: len(own) * _p_value(own[name], usual[name]) for name in own}
    unlike = min(chances, key=chances.__getitem__, default="")
    if (
        unlike
        and chances[unlike] < _FALSE_ALARMS
        and (
            chances[unlike] < _BEYOND_DOUBT
            or not (drawn and _none_skipped(tasks, voted & ~known, places, drawn[0][0]))
        )
    ):
        return Sample(places[:0], f"differ from the other tasks in {unlike}")
    # The reviewed tasks get their share of the sample, evenly spaced in confidence.
    n_more = round(len(reviewed) * len(places) / (n_voted - len(reviewed)))
    more = reviewed[((np.arange(n_more) + 0.5) / max(n_more, 1) * len(reviewed)).astype(np.int64)]
    return Sample(np.union1d(places, more), objection, bool(drawn))


def _hashes(tasks: pd.Index) -> Hashes:
    return np.concatenate(threads.over(lambda at: hash_ids(tasks[at]), len(tasks), 40))


def _tickets(hashes: Hashes, seeds: int | Offsets) -> Floats:
    """Return a number from 0 to 1 for each hash, with a row a seed if there are several."""
    odd = np.array(seeds, np.uint64)[..., None] * np.uint64(2) + np.uint64(1)
    mixed = (hashes ^ (odd * np.uint64(0x9E3779B97F4A7C15))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x94D049BB133111EB)
    return (mixed >> np.uint64(11)).view(np.int64) * 2.0**-53


def _audits(hashes: Hashes) -> Iterator[tuple[int, Offsets]]:
    """Find each seed whose lowest tickets are crowded with these tasks, and those tasks."""
    tickets = _tickets(hashes, np.arange(np.clip(_SEARCH // len(hashes), 1, N_SEEDS)))
    ranked = np.sort(tickets, axis=1)
    evidence = _crowding(ranked)
    for seed in np.flatnonzero(evidence.max(axis=1) > _CROWDED):
        yield int(seed), np.flatnonzero(tickets[seed] <= ranked[seed, evidence[seed].argmax()])


def _review(own: Floats, usual: Floats, n_tasks: int) -> Offsets:
    """Return which gold tasks make up a large part of the least confident tasks."""
    order = np.argsort(own, kind="stable")
    ranks = (np.searchsorted(np.sort(usual), own[order] + _REFIT, "right") + 0.5) / (len(usual) + 1)
    evidence = _crowding(ranks)
    n = int(evidence.argmax()) + 1
    # One order is tried, not a thousand.
    crowded = evidence[n - 1] > _CROWDED / 2 and n > 2 * len(own) * ranks[n - 1]
    return order[: n if crowded and n > ranks[n - 1] * n_tasks / 10 else 0]


def _crowding(ranked: Floats) -> Floats:
    """Return the log-likelihood ratio of "the first so many are crowded" to "all are uniform"."""
    total = ranked.shape[-1]
    n, ranked = np.arange(1, total + 1), np.clip(ranked, 1e-12, 1 - 1e-12)
    rest = total - n
    fixed = n * np.log(n / total) + rest * np.log(np.maximum(rest, 1) / total)
    return (fixed - n * np.log(ranked) - rest * np.log1p(-ranked)) * (n > total * ranked)


def _none_skipped(tasks: pd.Index, open_: Flags, places: Offsets, seed: int) -> bool:
    """Return whether an audit was answered from the top, so that it was random when drawn."""
    tickets = _tickets(_hashes(tasks), seed)
    return bool(tickets[places].max() < tickets[open_].min())


def _p_value(own: Floats | Integers, usual: Floats | Integers) -> float:
    """Test, exactly, the share of a sample in each category or under each quartile."""
    from scipy.special import bdtr  # slow to import

    if own.dtype.kind == "f":
        cuts = np.unique(np.quantile(usual, [0.25, 0.5, 0.75], method="lower"))
        counts, shares = (
            np.concatenate([np.searchsorted(ranked, cuts, side) for side in ("left", "right")])
            for ranked in (np.sort(own), np.sort(usual))
        )
        shares, first = np.unique(shares, return_index=True)
        counts = counts[first]
    else:
        size = int(max(own.max(), usual.max())) + 1
        counts, shares = (np.bincount(each, minlength=size) for each in (own, usual))
    chances, n = (shares + 0.5) / (len(usual) + 1), len(own)
    # `usual` may be a sample too, whose noise counts as a smaller n would.
    scale = 1 / (1 + n / len(usual)) if len(usual) >= _COMPARED else 1
    counts, n = np.round(counts * scale).astype(np.int64), round(n * scale)
    tails = np.minimum(bdtr(counts, n, chances), bdtr(n - counts, n, 1 - chances))
    return float(2 * len(tails) * tails.min())
