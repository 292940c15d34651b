"""What each event counted between two readings, scaled for the time that it ran."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pmutop.base.arrays import Bools, Floats, Ints
from pmutop.frames.scopes import Scopes
from pmutop.readings.reading import Reading
from pmutop.readings.setup import FROM_PERF, EventInfo, Setup, Status

_NEVER_RAN = "its turn on a counter did not come in this interval"
_PIN_FAILED = "it is pinned and found no free counter, so the kernel has stopped it for good"
_PERF_SAYS = "perf has no count: it never had a counter, or its task did not run"
_ALL_THE_TIME = 0.99999  # perf prints a share to four places; a sleeper's weight is far less


def ratio(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    quotient: Floats = top / np.where(bottom == 0, np.nan, bottom)
    return quotient


def known(value: float) -> float | None:
    """Arrays mark a missing value with NaN, which never leaves this package."""
    return None if math.isnan(value) else float(value)


def scaled(raw: Ints, enabled: Ints, running: Ints) -> Floats:
    """perf's estimate, truncated. It is 0 here for an event that never ran."""
    return np.where(running == enabled, raw, np.trunc(raw * (enabled / np.maximum(running, 1))))


class CounterRow(NamedTuple):
    event: EventInfo
    scope: str
    status: Status
    value: float | None  # in the event's unit, like `truth`
    running: float | None
    truth: float | None

    @property
    def error(self) -> float | None:
        if self.value is None or self.truth is None or (self.value and not self.truth):
            return None
        return self.value / self.truth - 1 if self.truth else 0.0

    @property
    def reason(self) -> str:
        waited = self.status is Status.NOT_COUNTED and not self.event.status
        if waited and self.event.pinned:
            return _PIN_FAILED
        if waited:
            return _PERF_SAYS if self.event.origin == FROM_PERF else _NEVER_RAN
        return self.event.reason


class Counts(Struct, frozen=True, eq=False):
    """Arrays are [event, scope], in counts; NaN is no value."""

    setup: Setup
    scopes: Scopes
    value: Floats
    running: Floats
    truth: Floats | None
    present: Bools

    def row(self, event: int, scope: int) -> CounterRow:
        info = self.setup.events[event]
        value, running = (
            known(self.value.item(event, scope)),
            known(self.running.item(event, scope)),
        )
        truth = None if self.truth is None else known(self.truth.item(event, scope))
        status = info.status or _status(running)
        if status is Status.NOT_SUPPORTED:
            running = None
        elif info.status is Status.NOT_COUNTED:
            running = 0.0
        elif value is not None and not self.setup.tells_running:
            status, running = Status.SCALED, None
        value, truth = _in_unit(value, info), _in_unit(truth, info)
        return CounterRow(info, self.scopes.names[scope], status, value, running, truth)

    def cells(self) -> list[list[int]]:
        """Each row's event and scope, event by event in the order asked for."""
        cells: list[list[int]] = np.argwhere(self.present).tolist()
        return cells

    def rows(self) -> list[CounterRow]:
        return [self.row(event, scope) for event, scope in self.cells()]


def counts_between(before: Reading, after: Reading, scopes: Scopes) -> Counts:
    setup = after.setup
    enabled = after.time_enabled - before.time_enabled
    running = after.time_running - before.time_running
    raw, all_enabled = after.counts - before.counts, scopes.add(enabled)
    share = ratio(scopes.add(running), all_enabled)
    if setup.prescaled:
        value = np.where(share > 0, scopes.add(raw), np.nan)
        share[share > _ALL_THE_TIME] = 1
    else:
        # Each CPU is scaled by itself. One that never had a turn is made up for by the others.
        estimate = scopes.add(scaled(raw, enabled, running))
        value = np.trunc(estimate * ratio(all_enabled, scopes.add(enabled * (running > 0))))
    value[setup.valueless] = np.nan
    truth = None
    if before.truth and after.truth:
        truth = scopes.add(after.truth.counts - before.truth.counts)
        truth[setup.truthless] = np.nan
    present = scopes.add(setup.present) > 0
    return Counts(setup, scopes, value, share, truth, present)


def _status(running: float | None) -> Status:
    if running is None:
        return Status.IDLE
    return Status.EXACT if running == 1 else Status.SCALED if running else Status.NOT_COUNTED


def _in_unit(count: float | None, event: EventInfo) -> float | None:
    if count is None:
        return None
    # Dividing by a million keeps a decimal fraction as it was printed; multiplying does not.
    return int(count) if event.scale == 1 else count / (1 / event.scale)
