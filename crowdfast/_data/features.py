"""A matrix of features as the kernels read it: where it lies, with no copy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdfast._utils.arrays import Floats, Integers
from crowdfast._utils.errors import InputError


@dataclass(frozen=True)
class Features:
    """A dense matrix, or the three arrays of a CSR one. Slicing selects rows."""

    values: NDArray[Any]
    n_columns: int
    starts: Integers | None = None
    columns: Integers | None = None
    #: Rows × classes of probabilities that stand in for votes; NaN where a row has none.
    soft: Floats | None = None

    @classmethod
    def of(cls, matrix: Any, soft: Floats | None = None) -> Features:
        """Wrap a float32 or float64 array or CSR matrix."""
        if max(matrix.shape) >= 2**31:
            raise InputError(f"X has the shape {matrix.shape}; the limit is 2³¹ - 1 either way")
        if isinstance(matrix, np.ndarray):
            return cls(_for_blas(matrix), matrix.shape[1], soft=soft)
        try:
            matrix.check_format()  # the kernels trust its indices
        except ValueError as error:
            raise InputError(f"X is a damaged sparse matrix: {error}") from None
        kind = np.promote_types(matrix.indptr.dtype, matrix.indices.dtype)
        starts, columns = (np.require(a, kind, ["C", "A"]) for a in (matrix.indptr, matrix.indices))
        return cls(
            np.require(matrix.data, None, ["C", "A"]), matrix.shape[1], starts, columns, soft
        )

    def __len__(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1

    def __getitem__(self, at: slice) -> Features:
        start, stop, _ = at.indices(len(self))
        soft = None if self.soft is None else self.soft[at]
        if self.starts is None:
            return replace(self, values=self.values[at], soft=soft)
        return replace(self, starts=self.starts[start : stop + 1], soft=soft)

    def take(self, rows: Integers) -> Features:
        """Return a copy of some dense rows."""
        soft = None if self.soft is None else self.soft[rows]
        return Features(np.ascontiguousarray(self.values[rows]), self.n_columns, soft=soft)

    @property
    def by_row(self) -> bool:
        """Whether a dense row's entries are neighbours in memory; if not, a column's are."""
        return _has_lines(self.values)

    @property
    def work_per_row(self) -> int:
        """About how many nanoseconds a pass spends on a row's features."""
        if self.starts is None:
            return 4 + self.n_columns // 3
        return 4 + 2 * int(self.starts[-1] - self.starts[0]) // max(1, len(self))


def _has_lines(matrix: NDArray[Any]) -> bool:
    """Return whether each row is contiguous, and the rows come in order without overlapping."""
    (n_rows, length), (step, gap), size = matrix.shape, matrix.strides, matrix.itemsize
    return (length == 1 or gap == size) and (n_rows == 1 or length * size <= step < size * 2**31)


def _for_blas(matrix: NDArray[Any]) -> NDArray[Any]:
    usable = matrix.flags.aligned and (_has_lines(matrix) or _has_lines(matrix.T))
    return matrix if usable else np.array(matrix, order="C")
