"""The reader of the sample ring: resolves symbols and keeps the tallies."""

from collections.abc import Callable

import numpy as np

from pmutop.base.arrays import Ints, ints, zeros
from pmutop.readings.samples import LATENCY_EDGES, MEMORY_LEVELS, Sample, SampleTallies
from pmutop.sim.driver.sampling import Samples
from pmutop.sim.workload.symbols import INSTRUCTION_BYTES, Symbols

_LATEST = 64
_MOST_PENDING = 1 << 16


class Profile:
    def __init__(self, samplers: int, symbols: Symbols) -> None:
        self._symbols = symbols
        self._by_symbol = zeros(samplers, len(symbols.names))
        self._by_site = zeros(samplers, len(symbols.main_sites()))
        self._by_level = zeros(samplers, len(MEMORY_LEVELS))
        self._by_latency = zeros(samplers, len(LATENCY_EDGES))
        self._period_sum = np.zeros(samplers)
        self._latest = (zeros(0, len(Sample._fields)),) * samplers
        self._pending: list[Samples] = []
        self._pending_size = 0

    def inlet(self, cpu_of_lane: Ints, sampler_of_event: Ints) -> Callable[[Samples], None]:
        """Where one driver sends its samples."""

        def add(samples: Samples) -> None:
            cpus, samplers = cpu_of_lane[samples.lanes], sampler_of_event[samples.events]
            self._pending.append(Samples(cpus, samplers, *samples[2:]))
            # Batches of a few samples weigh more than their contents.
            self._pending_size += len(cpus) + 16
            if self._pending_size > _MOST_PENDING:
                self._tally()

        return add

    def tallies(self, lost: Ints, throttled: Ints, buffer_fill: float | None) -> SampleTallies:
        self._tally()
        return SampleTallies(
            self._symbols.names,
            self._by_symbol,
            self._symbols.main,
            self._by_site,
            self._by_level,
            self._by_latency,
            self._period_sum,
            lost,
            throttled,
            self._latest,
            buffer_fill,
        )

    def _tally(self) -> None:
        """Replaces the arrays, which readings share, and never changes them."""
        if not self._pending:
            return
        new = Samples(*map(np.concatenate, zip(*self._pending, strict=True)))
        self._pending, self._pending_size = [], 0
        samplers = new.events
        symbols, offsets = self._symbols.resolve(new.ips)
        placed, timed = new.levels >= 0, new.latencies > 0
        buckets = LATENCY_EDGES[1:].searchsorted(new.latencies[timed], "right")
        self._by_symbol = _plus(self._by_symbol, samplers, symbols)
        main = symbols == self._symbols.main
        self._by_site = _plus(self._by_site, samplers[main], offsets[main] // INSTRUCTION_BYTES)
        self._by_level = _plus(self._by_level, samplers[placed], new.levels[placed])
        self._by_latency = _plus(self._by_latency, samplers[timed], buckets)
        self._period_sum = self._period_sum + np.bincount(
            samplers, new.periods, len(self._by_level)
        )

        columns = (new.times, new.lanes, symbols, offsets, new.levels, new.latencies)
        self._latest = tuple(
            _newest(old, columns, (samplers == sampler).nonzero()[0])
            for sampler, old in enumerate(self._latest)
        )


def _newest(old: Ints, columns: tuple[Ints, ...], chosen: Ints) -> Ints:
    if len(chosen) > _LATEST:
        times = columns[0][chosen]
        chosen = chosen[times >= np.partition(times, -_LATEST)[-_LATEST]]
    merged = np.concatenate([old, ints([column[chosen] for column in columns]).T])
    return merged.take(np.lexsort((merged[:, 1], -merged[:, 0]))[:_LATEST], 0)


def _plus(tallies: Ints, samplers: Ints, kinds: Ints) -> Ints:
    added = np.bincount(samplers * tallies.shape[1] + kinds, minlength=tallies.size)
    return tallies + added.reshape(tallies.shape)
