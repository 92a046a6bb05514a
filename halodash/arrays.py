"""Names for the array types in signatures, and even samples of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def spaced(n: int, at_most: int) -> slice:
    """Picks `at_most` of `n` items, evenly, for questions that more would answer no better."""
    return slice(None, None, 1 + n // at_most)
