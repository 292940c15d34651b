"""Adding CPUs up into sockets, cores or the whole machine."""

from enum import StrEnum
from functools import lru_cache
from typing import TypeVar

import numpy as np

from pmutop.base.arrays import Floats, Ints
from pmutop.readings.setup import Topology

Numbers = TypeVar("Numbers", Ints, Floats)


class Scope(StrEnum):
    ALL = "all"
    SOCKET = "socket"
    CORE = "core"
    CPU = "cpu"


class Scopes:
    """The rows of one scope, named as perf names them."""

    def __init__(self, topology: Topology, scope: Scope) -> None:
        places = zip(topology.socket.tolist(), topology.core.tolist(), strict=True)
        pattern = {
            Scope.ALL: "all",
            Scope.SOCKET: "S{socket}",
            Scope.CORE: "S{socket}-D0-C{core}",
            Scope.CPU: "CPU{cpu}",
        }[scope]
        starts: dict[str, int] = {}
        for cpu, (socket, core) in enumerate(places):
            starts.setdefault(pattern.format(cpu=cpu, socket=socket, core=core), cpu)
        self.names = tuple(starts)
        self.first_cpus = np.array(list(starts.values()))

    def add(self, by_cpu: Numbers) -> Numbers:
        """Along the last axis."""
        return np.add.reduceat(by_cpu, self.first_cpus, axis=-1)


@lru_cache(maxsize=16)
def scopes_of(topology: Topology, scope: Scope) -> Scopes:
    return Scopes(topology, scope)
