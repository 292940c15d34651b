"""Everything that decides what a simulation does."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from pmutop.base.arrays import Ints
from pmutop.chips.pmus import pmus_of
from pmutop.chips.spec import Chip, Core
from pmutop.events.pmu import Request
from pmutop.events.resolve import resolve_events
from pmutop.readings.lab import Lab
from pmutop.readings.setup import Note, Topology
from pmutop.sim.port import IBS_CONTROLS
from pmutop.sim.settings import Settings
from pmutop.sim.workload.program import Program

MAX_CPUS = 4096
# More would ask a socket for more DRAM bandwidth than any has, so a large machine gains sockets.
_MOST_CPUS_A_SOCKET = 16
# The kinds of core of a hybrid chip alternate in runs of this many CPUs, so that a CPU is of the
# same kind in a machine of any size.
_CPUS_OF_A_KIND = 2
# For events that sample with no period given. Large PEBS is cheap; an interrupt each is not.
_PEBS_PERIOD = 1_000_003
_INTERRUPT_PERIOD = 20_000_000


@dataclass(frozen=True)
class Run:
    scenario: str
    program: Program
    model: Chip
    cpus: int
    sockets: int
    events: str | None  # None: the chip's own defaults
    interval_ns: int
    settings: Settings = field(default_factory=Settings)
    smt: bool = True
    seed: int = 0
    start_ns: int = 0
    variants: tuple[str, ...] = ("mainline",)
    lab: Lab | None = None
    uncore_duty: tuple[int, int] | None = None  # the uncore events are on, then off, this long
    warnings: tuple[Note, ...] = ()

    @cached_property
    def chip(self) -> Chip:
        """The model as this machine has it."""
        cores = self.model.cores[: -(-self.cpus // _CPUS_OF_A_KIND)]
        if not self.smt:
            cores = tuple(
                structs.replace(core, threads=1, gp_mask=core.gp_mask_no_smt or core.gp_mask)
                for core in cores
            )
        return structs.replace(self.model, cores=cores)

    @property
    def event_list(self) -> str:
        if self.events is not None:
            return self.events
        defaults = [event for core in self.chip.cores for event in core.default_events]
        return ",".join([*defaults, *self.chip.default_uncore_events])

    @cached_property
    def topology(self) -> Topology:
        starts_a_core = np.ones(self.cpus, bool)
        for kind in self.chip.cores:
            starts_a_core[self.cpus_of(kind)[1::2]] = kind.threads == 1
        core = starts_a_core.cumsum() - 1
        wanted = 1 if self.chip.one_socket else self.sockets
        sockets = max(wanted, -(-self.cpus // _MOST_CPUS_A_SOCKET))
        return Topology(*np.divmod(core, -(-(core[-1] + 1) // sockets)))

    def cpus_of(self, core: Core) -> Ints:
        kinds = np.arange(self.cpus) // _CPUS_OF_A_KIND % len(self.chip.cores)
        return np.flatnonzero(kinds == self.chip.cores.index(core))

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
        pebs = self.chip.cores[0].pebs
        period = _PEBS_PERIOD if precise and pebs and pebs.format >= 3 else _INTERRUPT_PERIOD
        return replace(request, attr=replace(attr, period=period))
