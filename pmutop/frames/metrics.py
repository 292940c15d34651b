"""The value of each metric in one interval, and how far it can be trusted."""

import math
from functools import cached_property

import numpy as np

from pmutop.base.arrays import Bools, Floats
from pmutop.frames.bound import BoundMetrics
from pmutop.frames.counts import Counts, known
from pmutop.metrics.binding import Formula, Values
from pmutop.readings.setup import Status

# PERF_METRICS rounds each share to a 255th, and a formula may take the difference of two or three.
ROUNDING = 0.01


class Evaluation:
    """The metrics of one core PMU in one interval. Each is worked out when it is first needed."""

    def __init__(self, bound: BoundMetrics, counts: Counts, seconds: float | None) -> None:
        self.bound = bound
        self.counts = counts
        self.measured = Values(counts.value, seconds or math.nan)
        self.true = None if counts.truth is None else Values(counts.truth, seconds or math.nan)
        self.printed: dict[str, Floats] = {}  # by node: shares that perf printed without counts

    def of(self, formula: Formula) -> "MetricValues":
        return MetricValues(formula, self)

    def compared(self, name: str) -> Floats:
        """A metric as a threshold takes it: a node as a fraction, any other before its scale."""
        formula = self.bound.named(name)
        if not formula:
            return self.printed.get(name, np.full(len(self.counts.scopes.names), np.nan))
        figure = self.of(formula)
        return figure.shares if formula.metric.node else formula.evaluate(self.measured)


class MetricValues:
    """One metric. Arrays go by scope, and NaN is no value."""

    def __init__(self, formula: Formula, evaluation: Evaluation) -> None:
        self.formula = formula
        self.metric = formula.metric
        self.pmu = evaluation.bound.pmu
        self._evaluation = evaluation
        self._counts = evaluation.counts
        self.is_printed = not formula.compute and self.metric.node in evaluation.printed

    @property
    def is_asked(self) -> bool:
        return self.metric.name.lower() in self._evaluation.bound.asked_names

    @property
    def rows(self) -> tuple[int, ...]:
        return self.formula.rows

    @cached_property
    def values(self) -> Floats:
        """In the metric's unit."""
        if self.is_printed:
            return self.shares * (self.metric.whole or 1)
        return self.formula.evaluate(self._evaluation.measured) * self.metric.scale

    @cached_property
    def shares(self) -> Floats:
        """As fractions of 1, if the metric is a share."""
        if self.is_printed:
            return self._evaluation.printed[self.metric.node]
        to_fraction = self.metric.scale / (self.metric.whole or 1)
        return self.formula.evaluate(self._evaluation.measured) * to_fraction

    @cached_property
    def truth(self) -> Floats | None:
        """In a simulation, the formula on the true counts."""
        true = self._evaluation.true
        return None if true is None else self.formula.evaluate(true) * self.metric.scale

    @cached_property
    def present(self) -> Bools:
        """The scopes in which it has a row."""
        present: Bools
        if self.is_printed:
            present = ~np.isnan(self.shares)
        elif self.rows:
            present = self._counts.present[self.rows[0]]
        else:
            own = [event.pmu == self.pmu for event in self._counts.setup.events]
            present = np.logical_or.reduce(self._counts.present[own if any(own) else slice(None)])
        return present

    @cached_property
    def impossible(self) -> Bools:
        """A share of more than all, or of less than nothing."""
        if not self.metric.whole:
            return np.zeros(len(self.values), bool)
        return abs(self.shares - 0.5) > 0.5 + ROUNDING

    def at(self, scope: int) -> float | None:
        return known(self.values.item(scope))

    def truth_at(self, scope: int) -> float | None:
        return None if self.truth is None else known(self.truth.item(scope))

    def flagged(self, scope: int) -> bool | None:
        """None if it has no threshold, or if that hangs on a metric with no value."""
        flag = known(self._flags.item(scope))
        return None if flag is None or self.at(scope) is None else bool(flag)

    def is_over_limit(self, scope: int) -> bool:
        """By itself, whatever its threshold asks of other metrics."""
        limit, share = self.metric.limit, self.shares.item(scope)
        if not self.metric.node:
            share = self.values.item(scope) / (self.metric.scale or 1)
        return limit is not None and share > limit

    def mark(self, scope: int) -> str:
        """`!` if it is flagged, and `?` if only an uncounted metric could say that it is not."""
        flagged = self.flagged(scope)
        return "!" if flagged else "?" if flagged is None and self.is_over_limit(scope) else ""

    def is_estimate(self, scope: int) -> bool:
        return any(self._counts.running.item(row, scope) < 1 for row in self.rows)

    def mixes_groups(self, scope: int) -> bool:
        """Its inputs were counted at different times, so they need not agree."""
        return self.formula.spans_groups and self.is_estimate(scope)

    def status(self, scope: int) -> Status:
        if self.at(scope) is not None:
            scaled = self.is_estimate(scope) or not self._counts.setup.tells_running
            return Status.SCALED if scaled or self.is_printed else Status.EXACT
        return self._why_not(scope)[0]

    def reason(self, scope: int) -> str | None:
        """Why it has no value."""
        return self._why_not(scope)[1] if self.at(scope) is None else None

    def _why_not(self, scope: int) -> tuple[Status, str]:
        if self.is_printed:
            return Status.NOT_COUNTED, "perf printed no figure for it"
        if not self.formula.compute:
            return self._evaluation.bound.why_not(self.formula)
        for row in (self._counts.row(each, scope) for each in self.rows):
            if row.value is None:
                return row.status, f"{row.event.name} is {row.status} in this interval"
        formulas = " ".join(each.expression for each in (self.metric, *self.formula.helpers))
        if "source_count" in formulas and not all(each.sources for _, each in self.formula.inputs):
            return Status.NOT_COUNTED, "it needs the number of boxes, which --no-merge prints"
        if not self._counts.setup.timed and "duration_time" in formulas:
            return Status.NOT_COUNTED, "it needs duration_time, the length of the run"
        return Status.IDLE, "its formula divides by a count of 0"

    @cached_property
    def _flags(self) -> Floats:
        scopes = len(self.values)
        if not (threshold := self._evaluation.bound.threshold(self.metric)):
            return np.full(scopes, np.nan)
        compute, names = threshold
        compared = np.array([self._evaluation.compared(name) for name in names])
        return Formula(self.metric, compute).evaluate(Values(compared.reshape(-1, scopes)))


def metrics_of(evaluations: tuple[Evaluation, ...]) -> tuple[MetricValues, ...]:
    """pmutop's own ratios, as far as they are counted, and then all that was asked for."""
    ratios = [each.of(formula) for each in evaluations for formula in each.bound.ratios]
    asked = [each.of(formula) for each in evaluations for formula in each.bound.asked]
    return (*ratios, *asked)
