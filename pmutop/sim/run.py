"""Everything that decides what a simulation does."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pmutop.base.arrays import Ints
from pmutop.chips.pmus import pmus_of
from pmutop.chips.spec import Chip, Core
from pmutop.events.pmu import Request
from pmutop.events.resolve import resolve_events
from pmutop.readings.setup import Note, Topology
from pmutop.sim.port import IBS_CONTROLS
from pmutop.sim.settings import Settings
from pmutop.sim.workload.program import Program

MAX_CPUS = 4096
VARIANTS = ("mainline",)
# More would ask a socket for more DRAM bandwidth than any has, so a large machine gains sockets.
_MOST_CPUS_A_SOCKET = 16
# For events that sample with no period given. Large PEBS is cheap; an interrupt each is not.
_PEBS_PERIOD = 1_000_003
_INTERRUPT_PERIOD = 20_000_000


@dataclass(frozen=True)
class Run:
    scenario: str
    program: Program
    chip: Chip
    cpus: int
    sockets: int
    events: str | None  # None: the chip's own defaults
    interval_ns: int
    settings: Settings = field(default_factory=Settings)
    smt: bool = True
    seed: int = 0
    start_ns: int = 0
    warnings: tuple[Note, ...] = ()

    @property
    def event_list(self) -> str:
        if self.events is not None:
            return self.events
        defaults = [event for core in self.chip.cores for event in core.default_events]
        return ",".join([*defaults, *self.chip.default_uncore_events])

    @cached_property
    def topology(self) -> Topology:
        threads = 2 if self.smt else 1
        cores = -(-self.cpus // threads)
        sockets = max(self.sockets, -(-self.cpus // _MOST_CPUS_A_SOCKET))
        socket, core = np.divmod(np.arange(self.cpus) // threads, -(-cores // sockets))
        return Topology(socket, core)

    def cpus_of(self, core: Core) -> Ints:
        return np.arange(self.cpus)

    def requests(self) -> list[Request]:
        """Raises EventError for a list that does not parse."""
        requests = resolve_events(self.event_list, pmus_of(self.chip))
        leaders = {request.group: request for request in reversed(requests)}
        return [self._with_period(each, leaders[each.group] is each) for each in requests]

    def _with_period(self, request: Request, is_leader: bool) -> Request:
        """`:p`, `:S` and IBS make sense only when sampling, so they imply it."""
        attr, control = request.attr, IBS_CONTROLS.get(request.attr.pmu)
        precise = attr.precise or request.highest_precise
        raw_period = control and (attr.config or 0) & control.count_bits
        if attr.sampling or raw_period or not (precise or control or attr.sample_read * is_leader):
            return request
        period = _PEBS_PERIOD if precise and self.chip.cores[0].pebs else _INTERRUPT_PERIOD
        return replace(request, attr=replace(attr, period=period))
