"""PEBS: an overflow arms a counter, and its next event writes a record to the DS buffer."""

from typing import NamedTuple

import numpy as np

from pmutop.base.arrays import Bools, Ints, ints, ranks, some, zeros
from pmutop.chips.pmus import SLOW_LOADS
from pmutop.chips.spec import Core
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
        self._source_codes = ints([core.pebs.sources[level] for level in MEMORY_LEVELS] + [0])
        self._bit = 1 << index
        self._shadowed = self._bit & core.pebs.shadowless_mask == 0
        self._span = 1 << core.bits
        self._workload = workload
        self._clocks = clocks
        self._status = status
        lanes = len(status)
        plain = (Reg.PEBS_ENABLE, Reg.PEBS_DATA_CONFIG, Reg.DS_INDEX, Reg.DS_THRESHOLD)
        self._plain = {register: zeros(lanes) for register in plain}
        self._reset = zeros(lanes, len(index))
        self.armed: Bools = np.zeros((lanes, len(index)), bool)
        self._maximum = port.pebs_buffer_bytes(self._format)
        self._buffer = zeros(0, lanes, len(PebsRecords._fields) - 1)  # grows as it is used

    def read(self, lanes: Ints, register: Reg, places: Ints | None) -> Ints:
        return self._plain[register][lanes] if places is None else self._reset[lanes, places]

    def write(self, lanes: Ints, register: Reg, values: Ints | int, places: Ints | None) -> None:
        if places is None:
            self._plain[register][lanes] = values
        else:
            self._reset[lanes, places] = values

    def records(self, lanes: Ints, counts: Ints) -> PebsRecords:
        owners = np.repeat(lanes, counts)
        rows = self._buffer.reshape(-1, self._buffer.shape[2])
        return PebsRecords(owners, *rows.take(ranks(counts) * len(self._status) + owners, 0).T)

    def enabled(self, lanes: Ints) -> Bools | None:
        """[lane, place], or None if PEBS is off on all of these lanes."""
        masks = self._plain[Reg.PEBS_ENABLE][lanes]
        return masks[:, None] & self._bit != 0 if np.count_nonzero(masks) else None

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
            which = np.repeat(np.arange(len(counts)), counts)
            ordinals = (progress.before + first)[which] + ranks(counts) * stride[which]
            self._store(at[0][which], at[1][which], progress.columns[which], ordinals)
        return value & self._span - 1

    def _store(self, lanes: Ints, places: Ints, columns: Ints, ordinals: Ints) -> None:
        times = self._workload.tally.time_of(lanes, columns, ordinals)
        fields = self._fields(lanes, places, columns, ordinals, times)
        if some((lanes[1:] == lanes[:-1]) & (times[1:] < times[:-1])):
            order = np.lexsort((times, lanes))
            times, fields = times[order], fields[order]
        counts = np.bincount(lanes)
        size, index = self._record_bytes(lanes), self._plain[Reg.DS_INDEX]
        slots = index[lanes] // size + ranks(counts)
        ends = (slots + 1) * size
        if some(dropped := ends > self._maximum):  # a full buffer drops records with no signal
            lanes, times, fields, slots, ends = (
                each[~dropped] for each in (lanes, times, fields, slots, ends)
            )
        if (needed := int(slots.max(initial=0)) + 1) > len(self._buffer):
            added = zeros(needed + 64 - len(self._buffer), *self._buffer.shape[1:])
            self._buffer = np.concatenate([self._buffer, added])
        self._buffer[slots, lanes] = fields
        np.maximum.at(index, lanes, ends)
        if some(reached := ends >= self._plain[Reg.DS_THRESHOLD][lanes]):
            self._status[lanes[reached]] |= port.STATUS_PEBS
            self._clocks.raise_nmi(lanes[reached], times[reached])

    def _fields(
        self, lanes: Ints, places: Ints, columns: Ints, ordinals: Ints, times: Ints
    ) -> Ints:
        """[record, field], in the order of PebsRecords."""
        workload, symbols = self._workload, self._workload.symbols
        event = workload.occurrences(lanes, columns, ordinals, times)
        # Events while PEBS arms cannot be recorded, which favours what follows the loop's stall.
        hidden = _SHADOW_CYCLES * workload.per_cycle(columns, event.functions)
        shadowed = event.luck * (hidden + symbols.length[event.functions]) < hidden
        after_stall = symbols.hot_site[event.functions] + 1
        sites = np.where(shadowed & self._shadowed[places], after_stall, event.sites)
        timed = workload.counts_signal(columns, SLOW_LOADS)
        if self._format >= 4:
            timed &= self._plain[Reg.PEBS_DATA_CONFIG][lanes] & port.PEBS_MEMORY != 0
        fields = (
            times,
            self._bit[places],
            symbols.address(event.functions, sites + 1),
            symbols.address(event.functions, sites),
            self._source_codes[event.levels] * timed,
            event.latencies * timed,
        )
        return np.stack(fields, 1)

    def _record_bytes(self, lanes: Ints) -> Ints:
        return port.pebs_record_bytes(self._format, self._plain[Reg.PEBS_DATA_CONFIG][lanes])
