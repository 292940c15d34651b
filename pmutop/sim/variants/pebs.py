"""A drain that takes the PEBS counters to be GP0 up to some number."""

from pmutop.sim.driver.pebs import Pebs


class Popcount(Pebs):
    def scan_limit(self) -> int:
        return self.counter_mask.bit_count()
