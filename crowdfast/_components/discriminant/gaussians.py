"""The class model of linear discriminant analysis: two normal classes with one covariance.

The features' overall mean and covariance do not depend on the classes, so they are found once. In
coordinates where they are 0 and I, let δ be the gap between the class means, and W = π0 π1. The
covariance within a class is then I − W δδᵀ. With ρ = W |δ|², its determinant is 1 − ρ, and it takes
δ to (1 − ρ) δ. So an M-step inverts nothing, and a pass need only add up posterior × features.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, lapack

from crowdfast._components.discriminant.shrinkage import Shrinkage
from crowdfast._data.features import Features
from crowdfast._engine.backend import Backend
from crowdfast._engine.model import FLOOR
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _gaussian
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

MAX_FEATURES = 10_000  # the covariance is then 800 MB
RIDGE = 1e-8  # of each feature's variance: enough to make any covariance regular
_FAR = 1e4  # standard deviations


@dataclass(frozen=True)
class Sample:
    """Rows of features, and the logits of their soft labels if there are any (0 for none)."""

    x: Features
    logits: Floats | None

    def __getitem__(self, at: slice) -> Sample:
        return Sample(self.x[at], None if self.logits is None else self.logits[at])

    @property
    def work_per_row(self) -> int:
        return self.x.work_per_row


class Evidence(NamedTuple):
    """What a supervisor adds to a pass: the log-probability of its reports, by class."""

    #: Cells × classes.
    table: Floats
    #: How much a soft label's logit adds to the log-odds of class 1.
    tilt: float = 0.0
    #: The total over the rows of all that is the same in both classes.
    constant: float = 0.0
    #: The log prior of the supervisor's parameters.
    log_prior: float = 0.0


class Sums(NamedTuple):
    """What a pass returns."""

    log_likelihood: float
    #: Cells × classes.
    counts: Floats
    #: The rows in each class.
    totals: Floats
    #: The sum over class 1 of the whitened features, divided by the number of rows: W δ.
    moments: Floats
    #: The sum over class 1 of the soft labels' logits.
    logits: float


class Discriminant(NamedTuple):
    """The classes' parameters. The log-odds of class 1 are intercept + coef · x."""

    shares: Floats
    delta: float
    coef: Floats
    intercept: float
    #: The scores of the two classes at the overall mean, and what is left of a row's log density.
    prior: Floats
    constant: float

    @property
    def prevalence(self) -> float:
        return float(self.shares[1])


