"""One of a lab's figures, beside its truth."""

from functools import lru_cache
from typing import NamedTuple

from pmutop.base.units import si
from pmutop.frames.counts import known
from pmutop.frames.frame import Frame
from pmutop.readings.lab import Comparison
from pmutop.readings.setup import Setup, Status

_UNASKED_COMPARISONS = 3


class Compared(NamedTuple):
    """`value` and `truth` are rates, or for a share fractions."""

    value: float | None
    truth: float | None
    unit: str  # "%" for a share
    remark: str = ""  # why there is no value, or what else belongs to it

    @property
    def error(self) -> float | None:
        """Relative, but for a share in points of the whole."""
        if self.value is None or self.truth is None:
            return None
        if self.unit == "%":
            return self.value - self.truth
        return self.value / self.truth - 1 if self.truth else None

    def format(self, figure: float | None) -> str:
        if figure is None:
            return "–"
        return f"{figure:.1%}" if self.unit == "%" else si(figure, self.unit)


@lru_cache(maxsize=64)
def _rows(setup: Setup, of: str) -> list[int]:
    names = [event.name.lower() for event in setup.events]
    exact = [row for row, name in enumerate(names) if name == of.lower()]
    return exact or [row for row, name in enumerate(names) if of.lower() in name]


def comparisons_of(setup: Setup) -> list[Comparison]:
    """The lab's own, as far as the event list has them; or else the first few events."""
    asked = setup.lab.comparisons if setup.lab else ()
    own = [each for each in asked if each.measure == "share" or _rows(setup, each.of)]
    names = [*dict.fromkeys(event.name for event in setup.events)][:_UNASKED_COMPARISONS]
    return own or [Comparison(name, "count", name) for name in names]


def compare(frame: Frame, comparison: Comparison) -> Compared:
    if comparison.measure == "share":
        for topdown in frame.topdown[:1]:
            name, truth = comparison.of, topdown.truth_at(0) or {}
            return Compared(topdown.at(0).get(name), truth.get(name), "%")
        return Compared(None, None, "%", "TopDown is not counted")
    rows = _rows(frame.setup, comparison.of)
    return _counts(frame, rows) if comparison.measure == "count" else _samples(frame, rows[0])


def _counts(frame: Frame, rows: list[int]) -> Compared:
    counts, first = frame.counts, frame.setup.events[rows[0]]
    factor = (first.bytes_per_count or 1) / frame.interval_s
    value = known(sum(counts.value.item(row, 0) for row in rows) * factor)
    truth = (
        None
        if counts.truth is None
        else known(sum(counts.truth.item(row, 0) for row in rows) * factor)
    )
    remark = _status(frame, rows[0]) if value is None else ""
    return Compared(value, truth, "B/s" if first.bytes_per_count else "/s", remark)


def _samples(frame: Frame, row: int) -> Compared:
    for each in frame.samples:
        if each.sampler.row == row:
            expected = None if each.expected is None else each.expected / frame.interval_s
            remark = f"{each.lost:,} reported lost"
            if each.period and each.effective_period:
                remark = f"period {si(each.period)} asked, {si(each.effective_period)} got"
            return Compared(each.count / frame.interval_s, expected, "/s", remark)
    return Compared(None, None, "/s", _status(frame, row))


def _status(frame: Frame, row: int) -> str:
    counted = frame.counts.row(row, 0)
    if counted.status in (Status.EXACT, Status.SCALED):
        return "it does not sample"
    errno = f" {counted.event.errno}" if counted.event.errno else ""
    return f"{counted.status}{errno}: {counted.reason}"
