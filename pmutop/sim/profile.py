"""The reader of the sample ring: resolves symbols and keeps the tallies."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from pmutop.base.arrays import Ints, zeros
from pmutop.readings.samples import SampleTallies
from pmutop.readings.tallying import Batch, Tallier, plus
from pmutop.sim.driver.sampling import Samples
from pmutop.sim.workload.symbols import INSTRUCTION_BYTES, Symbols

_MOST_PENDING = 1 << 16


class Profile:
    def __init__(self, samplers: int, symbols: Symbols) -> None:
        self._symbols = symbols
        self._tallier = Tallier(samplers)
        self._by_site = zeros(samplers, len(symbols.main_sites()))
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
        names = self._symbols.names
        return replace(
            self._tallier.tallies(names, lost, throttled),
            buffer_fill=buffer_fill,
            main_symbol=names[self._symbols.main],
            by_site=self._by_site,
        )

    def _tally(self) -> None:
        if not self._pending:
            return
        new = Samples(*map(np.concatenate, zip(*self._pending, strict=True)))
        self._pending, self._pending_size = [], 0
        symbols, offsets = self._symbols.resolve(new.ips)
        self._tallier.add(
            Batch(
                new.events,
                new.periods,
                new.times,
                new.lanes,
                0 * symbols,
                symbols,
                offsets,
                new.levels,
                new.latencies,
            )
        )
        main = symbols == self._symbols.main
        self._by_site = plus(self._by_site, new.events[main], offsets[main] // INSTRUCTION_BYTES)
