"""Names for the arrays that hold one value a lane."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]


def zeros(*shape: int) -> Ints:
    return np.zeros(shape, np.int64)


def ints(values: object) -> Ints:
    return np.asarray(values, np.int64)


def some(mask: Bools) -> bool:
    """`mask.any()`, four times as fast on the small arrays of the event loop."""
    return bool(np.count_nonzero(mask))


def distinct(lanes: Ints) -> Ints:
    """Each lane once, in order."""
    return np.bincount(lanes).nonzero()[0]


def ranks(counts: Ints) -> Ints:
    """0..n-1 for each n in `counts`, end to end: [2, 3] gives [0, 1, 0, 1, 2]."""
    starts: Ints = np.repeat(counts.cumsum() - counts, counts)
    return np.arange(len(starts)) - starts


def bits_of(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if (mask >> bit) & 1]
