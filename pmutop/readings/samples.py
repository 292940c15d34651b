"""Samples, kept as running tallies and the latest few."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmutop.base.arrays import Floats, Ints

# Where a load found its data. LFB: in a fill buffer, on its way to L1. remote: another node's DRAM.
MEMORY_LEVELS = ("L1", "LFB", "L2", "L3", "DRAM", "remote")
NO_LEVEL = -1

# Half-octave buckets: bucket n holds latencies from edge n, in cycles, up to the next.
LATENCY_EDGES = np.round(4 * 2 ** (np.arange(18) / 2)).astype(np.int64)

SAMPLE = np.dtype(
    [
        ("time_ns", np.int64),
        ("cpu", np.int32),
        ("sampler", np.int16),
        ("symbol", np.int32),
        ("offset", np.int32),
        ("level", np.int8),
        ("latency", np.int32),  # 0 if the sample has none
    ]
)


@dataclass(frozen=True, eq=False)
class SampleTallies:
    """Totals since the start. The first axis of each array is the sampler."""

    symbols: tuple[str, ...]
    by_symbol: Ints
    by_level: Ints
    by_latency: Ints
    period_sum: Floats
    lost: Ints
    throttled: Ints
    latest: NDArray[np.void]  # of dtype SAMPLE, oldest first
    buffer_fill: float | None  # the fullest PEBS buffer since the last reading, 0 to 1
