"""Update the calibrator from gold: a logistic regression whose prior mean is the blend.

In EM, thousands of unlabelled tasks outvote the gold. Here only gold tasks count.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfast._components.consensus.blend import Terms
from crowdfast._data.cells import Cells
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats

FOLDS = 5
#: The prior standard deviations of the shifts, offsets, relabelling and bonuses.
SPREADS = 0.5, 0.6, 1.0, 1.0
_MOST_RELABELLED = 64  # classes; past this, gold could never fill the table


@dataclass(frozen=True, eq=False)
class Correction:
    """What gold has shown so far: the terms, and the precision that it has added to each."""

    terms: Terms
    information: Terms

    @classmethod
    def none(cls, n_workers: int, n_classes: int) -> Correction:
        n = n_classes if n_classes <= _MOST_RELABELLED else 0
        zeros = Terms(np.zeros(2), np.zeros(n_classes), np.zeros((n, n)), np.zeros(n_workers))
        return cls(zeros, zeros)

    def widened(self, workers: Codes, classes: Codes, n_workers: int, n_classes: int) -> Correction:
        """Return the same among more workers and classes, where its own are at these places."""

        def moved(old: Terms) -> Terms:
            new = Correction.none(n_workers, n_classes).terms
            new.shifts[:], new.offsets[classes], new.bonuses[workers] = (
                old.shifts, old.offsets, old.bonuses,
            )  # fmt: skip
            if new.relabel.size:
                new.relabel[np.ix_(classes, classes)] = old.relabel
            return new

        return Correction(moved(self.terms), moved(self.information))

    def updated(
        self, rows: Rows, cells: Cells, logits: Floats, inputs: Floats, trust: float
    ) -> tuple[Correction, Floats]:
        """Learn from gold rows, and return each one's probabilities as the other folds give them.

        `logits` and `inputs` are the blend's, without any terms. Row i is in fold i mod FOLDS.
        The prior's spreads are multiplied by `trust`.
        """
        from scipy.optimize import minimize  # slow to import

        n_rows, n_classes = logits.shape
        mean, information = _flat(self.terms), _flat(self.information)
        sizes = [each.size for each in vars(self.terms).values()]
        precision = np.repeat((trust * np.array(SPREADS)) ** -2, sizes) + information
        design = _design(rows, cells, inputs, self.terms)
        base = logits + (design @ mean).reshape(n_rows, n_classes)
        used = np.unique(design.indices)
        design = design[:, used]
        # Scaled by its curvature at the start, every coefficient moves at a like pace.
        curvature = _curvature(design, _softmax(base[:, :, None])[:, :, 0])
        scale = (precision[used] + curvature) ** -0.5
        scaled, penalty = design.multiply(scale).tocsr(), (precision[used] * scale**2)[:, None]
        back, right = scaled.T.tocsr(), (np.arange(n_rows), rows.gold)
        # One run fits every fold's model, and last the model of all rows.
        trained = (np.arange(n_rows)[:, None] % FOLDS != np.arange(FOLDS + 1)) * 1.0

        def probabilities(x: Floats) -> Floats:
            return _softmax(base[:, :, None] + (scaled @ x).reshape(n_rows, n_classes, -1))

        def loss(flat: Floats) -> tuple[float, Floats]:
            p = probabilities(x := flat.reshape(len(used), -1))
            total = np.vdot(penalty * x, x) / 2 - np.vdot(trained, np.log(p[right] + 1e-300))
            p[right] -= 1
            p *= trained[:, None]
            return float(total), (back @ p.reshape(-1, FOLDS + 1) + penalty * x).ravel()

        start = np.zeros(len(used) * (FOLDS + 1))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
        p = probabilities(x := found.x.reshape(len(used), -1))
        mean[used] += scale * x[:, -1]
        information[used] += _curvature(design, p[:, :, -1])
        held_out = p[np.arange(n_rows), :, np.arange(n_rows) % FOLDS]
        return Correction(_shaped(mean, self.terms), _shaped(information, self.terms)), held_out


def _design(rows: Rows, cells: Cells, inputs: Floats, like: Terms) -> Any:
    """Return the sparse matrix from flattened `Terms` to flattened rows × classes of logits."""
    from scipy import sparse

    n_rows, n_classes, lengths = len(rows), cells.n_classes, np.diff(rows.offsets)
    row, n = np.arange(n_rows).repeat(lengths), lengths.repeat(lengths)
    label, each = cells.label[rows.votes], sparse.eye_array(n_classes)
    shares = sparse.coo_array((1 / n, (row, label)), (n_rows, n_classes))
    places = row * n_classes + label, cells.worker[rows.votes]
    columns = [
        sparse.coo_array(inputs.reshape(-1, 2)),
        sparse.kron(np.ones((n_rows, 1)), each, "coo"),
        *([sparse.kron(shares, each, "coo")] if like.relabel.size else []),
        sparse.coo_array((n**-0.5, places), (n_rows * n_classes, cells.n_workers)),
    ]
    return sparse.hstack(columns, "csr")


def _curvature(design: Any, p: Floats) -> Floats:
    """Return the diagonal of the log loss's Hessian, at these rows × classes probabilities."""
    from scipy import sparse

    n_rows, n_classes = p.shape
    by_row = (p.ravel(), np.arange(p.size), np.arange(n_rows + 1) * n_classes)
    means = sparse.csr_array(by_row, (n_rows, p.size)) @ design
    curvature: Floats = p.ravel() @ design.power(2) - means.power(2).sum(axis=0)
    return np.maximum(curvature, 0)


def _softmax(logits: Floats) -> Floats:
    """Normalise over the second axis."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _flat(terms: Terms) -> Floats:
    return np.concatenate([each.ravel() for each in vars(terms).values()])


def _shaped(flat: Floats, like: Terms) -> Terms:
    old = [*vars(like).values()]
    parts = np.split(flat, np.cumsum([each.size for each in old[:-1]]))
    return Terms(*(part.reshape(each.shape) for part, each in zip(parts, old, strict=True)))
