"""Emptying the rings before they fill, on a thread of their own, and tallying what was in them."""

import fcntl
import os
import select
import threading
from collections.abc import Sequence

import numpy as np

from pmutop.base.arrays import Ints, zeros
from pmutop.live import ring
from pmutop.live.instances import OpenGroup
from pmutop.live.ring import Records, Ring
from pmutop.live.symbols import Symbolizer
from pmutop.live.syscall import IOC_SET_OUTPUT
from pmutop.live.targets import Target
from pmutop.readings.samples import SampleTallies
from pmutop.readings.setup import SamplerInfo
from pmutop.readings.tallying import Batch, Tallier

_MOST_WAITING = 1 << 19  # samples that wait for a read; a paused screen makes none


class Sampler:
    """The thread only copies, so that a slow symbol table cannot cost samples."""

    def __init__(
        self,
        groups: Sequence[OpenGroup],
        samplers: Sequence[SamplerInfo],
        pages: int,
        target: Target,
    ) -> None:
        rows, pid, self._pages, self._start_ns = (
            [each.row for each in samplers],
            target.pid,
            pages,
            0,
        )
        self._rings: dict[tuple[int, int], Ring] = {}  # by sampler and CPU
        self._waiting: list[tuple[int, Records]] = []
        self._waiting_samples = 0
        self._lock = threading.Lock()
        self._tallier, self._symbols = Tallier(len(rows)), Symbolizer()
        if pid and rows:  # now, since it may have ended by the first read
            self._symbols.note_process(pid)
        self._lost, self._throttled = zeros(len(rows)), zeros(len(rows))
        self._descriptors: list[int] = []
        self._alarm, self._bell = os.pipe()
        self._thread = threading.Thread(target=self._watch, name="rings", daemon=True)
        try:
            for group in groups:
                for place, request in enumerate(group.requests):
                    period = 0 if request.attr.freq else request.attr.period
                    for instance in group.instances if request.attr.sampling else ():
                        descriptor = instance.descriptors[place]
                        self._attach(rows.index(request.row), instance.cpu, descriptor, period)
        except OSError:
            self.close()
            raise
        self._thread.start()

    def nothing(self) -> SampleTallies:
        return self._tallier.tallies(self._symbols.names, self._lost.copy(), self._throttled.copy())

    def take(self, start_ns: int) -> SampleTallies:
        self._start_ns = start_ns
        self._drain()
        with self._lock:
            waiting, self._waiting, self._waiting_samples = self._waiting, [], 0
        # A sample on one CPU may need a mapping that was made on another.
        for sampler, records in waiting:
            self._lost[sampler] += records.lost
            self._throttled[sampler] += records.throttles
            self._symbols.note_parents(records.parents)
            for mapping in records.mappings:
                self._symbols.note_mapping(*mapping)
        if waiting:
            samplers = np.concatenate(
                [np.full(len(each.samples), sampler) for sampler, each in waiting]
            )
            self._tally(samplers, np.concatenate([each.samples for _, each in waiting]).T)
        return self._tallier.tallies(self._symbols.names, self._lost.copy(), self._throttled.copy())

    def close(self) -> None:
        if self._thread.is_alive():
            os.write(self._bell, b".")
            self._thread.join()
        for each in self._rings.values():
            each.close()
        os.close(self._alarm)
        os.close(self._bell)

    def _attach(self, sampler: int, cpu: int, descriptor: int, period: int) -> None:
        self._descriptors.append(descriptor)
        if shared := self._rings.get((sampler, cpu)):
            fcntl.ioctl(descriptor, IOC_SET_OUTPUT, shared.descriptor)
        else:
            self._rings[sampler, cpu] = Ring(descriptor, period, self._pages)

    def _watch(self) -> None:
        poll = select.poll()
        for descriptor in (self._alarm, *self._descriptors):
            poll.register(descriptor, select.POLLIN)
        while self._alarm not in (ready := dict(poll.poll())):
            for descriptor, flags in ready.items():
                if flags & ~select.POLLIN:  # its task has ended
                    poll.unregister(descriptor)
            self._drain()

    def _drain(self) -> None:
        with self._lock:
            for (sampler, _), each in self._rings.items():
                records = each.drain()
                if self._waiting_samples > _MOST_WAITING:
                    self._lost[sampler] += records.lost + len(records.samples)
                else:
                    self._waiting.append((sampler, records))
                    self._waiting_samples += len(records.samples) + len(records.mappings)
                    self._waiting_samples += len(records.parents)

    def _tally(self, samplers: Ints, words: Ints) -> None:
        pids = words[ring.TASK] & 0xFFFFFFFF
        symbols, offsets = self._symbols.resolve(pids, words[ring.IP])
        self._tallier.add(
            Batch(
                samplers=samplers,
                periods=words[ring.PERIOD],
                times=words[ring.TIME] - self._start_ns,
                cpus=words[ring.CPU] & 0xFFFFFFFF,
                pids=pids,
                symbols=symbols,
                offsets=offsets,
                levels=ring.levels_of(words[ring.DATA_SOURCE]),
                latencies=words[ring.WEIGHT] & 0xFFFFFFFF,
            )
        )
