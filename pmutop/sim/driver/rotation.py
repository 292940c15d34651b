"""The cycle of placements that a list of groups goes through, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmutop.base.arrays import Ints, ints
from pmutop.readings.registers import FREE
from pmutop.sim.driver.assign import assign
from pmutop.sim.driver.claims import Claim

# Counters can take very long to repeat after the order has. The cycle is closed after this
# many turns of the order, which at worst moves an event to another counter at the seam.
_MOST_TURNS = 4


@dataclass(frozen=True)
class Group:
    events: tuple[int, ...]
    pinned: bool = False
    exclusive: bool = False


@dataclass(frozen=True, eq=False)
class Plan:
    """Who holds each counter at each tick. After the last step it goes on from `loop_start`."""

    counters: Ints
    holders: Ints  # [step, counter]: an event, or FREE
    loop_start: int

    @property
    def rotates(self) -> bool:
        return len(self.holders) > 1

    def step_at(self, ticks: Ints) -> Ints:
        length = len(self.holders) - self.loop_start
        looped = self.loop_start + (ticks - self.loop_start) % length
        return np.where(ticks < self.loop_start, ticks, looped)

    def share(self, event: int) -> float:
        """Of the time that an event runs, in the long run."""
        return float((self.holders[self.loop_start :] == event).any(1).mean())


def plan_rotation(groups: Sequence[Group], claims: Sequence[Claim]) -> Plan:
    last: dict[int, int] = {}
    pinned = _fill([group for group in groups if group.pinned], [], claims, last)
    order = [group for group in groups if not group.pinned]
    placements: list[dict[int, int]] = []
    seen: dict[object, int] = {}
    while True:
        running = _fill(order, pinned, claims, last)
        placement = _place([*pinned, *running], claims, last) or {}
        exact = len(placements) < _MOST_TURNS * len(order)
        state = tuple(group.events[0] for group in order), exact and tuple(placement.items())
        if state in seen:
            return _plan(placements, seen[state])
        seen[state] = len(placements)
        placements.append(placement)
        if len(running) == len(order):
            return _plan(placements, len(placements) - 1)
        last |= placement
        # The running groups are a prefix of the order, so the first of them is its head.
        order = [*order[1:], order[0]]


def _fill(
    waiting: Sequence[Group], before: Sequence[Group], claims: Sequence[Claim], last: dict[int, int]
) -> list[Group]:
    """One pass. The first group that does not fit ends it, even if later ones would."""
    running: list[Group] = []
    for group in waiting:
        if any(other.exclusive for other in (*before, *running)) or (group.exclusive and running):
            break
        if _place([*before, *running, group], claims, last) is None:
            break
        running.append(group)
    return running


def _place(
    groups: Sequence[Group], claims: Sequence[Claim], last: dict[int, int]
) -> dict[int, int] | None:
    events = [event for group in groups for event in group.events]
    counters = assign([claims[event] for event in events], [last.get(event) for event in events])
    return None if counters is None else dict(zip(events, counters, strict=True))


def _plan(placements: Sequence[dict[int, int]], loop_start: int) -> Plan:
    counters = sorted({counter for placement in placements for counter in placement.values()})
    holders = np.full((len(placements), len(counters)), FREE)
    for step, placement in enumerate(placements):
        for event, counter in placement.items():
            holders[step, counters.index(counter)] = event
    return Plan(ints(counters), holders, loop_start)
