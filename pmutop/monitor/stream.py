"""Every frame in turn, for the outputs that have no cursor."""

import time
from collections.abc import Callable, Iterator, Sequence

from pmutop.base.units import SECOND
from pmutop.frames.frame import Frame
from pmutop.readings.reading import Reading, Source
from pmutop.readings.topology import Scope

Tap = Callable[[Reading, Reading], None]  # is shown the two ends of each new interval

_ENDING_POLL_S = 0.05


def frames(
    source: Source,
    scope: Scope,
    speed: float | None = None,
    variants: Sequence[str | None] = (None,),
    tap: Tap | None = None,
) -> Iterator[Frame]:
    """As fast as they come, or paced to a speed or to real time. An interval has one a variant."""
    before, due = source.baseline(), time.monotonic()
    speed, ended = 1 if source.real_time else speed, False
    while not ended:
        if speed:
            due += source.interval_ns / SECOND / speed
            if source.real_time:  # lost time cannot be made up for
                due = max(due, time.monotonic())
            while not source.has_ended() and (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, _ENDING_POLL_S))
        ended = source.has_ended()
        if not (after := source.read()):
            return
        before = after.start or before
        if tap:
            tap(before, after)
        for variant in variants:
            yield Frame(before.variant(variant), after.variant(variant), scope)
        before = after
