"""Samples, kept as running tallies and the latest few."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Floats, Ints

# Where a load found its data. LFB: in a fill buffer, on its way to L1. remote: another node's DRAM.
MEMORY_LEVELS = ("L1", "LFB", "L2", "L3", "DRAM", "remote")
NO_LEVEL = -1

# Half-octave buckets: bucket n holds latencies from edge n, in cycles, up to the next.
LATENCY_EDGES = np.round(4 * 2 ** (np.arange(18) / 2)).astype(np.int64)


class Sample(NamedTuple):
    time_ns: int
    cpu: int
    pid: int  # 0 in a simulation
    symbol: int
    offset: int
    level: int
    latency: int  # 0 if the sample has none


class SampleTallies(Struct, frozen=True, eq=False):
    """Totals since the start. The first axis of each array is the sampler."""

    symbols: tuple[str, ...]
    by_symbol: Ints  # as far as the last symbol that has a sample
    by_level: Ints
    by_latency: Ints
    period_sum: Floats
    lost: Ints
    throttled: Ints
    latest: tuple[Ints, ...]  # [sample, field of Sample], newest first
    buffer_fill: float | None = None  # the fullest PEBS buffer since the last reading, 0 to 1
    main_symbol: str = ""  # in a simulation, the one that is also tallied by instruction
    by_site: Ints | None = None