class Gaussians:
    """Passes and M-steps on one sample. The state is the `totals` and `moments` of `Sums`."""

    def __init__(self, blocks: Backend[Rows], first_row: NDArray[Any]) -> None:
        if len(first_row) > MAX_FEATURES:
            raise InputError(
                f"{len(first_row):,} features is past the limit of {MAX_FEATURES:,}; "
                "reduce them first, for example by PCA"
            )
        # Measured from a row, large offsets lose no digits, and a constant feature is exactly 0.
        origin = first_row.astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            products = blocks.sum(_outer_products, origin)
        if not np.isfinite(products).all():
            raise InputError("X contains NaN, infinity, or values too large to square")
        self.size = float(products[-1, -1])
        offset = products[-1, :-1] / self.size
        covariance = products[:-1, :-1] / self.size - np.outer(offset, offset)  # its lower triangle
        self.centre: Floats = origin + offset
        varies = np.diag(covariance) > 0
        scale = np.sqrt(np.diag(covariance), where=varies, out=np.full(len(origin), np.inf))
        # A pass reads the features where they lie, unless their offsets would swamp their spread.
        far = bool((np.abs(self.centre) > _FAR * scale).any())
        self._blocks = blocks.map(_centred, self.centre) if far else blocks
        self._offset = np.zeros(len(origin)) if far else self.centre

        #: The lower triangle, for all rows.
        self.correlation: Floats = np.tril(covariance / scale / scale[:, None])
        self._scale, self._varies = scale, varies
        self._whiten, self._log_volume, self.sharpness = np.diag(1 / scale), 0.0, 1.0

    def shrink(self, shrinkage: Shrinkage) -> float:
        """Fix the covariance. Until then, `moments` are covariances with standardised features.

        Returns the whitened features' total variance.
        """
        added = np.maximum(shrinkage.amount * shrinkage.target, RIDGE)
        np.fill_diagonal(self.correlation, 1 + added)
        root = cholesky(self.correlation, lower=True, overwrite_a=True, check_finite=False)
        del self.correlation
        self._log_volume = np.log(np.diag(root) * self._scale)[self._varies].sum()
        self._log_volume += self._varies.sum() * (1 + math.log(2 * math.pi)) / 2
        inverse = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        kept = 1 - added * np.einsum("ij,ij->j", inverse, inverse)
        self._whiten, self.sharpness = inverse / self._scale, shrinkage.sharpness
        return float(kept[self._varies].sum())

    def discriminant(self, totals: Floats, moments: Floats) -> Discriminant:
        """Make the M-step."""
        prevalence = min(max(totals[1] / (totals[0] + totals[1]), FLOOR), 1 - FLOOR)
        spread = prevalence * (1 - prevalence)
        gap = moments / spread
        between = float(spread * (gap @ gap))  # ρ
        if between > 1 - 1e-12:  # only an extrapolated state gets here
            gap, between = gap * math.sqrt((1 - 1e-12) / between), 1 - 1e-12
        square = self.sharpness * between / spread / (1 - between)  # Δ²
        shares = np.array([1 - prevalence, prevalence])
        prior = np.log(shares) - shares[::-1] ** 2 * (square / 2)
        coef = gap @ self._whiten * (self.sharpness / (1 - between))
        constant = -self._log_volume - (self.sharpness * math.log1p(-between) + spread * square) / 2
        intercept = float(prior[1] - prior[0] - coef @ self.centre)
        return Discriminant(shares, math.sqrt(square), coef, intercept, prior, constant)

    def adopt(self, classes: Discriminant) -> Discriminant:
        """Return a discriminant from other rows, so that a pass over these gives its posterior."""
        return classes._replace(prior=np.array([0, classes.intercept + classes.coef @ self.centre]))

    def sums(self, classes: Discriminant, evidence: Evidence) -> Sums:
        """Make a pass."""
        log_likelihood, counts, totals, moments = self._blocks.sum(
            _pass, None, *self._arguments(classes, evidence)
        )
        whitened = self._whiten @ (moments[:-1] - totals[1] * self._offset) / self.size
        log_likelihood += self._rest(classes, evidence)
        return Sums(log_likelihood, counts, totals, whitened, moments[-1])

    def infer(self, classes: Discriminant, evidence: Evidence) -> tuple[Any, float]:
        """Return each row's posterior, given its features and report, and the log-likelihood."""
        posterior, sums = self._blocks.fill(_pass, 2, *self._arguments(classes, evidence))
        return posterior, sums[0] + self._rest(classes, evidence)

    def _arguments(self, classes: Discriminant, evidence: Evidence) -> tuple[Floats, ...]:
        prior = classes.prior - np.array([0, classes.coef @ self._offset])
        return np.append(classes.coef, evidence.tilt), prior, evidence.table

    def _rest(self, classes: Discriminant, evidence: Evidence) -> float:
        """Return the part of the log-likelihood that a pass leaves out."""
        # The pass adds coef · x to class 1 alone. What both classes share of it sums to 0.
        return float(self.size * classes.constant + evidence.constant)


def _pass(rows: Rows, out: Floats | None, *parameters: Any) -> tuple[float, Floats, Floats, Floats]:
    slopes, prior, table = parameters
    sample: Sample = rows.features
    return best(_gaussian).run(rows, sample.x, sample.logits, slopes, prior, table, out)


def _centred(rows: Rows, centre: Floats) -> Rows:
    sample: Sample = rows.features
    return replace(rows, features=Sample(Features.of(sample.x.values - centre), sample.logits))


def _outer_products(rows: Rows, origin: Floats) -> Floats:
    return best(_gaussian).outer_products(rows.features.x, rows.weights, origin)
