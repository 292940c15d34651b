"""The reader of the simulated sample ring: it resolves symbols and fills the store."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from pmutop.base.arrays import Ints, zeros
from pmutop.readings.sample_names import KERNEL, Symbol, Thread
from pmutop.readings.sample_store import Batch, SampleStore
from pmutop.readings.samples import Samples
from pmutop.sim.driver.sampling import Delivery
from pmutop.sim.workload.symbols import INSTRUCTION_BYTES, Symbols

_MOST_PENDING = 1 << 16
_PROGRAM = "workload"


class RingReader:
    def __init__(self, samplers: int, cpus: int, symbols: Symbols) -> None:
        self.by_cpu = zeros(samplers, cpus)
        self._symbols = symbols
        self._store = SampleStore(samplers)
        self._store.names.threads.number(Thread(0, 0, _PROGRAM))
        for name, is_kernel in symbols.unique:
            self._store.names.symbols.number(
                Symbol(name, KERNEL if is_kernel else _PROGRAM, is_kernel)
            )
        self._by_site = zeros(samplers, len(symbols.main_sites()))
        self._pending: list[Delivery] = []
        self._pending_size = 0

    def inlet(self, cpu_of_lane: Ints, sampler_of_event: Ints) -> Callable[[Delivery], None]:
        """Where one driver sends its samples."""

        def add(samples: Delivery) -> None:
            cpus, samplers = cpu_of_lane[samples.lanes], sampler_of_event[samples.events]
            self._pending.append(Delivery(cpus, samplers, *samples[2:]))
            # Batches of a few samples weigh more than their contents.
            self._pending_size += len(cpus) + 16
            if self._pending_size > _MOST_PENDING:
                self._store_pending()

        return add

    def take(self, lost: Ints, throttled: Ints, buffer_fill: float | None) -> Samples:
        self._store_pending()
        self._store.lost, self._store.throttled = lost, throttled
        main_symbol, _ = self._symbols.unique[self._symbols.main]
        return replace(
            self._store.take(),
            buffer_fill=buffer_fill,
            main_symbol=main_symbol,
            by_site=self._by_site,
        )

    def _store_pending(self) -> None:
        if not self._pending:
            return
        new = Delivery(*map(np.concatenate, zip(*self._pending, strict=True)))
        self._pending, self._pending_size = [], 0
        symbols, offsets = self._symbols.resolve(new.ips)
        none = zeros(len(symbols))
        self.by_cpu = _with_tally(self.by_cpu, new.events, new.lanes)
        self._store.add(
            Batch(
                samplers=new.events,
                periods=new.periods,
                threads=none,
                callers=none,
                addresses=none,
                times=new.times,
                cpus=new.lanes,
                pids=none,
                symbols=symbols,
                offsets=offsets,
                levels=new.levels,
                latencies=new.latencies,
            )
        )
        main = symbols == self._symbols.main
        sites = offsets[main] // INSTRUCTION_BYTES
        self._by_site = _with_tally(self._by_site, new.events[main], sites)


def _with_tally(table: Ints, rows: Ints, columns: Ints) -> Ints:
    """A new table, since readings hold the old one."""
    cells = rows * table.shape[1] + columns
    return table + np.bincount(cells, minlength=table.size).reshape(table.shape)
