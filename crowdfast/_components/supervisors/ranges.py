"""Parameters that may each be one number or an array."""

from typing import TypeAlias

import numpy as np

from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

Numbers: TypeAlias = float | Floats


def common_shape(**values: Numbers) -> tuple[int, ...]:
    """Return the shape that the values broadcast to."""
    try:
        return np.broadcast(*values.values()).shape
    except ValueError:
        shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in values.items())
        raise InputError(f"these shapes do not broadcast together: {shapes}") from None
