"""The parts of the driver that a variant may replace."""

from msgspec import Struct

from pmutop.scheduling.rules import Rules
from pmutop.sim.driver.pebs import Pebs
from pmutop.sim.driver.topdown import TopDown
from pmutop.sim.driver.uncore import FreeRunningDriver


class Parts(Struct, frozen=True):
    rules: type[Rules] = Rules
    topdown: type[TopDown] = TopDown
    pebs: type[Pebs] = Pebs
    free_running: type[FreeRunningDriver] = FreeRunningDriver
