"""Everything that decides what a simulation does."""

from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import Struct, field, structs

from pmutop.base.arrays import Ints
from pmutop.chips.spec import Chip, Core
from pmutop.events.pmu import Request
from pmutop.readings.lab import Lab
from pmutop.readings.setup import Note
from pmutop.readings.topology import Topology
from pmutop.scheduling.requests import requests_for
from pmutop.sim.settings import Settings
from pmutop.sim.workload.program import Program

MAX_CPUS = 4096
# More would ask a socket for more DRAM bandwidth than any has, so a large machine gains sockets.
_MOST_CPUS_A_SOCKET = 16
# The kinds of core of a hybrid chip alternate in runs of this many CPUs, so that a CPU is of the
# same kind in a machine of any size.
_CPUS_OF_A_KIND = 2


class Run(Struct, frozen=True, dict=True):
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
    catalog: Path | None = None
    start_ns: int = 0
    variants: tuple[str, ...] = ("mainline",)
    lab: Lab | None = None
    uncore_duty: tuple[int, int] | None = None  # the uncore events are on, then off, this long
    warnings: tuple[Note, ...] = ()

    @cached_property
    def chip(self) -> Chip:
        """The model as this machine has it."""
        chip, kinds = self.model, -(-self.cpus // _CPUS_OF_A_KIND)
        if kinds < len(chip.cores):
            chip = structs.replace(chip, cores=chip.cores[:kinds])
        return chip if self.smt else chip.without_smt()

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
        return requests_for(self.event_list, self.chip, self.catalog)
