"""Finding the rows that a formula needs."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from pmutop.readings.setup import Setup

Rows = Mapping[str, int]  # by signal


@lru_cache(maxsize=256)
def find_inputs(
    setup: Setup,
    pmu: str,
    needed: tuple[str, ...],
    optional: tuple[str, ...] = (),
    rings: str | None = None,
) -> Rows | None:
    """Rows of one PMU and one privilege filter, from one group as far as possible.

    Members of a group run at the same times, so their ratio is free of multiplexing error.
    """
    candidates = [
        (row, event, signal)
        for row, event in enumerate(setup.events)
        for signal in (event.signal, event.generic)
        if event.pmu == pmu and not event.status and signal in (*needed, *optional)
    ]
    sizes = Counter(event.group for event in setup.events)
    for wanted in ("uk", "u", "k") if rings is None else (rings,):
        usable = [(row, e.group, signal) for row, e, signal in candidates if e.rings == wanted]
        signals_of: dict[int, set[str]] = {}
        for _, group, signal in usable:
            signals_of.setdefault(group, set()).add(signal)
        # Of groups that have as many of the inputs, the smallest was made for this formula.
        usable.sort(key=lambda each: (-len(signals_of[each[1]]), sizes[each[1]]))
        rows: dict[str, int] = {}
        for row, _, signal in usable:
            rows.setdefault(signal, row)
        if all(signal in rows for signal in needed):
            return rows
    return None


@lru_cache(maxsize=256)
def own_cycles(setup: Setup, row: int) -> int | None:
    """The row that counts cycles in the same group as another."""
    wanted = setup.events[row].group, setup.events[row].rings, "cycles", None
    rows = (
        n for n, e in enumerate(setup.events) if (e.group, e.rings, e.signal, e.status) == wanted
    )
    return next(rows, None)
