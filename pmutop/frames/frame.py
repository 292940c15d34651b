"""The Frame: all that any pane or output shows of one interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmutop.base.arrays import Floats
from pmutop.base.text import plural
from pmutop.base.units import SECOND
from pmutop.frames.bandwidth import Bandwidth, Flow, bandwidth_of, flows_of
from pmutop.frames.counts import Counts, counts_between, ratio
from pmutop.frames.inputs import find_inputs
from pmutop.frames.metrics import MetricValues, metrics_of
from pmutop.frames.samples import Sampled, samples_of
from pmutop.frames.scopes import scopes_of
from pmutop.frames.topdown import TopDown, topdown_of
from pmutop.readings.processes import ProcessRow
from pmutop.readings.reading import Reading
from pmutop.readings.registers import RegisterBank, Rotation
from pmutop.readings.setup import Note, Setup
from pmutop.readings.topology import Scope

_LOAD_SIGNALS = ("cycles", "slots")


@dataclass(frozen=True, eq=False)
class Frame:
    setup: Setup
    time_ns: int
    interval_ns: int
    counts: Counts
    metrics: tuple[MetricValues, ...]
    topdown: tuple[TopDown, ...]
    bandwidth: tuple[Bandwidth, ...]
    samples: tuple[Sampled, ...]
    notes: tuple[Note, ...]
    story: str
    ghz: Floats  # by CPU: unhalted cycles a nanosecond; NaN if nothing counts them
    load: Floats  # by CPU, 0 to 1; NaN if nothing tells it
    processes: tuple[ProcessRow, ...]
    symbols: tuple[str, ...]
    buffer_fill: float | None
    registers: tuple[RegisterBank, ...]
    rotations: tuple[Rotation, ...]

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        return flows_of(self.bandwidth)

    @property
    def position_ns(self) -> int:
        return self.time_ns + self.setup.shift_ns

    @property
    def time_s(self) -> float:
        return self.time_ns / SECOND

    @cached_property
    def interval_s(self) -> float:
        return self.interval_ns / SECOND

    @property
    def known_interval_s(self) -> float | None:
        return self.interval_s if self.setup.timed else None


def derive(before: Reading, after: Reading, scope: Scope = Scope.ALL) -> Frame:
    setup = after.setup
    counts = counts_between(before, after, scopes_of(setup.topology, scope))
    samples = samples_of(before, after)
    ghz = _ghz(before, after)
    warnings = setup.warnings if before.number == 0 else ()
    return Frame(
        setup=setup,
        time_ns=after.time_ns,
        interval_ns=after.time_ns - before.time_ns,
        counts=counts,
        metrics=metrics_of(counts),
        topdown=topdown_of(before, after, counts),
        bandwidth=bandwidth_of(before, after),
        samples=samples,
        notes=(*warnings, *after.notes, *_notes(counts, samples)),
        story=after.story,
        ghz=ghz,
        load=ghz / (max((pmu.ghz for pmu in setup.core_pmus), default=0) or np.nan)
        if after.load is None
        else after.load,
        processes=after.processes,
        symbols=after.samples.symbols,
        buffer_fill=after.samples.buffer_fill,
        registers=after.registers,
        rotations=after.rotations,
    )


def _ghz(before: Reading, after: Reading) -> Floats:
    ghz = np.full(after.setup.topology.cpus, np.nan)
    for pmu in after.setup.core_pmus if after.setup.timed else ():
        rows = find_inputs(after.setup, pmu.name, (), _LOAD_SIGNALS, "uk") or {}
        if signal := next(filter(rows.__contains__, _LOAD_SIGNALS), None):
            row = rows[signal]
            ran = after.time_running[row] - before.time_running[row]
            if after.setup.prescaled:
                ran = (ran > 0) * (after.time_ns - before.time_ns)
            rate = ratio(after.counts[row] - before.counts[row], ran)
            ghz = np.fmax(ghz, rate / (pmu.width or np.nan if signal == "slots" else 1))
    return ghz


def _notes(counts: Counts, samples: tuple[Sampled, ...]) -> Iterator[Note]:
    shared = ((counts.running < 1) & ~np.isnan(counts.value)).any(1)
    if number := int(shared.sum()):
        text = f"{plural(number, 'event')} took turns on the counters; their values are estimates."
        yield Note("multiplexed", text)
    for each in samples:
        if each.throttled:
            times = plural(each.throttled, "time")
            yield Note(
                "throttled", f"{each.event.name} was stopped {times} for interrupting too often."
            )
        if each.lost:
            yield Note("samples-lost", f"{each.event.name} lost {plural(each.lost, 'sample')}.")
