"""Turning batches of samples into the tallies that a reading holds."""

from typing import NamedTuple

import numpy as np

from pmutop.base.arrays import Ints, ints, zeros
from pmutop.readings.samples import LATENCY_EDGES, MEMORY_LEVELS, Sample, SampleTallies

_LATEST = 64
_BUCKET_OF = LATENCY_EDGES[1:].searchsorted(np.arange(LATENCY_EDGES[-1] + 1), "right")


class Batch(NamedTuple):
    samplers: Ints
    periods: Ints
    # From here on, the fields of Sample.
    times: Ints
    cpus: Ints
    pids: Ints
    symbols: Ints
    offsets: Ints
    levels: Ints
    latencies: Ints


class Tallier:
    """It replaces its arrays, which readings share, and never changes them."""

    def __init__(self, samplers: int) -> None:
        self._by_symbol = zeros(samplers, 0)
        self._by_level = zeros(samplers, len(MEMORY_LEVELS))
        self._by_latency = zeros(samplers, len(LATENCY_EDGES))
        self._period_sum = np.zeros(samplers)
        self._latest = (zeros(0, len(Sample._fields)),) * samplers

    def add(self, new: Batch) -> None:
        samplers, placed, timed = new.samplers, new.levels >= 0, new.latencies > 0
        buckets = _BUCKET_OF.take(new.latencies[timed], mode="clip")
        self._by_symbol = plus(self._by_symbol, samplers, new.symbols)
        self._by_level = plus(self._by_level, samplers[placed], new.levels[placed])
        self._by_latency = plus(self._by_latency, samplers[timed], buckets)
        self._period_sum = self._period_sum + np.bincount(samplers, new.periods, len(self._latest))
        self._latest = tuple(
            _newest(old, new[2:], (samplers == sampler).nonzero()[0])
            for sampler, old in enumerate(self._latest)
        )

    def tallies(self, symbols: tuple[str, ...], lost: Ints, throttled: Ints) -> SampleTallies:
        return SampleTallies(
            symbols,
            self._by_symbol,
            self._by_level,
            self._by_latency,
            self._period_sum,
            lost,
            throttled,
            self._latest,
        )


def plus(tallies: Ints, samplers: Ints, kinds: Ints) -> Ints:
    """A new array [sampler, kind], widened if there are new kinds."""
    width = max(tallies.shape[1], int(kinds.max(initial=-1)) + 1)
    total = np.bincount(samplers * width + kinds, minlength=len(tallies) * width)
    total = total.reshape(len(tallies), width)
    total[:, : tallies.shape[1]] += tallies
    return total


def _newest(old: Ints, columns: tuple[Ints, ...], chosen: Ints) -> Ints:
    if len(chosen) > _LATEST:
        times = columns[0][chosen]
        chosen = chosen[times >= np.partition(times, -_LATEST)[-_LATEST]]
    merged = np.concatenate([old, ints([column[chosen] for column in columns]).T])
    return merged.take(np.lexsort((merged[:, 1], -merged[:, 0]))[:_LATEST], 0)
