"""What flows through each socket: DRAM lines from its CPUs, and bytes from its PCIe cards."""

from collections.abc import Sequence

import numpy as np

from pmutop.base.arrays import Ints, ints, zeros
from pmutop.chips.spec import Uncore, UncoreEvent
from pmutop.sim.workload.cpus import Workload
from pmutop.sim.workload.program import Phase, Program
from pmutop.sim.workload.slices import Slices
from pmutop.sim.workload.tally import Tally

_LINE_BYTES = 64
# Whether each is a part of the data towards the host or away from it, and how large a part.
# Most of a card's traffic stays in L3. Requests are counted by who asks, not by where data goes,
# and a request is not its completion, so they add up to a few percent beside the data. Intel
# gives no figure for that gap; these are invented.
_DEVICE_SIGNALS = {
    "pcie_in": (True, 1.0),
    "card_writes": (True, 0.94),
    "host_reads": (True, 0.02),
    "dram_write": (True, 0.3),
    "pcie_out": (False, 1.0),
    "card_reads": (False, 1.02),
    "host_writes": (False, 0.03),
    "dram_read": (False, 0.3),
}
_TRACKS = 16


class Traffic:
    def __init__(
        self, program: Program, workloads: Sequence[Workload], socket_of_cpu: Ints, seed: int
    ) -> None:
        self.sockets = np.arange(socket_of_cpu[-1] + 1)
        self._program = program
        self._workloads = workloads
        self._socket_of_cpu = socket_of_cpu
        self._slices = Slices(program, seed)
        self._tally = Tally(self._slices, self.sockets % _TRACKS)
        self._columns: dict[str, int] = {}
        self._latest: dict[str, tuple[int, Ints]] = {}

    def count(self, uncore: Uncore, box: int, event: UncoreEvent, time_ns: int) -> Ints:
        """By socket: what one box has seen of `event` up to a time, in the event's own counts."""
        if event.signal == "clock":
            return zeros(len(self.sockets)) + time_ns * round(uncore.clock_ghz * 1000) // 1000
        if event.signal.startswith("dram_"):
            # Lines are interleaved over the memory controllers, and over a channel's two halves.
            parts, _, half = event.signal.partition(".")
            ways, way = uncore.boxes * (2 if half else 1), box + uncore.boxes * int(half or 0)
            lines = ((self._total(part, time_ns) + way) // ways for part in parts.split("+"))
            return sum(lines, zeros(len(self.sockets)))
        if event.signal and box == 0:  # the cards sit on the first I/O stack
            return self._total(event.signal, time_ns) // event.bytes
        return zeros(len(self.sockets))

    def _total(self, signal: str, time_ns: int) -> Ints:
        if self._latest.get(signal, (-1,))[0] != time_ns:
            total = self._device_bytes(signal, time_ns)
            if signal.startswith("dram_"):
                total = total // _LINE_BYTES + self._cpu_lines(signal, time_ns)
            self._latest[signal] = time_ns, total
        return self._latest[signal][1]

    def _cpu_lines(self, signal: str, time_ns: int) -> Ints:
        lines = zeros(len(self.sockets))
        for workload in self._workloads:
            lanes = np.arange(len(workload.cpus))
            by_cpu = workload.tally.count(lanes, ints([workload.column(signal)]), ints([time_ns]))
            np.add.at(lines, self._socket_of_cpu[workload.cpus], by_cpu)
        return lines

    def _device_bytes(self, signal: str, time_ns: int) -> Ints:
        if signal not in self._columns:
            rates = np.array([_device_rate(signal, phase) for phase in self._program.phases])
            noise = self._slices.noise("pcie", self.sockets[:_TRACKS])
            self._columns[signal] = self._tally.add(rates[self._slices.phase] * (1 + noise / 4))
        return self._tally.count(self.sockets, ints([self._columns[signal]]), ints([time_ns]))


def _device_rate(signal: str, phase: Phase) -> float:
    """Bytes a nanosecond, which is GB/s."""
    kind, _, port = signal.partition(".")
    inbound, share = _DEVICE_SIGNALS[kind]
    ports = phase.pcie_in if inbound else phase.pcie_out
    return share * sum(ports[int(port) : int(port) + 1] if port else ports)
