"""The parts of the driver that a variant may replace."""

from dataclasses import dataclass

from pmutop.sim.driver.pebs import Pebs
from pmutop.sim.driver.rules import Rules
from pmutop.sim.driver.topdown import TopDown
from pmutop.sim.driver.uncore import FreeRunningDriver


@dataclass(frozen=True)
class Parts:
    rules: type[Rules] = Rules
    topdown: type[TopDown] = TopDown
    pebs: type[Pebs] = Pebs
    free_running: type[FreeRunningDriver] = FreeRunningDriver
