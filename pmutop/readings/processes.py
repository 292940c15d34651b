"""One process, over one interval."""

from msgspec import Struct


class ProcessRow(Struct, frozen=True):
    pid: int
    name: str
    user: str
    command: str
    memory: int  # resident bytes
    cpu: float | None = None  # in CPUs; None until it has been seen twice
    ipc: float | None = None  # for the busiest, where there is a PMU,
    faults: float | None = None  # or else their page faults a second
