"""The Frame: all that any pane or output shows of one interval."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from propcache.api import cached_property

from pmutop.base.arrays import Floats
from pmutop.base.units import SECOND
from pmutop.frames.bandwidth import Bandwidth, Flow, bandwidth_of, flows_of
from pmutop.frames.bottleneck import Bottleneck, bottleneck_of
from pmutop.frames.bound import WITHOUT_A_CORE, bound_metrics
from pmutop.frames.counts import Counts, counts_between, known, ratio
from pmutop.frames.doubts import (
    figures_without_a_sum,
    impossible_values,
    missing_samples,
    mixed_groups,
    multiplexing,
)
from pmutop.frames.inputs import row_counting
from pmutop.frames.metrics import Evaluation, MetricValues, metrics_of
from pmutop.frames.printed import spreads_of, values_of
from pmutop.frames.samples import Sampled, samples_of
from pmutop.frames.scopes import scopes_of
from pmutop.frames.topdown import TopDown, topdown_of
from pmutop.readings.reading import Reading
from pmutop.readings.setup import Note
from pmutop.readings.topology import Scope

_PARTS_IN_GRAPHS = ("metrics_by_name", "topdown", "flow_rates", "samples")
_Figure = TypeVar("_Figure")


class Frame:
    """Each part is worked out when it is first asked for: a graph needs little of an old frame."""

    def __init__(
        self, before: Reading, after: Reading, scope: Scope = Scope.ALL, is_summary: bool = False
    ) -> None:
        self._before, self._after, self._scope = before, after, scope
        self.setup = after.setup
        self.time_s = after.time_ns / SECOND
        self.time_ns = after.time_ns
        self.interval_ns = after.time_ns - before.time_ns
        self.interval_s = self.interval_ns / SECOND
        self.known_interval_s = self.interval_s if self.setup.timed else None
        self.story = after.story
        self.processes = after.processes
        self.system = after.system
        self.is_summary = is_summary
        self.buffer_fill = after.samples.buffer_fill
        self.registers = after.registers
        self.rotations = after.rotations
        self.log = after.log
        self.repetition = after.repetition
        self.has_printed = bool(after.printed)
        self.change = self.setup.change if before.number == 0 else ""  # made just before it
        self._remembered: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, work_out: Callable[["Frame"], _Figure]) -> _Figure:
        """Keeps a figure that a graph asks of the same frames again and again."""
        if key not in self._remembered:
            self._remembered[key] = work_out(self)
        figure: _Figure = self._remembered[key]
        return figure

    def forget_readings(self) -> None:
        """Leaves only what graphs show, once the timeline no longer has its readings."""
        if self._before is self._after:
            return
        for part in _PARTS_IN_GRAPHS:
            getattr(self, part)  # which works it out and keeps it
        self._before = self._after = self._after.without_columns()
        self.registers = tuple(each.of_first_cpu() for each in self.registers)
        self.rotations, self.processes = (), ()
        if not self.setup.lab:  # no other pane shows past samples
            self.samples = ()

    @cached_property
    def counts(self) -> Counts:
        scopes = scopes_of(self.setup.topology, self._scope)
        return counts_between(self._before, self._after, scopes)

    @cached_property
    def metrics(self) -> tuple[MetricValues, ...]:
        return metrics_of(self._evaluations, [each for each in self._printed if each.metric.name])

    @cached_property
    def metrics_by_name(self) -> dict[tuple[str, str], MetricValues]:
        """By PMU and name."""
        return {(each.pmu, each.metric.name): each for each in self.metrics}

    @cached_property
    def topdown(self) -> tuple[TopDown, ...]:
        return topdown_of(self._before, self._after, self._evaluations)

    @cached_property
    def bottleneck(self) -> Bottleneck | None:
        """Of the whole machine, whatever the frame's scope."""
        if self._scope is not Scope.ALL:
            return Frame(self._before, self._after).bottleneck
        return bottleneck_of(self.topdown)

    def parent_name(self, figure: MetricValues) -> str | None:
        """perf's name for the node above a metric, if it is a node below level 1."""
        trees = (each.nodes for each in self.topdown if each.pmu == figure.pmu)
        parent = next(trees, {}).get(figure.metric.parent)
        if not parent:
            return None
        for each in self._printed:
            if (each.pmu, each.metric.node) == (figure.pmu, parent.metric.node):
                return each.metric.name or parent.metric.name
        return parent.metric.name

    @cached_property
    def _evaluations(self) -> tuple[Evaluation, ...]:
        return self._evaluated[0]

    @cached_property
    def _printed(self) -> list[MetricValues]:
        return self._evaluated[1]

    @cached_property
    def _evaluated(self) -> tuple[tuple[Evaluation, ...], list[MetricValues]]:
        """An evaluation for each core PMU, and perf's own figures, which those have taken in."""
        before, after, counts = self._before, self._after, self.counts
        bounds = bound_metrics(self.setup)
        if after.printed and not bounds:
            bounds = (WITHOUT_A_CORE,)
        evaluations = tuple(Evaluation(each, counts, self.known_interval_s) for each in bounds)
        by_pmu = {each.bound.pmu: each for each in evaluations}
        printed = [
            by_pmu.get(each.pmu, evaluations[0]).take_printed(
                each, values_of(each, before, after, counts)
            )
            for each in after.printed
        ]
        return evaluations, printed

    @cached_property
    def spreads(self) -> Floats | None:
        """[event, scope], if the counts are the means of several runs."""
        return spreads_of(self._before, self._after, self.counts)

    def spread_of(self, event: int, scope: int) -> float | None:
        return None if self.spreads is None else known(self.spreads.item(event, scope))

    @cached_property
    def bandwidth(self) -> tuple[Bandwidth, ...]:
        return bandwidth_of(self._before, self._after)

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        return flows_of(self.setup, self.bandwidth)

    @cached_property
    def flow_rates(self) -> dict[str, float]:
        """Bytes a second, by kind."""
        return {each.kind: each.total / self.interval_s for each in self.flows}

    def throttled_input(self, figure: MetricValues) -> str:
        """The name of one of its events that missed counts while it was throttled, if any."""
        names = (e.event.name for e in self.samples if e.throttled and e.sampler.row in figure.rows)
        return next(names, "")

    @cached_property
    def samples(self) -> tuple[Sampled, ...]:
        return samples_of(self._before, self._after)

    @property
    def notes(self) -> tuple[Note, ...]:
        warnings = self.setup.warnings if self._before.number == 0 else ()
        return (
            *warnings,
            *self._after.notes,
            *multiplexing(self.counts),
            *missing_samples(self.samples),
            *figures_without_a_sum(self._printed),
            *impossible_values(self.setup, self.metrics, self.topdown),
            *mixed_groups(self.setup, self.metrics),
        )

    @cached_property
    def ghz(self) -> Floats:
        """By CPU: unhalted cycles a nanosecond; NaN if nothing counts them."""
        return _ghz(self._before, self._after)

    @property
    def load(self) -> Floats:
        """By CPU, 0 to 1; NaN if nothing tells it."""
        if self._after.load is not None:
            return self._after.load
        return self.ghz / (max((pmu.ghz for pmu in self.setup.core_pmus), default=0) or np.nan)


def _ghz(before: Reading, after: Reading) -> Floats:
    setup = after.setup
    ghz = np.full(setup.topology.cpus, np.nan)
    if not setup.timed:
        return ghz
    for pmu in setup.core_pmus:
        row, counts_a_cycle = row_counting(setup, pmu.name, "cycles", "uk"), 1.0
        if row is None:
            row, counts_a_cycle = row_counting(setup, pmu.name, "slots", "uk"), pmu.width or np.nan
        if row is None:
            continue
        ran_ns = after.time_running[row] - before.time_running[row]
        if setup.prescaled:  # its counts stand for the whole interval
            ran_ns = np.where(ran_ns > 0, after.time_ns - before.time_ns, 0)
        rate = ratio(after.counts[row] - before.counts[row], ran_ns) * setup.events[row].scale
        ghz = np.fmax(ghz, rate / counts_a_cycle)
    return ghz
