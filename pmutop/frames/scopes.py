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
        }[Scope.ALL if topology.of_tasks else scope]
        members: dict[str, list[int]] = {}
        for column, (socket, core) in enumerate(places):
            cpu = topology.ids[column] if topology.ids else column
            members.setdefault(pattern.format(cpu=cpu, socket=socket, core=core), []).append(column)
        self.names = tuple(members)
        # On a real machine, the threads of one core are seldom neighbours.
        order = [column for columns in members.values() for column in columns]
        self._order = None if order == sorted(order) else np.array(order)
        self._starts = np.cumsum([0, *map(len, members.values())])[:-1]

    def add(self, by_cpu: Numbers) -> Numbers:
        """Along the last axis."""
        ordered = by_cpu if self._order is None else by_cpu[..., self._order]
        return np.add.reduceat(ordered, self._starts, axis=-1)


@lru_cache(maxsize=16)
def scopes_of(topology: Topology, scope: Scope) -> Scopes:
    return Scopes(topology, scope)
