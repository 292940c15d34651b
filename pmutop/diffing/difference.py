"""Two sides, row by row, with a verdict on each and a sentence on the whole."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import get_args

from msgspec import Struct

from pmutop.diffing.sides import Key, Kind, Measured, share_estimate
from pmutop.diffing.welch import Estimate, half_interval
from pmutop.events.spelled import take_apart
from pmutop.metrics.tree import LEVEL1
from pmutop.readings.setup import Note

_LEAST_SYMBOL_SHARE = 0.5  # percent, on either side
_INSTRUCTIONS = ("instructions", "inst_retired", "inst_retired.any")
_CYCLES = ("cycles", "cpu-cycles", "cpu_cycles", "cpu_clk_unhalted.thread")
_REMEDY = "Repeat each run: perf stat -r 5, or pmutop live -r 5 --record FILE -- COMMAND."


class ChangeVerdict(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    NOISE = "noise"
    UNKNOWN = "unknown"


class Row(Struct, frozen=True):
    kind: Kind
    name: str
    unit: str
    before: float | None
    after: float | None
    change: float | None  # as a fraction of `before`
    margin: float | None  # half the width of its 95% interval
    verdict: ChangeVerdict

    @property
    def difference(self) -> float | None:
        return None if self.before is None or self.after is None else self.after - self.before


class Difference(Struct, frozen=True):
    before: Measured
    after: Measured
    rows: tuple[Row, ...]
    notes: tuple[Note, ...]
    sentence: str

    def stack(self, side: Measured) -> dict[str, float]:
        """TopDown's level 1, of the first kind of core that has it."""
        shares: dict[str, float] = {}
        for key, estimate in side.figures.items():
            if key.kind == "topdown" and (node := key.name.split()[-1]) in LEVEL1:
                shares.setdefault(node, estimate.mean / 100)
        return shares


def difference_of(before: Measured, after: Measured) -> Difference:
    keys = sorted(
        {**before.figures, **after.figures}, key=lambda key: get_args(Kind).index(key.kind)
    )
    every = [_row(key, _figure(before, key), _figure(after, key)) for key in keys]
    symbols = sorted(
        (each for each in every if each.kind == "symbol"),
        key=lambda each: -abs(each.difference or 0),
    )
    large = [
        each for each in symbols if max(each.before or 0, each.after or 0) >= _LEAST_SYMBOL_SHARE
    ]
    rows = (*(each for each in every if each.kind != "symbol"), *large)
    notes = [*before.notes, *after.notes, *_warnings(before, after, rows)]
    if small := len(symbols) - len(large):
        notes.append(
            Note(
                "small-symbols",
                f"{small:,} symbols under {_LEAST_SYMBOL_SHARE}% on both sides are left out.",
            )
        )
    return Difference(before, after, rows, tuple(notes), _sentence(rows))


def _figure(side: Measured, key: Key) -> Estimate | None:
    if key.kind == "symbol" and side.samples and key not in side.figures:
        return share_estimate(0, side.samples)
    return side.figures.get(key)


def _row(key: Key, before: Estimate | None, after: Estimate | None) -> Row:
    if not (before and after):
        return Row(
            *key,
            before.mean if before else None,
            after.mean if after else None,
            None,
            None,
            ChangeVerdict.UNKNOWN,
        )
    difference, half, base = (
        after.mean - before.mean,
        half_interval(before, after),
        abs(before.mean),
    )
    verdict = ChangeVerdict.HIGHER if difference > 0 else ChangeVerdict.LOWER
    if half is None or abs(difference) <= half:
        verdict = ChangeVerdict.UNKNOWN if half is None else ChangeVerdict.NOISE
    change = difference / base if base else None if difference else 0.0
    margin = half / base if half is not None and base else None
    return Row(*key, before.mean, after.mean, change, margin, verdict)


def _warnings(before: Measured, after: Measured, rows: Sequence[Row]) -> Iterator[Note]:
    for side in (before, after):
        if side.multiplexed:
            yield Note(
                "multiplexed",
                f"In {side.name}, {_some(side.multiplexed)} took turns, and are estimates.",
            )
        if side.setup.simulated:
            yield Note("simulated", f"{side.name} is a simulation.")
    old, new = before.setup, after.setup
    if old.chip and new.chip and old.chip != new.chip:
        yield Note("chips-differ", f"The chips differ: {old.chip}, then {new.chip}.")
    if old.command and new.command and old.command.strip("'") != new.command.strip("'"):
        yield Note("commands-differ", f"The commands differ: {old.command}, then {new.command}.")
    if alone := sorted(before.events ^ after.events):
        yield Note("events-differ", f"Only one side has {_some(alone)}.")
    unspread = [
        each
        for each in rows
        if each.verdict is ChangeVerdict.UNKNOWN and each.difference is not None
    ]
    if any(each.kind in ("time", "counter") for each in unspread):
        yield Note(
            "no-spread",
            f"One run has no spread, so it cannot show whether a change is real. {_REMEDY}",
        )
    elif unspread:
        yield Note(
            "no-spread",
            "perf gives its own figures no spread. Runs appended to one file give them one.",
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _sentence(rows: Sequence[Row]) -> str:
    """Time is instructions / IPC / frequency / CPUs in use."""
    counters = [each for each in rows if each.kind == "counter" and each.before and each.after]

    def growth(*aliases: str) -> float | None:
        own = [each for each in counters if take_apart(each.name.split()[-1]).alias in aliases]
        return (
            sum(each.after or 0 for each in own) / sum(each.before or 0 for each in own)
            if own
            else None
        )

    elapsed = next((each for each in rows if each.kind == "time" and each.change is not None), None)
    instructions, cycles = growth(*_INSTRUCTIONS), growth(*_CYCLES)
    clock, time = growth("task-clock", "cpu-clock"), elapsed and 1 + (elapsed.change or 0)
    factors = {
        "instructions": instructions,
        "IPC": instructions and cycles and instructions / cycles,
        "frequency" if clock else "cycles a second": cycles
        and (clock or time)
        and cycles / (clock or time or 1),
        "CPUs in use": clock and time and clock / time,
    }
    parts = ", ".join(f"{name} {factor - 1:+z.1%}" for name, factor in factors.items() if factor)
    words = "The time is not known on both sides"
    if elapsed:
        doubts = {
            ChangeVerdict.NOISE: ", which is within the noise",
            ChangeVerdict.UNKNOWN: ", which may be noise",
        }
        words = f"The time changed by {elapsed.change or 0:+z.1%}{doubts.get(elapsed.verdict, '')}"
    words += f": {parts}." if parts else "."
    words += " Splitting it needs instructions and cycles." * (not (instructions and cycles))
    nodes = [each for each in rows if each.kind == "topdown" and each.difference]
    if moved := max(nodes, key=lambda each: abs(each.difference or 0), default=None):
        words += f" In TopDown, {moved.name} moved most: {moved.difference:+.1f} points."
    return words
