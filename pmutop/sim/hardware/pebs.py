"""PEBS: an overflow arms a counter, and its next event writes a record to the DS buffer."""

from typing import NamedTuple

import numpy as np

from pmutop.base.arrays import Bools, Ints, ints, ranks, some, zeros
from pmutop.base.units import NEVER
from pmutop.chips.pmus import SLOW_LOADS
from pmutop.chips.spec import FIXED_BASE, METRIC_BASE, Core
from pmutop.readings.log import Action
from pmutop.readings.samples import MEMORY_LEVELS
from pmutop.sim import port
from pmutop.sim.hardware.clock import Clocks
from pmutop.sim.port import PebsRecords, Reg
from pmutop.sim.workload.cpus import Workload

_SHADOW_CYCLES = 10


class Progress(NamedTuple):
    """What some PEBS counters have counted since they were last looked at."""

    lanes: Ints
    places: Ints
    columns: Ints
    before: Ints
    gained: Ints


class PebsUnit:
    def __init__(
        self, core: Core, workload: Workload, clocks: Clocks, index: Ints, status: Ints
    ) -> None:
        assert core.pebs
        self._format = core.pebs.format
        self._source_codes = ints(
            [core.pebs.sources.get(level, 0) for level in (*MEMORY_LEVELS, "")]
        )
        # Before format 4 the fixed counters have no PEBS, and the upper enable bits mean latency.
        self._bit = (1 << index) * (index < (METRIC_BASE if self._format >= 4 else FIXED_BASE))
        self._window_ns = _SHADOW_CYCLES / core.ghz
        self.late_chance = core.pebs.late_chance
        self._shadowed = (self._bit & core.pebs.shadowless_mask) == 0
        self._span = 1 << core.bits
        self.workload = workload
        self._clocks = clocks
        self._status = status
        lanes = len(status)
        plain = (Reg.PEBS_ENABLE, Reg.PEBS_DATA_CONFIG, Reg.DS_INDEX, Reg.DS_THRESHOLD)
        self._plain = {register: zeros(lanes) for register in plain}
        self._reset = zeros(lanes, len(index))
        self.armed: Bools = np.zeros((lanes, len(index)), bool)
        self._index = index
        self._maximum = self.buffer_bytes(self._format)
        # A record is kept as its counter, column and ordinal; its fields follow from those.
        self._buffer = zeros(3, 0, lanes)  # grows as it is used

    @staticmethod
    def buffer_bytes(pebs_format: int) -> int:
        return port.pebs_buffer_bytes(pebs_format)

    def read(self, lanes: Ints, register: Reg, places: Ints | None) -> Ints:
        return self._plain[register][lanes] if places is None else self._reset[lanes, places]

    def write(self, lanes: Ints, register: Reg, values: Ints | int, places: Ints | None) -> None:
        if places is None:
            self._plain[register][lanes] = values
        else:
            self._reset[lanes, places] = values

    def records(self, lanes: Ints, counts: Ints) -> PebsRecords:
        owners = np.repeat(lanes, counts)
        slots = ranks(counts) * len(self._status) + owners
        records = self._spell_out(owners, *self._buffer.reshape(3, -1).take(slots, 1))
        return self._collide(records) if self._format < 3 else records

    def enabled(self, lanes: Ints) -> Bools | None:
        """[lane, place], or None if PEBS is off on all of these lanes."""
        masks = self._plain[Reg.PEBS_ENABLE][lanes]
        return (masks[:, None] & self._bit) != 0 if np.count_nonzero(masks) else None

    def events_to_threshold(self, lanes: Ints, value: Ints, running: Bools) -> Ints:
        """Until one counter has gained this many, the buffer cannot reach its threshold."""
        free = self._plain[Reg.DS_THRESHOLD][lanes] - self._plain[Reg.DS_INDEX][lanes]
        shared = self._record_bytes(lanes) * np.maximum(running.sum(1), 1)
        after_first = np.maximum((free - 1) // shared, 0)[:, None]
        first = np.where(self.armed.take(lanes, 0), 1, self._span - value + 1)
        needed: Ints = first + after_first * (self._span - self._reset.take(lanes, 0) + 1)
        return needed

    def advance(self, progress: Progress, value: Ints) -> Ints:
        """Write the records that are due, and return the counters' new values."""
        at = progress.lanes, progress.places
        # The event that overflows only arms, so a record costs one event more than the period.
        first = np.where(self.armed[at], 1, self._span - value + 1)
        stride = self._span - self._reset[at] + 1
        more, rest = np.divmod(progress.gained - first, stride)
        recorded = more >= 0
        value = np.where(recorded, self._reset[at] + rest, value + progress.gained)
        self.armed[at] = value == self._span
        if some(recorded):
            counts = (more + 1) * recorded
            events = ints([progress.places, progress.columns, progress.before + first])
            events = events.repeat(counts, 1)
            events[2] += ranks(counts) * stride.repeat(counts)
            self._store(progress.lanes.repeat(counts), events.T)
        return value & (self._span - 1)

    def _store(self, lanes: Ints, events: Ints) -> None:
        counts = np.bincount(lanes)
        owners = counts.nonzero()[0]
        size, index = self._record_bytes(owners), self._plain[Reg.DS_INDEX]
        used, counts = index[owners] // size, counts[owners]
        slots = used.repeat(counts) + ranks(counts)
        ends = (used + counts) * size
        if some(ends >= self._plain[Reg.DS_THRESHOLD][owners]):
            lanes, slots, events = self._pass_threshold(lanes, slots, events)
        if watcher := self._clocks.watcher:
            own = events[lanes == watcher.lane]
            own_lanes = np.full(len(own), watcher.lane)
            times = self.workload.tally.time_of(own_lanes, own[:, 1], own[:, 2])
            watcher.happened(Action.RECORD, own_lanes, times, self._index[own[:, 0]])
        if (needed := int(slots.max(initial=0)) + 1) > (held := self._buffer.shape[1]):
            self._buffer = np.pad(self._buffer, ((0, 0), (0, needed + 64 - held), (0, 0)))
        cells = slots * len(self._status) + lanes
        for field, values in zip(self._buffer.reshape(3, -1), events.T, strict=True):
            field[cells] = values
        index[owners] = np.minimum(ends, self._maximum // size * size)

    def _pass_threshold(self, lanes: Ints, slots: Ints, events: Ints) -> tuple[Ints, Ints, Ints]:
        """Raise the interrupt at the right record's time. A full buffer drops the rest silently."""
        times = self.workload.tally.time_of(lanes, events[:, 1], events[:, 2])
        order = np.lexsort((times, lanes))
        ends = (slots + 1) * self._record_bytes(lanes)
        kept = ends <= self._maximum
        reached = kept & (ends >= self._plain[Reg.DS_THRESHOLD][lanes])
        due = self.interrupt_times(
            lanes[reached], slots[reached], events[order[reached]], times[order[reached]]
        )
        self._status[lanes[reached][due < NEVER]] |= port.STATUS_PEBS
        self._clocks.raise_nmi(lanes[reached], due)
        if watcher := self._clocks.watcher:
            counters, times = self._index[events[order, 0]], times[order]
            watcher.happened(Action.DROP, lanes[~kept], times[~kept], counters[~kept])
            at = lanes[reached], times[reached], counters[reached]
            watcher.happened(Action.THRESHOLD, *at)
            late, delays = due != at[1], (due - at[1]) * (due < NEVER)
            watcher.happened(Action.LATE, at[0][late], at[1][late], at[2][late], delays[late])
        return lanes[kept], slots[kept], events[order[kept]]

    def interrupt_times(self, lanes: Ints, slots: Ints, events: Ints, times: Ints) -> Ints:
        """When each record at or past the threshold raises the interrupt."""
        return times

    def _collide(self, records: PebsRecords) -> PebsRecords:
        """Counters that are armed at the same moment share one record, whose status names both."""
        order = np.lexsort((records.times, records.lanes))
        lanes, times, status, *rest = (field[order] for field in records)
        joins = (np.diff(times) <= self._window_ns) & (np.diff(lanes) == 0) & (np.diff(status) != 0)
        starts = np.flatnonzero(np.append(True, ~joins))
        merged = np.bitwise_or.reduceat(status, starts)
        return PebsRecords(lanes[starts], times[starts], merged, *(each[starts] for each in rest))

    def _spell_out(self, lanes: Ints, places: Ints, columns: Ints, ordinals: Ints) -> PebsRecords:
        times = self.workload.tally.time_of(lanes, columns, ordinals)
        workload, symbols = self.workload, self.workload.symbols
        event = workload.occurrences(lanes, columns, ordinals, times)
        # Events while PEBS arms cannot be recorded, which favours what follows the loop's stall.
        hidden = _SHADOW_CYCLES * workload.per_cycle(columns, event.functions)
        shadowed = event.luck * (hidden + symbols.length[event.functions]) < hidden
        after_stall = symbols.hot_site[event.functions] + 1
        sites = np.where(shadowed & self._shadowed[places], after_stall, event.sites)
        timed = workload.counts_signal(columns, SLOW_LOADS)
        if self._format >= 4:
            timed &= (self._plain[Reg.PEBS_DATA_CONFIG][lanes] & port.PEBS_MEMORY) != 0
        return PebsRecords(
            lanes,
            times,
            self._bit[places],
            symbols.address(event.functions, sites + 1),
            symbols.address(event.functions, sites),
            self._source_codes[event.levels] * timed,
            event.latencies * timed,
        )

    def _record_bytes(self, lanes: Ints) -> Ints:
        return port.pebs_record_bytes(self._format, self._plain[Reg.PEBS_DATA_CONFIG][lanes])
