"""Stopping and restarting a whole core PMU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pmutop.base.arrays import Ints
from pmutop.chips.spec import Core
from pmutop.sim.port import Bus, Reg


class Gate:
    def __init__(self, core: Core, bus: Bus, lanes: Ints) -> None:
        self._bus = bus
        self._all_on = core.global_mask
        self._open = np.ones(len(lanes), bool)
        bus.write(lanes, Reg.GLOBAL_CONTROL, self._all_on)

    @contextmanager
    def stopped(self, lanes: Ints) -> Iterator[None]:
        """Nests: an NMI that arrives while the PMU is stopped leaves it stopped."""
        lanes = lanes[self._open[lanes]]
        if lanes.size:
            self._open[lanes] = False
            self._bus.write(lanes, Reg.GLOBAL_CONTROL, 0)
        yield
        if lanes.size:
            self._open[lanes] = True
            self._bus.write(lanes, Reg.GLOBAL_CONTROL, self._all_on)
