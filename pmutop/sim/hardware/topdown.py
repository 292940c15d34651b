"""PERF_METRICS: hidden slot counters, shown as fractions of one byte each."""

import numpy as np

from pmutop.base.arrays import Ints

_SHIFTS = 8 * np.arange(8)


def pack_metrics(slots: Ints) -> Ints:
    """The register, from hidden counts [lane, metric].

    Level 1 is rounded by largest remainder, so that it adds up to 255; level 2 to nearest.
    """
    total = slots[:, :4].sum(1, keepdims=True)
    fractions, remainders = np.divmod(slots * 255, np.maximum(total, 1))
    level1 = fractions[:, :4]
    rank = (-remainders[:, :4]).argsort(1, kind="stable").argsort(1)
    level1 += (rank < 255 - level1.sum(1, keepdims=True)) & (total > 0)
    if slots.shape[1] > 4:
        fractions[:, 4:] = np.minimum(fractions[:, 4:] + (2 * remainders[:, 4:] >= total), level1)
    packed: Ints = (fractions << _SHIFTS[: slots.shape[1]]).sum(1)
    return packed


def unpack_metrics(register: Ints, slots: Ints, metrics: int) -> Ints:
    """The hidden counts after a write. What the bytes rounded away is gone."""
    return ((register[:, None] >> _SHIFTS[:metrics]) & 0xFF) * slots[:, None] // 255
