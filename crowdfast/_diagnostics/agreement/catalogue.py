"""Which coefficients suit each kind of answer, and their names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from crowdfast._diagnostics.agreement.by_class import ByClass, ClassCoefficient
from crowdfast._diagnostics.agreement.distances import Distance, Nominal, Pairwise, Squared
from crowdfast._diagnostics.agreement.measures import (
    Cohen,
    Gwet,
    Measure,
    OrdinalAlpha,
    Percent,
    Pooled,
)
from crowdfast._diagnostics.agreement.responses import MAX_SCALE_POINTS, Responses
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._kernels import _tallies
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

Level = Literal["nominal", "ordinal", "interval", "ratio", "jaccard", "masi"]
Weights = Literal["linear", "quadratic"]

SET_METRICS = {"jaccard": _tallies.JACCARD, "masi": _tallies.MASI}


def alpha(level: Level, responses: Responses, tallies: Tallies) -> Measure:
    """Return Krippendorff's alpha. Only sets and the nominal level need no scale."""
    if level == "nominal":
        return Pooled(tallies, Nominal())
    if level in SET_METRICS:
        assert responses.members is not None
        return Pooled(tallies, Pairwise.of_sets(SET_METRICS[level], responses.members))
    if level == "ordinal":
        return OrdinalAlpha(tallies)
    assert responses.values is not None
    values = responses.values / (np.abs(responses.values).max() or 1)
    if level == "interval":  # measured from one of the votes, so that large numbers lose no digits
        origin = values[tallies.counts.indices[0]] if len(tallies) else 0
        return Pooled(tallies, Squared(values - origin))
    if values[0] < 0:
        raise InputError(f"the ratio level needs numbers from 0 up, not {responses.values[0]:g}")
    return Pooled(tallies, Pairwise.of_numbers(_tallies.RATIO, values))


def weighted(weights: Weights, values: Floats | None) -> Distance:
    """Return the distance of a weighted kappa, which is 1 between the ends of the scale."""
    assert values is not None
    if len(values) > MAX_SCALE_POINTS:
        raise InputError(
            f"weights= is for scales of at most {MAX_SCALE_POINTS:,} points, not {len(values):,}; "
            'for measurements, use krippendorff_alpha(votes, "interval")'
        )
    halves = values / 2 - values[0] / 2  # the whole range might overflow
    values = halves / (halves[-1] or 1)
    return (
        Pairwise.of_numbers(_tallies.ABSOLUTE, values) if weights == "linear" else Squared(values)
    )


def overall(kind: str, responses: Responses, tallies: Tallies) -> Iterator[tuple[str, Measure]]:
    """Name the coefficients that suit this kind of answer."""
    levels: list[Level] = [] if kind == "numeric" else ["nominal"]
    if responses.values is not None:
        levels += ["ordinal", "interval"]
        levels += ["ratio"] if kind == "numeric" and responses.values[0] >= 0 else []
    levels += ["jaccard", "masi"] if kind == "multilabel" else []
    for level in levels:
        yield f"alpha_{level}", alpha(level, responses, tallies)
    distances = _distances(kind, responses)
    kappas = {end: Pooled(tallies, distance, by_task=True) for end, distance in distances.items()}
    for ending, kappa in kappas.items():
        yield f"fleiss_kappa{ending}", kappa
    for ending, kappa in kappas.items():
        yield f"gwet_ac{2 if ending else 1}{ending}", Gwet(tallies, kappa)
    if kind != "numeric":
        yield "percent_agreement", Percent(tallies)


def of_two(kind: str, responses: Responses, tallies: Tallies) -> Iterator[tuple[str, Measure]]:
    """Name Cohen's kappas, on the tallies of two workers."""
    for ending, distance in _distances(kind, responses).items():
        yield f"cohen_kappa{ending}", Cohen(tallies, distance)


def of_classes(responses: Responses, tallies: Tallies) -> Iterator[tuple[str, Measure]]:
    """Name the coefficients that have a value for each class, or each option of a set."""
    if responses.members is not None:
        tallies = replace(tallies, counts=tallies.counts @ responses.members)
    for name in get_args(ClassCoefficient):
        yield name, ByClass(tallies, name)


def _distances(kind: str, responses: Responses) -> dict[str, Distance]:
    """Return the distances of the kappas, by the ending of their names."""
    if kind in ("numeric", "multilabel"):
        return {}
    on_scale = responses.values is not None and len(responses.values) <= MAX_SCALE_POINTS
    names = get_args(Weights) if on_scale else ()
    return {"": Nominal()} | {f"_{name}": weighted(name, responses.values) for name in names}
