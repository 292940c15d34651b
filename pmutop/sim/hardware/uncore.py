"""Free-running uncore counters. They count from power-on and can only be read."""

from pmutop.base.arrays import Ints, ints, zeros
from pmutop.chips.spec import Chip
from pmutop.sim.workload.keyed import stream_key, uniforms
from pmutop.sim.workload.traffic import Traffic


class FreeRunningCounters:
    def __init__(self, chip: Chip, traffic: Traffic, seed: int) -> None:
        self._chip = chip
        self._traffic = traffic
        self._seed = seed
        self._at_start: dict[tuple[str, int], Ints] = {}

    def read(self, pmu: str, config: int, time_ns: int) -> Ints:
        uncore, box = self._chip.uncore_box(pmu)
        event = uncore.event(config)
        assert event, "the driver refuses other codes"
        if (pmu, config) not in self._at_start:
            key = stream_key(self._seed, f"{pmu}/{config}")
            luck = uniforms(key, self._traffic.sockets, zeros(1))[0]
            self._at_start[pmu, config] = ints(luck * 2.0 ** min(uncore.bits, 62))
        count = self._traffic.count(uncore, box, event, time_ns)
        return self._at_start[pmu, config] + count & uncore.mask
