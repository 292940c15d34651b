"""The machine and its processes, over one interval."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct


class ProcessRow(Struct, frozen=True, gc=False):
    pid: int  # of a thread's row, the thread's id
    name: str
    user: str
    command: str
    memory: int  # resident bytes
    cpu: float | None = None  # in CPUs; None until it has been seen twice
    ipc: float | None = None  # for those in sight, where there is a PMU,
    faults: float | None = None  # or else their page faults a second
    state: str = ""  # the kernel's letter: R runs, S sleeps, D waits for a device
    parent: int = 0  # of a thread other than the main one, its process
    is_thread: bool = False
    is_main: bool = True  # a process, or the thread that has its number


class SystemUse(Struct, frozen=True):
    load_averages: tuple[float, float, float]
    memory_used: int
    memory_total: int
    user: float  # shares of all CPUs' time
    system: float
    iowait: float


@runtime_checkable
class ListsProcesses(Protocol):
    def watch(self, ids: Sequence[int], threads: bool) -> None:
        """From the next reading on: list threads or processes, and put counters on these."""


def family_of_process(rows: Sequence[ProcessRow], pid: int) -> tuple[ProcessRow, ...]:
    """The rows of a process and its descendants."""
    family, size = {pid}, 0
    while len(family) > size:
        size = len(family)
        family |= {row.pid for row in rows if row.parent in family}
    return tuple(row for row in rows if row.pid in family)
