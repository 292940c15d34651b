"""Bytes moved on each socket, and how near each counter is to wrapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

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

    @property
    def kind(self) -> str:
        return _KINDS.get(self.event.signal.partition(".")[0], self.event.name)

    @property
    def intervals_to_wrap(self) -> Floats:
        """At the present rate; infinite where the counter stands still."""
        counts = self.bytes / self.event.bytes_per_count / len(self.event.boxes)
        if self.raw is None:
            return counts + np.inf
        room = 2.0**self.bits - self.raw.view(np.uint64)
        waits = np.full(len(counts), np.inf)
        np.divide(room, counts, out=waits, where=counts > 0)
        return waits

    def seconds_to_wrap(self, socket: int, interval_s: float) -> float | None:
        seconds = float(self.intervals_to_wrap[socket]) * interval_s
        return seconds if seconds < np.inf else None


@dataclass(frozen=True, eq=False)
class Flow:
    """One kind of traffic, added up over the boxes and ports that count it."""

    kind: str
    events: tuple[Bandwidth, ...]
    bytes: Floats  # by socket
    total: float

    @property
    def error(self) -> float | None:
        truth = sum(each.truth.sum() for each in self.events if each.truth is not None)
        return float(self.total / truth - 1) if truth else None

    @cached_property
    def first_to_wrap(self) -> tuple[Bandwidth, int]:
        """The event and the socket."""
        waits = np.array([each.intervals_to_wrap for each in self.events])
        event, socket = divmod(int(waits.argmin()), waits.shape[1])
        return self.events[event], socket


def flows_of(bandwidth: Sequence[Bandwidth]) -> tuple[Flow, ...]:
    kinds: dict[str, dict[frozenset[tuple[str, int | None]], Bandwidth]] = {}
    for each in bandwidth:
        # One counter asked for twice must not be added twice, nor a box to its own PMU's sum.
        same = kinds.setdefault(each.kind, {})
        counters = {(pmu, each.event.config) for pmu in each.event.boxes}
        if not any(counters & other for other in same):
            same[frozenset(counters)] = each
    flows = []
    for kind, events in kinds.items():
        moved = np.add.reduce([each.bytes for each in events.values()])
        flows.append(Flow(kind, tuple(events.values()), moved, float(moved.sum())))
    return tuple(flows)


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
        found.append(Bandwidth(event, moved, truth, raw, bits))
    return tuple(found)
