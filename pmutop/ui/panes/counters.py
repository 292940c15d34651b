"""Pane 1: every event, its counter, rate, share of time, error and history."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from rich.style import Style
from rich.text import Text

from pmutop.base.arrays import Floats, Ints, ints
from pmutop.base.text import key_of
from pmutop.base.units import MS, SECOND, clock, si, three_digits
from pmutop.frames.baseline import change_text, counter_change, metric_change
from pmutop.frames.counts import CounterRow, ratio
from pmutop.frames.frame import Frame
from pmutop.readings.setup import Setup, Status
from pmutop.readings.topology import Scope
from pmutop.ui import graphs
from pmutop.ui.explain import explain_counter
from pmutop.ui.line import Line, fit_ends
from pmutop.ui.pane import Pane
from pmutop.ui.panes import rotation
from pmutop.ui.styles import PaneStyles

_FIGURE = 9
_BASE_UNITS = {"MiB": (1 << 20, "B"), "msec": (0.001, "s"), "ns": (1e-9, "s"), "Joules": (1, "J")}
_NOTABLE_ERROR, _LARGE_ERROR = 0.01, 0.05


class CountersPane(Pane):
    TITLE = "Counters"
    SORT_KEYS = ("order", "event", "per s", "total", "ran", "error")
    _known_rows: tuple[object, Ints] = None, ints([])

    def sort_keys(self) -> Sequence[str]:
        setup = self.view.setup
        shown = {"error": setup.simulated, "ran": setup.tells_running, "total": setup.timed}
        return [key for key in self.SORT_KEYS if shown.get(key, True)]

    def row_count(self) -> int:
        return len(self._rows())

    def subtitle(self) -> str:
        parts = [f"{self.selected + 1}/{count}" if (count := self.row_count()) else "no match"]
        parts += [f"by {self.view.scope}"] * (self.view.scope is not Scope.ALL)
        parts += [f"filter '{self.filter}'"] * bool(self.filter)
        since = self.view.totals_from_ns
        parts += [f"partial totals, from {clock(since, since)}"] * (since >= SECOND)
        if baseline := self.view.baseline:
            parts += [f"against the run up to {clock(baseline.time_ns, baseline.time_ns)}"]
        parts += ["reversed"] * (self.reverse and self.sort_key == "order")
        return " · ".join(parts)

    def footnote(self, width: int) -> Line:
        line = Line()
        ratios = [each for each in self.frame.metrics if not each.is_asked]
        for each in sorted(ratios, key=lambda each: each.metric.name != "ipc"):
            value = each.at(0)
            label = f"{'  ' * bool(line.width)}{self.view.setup.tag(each.pmu)}{each.metric.label} "
            text = "–" if value is None else "~" * each.mixes_groups(0) + each.metric.format(value)
            truth = each.truth_at(0)
            remark = "" if truth is None else f" (true {each.metric.format(truth)})"
            remark = " (an input was throttled)" if self.frame.throttled_input(each) else remark
            if self.view.baseline and (change := metric_change(self.view.baseline, each)):
                remark = f" ({change})"
            if line.width + len(label + text + remark) <= width:
                line.add(label, self.ink.muted).add(text, self.ink.strong).add(
                    remark, self.ink.muted
                )
        return line

    def explanation(self) -> tuple[str, Text]:
        event, scope = self._rows()[self.selected].tolist()
        return explain_counter(self.view.scoped[-1], event, scope)

    def body(self, width: int, height: int) -> list[Line]:
        rows, tracks = self._rows(), rotation.tracks_of(self.frame, width)
        if len(self.view.setup.core_pmus) > 1 and len(rows):  # the selected row's kind of core
            pmu = self.view.setup.events[rows[self.selected, 0]].pmu
            tracks = rotation.tracks_of(self.frame, width, pmu)
            tracks = tracks or rotation.tracks_of(self.frame, width, "cpu_core")
        picture = rotation.picture_height(len(tracks), width) + 1
        if not tracks or height - 1 - picture < min(len(rows), 8):
            picture = 0
        lines = self._table(rows, width, height - picture)
        if (spare := height - picture - len(lines)) >= 4 and len(rows):
            event, scope = rows[self.selected].tolist()
            lines += self._graph(event, scope, width, spare)
        if picture:
            tick_ms = self.frame.rotations[0].tick_ns / MS
            lines += [Line() for _ in range(height - picture - len(lines))]
            lines.append(
                self.rule(f"who held each counter, a block a tick of {tick_ms:g} ms", width)
            )
            lines += rotation.picture(self.frame, tracks, width, self.ink)
        return lines

    def _rows(self) -> Ints:
        """[row, (event, scope)], filtered and sorted."""
        occasion = self.view, self.filter, self.sort_key, self.reverse
        if self._known_rows[0] != occasion:
            self._known_rows = occasion, self._chosen_rows()
        return self._known_rows[1]

    def _chosen_rows(self) -> Ints:
        counts = self.view.scoped[-1].counts
        names = [label.lower() for label in counts.setup.labels]
        wanted = counts.present
        if text := self.filter.lower():
            by_scope = np.array([text == scope.lower() for scope in counts.scopes.names])
            wanted = wanted & (np.array([text in name for name in names])[:, None] | by_scope)
        rows = np.array(wanted.nonzero()).T
        truth = counts.value if counts.truth is None else counts.truth
        keys: dict[str, Callable[[], Floats]] = {
            "event": lambda: np.argsort(np.argsort(names))[rows[:, 0]].astype(float),
            "per s": lambda: -counts.value[wanted],
            "total": lambda: -self.view.totals.value[wanted],
            "ran": lambda: counts.running[wanted],
            "error": lambda: -abs(ratio(counts.value, truth) - 1)[wanted],
        }
        if self.sort_key in keys:
            rows = rows[np.argsort(keys[self.sort_key](), kind="stable")]
        return rows[::-1] if self.reverse else rows

    def _table(self, rows: Ints, width: int, height: int) -> list[Line]:
        ink, frame = self.ink, self.view.scoped[-1]
        scope_width = (
            0 if self.view.scope is Scope.ALL else min(frame.counts.scopes.width, width // 4) + 2
        )
        total_width = _FIGURE * (width >= 84 + scope_width or self.sort_key == "total")
        total_width *= frame.setup.timed
        # Only a simulation knows the counters and the truth.
        on_width, error_width = (8, 8) if frame.setup.simulated else (0, 0)
        baseline = self.view.baseline if self.view.scope is Scope.ALL else None
        change_width, spread_width = 9 * bool(baseline), 9 * bool(frame.repetition)
        free = width - on_width - scope_width - _FIGURE - total_width - 6 - error_width
        free -= change_width + spread_width
        longest = max(map(len, frame.setup.labels))
        graphed = not self.view.is_one_frame
        name_width = max(
            min(longest + 1, free - max(free * 3 // 8, 10) * graphed), min(free, 16), 5
        )
        spark_width = min(free - name_width - 2, 120) * graphed

        head = Line().cell("on", on_width, ink.muted)
        columns = (
            ("event", name_width),
            ("scope", scope_width),
            ("per s" if frame.setup.timed else "count", _FIGURE),
            ("change", change_width),
            ("spread", spread_width),
            ("total", total_width),
            ("ran", 6 * frame.setup.tells_running),
            ("error", error_width),
        )
        for title, cells in columns:
            head.cell(*self.heading(title, cells), right=title != "event")
        if spark_width >= 7:
            head.add("  ", ink.muted).extend(
                graphs.changes(self.view.scoped, spark_width, "history", ink)
            )
        lines = [head]

        shown = self.rows_in_view(len(rows), height - 1)
        visible = rows[shown.start : shown.stop]
        sparks = [""] * len(visible)
        if spark_width >= 4 and len(visible):
            sparks = graphs.sparklines(self._rates(visible, spark_width))
        holders, totals = _holders(frame), self.view.totals.value if total_width else None
        widths = on_width, name_width, scope_width
        for place, (event, scope), spark in zip(shown, visible.tolist(), sparks, strict=True):
            row = frame.counts.row(event, scope)
            colour = ink.series[row.event.group % len(ink.series)]
            holder = holders.get(event) or _no_counter(row)
            line = Line().extend(_names(frame.setup, event, row.scope, holder, widths, ink))
            if row.value is None and not (row.status is Status.IDLE and total_width):
                self._add_status(line, row, width)
                self.add_row(lines, place, line, width)
                continue
            if row.value is None:
                line.figure("idle", _FIGURE, ink.muted)
            else:
                line.figure(_amount(row, row.value / frame.interval_s), _FIGURE, ink.strong)
            if baseline:
                change = change_text(counter_change(baseline, frame, event))
                line.figure(change, change_width, ink.accent)
            if spread_width:
                spread = frame.spread_of(event, scope)
                line.figure("–" if spread is None else f"±{spread:.2%}", spread_width, ink.muted)
            if totals is not None:
                line.figure(
                    _amount(row, totals.item(event, scope) * row.event.scale), _FIGURE, ink.muted
                )
            if frame.setup.tells_running:
                line.figure(
                    _share_text(row.running), 6, ink.muted if row.running == 1 else ink.warning
                )
            if error_width:
                line.figure(*error_cell(row.error, ink))
            self.add_row(lines, place, line.add(f"  {spark}", colour), width)
        return lines

    def _add_status(self, line: Line, row: CounterRow, width: int) -> None:
        ink = self.ink
        line.add(f" {row.status}", ink.bad if row.event.errno else ink.warning)
        detail = row.event.errno or (f"ran {row.running:.0%}" if row.running else "")
        line.cell(f" {detail}{': ' * bool(detail)}{row.reason}", width - line.width, ink.muted)

    def _rates(self, rows: Ints, points: int) -> Floats:
        frames = self.view.scoped[-points:]
        cells = rows[:, 0] * frames[-1].counts.value.shape[1] + rows[:, 1]
        setup = frames[-1].setup
        values = [
            frame.counts.value.take(cells)
            if frame.setup.events is setup.events
            else _values_by_name(frame, setup, rows)
            for frame in frames
        ]
        return graphs.window(np.array(values).T / [frame.interval_s for frame in frames], points)

    def _graph(self, event: int, scope: int, width: int, height: int) -> list[Line]:
        """Of the selected row, where a short table leaves room."""
        ink, frames = self.ink, self.view.scoped
        row = frames[-1].counts.row(event, scope)
        points = 2 * (width - _FIGURE)
        rates = self._rates(np.array([[event, scope]]), points)[0] * row.event.scale
        if np.isnan(rates).all() or self.view.is_one_frame:
            return []
        unit = row.event.bytes_per_count / row.event.scale or 1  # so that the top is round in bytes
        name = fit_ends(row.event.name, max(width - 28, 8)).rstrip()
        top = graphs.round_up(graphs.peak(rates) * unit) / unit
        lines = [self.rule(f"{name} a second, over {graphs.time_shown(frames, points)}", width)]
        for place, text in enumerate(graphs.braille(rates, top, height - 1)):
            scale = _amount(row, top) if place == 0 else "0" if place == height - 2 else ""
            line = Line().cell(f"{scale} ", _FIGURE, ink.muted, right=True)
            lines.append(line.add(text, ink.heat_of(1 - (place + 1) / height)))
        return lines


def error_cell(error: float | None, ink: PaneStyles) -> tuple[str, int, Style]:
    if error is None:
        return "–", 8, ink.muted
    size = abs(error)
    text = "0.00%" if size < 0.00005 else f"{error:+.2%}" if size < 0.1 else f"{error:+.0%}"
    return (
        text,
        8,
        ink.bad if size >= _LARGE_ERROR else ink.warning if size >= _NOTABLE_ERROR else ink.good,
    )


@lru_cache(maxsize=512)
def _names(
    setup: Setup, row: int, scope: str, holder: str, widths: tuple[int, int, int], ink: PaneStyles
) -> Line:
    """The columns before the figures: the counter, the event's key and name, and the scope."""
    on_width, name_width, scope_width = widths
    event = setup.events[row]
    has_key = event.counters and not event.pmu.startswith("uncore")
    line = Line().cell(holder, on_width - 3, ink.muted)
    line.cell(
        key_of(row) if has_key else "", min(on_width, 3), ink.series[event.group % len(ink.series)]
    )
    line.cell(fit_ends(setup.labels[row], name_width - 1), name_width, ink.text)
    return line.cell(scope, scope_width, ink.muted, right=True)


