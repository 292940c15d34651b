"""AMD IBS: count up to a maximum, tag the next op or fetch, and report on it."""

from abc import ABC, abstractmethod

import numpy as np

from pmutop.base.arrays import Bools, Floats, Ints, ints, some, zeros
from pmutop.base.units import NEVER
from pmutop.chips.pmus import IBS_DISPATCHED, IBS_OP_COUNT_OPS
from pmutop.chips.spec import Core
from pmutop.readings.log import Action
from pmutop.readings.samples import MEMORY_LEVELS
from pmutop.sim import port
from pmutop.sim.hardware.clock import NMI_DELAY_NS, Clocks
from pmutop.sim.port import Reg
from pmutop.sim.workload.cpus import Occurrences, Workload
from pmutop.sim.workload.keyed import stream_key, uniforms

_LFB, _L3, _DRAM, _REMOTE = map(MEMORY_LEVELS.index, ("LFB", "L3", "DRAM", "remote"))
# Tags are looked at in batches, so that a discarded one costs no round of the event loop.
_FILTERED_BATCH = 96
_PLAIN_BATCH = 2


class IbsUnit(ABC):
    pmu: str
    data_registers: tuple[Reg, ...]  # the IP first

    def __init__(self, core: Core, workload: Workload, clocks: Clocks) -> None:
        self._core = core
        self._workload = workload
        self._clocks = clocks
        self._layout = port.IBS_CONTROLS[self.pmu]
        self._key = stream_key(workload.seed, self.pmu)
        lanes = len(workload.cpus)
        self.registers = (self._layout.register, *self.data_registers)
        self._values = {register: zeros(lanes) for register in self.registers}
        self._control = self._values[self._layout.register]
        self._tags = zeros(lanes, _FILTERED_BATCH)  # the ordinals of the coming tags
        self._due: Ints = np.full(
            lanes, NEVER
        )  # the first tag to be kept, or else the batch's last
        self._kept = np.zeros(lanes, bool)
        self._result = zeros(len(self.registers), lanes)  # the registers once that tag is kept
        self._armed_at, self._tags_seen, self._next_tag = (zeros(lanes) for _ in range(3))

    def read(self, lanes: Ints, register: Reg, counters: Ints | None) -> Ints:
        self.catch_up(lanes)
        values = self._values[register][lanes]
        if register is self._layout.register and some(counting := self._due[lanes] < NEVER):
            values[counting] = self._with_current_count(lanes[counting])
        return values

    def write(self, lanes: Ints, register: Reg, values: Ints | int, counters: Ints | None) -> None:
        if watcher := self._clocks.watcher:
            watcher.rearming(lanes, register)
        self._control[lanes] = values
        self._due[lanes] = NEVER
        lanes = lanes[(self._control[lanes] & self._layout.enable) != 0]
        if lanes.size:
            control, so_far = self._control[lanes], self._count_now(lanes)
            start = self._start(lanes, control, so_far)
            self._armed_at[lanes], self._tags_seen[lanes] = so_far, 0
            self._next_tag[lanes] = so_far + np.maximum(self._layout.maximum(control) - start, 1)
            self._look_ahead(lanes)

    def wake_at(self, lanes: Ints) -> Ints:
        return self._due[lanes] + NMI_DELAY_NS

    def catch_up(self, lanes: Ints) -> None:
        while (lanes := lanes[self._due[lanes] <= self._clocks.now[lanes]]).size:
            kept = self._kept[lanes]
            done, lanes = lanes[kept], lanes[~kept]
            for register, result in zip(self.registers, self._result, strict=True):
                self._values[register][done] = result[done]
            self._clocks.raise_nmi(done, self._due[done])
            self._due[done] = NEVER
            if lanes.size:
                self._look_ahead(lanes)

    def _look_ahead(self, lanes: Ints) -> None:
        layout, control = self._layout, self._control[lanes]
        filtered = (control & layout.l3_only) != 0
        batch = _FILTERED_BATCH if some(filtered) else _PLAIN_BATCH
        numbers = self._tags_seen[lanes, None] + np.arange(batch)
        key = self._key + self._armed_at[lanes, None] * 0x10001
        luck = uniforms(key, self._workload.cpus[lanes, None], numbers)[0]
        # A discarded tag restarts the count from near zero, so it costs almost a whole period.
        restarts = self._restart(control[:, None], luck)
        gaps = np.maximum(layout.maximum(control)[:, None] - restarts, 1)
        following = self._next_tag[lanes, None] + gaps.cumsum(1)
        tags = following - gaps

        owners, columns = lanes.repeat(batch), self._columns(control).repeat(batch)
        times = self._workload.tally.time_of(owners, columns, tags.ravel())
        tagged = self._workload.occurrences(owners, columns, tags.ravel(), times)
        wanted = (tagged.levels >= _DRAM) | ~filtered.repeat(batch)
        kept = (wanted & self._completes(tagged)).reshape(-1, batch)
        found = kept.any(1)
        chosen = np.where(found, kept.argmax(1), batch - 1) + np.arange(0, kept.size, batch)
        if watcher := self._clocks.watcher:  # it holds back what has yet to happen
            reached = np.arange(kept.size) <= chosen.repeat(batch)
            for action, tags_of in ((Action.DISCARD, ~kept.ravel()), (Action.TAG, kept.ravel())):
                at = reached & tags_of
                watcher.happened(action, owners[at], times[at], layout.register, ints(~wanted[at]))

        tag = Occurrences(*(field[chosen] for field in tagged))
        control = (control & ~layout.pack_current(ints(-1))) | layout.valid
        ip = self._workload.symbols.address(tag.functions, tag.sites)
        control, *data = self._report(control, tag, restarts.ravel()[chosen])
        self._result[:, lanes] = control, ip, *data
        self._due[lanes], self._kept[lanes] = times[chosen], found
        self._tags[lanes, :batch], self._next_tag[lanes] = tags, following[:, -1]
        self._tags_seen[lanes] += batch

    def _count_now(self, lanes: Ints) -> Ints:
        columns = self._columns(self._control[lanes])
        return self._workload.tally.count(lanes, columns, self._clocks.now[lanes])

    def _with_current_count(self, lanes: Ints) -> Ints:
        layout, control = self._layout, self._control[lanes]
        ahead = self._tags.take(lanes, 0) - self._count_now(lanes)[:, None]
        to_go = ahead[np.arange(len(lanes)), (ahead >= 0).argmax(1)]
        current = layout.pack_current(np.maximum(layout.maximum(control) - to_go, 0))
        return (control & ~layout.pack_current(ints(-1))) | current

    def _start(self, lanes: Ints, control: Ints, so_far: Ints) -> Ints:
        return self._layout.current(control)

    @abstractmethod
    def _columns(self, control: Ints) -> Ints:
        """What is counted."""

    @abstractmethod
    def _restart(self, control: Ints, luck: Floats) -> Ints:
        """The count after a tag."""

    @abstractmethod
    def _completes(self, tagged: Occurrences) -> Bools: ...

    @abstractmethod
    def _report(self, control: Ints, tag: Occurrences, restart: Ints) -> list[Ints]:
        """The control register and the data registers after the IP."""


