"""Everything about a run that stays the same from one reading to the next."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from pmutop.base.arrays import Bools, Ints
from pmutop.readings.lab import Lab


class Status(StrEnum):
    EXACT = "exact"
    SCALED = "scaled"
    IDLE = "idle"
    NOT_COUNTED = "not-counted"
    NOT_SUPPORTED = "not-supported"
    DENIED = "denied"
    NOT_MODELLED = "not-modelled"


@dataclass(frozen=True)
class Note:
    code: str
    text: str


@dataclass(frozen=True)
class EventInfo:
    """One row of counts."""

    name: str
    pmu: str
    group: int
    description: str = ""
    origin: str = ""  # of its name
    signal: str = ""  # what it counts; formulas find their inputs by this
    rings: str = "uk"
    config: int | None = None
    config1: int = 0
    unit: str = ""
    scale: float = 1.0
    bytes_per_count: int = 0
    boxes: tuple[str, ...] = ()  # the PMUs that the row adds up
    samples: bool = False
    counters: tuple[str, ...] = ()  # that it may use
    status: Status | None = None  # set if it can never have a value
    errno: str | None = None
    reason: str = ""  # why it is refused, never runs or shares its counter

    @property
    def verdict(self) -> str:
        """`not-supported (EINVAL): the group does not fit: ...`"""
        return f"{self.status}{f' ({self.errno})' if self.errno else ''}: {self.reason}"


_UNOPENED = (Status.NOT_SUPPORTED, Status.NOT_COUNTED, Status.DENIED)


def failures(events: Iterable[EventInfo]) -> Iterator[Note]:
    for event in events:
        if event.status in _UNOPENED:
            yield Note(event.status, f"{event.name}: {event.verdict}")


@dataclass(frozen=True)
class SamplerInfo:
    row: int
    method: str  # PEBS, IBS op, IBS fetch, interrupt, timer or software
    mode: str
    precise: int
    period: int  # 0 in frequency mode
    freq: int


@dataclass(frozen=True)
class CorePmuInfo:
    name: str
    width: int
    ghz: float
    topdown: str  # the name of its formulas, or empty


@dataclass(frozen=True, eq=False)
class Topology:
    socket: Ints  # of each CPU
    core: Ints  # of each CPU, numbered within its socket
    ids: tuple[int, ...] = ()  # the CPUs' numbers, unless they are 0, 1, 2, ...
    of_tasks: bool = False  # there is one column, for tasks wherever they run

    def column(self, cpu: int) -> int:
        return 0 if self.of_tasks else bisect_left(self.ids, cpu) if self.ids else cpu

    @property
    def cpus(self) -> int:
        return len(self.socket)

    @cached_property
    def sockets(self) -> int:
        return len(np.unique(self.socket))

    @cached_property
    def first_cpus(self) -> Ints:
        """Of each socket: the CPU through which its uncore is read."""
        return self.socket.searchsorted(range(self.sockets))


@dataclass(frozen=True, eq=False)
class Setup:
    source: str  # sim, live or replay
    scenario: str | None
    chip: str | None
    variant: str | None
    chip_title: str
    topology: Topology
    core_pmus: tuple[CorePmuInfo, ...]
    events: tuple[EventInfo, ...]
    present: Bools  # [event, cpu]: where each event is counted
    samplers: tuple[SamplerInfo, ...]
    warnings: tuple[Note, ...] = ()  # said once, with the first frame
    watchdog: bool = False
    invented: bool = False  # the chip is not a real one
    bandwidth_event: str = ""  # one to suggest; empty if the chip has none
    variant_description: str = ""
    lab: Lab | None = None

    @property
    def label(self) -> str:
        return {"sim": "SIMULATED", "live": "LIVE", "replay": "REPLAY"}[self.source]

    def tag(self, pmu: str) -> str:
        """What tells a core PMU's figures from another's: nothing, unless the chip is hybrid."""
        return f"{pmu} " * (len(self.core_pmus) > 1 and pmu.startswith("cpu"))

    def label_of(self, event: EventInfo) -> str:
        return event.name if event.pmu in event.name else self.tag(event.pmu) + event.name

    @cached_property
    def valueless(self) -> Bools:
        """By event: it can never have a value."""
        return np.array([bool(event.status) for event in self.events])

    @cached_property
    def truthless(self) -> Bools:
        """By event: not even a simulation knows what it would have counted."""
        return np.array([not e.signal or e.status is Status.NOT_SUPPORTED for e in self.events])

    @property
    def measures_nothing(self) -> bool:
        return all(event.status in _UNOPENED for event in self.events)
