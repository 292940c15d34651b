"""Whom the events count: some CPUs, or some threads and their children to come."""

import errno
import os
from contextlib import suppress

import psutil
from msgspec import Struct

from pmutop.base.errors import InputError
from pmutop.base.text import clean, plural
from pmutop.events.pmu import Attr
from pmutop.live.syscall import TYPE_SOFTWARE, probe
from pmutop.live.sysfs import online_cpus, parse_cpus

NOTHING = Attr("software", 9, exclude_kernel=True, exclude_hv=True)  # the dummy event


class Target(Struct, frozen=True):
    description: str
    cpus: tuple[int, ...]
    threads: tuple[int, ...] = ()  # none: the CPUs themselves
    pid: int | None = None  # the one process that it stands for
    from_exec: bool = False
    best_effort: bool = False  # threads that refuse are passed over

    @property
    def system_wide(self) -> bool:
        return not self.threads


def cpus_target(text: str | None) -> Target:
    online = online_cpus()
    if text is None:
        return Target(f"The whole system, {plural(len(online), 'CPU')}.", online)
    try:
        cpus = parse_cpus(text)
    except ValueError:
        raise InputError(f"-C takes a list such as 0-3,8, not '{clean(text)}'.") from None
    if missing := sorted(set(cpus) - set(online)):
        raise InputError(f"CPU {missing[0]} is not online; the last online CPU is {online[-1]}.")
    return Target(f"Everything on CPU{'s' * (len(cpus) > 1)} {clean(text)}.", cpus)


def process_target(pid: int) -> Target:
    try:
        process = psutil.Process(pid)
        name, threads = clean(process.name()), _threads(pid)
    except (psutil.Error, OSError):
        raise InputError(f"there is no process {pid}.") from None
    return Target(
        f"Process {pid} ({name}), its threads and new children.", online_cpus(), threads, pid
    )


def command_target(pid: int, name: str) -> Target:
    description = f"The command {clean(name)} and its children, from exec."
    return Target(description, online_cpus(), (pid,), pid, from_exec=True)


def default_target() -> Target:
    """The whole system if that is allowed, or else the user's own processes."""
    online = online_cpus()
    if probe(NOTHING, TYPE_SOFTWARE, -1, online[0]) not in (errno.EACCES, errno.EPERM):
        return cpus_target(None)
    own = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.uids().real == os.getuid():
                own.append((sum(process.cpu_times()[:2]), _threads(process.pid)))
    threads = tuple(tid for _, tids in sorted(own, reverse=True) for tid in tids)
    description = "Your own processes only: you may not count the whole system (see pmutop doctor)."
    return Target(description, online, threads, best_effort=True)


def _threads(pid: int) -> tuple[int, ...]:
    return tuple(sorted(int(entry.name) for entry in os.scandir(f"/proc/{pid}/task")))