def _share_text(running: float | None) -> str:
    """A share that is neither all nor nothing is never rounded to either."""
    if running is None:
        return "–"
    return "100%" if running == 1 else f"{min(max(running, 0.01), 0.99):.0%}"


def _amount(row: CounterRow, value: float) -> str:
    factor, unit = _BASE_UNITS.get(row.event.unit or row.event.implied_unit, (1, ""))
    if unit == "s" and 0 < value * factor < 0.9995:
        return f"{three_digits(value * factor * 1000)} ms"
    return si(value * factor, unit)


def _values_by_name(earlier: Frame, setup: Setup, rows: Ints) -> Floats:
    """From a frame that had other events. NaN for one that it did not have."""
    row_of = {label: row for row, label in reversed([*enumerate(earlier.setup.labels)])}
    old_rows = ints([row_of.get(setup.labels[row], -1) for row in rows[:, 0].tolist()])
    return np.where(old_rows >= 0, earlier.counts.value[old_rows, rows[:, 1]], np.nan)


def _holders(frame: Frame) -> dict[int, str]:
    """The counter that each row had at the last tick."""
    return {
        row: name
        for each in frame.rotations
        for name, row in zip(each.counters, each.holders[:, -1].tolist(), strict=True)
    }


def _no_counter(row: CounterRow) -> str:
    if row.event.pmu == "software":
        return "sw"
    if row.event.status or not row.event.pmu.startswith("uncore"):
        return "--"
    return "box" if row.event.counters else "free"
