"""Bytes moved on each socket, and how near each counter is to wrapping."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import Struct
from propcache.api import cached_property

from pmutop.base.arrays import Floats, Ints
from pmutop.base.units import SECOND, si
from pmutop.frames.counts import counts_between
from pmutop.frames.scopes import scopes_of
from pmutop.readings.reading import Reading
from pmutop.readings.setup import EventInfo
from pmutop.readings.topology import Scope

_KINDS = {
    "dram_read": "DRAM read",
    "dram_write": "DRAM write",
    "pcie_in": "PCIe in",
    "pcie_out": "PCIe out",
    "dram_read+dram_write": "DRAM total",
    "card_writes": "card writes",
    "card_reads": "card reads",
    "host_writes": "host writes",
    "host_reads": "host reads",
}


class Bandwidth(Struct, frozen=True, eq=False):
    """One event. Arrays go by socket."""

    event: EventInfo
    sockets: tuple[str, ...]
    bytes: Floats
    truth: Floats | None
    raw: Ints | None  # its register, or that of its first box
    bits: int
    enabled_s: float  # for how long of the interval its event was on

    @property
    def kind(self) -> str:
        return _KINDS.get(self.event.signal.partition(".")[0], self.event.name)

    def raw_at(self, socket: int) -> int | None:
        return None if self.raw is None else self.raw.item(socket) % (1 << self.bits)

    def seconds_to_wrap(self, socket: int) -> float | None:
        """At the true rate, since the measured one may have lost wraps. None if there is none."""
        if self.truth is None or (raw := self.raw_at(socket)) is None or not self.truth[socket] > 0:
            return None
        counts = self.truth.item(socket) / self.event.bytes_per_count / len(self.event.boxes)
        return ((1 << self.bits) - raw) / counts * self.enabled_s


class Flow(Struct, frozen=True, eq=False, dict=True):
    """One kind of traffic, added up over the boxes and ports that count it."""

    kind: str
    events: tuple[Bandwidth, ...]
    bytes: Floats  # by socket
    total: float

    @property
    def sockets(self) -> tuple[str, ...]:
        return self.events[0].sockets

    def rate(self, interval_s: float | None, socket: int | None = None) -> str:
        """Or the amount, where the time is unknown."""
        moved = self.total if socket is None else self.bytes.item(socket)
        return (
            "not counted"
            if math.isnan(moved)
            else si(moved / (interval_s or 1), "B/s" if interval_s else "B")
        )

    @property
    def error(self) -> float | None:
        truth = sum(sum(each.truth.tolist()) for each in self.events if each.truth is not None)
        return float(self.total / truth - 1) if truth and not math.isnan(self.total) else None

    @cached_property
    def first_to_wrap(self) -> tuple[Bandwidth, int]:
        """The event and the socket."""
        counters = [(each, socket) for each in self.events for socket in range(len(self.bytes))]
        return min(counters, key=lambda each: each[0].seconds_to_wrap(each[1]) or np.inf)


def flows_of(bandwidth: Sequence[Bandwidth]) -> tuple[Flow, ...]:
    kinds: dict[str, dict[frozenset[tuple[str, int | None, str]], Bandwidth]] = {}
    for each in bandwidth:
        # The same traffic must not be added twice: not from one counter asked for twice, nor
        # from both a free-running and a programmable one.
        same = kinds.setdefault(each.kind, {})
        counters = {(pmu, each.event.config, each.event.signal) for pmu in each.event.boxes}
        family = each.event.pmu.rpartition("_")[0]
        alike = all(other.event.pmu.rpartition("_")[0] == family for other in same.values())
        if alike and not any(counters & other for other in same):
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
    # A file by CPU does not name its sockets, but each one's uncore is read on one CPU.
    used = counts.present[rows].any(0)
    sockets = tuple(compress(counts.scopes.names, used.flat))
    registers: dict[int | None, list[tuple[Ints, int]]] = {}
    for bank in after.registers:
        for place, register in enumerate(bank.registers):
            if register.row is not None:
                registers.setdefault(register.row, []).append((bank.values[place], register.bits))
    found = []
    for row in rows:
        event, boxes = setup.events[row], registers.get(row, [])
        truth = None if counts.truth is None else counts.truth[row, used] * event.bytes_per_count
        raw, bits = boxes[0] if boxes else (None, 0)
        moved = counts.value[row, used] * event.bytes_per_count
        enabled_ns = int((after.time_enabled[row] - before.time_enabled[row]).max())
        found.append(Bandwidth(event, sockets, moved, truth, raw, bits, enabled_ns / SECOND))
    return tuple(found)
