"""Taking turns: at each tick, moves every lane to the plan's next placement."""

from typing import Protocol

import numpy as np

from pmutop.base.arrays import Bools, Ints, ints, some, zeros
from pmutop.base.units import NEVER
from pmutop.sim.driver.context import Assigned, Context
from pmutop.sim.port import Bus
from pmutop.sim.settings import Settings

_SWEEP_CELLS = 1 << 15  # arrays of this size stay in the cache
_FEWEST_SWEPT_TICKS = 16
_LOCKSTEP_TICKS = 1024


class Switchable(Protocol):
    sweepable: Bools  # by event: it only counts, so nothing happens while it is on
    selects: Ints  # by event

    def leave(self, lanes: Ints, held: Assigned, next_steps: Ints) -> None:
        """Before the placement changes: stop `held`."""

    def enter(self, lanes: Ints, held: Assigned) -> None:
        """After it has changed: start `held`."""


class Multiplexer:
    def __init__(self, context: Context, pmu: Switchable, bus: Bus, settings: Settings) -> None:
        self._context = context
        self._pmu = pmu
        self._bus = bus
        self._tick_ns = settings.tick_ns
        self.ticks = zeros(len(context.lanes))
        plan = context.plan
        cycle = plan.holders[plan.loop_start :]
        self._changing: Bools = (cycle != cycle[0]).any(0)
        swept = pmu.sweepable[cycle[:, self._changing]] | (cycle[:, self._changing] < 0)
        self._is_sweepable = swept.size > 0 and bool(swept.all())
        self.may_sweep = settings.sweep

    def next_tick(self, lanes: Ints) -> Ints:
        if not self._context.plan.rotates:
            return np.full(len(lanes), NEVER)
        return self._context.start_ns + (self.ticks[lanes] + 1) * self._tick_ns

    def rotate(self, lanes: Ints, horizon: Ints) -> None:
        """The tick that is due, and as many more as can be taken at once up to `horizon`."""
        context, ticks = self._context, self.ticks[lanes]
        ticks_to_horizon = np.maximum((horizon - self.next_tick(lanes)) // self._tick_ns, 0)
        can_sweep = (ticks >= context.plan.loop_start) & (self._is_sweepable and self.may_sweep)
        more = np.where(can_sweep, ticks_to_horizon, 0)
        next_steps = context.plan.step_at(ticks + 1)
        leaving = context.holders(lanes) != context.plan.holders[next_steps]
        leaving[more > 0] = self._changing

        held = context.held(lanes, chosen=leaving)
        self._pmu.leave(lanes, held, next_steps)
        context.time_running[held.cells] = context.running_time(held, self._bus.now(held.lanes))
        self.ticks[lanes] += 1
        if some(more > 0):
            self._sweep(lanes[more > 0], more[more > 0])
        context.step[lanes] = context.plan.step_at(self.ticks[lanes])
        held = context.held(lanes, chosen=leaving)
        context.on_since[held.cells] = self._bus.now(held.lanes)
        self._pmu.enter(lanes, held)

    def _sweep(self, lanes: Ints, ticks: Ints) -> None:
        """Run whole ticks on the changing counters, which are stopped before and after."""
        while lanes.size:
            cells = len(lanes) * int(self._changing.sum())
            most = _LOCKSTEP_TICKS if self._in_lockstep(lanes, ticks) else _SWEEP_CELLS // cells
            batch = np.minimum(ticks, max(most, _FEWEST_SWEPT_TICKS))
            while some(batch > 0) and not self._try_sweep(lanes, batch):
                # An overflow lies ahead. Stop short of it; single steps then take its interrupt.
                ticks = batch = batch // 2
            ticks = ticks - batch
            lanes, ticks = lanes[ticks > 0], ticks[ticks > 0]

    def _in_lockstep(self, lanes: Ints, ticks: Ints) -> bool:
        return not any(
            some(each != each[0]) for each in (ticks, self.ticks[lanes], self._bus.now(lanes))
        )

    def _try_sweep(self, lanes: Ints, ticks: Ints) -> bool:
        context, now = self._context, self._bus.now(lanes)
        own = slice(1 if self._in_lockstep(lanes, ticks) else None)
        numbers = self.ticks[lanes[own], None] + np.minimum(
            np.arange(ticks.max() + 1), ticks[own, None]
        )
        edges = np.maximum(context.start_ns + numbers * self._tick_ns, now[own, None])
        used, steps = np.unique(context.plan.step_at(numbers[:, :-1]), return_inverse=True)
        steps, holders = steps.reshape(len(edges), -1), context.plan.holders[used].T[self._changing]
        gains = self._bus.sweep(lanes, self._pmu.selects[holders], steps, edges)
        cells = steps + holders.shape[1] * np.arange(len(steps))[:, None]
        lengths = np.bincount(cells.ravel(), np.diff(edges).ravel(), holders.shape[1] * len(steps))

        # [counter, step, event]: who is credited.
        credit = (holders[..., None] == np.arange(len(context.events))).astype(float)
        counted = ints(gains.reshape(holders.size, -1).T @ credit.reshape(holders.size, -1))
        ran = ints(lengths.reshape(len(steps), -1) @ credit.sum(0))
        left = context.by_lane(context.period_left).T
        if some((counted > 0) & (counted >= left[lanes])):
            return False
        left[lanes] -= counted
        context.by_lane(context.count).T[lanes] += counted
        context.by_lane(context.time_running).T[lanes] += ran
        self.ticks[lanes] += ticks
        self._bus.spend(lanes, edges[:, -1] - now)
        return True
