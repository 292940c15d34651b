"""Pane 6: every metric that is not in the TopDown tree, with its history."""

from collections.abc import Hashable, Sequence

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from pmutop.base.arrays import Floats
from pmutop.frames.baseline import metric_change
from pmutop.frames.metrics import MetricValues
from pmutop.readings.topology import Scope
from pmutop.ui import graphs
from pmutop.ui.explain_metric import explain_metric
from pmutop.ui.line import Line, fit_ends
from pmutop.ui.pane import Pane

_FIGURE = 16
_Row = tuple[MetricValues, int]  # and a scope


class MetricsPane(Pane):
    TITLE = "Metrics"
    SORT_KEYS = ("order", "metric", "value")

    def is_wanted(self) -> bool:
        """The counters' border shows pmutop's own ratios, so only others need the room."""
        return bool(self.view.history) and any(
            each.is_asked and not each.metric.node for each in self.frame.metrics
        )

    def why_empty(self) -> str:
        has_any = any(not each.metric.node for each in self.frame.metrics)
        return "" if has_any else "No metric has its events here. M picks some."

    def row_count(self) -> int:
        return len(self._rows())

    def row_keys(self) -> Sequence[Hashable]:
        return [(each.pmu, each.metric.name, scope) for each, scope in self._rows()]

    def subtitle(self) -> str:
        place = f"{self.selected + 1}/{count}" if (count := self.row_count()) else "no match"
        return place + f" · filter '{self.filter}'" * bool(self.filter)

    def explanation(self) -> tuple[str, Text]:
        return explain_metric(self.view.scoped[-1], *self._rows()[self.selected])

    def body(self, width: int, height: int) -> list[Line]:
        ink, frame, rows = self.ink, self.view.scoped[-1], self._rows()
        names = [frame.setup.short_tag(each.pmu) + each.metric.title for each, _ in rows]
        name_width = min(max(map(cell_len, names), default=8) + 1, width - _FIGURE - 12)
        scope_width = (min(frame.counts.scopes.width, 16) + 1) * (self.view.scope is not Scope.ALL)
        baseline = self.view.baseline if self.view.scope is Scope.ALL else None
        truth_width = 11 * bool(baseline or (frame.counts.truth is not None and width >= 70))
        points = width - name_width - scope_width - _FIGURE - truth_width - 3
        points *= not self.view.is_one_frame
        head = Line().cell(*self.heading("metric", name_width + scope_width))
        head.cell(*self.heading("value", _FIGURE), right=True).add("  ", ink.muted)
        head.cell("change" if baseline else "true", truth_width, ink.muted, right=True)
        lines = [head.add(" history" * (points >= 7), ink.muted)]
        for place in self.rows_in_view(len(rows), height - 1):
            figure, scope = rows[place]
            line = Line().cell(fit_ends(names[place], name_width - 1), name_width, ink.text)
            line.cell(frame.counts.scopes.names[scope], scope_width, ink.muted)
            if (value := figure.at(scope)) is None:
                line.add(f" {figure.status(scope)}", ink.warning)
                line.cell(f" {figure.reason(scope)}", width - line.width, ink.muted)
            else:
                text = "~" * figure.mixes_groups(scope) + figure.metric.format(value)
                style = ink.bad if figure.impossible[scope] else ink.strong
                line.cell(text, _FIGURE, style, right=True).add(
                    f" {figure.mark(scope) or ' '}", ink.alert
                )
                truth = figure.truth_at(scope)
                true = "–" if truth is None else figure.metric.format(truth).partition(" ")[0]
                true = metric_change(baseline, figure) if baseline else true
                line.cell(true, truth_width, ink.muted, right=True)
                if points >= 4:
                    spark = graphs.sparklines(self._history(figure, scope, points)[None])[0]
                    line.add(f" {spark}", ink.series[place % len(ink.series)])
            self.add_row(lines, place, line, width)
        return lines

    def _rows(self) -> list[_Row]:
        text = self.filter.lower()
        rows = [
            (each, scope)
            for each in self.view.scoped[-1].metrics
            if not each.metric.node and text in f"{each.metric.name} {each.metric.title}".lower()
            for scope in each.present.nonzero()[0].tolist()
        ]
        if self.sort_key == "metric":
            rows.sort(key=lambda row: row[0].metric.title.lower())
        elif self.sort_key == "value":
            rows.sort(key=lambda row: -(row[0].at(row[1]) or 0))
        return rows[::-1] if self.reverse else rows

    def _history(self, figure: MetricValues, scope: int, points: int) -> Floats:
        key = figure.pmu, figure.metric.name
        past = (frame.metrics_by_name.get(key) for frame in self.view.scoped[-points:])
        values = [each.values.item(scope) if each else np.nan for each in past]
        return graphs.window(np.array(values), points)