class IbsOp(IbsUnit):
    pmu = "ibs_op"
    data_registers = (Reg.IBS_OP_IP, Reg.IBS_OP_DATA2, Reg.IBS_OP_DATA3)

    def _columns(self, control: Ints) -> Ints:
        by_ops = (control & IBS_OP_COUNT_OPS) != 0
        column = self._workload.column
        return np.where(by_ops, column(IBS_DISPATCHED), column("cycles"))

    def _restart(self, control: Ints, luck: Floats) -> Ints:
        randomised = (control & (IBS_OP_COUNT_OPS | self._layout.l3_only)) != 0
        restart: Ints = (1 + 127 * luck).astype(np.int64) * randomised
        return restart

    def _completes(self, tagged: Occurrences) -> Bools:
        wasted = self._workload.column("slots.bad_speculation")
        return tagged.luck * self._core.width >= self._workload.per_cycle(wasted, tagged.functions)

    def _report(self, control: Ints, tag: Occurrences, restart: Ints) -> list[Ints]:
        assert self._core.ibs
        sources = ints([self._core.ibs.sources.get(level, 0) for level in (*MEMORY_LEVELS, "")])
        l1_miss = port.IBS_OP_L1_MISS | (tag.latencies << port.IBS_LATENCY_SHIFT)
        data3 = ((tag.levels >= 0) * port.IBS_OP_LOAD) | ((tag.levels >= _LFB) * l1_miss)
        data3 |= (tag.levels >= _L3) * port.IBS_OP_L2_MISS
        data2 = sources[tag.levels] | ((tag.levels == _REMOTE) * port.IBS_OP_REMOTE)
        return [control | self._layout.pack_current(restart), data2, data3]


class IbsFetch(IbsUnit):
    pmu = "ibs_fetch"
    data_registers = (Reg.IBS_FETCH_IP,)

    def _columns(self, control: Ints) -> Ints:
        return np.full(len(control), self._workload.column("fetches"))

    def _start(self, lanes: Ints, control: Ints, so_far: Ints) -> Ints:
        start = super()._start(lanes, control, so_far)
        if some(randomised := (control & port.IBS_FETCH_RANDOM) != 0):
            luck = uniforms(self._key, self._workload.cpus[lanes], so_far)[0]
            start += (16 * luck).astype(np.int64) * randomised
        return start

    def _restart(self, control: Ints, luck: Floats) -> Ints:
        return (1 + 15 * luck).astype(np.int64)

    def _completes(self, tagged: Occurrences) -> Bools:
        return np.ones(len(tagged.levels), bool)  # even an aborted fetch gives a sample

    def _report(self, control: Ints, tag: Occurrences, restart: Ints) -> list[Ints]:
        control = control | (tag.latencies << port.IBS_LATENCY_SHIFT)
        control |= (tag.levels >= _LFB) * port.IBS_FETCH_L1_MISS
        control |= (tag.levels >= _L3) * port.IBS_FETCH_L2_MISS
        return [control | ((tag.levels >= _DRAM) * port.IBS_FETCH_L3_MISS)]
