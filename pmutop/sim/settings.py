"""How the simulated kernel is configured."""

from msgspec import Struct

from pmutop.base.units import MS, SECOND


class Settings(Struct, frozen=True):
    watchdog: bool = False
    tick_ns: int = 4 * MS  # HZ=250; also the interval of rotation
    max_sample_rate: int = 100_000
    handler_ns: int = 800  # what an NMI costs beside its register accesses
    race_window_ns: int = 0  # added between reading the TopDown registers and resetting them
    sweep: bool = True  # take many rotations in one step; the result is the same without

    @property
    def interrupts_a_tick(self) -> int:
        return -(-self.max_sample_rate * self.tick_ns // SECOND)
