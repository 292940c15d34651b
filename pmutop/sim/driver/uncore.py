"""Free-running uncore events: a baseline at the start, then differences, often enough."""

from collections.abc import Sequence

from pmutop.base.arrays import Ints, ints
from pmutop.base.units import SECOND
from pmutop.sim.driver.counting import wrapped_delta
from pmutop.sim.driver.schedule import Event
from pmutop.sim.port import UncoreBus


class FreeRunningDriver:
    """The events of one box, on every socket. Arrays are [event, socket]."""

    wrap_timer_ns = 60 * SECOND

    def __init__(self, events: Sequence[Event], bits: int, bus: UncoreBus, start_ns: int) -> None:
        self.events = events
        self.bits = bits
        self._bus = bus
        # The counter cannot be zeroed, so starting only notes where it stands.
        self.prev_count = self._read(start_ns)
        self.count = 0 * self.prev_count
        self.timer_ns = start_ns + self.wrap_timer_ns

    def on_timer(self) -> None:
        """Reads more often than the counter wraps, however seldom the user does."""
        self.update(self.timer_ns)
        self.timer_ns += self.wrap_timer_ns

    def update(self, time_ns: int) -> None:
        now = self._read(time_ns)
        self.count = self.count + wrapped_delta(now, self.prev_count, self.bits)
        self.prev_count = now

    def _read(self, time_ns: int) -> Ints:
        return ints(
            [self._bus.read(event.attr.pmu, event.config, time_ns) for event in self.events]
        )
