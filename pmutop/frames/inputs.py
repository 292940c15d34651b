"""Finding a row by what it counts."""

from functools import lru_cache

from pmutop.readings.setup import Setup


@lru_cache(maxsize=256)
def row_counting(setup: Setup, pmu: str, signal: str, rings: str | None = None) -> int | None:
    """The first that can have a value, under the given privilege filter or under any."""
    rows = (
        row
        for row, event in enumerate(setup.events)
        if (event.pmu, event.signal) == (pmu, signal)
        and not event.status
        and rings in (None, event.rings)
    )
    return next(rows, None)
