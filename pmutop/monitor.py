"""One cursor on one timeline: pumping, pausing, rewinding and speed. Knows no screen."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pmutop.base.units import SECOND
from pmutop.frames.counts import Counts, counts_between
from pmutop.frames.frame import Frame, derive
from pmutop.frames.scopes import Scope, scopes_of
from pmutop.history.timeline import Timeline
from pmutop.readings.reading import Source
from pmutop.readings.setup import Setup

SPEEDS = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)

_ENDING_POLL_S = 0.05
_GRAPH_FRAMES = 240
_ROW_FRAMES = 60
_ROW_CELLS = 1 << 21  # of events times CPUs, over all frames that a change of scope derives


def frames(source: Source, scope: Scope, speed: float | None = None) -> Iterator[Frame]:
    """Every frame in turn: as fast as they come, or paced to a speed or to real time."""
    before, due = source.baseline(), time.monotonic()
    speed, ended = 1 if source.real_time else speed, False
    while not ended:
        if speed:
            due = max(
                due + source.interval_ns / SECOND / speed,
                time.monotonic() if source.real_time else 0,
            )
            while not source.has_ended() and (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, _ENDING_POLL_S))
        ended = source.has_ended()
        if not (after := source.read()):
            return
        yield derive(before, after, scope)
        before = after


@dataclass(frozen=True, eq=False)
class View:
    """What the screen shows. Histories end at the cursor, and are empty before the first frame."""

    setup: Setup
    history: tuple[Frame, ...]  # of the whole machine
    scoped: tuple[Frame, ...]
    variants: tuple[tuple[Frame, ...], ...]  # the history of each, in a lab
    totals: Counts
    scope: Scope
    interval_ns: int
    speed: float | None  # None in real time
    paused: bool
    behind: int  # frames between the cursor and the present
    earlier: int  # frames kept before the cursor
    present_ns: int


class Monitor:
    def __init__(self, source: Source, speed: float = 1.0, scope: Scope = Scope.ALL) -> None:
        self.speed = speed
        self.scope = scope
        self.frames_read = 0
        self.variant = 0
        self.source = source
        self.switch(source)

    def switch(self, source: Source, speed: float | None = None) -> None:
        if self.source is not source:
            self.source.close()
        self.source, self.ended = source, False
        if speed:  # a new scenario, not new events for this one
            self.speed, self.variant = speed, 0
        self.paused = self._paused_by_rewind = False
        self._zero = source.baseline()
        self._timeline = Timeline(self._zero)
        self._cursor = 0
        self._steps_owed = 1
        self._derived: dict[tuple[int, Scope], dict[int, Frame]] = {}

    @property
    def seconds_a_frame(self) -> float:
        return self.source.interval_ns / SECOND / self.speed

    @property
    def owes_a_step(self) -> bool:
        """A frame is wanted now, paused or not."""
        return self._steps_owed > 0

    def advance(self, keep_going: Callable[[], bool] = lambda: True) -> bool:
        """Move one frame on, through history or by reading. False if `keep_going` said stop."""
        if self._cursor == self._timeline.last:
            self.ended = self.source.has_ended()
            if not (reading := self.source.read(keep_going)):
                return False
            self._timeline.append(reading)
            self.frames_read += 1
        self._cursor += 1
        self._steps_owed = max(self._steps_owed - 1, 0)
        return True

    def toggle_pause(self) -> None:
        self.paused, self._paused_by_rewind = not self.paused, False

    def step(self) -> None:
        self.paused, self._paused_by_rewind = True, False
        self._steps_owed += 1

    def seek(self, frames: int) -> None:
        """Back or forward through history. Reaching the present resumes a run that this paused."""
        last = self._timeline.last
        self._cursor = min(max(self._cursor + frames, self._timeline.first), last)
        if frames < 0 and not self.paused:
            self.paused = self._paused_by_rewind = True
        elif frames > 0 and self._cursor == last and self._paused_by_rewind:
            self.paused = self._paused_by_rewind = False

    def change_speed(self, faster: bool) -> None:
        if self.source.real_time:
            return
        if faster:
            self.speed = min((each for each in SPEEDS if each > self.speed), default=self.speed)
        else:
            self.speed = max((each for each in SPEEDS if each < self.speed), default=self.speed)

    def set_interval(self, interval_ns: int) -> None:
        self.source.interval_ns = interval_ns

    def next_scope(self) -> None:
        scopes = list(Scope)
        self.scope = scopes[(scopes.index(self.scope) + 1) % len(scopes)]

    def next_variant(self) -> None:
        self.variant = (self.variant + 1) % len(self._zero.variants)

    def whole_run(self) -> Frame | None:
        """From the baseline to the latest reading."""
        last = self._timeline.last
        return derive(self.source.baseline(), self._timeline[last], self.scope) if last else None

    def zero_totals(self) -> None:
        self._zero = self._timeline[self._cursor]

    def view(self) -> View:
        timeline, reading = self._timeline, self._timeline[self._cursor].variants[self.variant]
        variants = tuple(
            self._frames(n, Scope.ALL, _GRAPH_FRAMES) for n in range(len(self._zero.variants))
        )
        history = scoped = variants[self.variant]
        if self.scope is not Scope.ALL:
            most = min(_ROW_FRAMES, _ROW_CELLS // reading.counts.size + 1)
            scoped = self._frames(self.variant, self.scope, most)
        for key in [key for key in self._derived if key[1] not in (Scope.ALL, self.scope)]:
            del self._derived[key]
        zero = self._zero if self._zero.number <= reading.number else self.source.baseline()
        zero = zero.variants[self.variant]
        return View(
            setup=reading.setup,
            history=history,
            scoped=scoped,
            variants=variants,
            totals=counts_between(zero, reading, scopes_of(reading.setup.topology, self.scope)),
            scope=self.scope,
            interval_ns=self.source.interval_ns,
            speed=None if self.source.real_time else self.speed,
            paused=self.paused,
            behind=timeline.last - self._cursor,
            earlier=max(self._cursor - timeline.first, 0),
            present_ns=timeline[timeline.last].time_ns,
        )

    def _frames(self, variant: int, scope: Scope, most: int) -> tuple[Frame, ...]:
        timeline, old = self._timeline, self._derived.get((variant, scope), {})
        numbers = range(max(timeline.first, self._cursor - most + 1), self._cursor + 1)
        new = self._derived[variant, scope] = {
            number: old.get(number)
            or derive(
                timeline[number - 1].variants[variant], timeline[number].variants[variant], scope
            )
            for number in numbers
        }
        return tuple(new.values())
