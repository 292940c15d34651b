"""The driver of one IBS PMU. It sees kept tags only, and never learns of a discarded one."""

import numpy as np

from pmutop.base.arrays import Ints, some
from pmutop.chips.pmus import IBS_OP_COUNT_OPS
from pmutop.chips.spec import Ibs
from pmutop.readings.samples import MEMORY_LEVELS, NO_LEVEL
from pmutop.sim import port
from pmutop.sim.driver.context import Assigned, Context
from pmutop.sim.driver.sampling import Delivery, Sampling
from pmutop.sim.port import Bus, Reg
from pmutop.sim.settings import Settings

_STEP = 16
_RANDOM_BITS = 0x7F
_L1, _L2, _L3, _DRAM, _REMOTE = map(MEMORY_LEVELS.index, ("L1", "L2", "L3", "DRAM", "remote"))


class IbsDriver:
    def __init__(self, context: Context, ibs: Ibs, bus: Bus, settings: Settings) -> None:
        self.context = context
        self._bus = bus
        self._handler_ns = settings.handler_ns
        self._dram_source = ibs.sources["DRAM"]
        self._layout = port.IBS_CONTROLS[context.events[0].attr.pmu]
        self._is_op = self._layout.register is Reg.IBS_OP_CONTROL
        context.period_left[:] = context.period
        self.sampling = Sampling(context, bus, settings, _STEP)
        self.selects = context.by_event(lambda event: event.config | self._layout.enable)
        self.sweepable = context.mark(lambda event: False)

    def enter(self, lanes: Ints, held: Assigned) -> None:
        self.sampling.throttled[held.cells] = False
        self._arm(held, 0)

    def leave(self, lanes: Ints, held: Assigned, next_steps: Ints) -> None:
        self._take_samples(held)
        control = self._bus.read(held.lanes, self._layout.register)
        self._add(held, self._layout.current(control))
        self._bus.write(held.lanes, self._layout.register, 0)

    def read(self) -> None:
        """As in Linux, the count moves only at an interrupt or a stop."""

    def handle_nmi(self, lanes: Ints) -> None:
        self._take_samples(self.context.held(lanes))

    def on_tick(self, lanes: Ints) -> None:
        self.enter(lanes, self.sampling.release(lanes))

    def _take_samples(self, held: Assigned) -> None:
        layout, context = self._layout, self.context
        control = self._bus.read(held.lanes, layout.register)
        if not some(valid := (control & layout.valid) != 0):
            return
        held, control = held.where(valid), control[valid]
        self._add(held, layout.maximum(control))
        # A period too long for one arming takes several, and only the last gives a sample.
        due = context.period_left[held.cells] < _STEP
        running = np.ones(held.size, bool)
        if some(due):
            sampled = held.where(due)
            self._emit(sampled, control[due])
            self.sampling.retune(sampled)
            running[due] = ~self.sampling.throttle(sampled)
        self._bus.spend(held.lanes, self._handler_ns)
        if some(~running):
            self._bus.write(held.lanes[~running], layout.register, 0)
        # When ops are counted, hardware's random low bits keep the period from locking to a loop.
        carried = (layout.current(control) & _RANDOM_BITS) * ((control & IBS_OP_COUNT_OPS) != 0)
        self._arm(held.where(running), layout.pack_current(carried[running]) * self._is_op)

    def _add(self, held: Assigned, counted: Ints) -> None:
        self.context.count[held.cells] += counted
        self.context.period_left[held.cells] -= counted

    def _arm(self, held: Assigned, current: Ints | int) -> None:
        context, layout = self.context, self._layout
        left = context.period_left[held.cells]
        left = context.period_left[held.cells] = np.where(
            left < _STEP, context.period[held.cells], left
        )
        control = self.selects[held.events] | layout.pack_maximum(np.minimum(left, layout.largest))
        self._bus.write(held.lanes, layout.register, control | current)

    def _emit(self, held: Assigned, control: Ints) -> None:
        lanes = held.lanes
        ips = self._bus.read(lanes, Reg.IBS_OP_IP if self._is_op else Reg.IBS_FETCH_IP)
        levels, timing = self._op_data(lanes) if self._is_op else (_fetch_levels(control), control)
        latencies = (timing >> port.IBS_LATENCY_SHIFT) & 0xFFFF
        periods, times = self.context.period[held.cells], self._bus.now(lanes)
        self.sampling.emit(Delivery(lanes, held.events, times, ips, periods, levels, latencies))

    def _op_data(self, lanes: Ints) -> tuple[Ints, Ints]:
        data2 = self._bus.read(lanes, Reg.IBS_OP_DATA2)
        data3 = self._bus.read(lanes, Reg.IBS_OP_DATA3)
        levels = np.where((data2 & 0x7) == self._dram_source, _DRAM, _L3)
        levels[(data2 & port.IBS_OP_REMOTE) != 0] = _REMOTE
        levels[(data3 & port.IBS_OP_L2_MISS) == 0] = _L2
        levels[(data3 & port.IBS_OP_L1_MISS) == 0] = _L1
        levels[(data3 & port.IBS_OP_LOAD) == 0] = NO_LEVEL
        return levels, data3


def _fetch_levels(control: Ints) -> Ints:
    levels = np.where(control & port.IBS_FETCH_L3_MISS, _DRAM, _L3)
    levels[(control & port.IBS_FETCH_L2_MISS) == 0] = _L2
    levels[(control & port.IBS_FETCH_L1_MISS) == 0] = _L1
    return levels
