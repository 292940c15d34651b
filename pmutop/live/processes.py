"""The machine's processes, through psutil, with counters on the busiest."""

import time
from contextlib import suppress

import psutil
from msgspec import Struct
from msgspec.structs import replace

from pmutop.base.errors import InputError
from pmutop.base.text import clean
from pmutop.events.resolve import resolve_events
from pmutop.live.catalogue import Hardware
from pmutop.live.opening import Events
from pmutop.live.targets import process_target
from pmutop.readings.processes import ProcessRow

_COUNTED = 5
_MOST_THREADS = 128
_MEMORY_EVERY = 5  # readings, for a process that is not running
_LONGEST_COMMAND = 300


class _Known(Struct):
    process: psutil.Process
    row: ProcessRow
    cpu_s: float


class Processes:
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        # One kind of core only: counts of two kinds never share a ratio.
        pmu = hardware.cores[0].pmu.name if hardware.cores else ""
        events = f"{{{pmu}/instructions/,{pmu}/cycles/}}" if pmu else "page-faults"
        self._requests = resolve_events(events, hardware.named)
        self._known: dict[int, _Known] = {}
        self._counted: dict[int, tuple[Events, list[int]]] = {}
        self._looked_at, self._looks = time.monotonic(), 0
        self.rows()

    def rows(self) -> tuple[ProcessRow, ...]:
        now = time.monotonic()
        elapsed, self._looked_at = now - self._looked_at, now
        old, self._known = self._known, {}
        for pid in psutil.pids():
            with suppress(psutil.Error):
                self._known[pid] = self._look(pid, old.get(pid), elapsed)
        self._looks += 1
        rows = sorted((each.row for each in self._known.values()), key=lambda row: -(row.cpu or 0))
        rows = [
            self._with_counts(row, elapsed) if row.pid in self._counted else row for row in rows
        ]
        self._count([row.pid for row in rows[:_COUNTED] if row.cpu])
        return tuple(rows)

    def close(self) -> None:
        self._count([])

    def _look(self, pid: int, known: _Known | None, elapsed: float) -> _Known:
        """What hardly changes is read once, and again only for a process that has run."""
        process = known.process if known else psutil.Process(pid)
        with process.oneshot():
            cpu_s = sum(process.cpu_times()[:2])
            name = clean(process.name()) if not known or cpu_s != known.cpu_s else known.row.name
            if not known or name != known.row.name or cpu_s < known.cpu_s:  # new, or after an exec
                facts = process.as_dict(["username", "cmdline"], ad_value="")
                command = clean(" ".join(facts["cmdline"])[:_LONGEST_COMMAND]) or name
                row = ProcessRow(
                    pid, name, clean(facts["username"]), command, process.memory_info().rss
                )
            else:
                row = known.row
        if known and cpu_s >= known.cpu_s:
            cpu = (cpu_s - known.cpu_s) / elapsed
            stale = cpu or (pid + self._looks) % _MEMORY_EVERY == 0
            memory = process.memory_info().rss if stale else row.memory
            row = (
                row
                if (cpu, memory) == (row.cpu, row.memory)
                else replace(row, cpu=cpu, memory=memory)
            )
        return _Known(process, row, cpu_s)

    def _count(self, pids: list[int]) -> None:
        for pid in self._counted.keys() - set(pids):
            self._counted.pop(pid)[0].close()
        for pid in set(pids) - self._counted.keys():
            with suppress(InputError):
                if len((target := process_target(pid)).threads) <= _MOST_THREADS:
                    events = Events(self._hardware, target)
                    events.open(self._requests)
                    events.enable()
                    self._counted[pid] = events, [0] * (2 + len(self._requests))

    def _with_counts(self, row: ProcessRow, elapsed: float) -> ProcessRow:
        events, before = self._counted[row.pid]
        instances = [instance for group in events.groups for instance in group.instances]
        if not instances:
            return row
        for instance in instances:
            instance.read()
        now = [sum(column) for column in zip(*(each.values for each in instances), strict=True)]
        _, _, *counts = (new - old for new, old in zip(now, before, strict=True))
        before[:] = now
        if len(counts) == 1:
            return replace(row, faults=counts[0] / elapsed)
        return replace(row, ipc=counts[0] / counts[1] if counts[1] else None)
