"""Finding the rows that a formula needs."""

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
        (row, event)
        for row, event in enumerate(setup.events)
        if event.pmu == pmu and not event.status and event.signal in (*needed, *optional)
    ]
    for wanted in ("uk", "u", "k") if rings is None else (rings,):
        usable = [(row, event) for row, event in candidates if event.rings == wanted]
        signals_of: dict[int, set[str]] = {}
        for _, event in usable:
            signals_of.setdefault(event.group, set()).add(event.signal)
        rows: dict[str, int] = {}
        for row, event in sorted(usable, key=lambda each: -len(signals_of[each[1].group])):
            rows.setdefault(event.signal, row)
        if all(signal in rows for signal in needed):
            return rows
    return None
