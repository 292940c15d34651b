"""Bytes moved on each socket, and how near each counter is to wrapping."""

from dataclasses import dataclass

from pmutop.base.arrays import Floats, Ints
from pmutop.frames.counts import counts_between
from pmutop.frames.scopes import Scope, scopes_of
from pmutop.readings.reading import Reading
from pmutop.readings.setup import EventInfo

_KINDS = {
    "dram_read": "DRAM read",
    "dram_write": "DRAM write",
    "pcie_in": "PCIe in",
    "pcie_out": "PCIe out",
}


@dataclass(frozen=True, eq=False)
class Bandwidth:
    """One event. Arrays go by socket."""

    event: EventInfo
    bytes: Floats
    truth: Floats | None
    raw: Ints | None  # its register, or that of its first box
    bits: int
    boxes: int  # that the event adds up

    @property
    def kind(self) -> str:
        return _KINDS.get(self.event.signal.partition(".")[0], self.event.name)

    def seconds_to_wrap(self, socket: int, interval_s: float) -> float | None:
        """At the present rate; None if the counter stands still."""
        counts = self.bytes[socket] / self.event.bytes_per_count / self.boxes
        if self.raw is None or not counts > 0:
            return None
        return float(-(int(self.raw[socket]) + 1) % (1 << self.bits) / counts * interval_s)


def bandwidth_of(before: Reading, after: Reading) -> tuple[Bandwidth, ...]:
    setup = after.setup
    rows = [row for row, e in enumerate(setup.events) if e.bytes_per_count and not e.status]
    if not rows:
        return ()
    counts = counts_between(before, after, scopes_of(setup.topology, Scope.SOCKET))
    registers: dict[int | None, list[tuple[Ints, int]]] = {}
    for bank in after.registers:
        for place, register in enumerate(bank.registers):
            if register.row is not None:
                registers.setdefault(register.row, []).append((bank.values[place], register.bits))
    found = []
    for row in rows:
        event, boxes = setup.events[row], registers.get(row, [])
        truth = None if counts.truth is None else counts.truth[row] * event.bytes_per_count
        raw, bits = boxes[0] if boxes else (None, 0)
        moved = counts.value[row] * event.bytes_per_count
        found.append(Bandwidth(event, moved, truth, raw, bits, len(boxes) or 1))
    return tuple(found)
