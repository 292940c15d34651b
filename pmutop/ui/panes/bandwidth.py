"""Pane 3: DRAM and PCIe traffic, from counters that never stop."""

import numpy as np
from rich.text import Text

from pmutop.base.units import si, span
from pmutop.frames.bandwidth import Flow
from pmutop.frames.baseline import change_text, flow_change
from pmutop.ui import graphs
from pmutop.ui.explain import explain_flow
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.panes.counters import error_cell

_FACTS = 37
_SCALE = 10


class BandwidthPane(Pane):
    TITLE = "Uncore bandwidth"

    def why_empty(self) -> str:
        setup = self.view.setup
        if self.frame.flows:
            return ""
        if self.view.playback:
            return "No uncore traffic in this file."
        if setup.bandwidth_event and setup.topology.of_tasks:
            return "The uncore counts for whole sockets, not for a process."
        if setup.bandwidth_event:
            return f"Press e to add traffic: {setup.bandwidth_event}"
        return f"{setup.chip_title} has no free-running counters."

    def row_count(self) -> int:
        return len(self.frame.flows)

    def subtitle(self) -> str:
        share = self.frame.flows[0].events[0].enabled_s / self.frame.interval_s
        is_partly_off = self.view.setup.simulated and share < 0.995
        return f"enabled for {share:.0%} of this interval" * is_partly_off

    def footnote(self, width: int) -> Line:
        flow, ink = self.frame.flows[self.selected], self.ink
        if self._rows_each(self.inner_height) >= 3:
            points = 2 * (width + 2 - _FACTS - _SCALE)
            shown = graphs.time_shown(self.view.history, points)
            return Line().add(
                f"graphs over {shown}" * (points > 8 and not self.view.is_one_frame),
                ink.muted,
            )
        if self._has_room_below(self.inner_height) and flow.events[0].raw is not None:
            return Line().add(f"the register is that of {flow.kind}", ink.muted)
        raw, wrap = self._register(flow)
        return Line().add(f"{raw}  {wrap}" if len(raw + wrap) + 2 <= width else wrap, ink.muted)

    def explanation(self) -> tuple[str, Text]:
        return explain_flow(self.frame, self.frame.flows[self.selected])

    def body(self, width: int, height: int) -> list[Line]:
        rows_each, lines = self._rows_each(height), list[Line]()
        for place in self.rows_in_view(len(self.frame.flows), height // rows_each):
            rows = rows_each + (rows_each > 1 and place < height % len(self.frame.flows))
            facts = self._facts(self.frame.flows[place], place, rows, width)
            left = _FACTS if rows_each > 1 and width >= _FACTS else facts[0].width + 1
            for line, graph in zip(facts, self._graph(place, width - left, rows), strict=True):
                line.resize(left, self.ink.text).extend(graph)
            self.add_row(lines, place, facts[0], width)
            lines += facts[1:]
        if self._has_room_below(height):
            facts = self._facts(self.frame.flows[self.selected], self.selected, 4, width)
            lines += facts[-2:]
        return lines

    def _rows_each(self, height: int) -> int:
        return max(height // len(self.frame.flows), 1)

    def _has_room_below(self, height: int) -> bool:
        """Under one-line rows, for the selected one's register."""
        return self._rows_each(height) == 1 and height - len(self.frame.flows) >= 2

    def _facts(self, flow: Flow, place: int, rows: int, width: int) -> list[Line]:
        ink, seconds = self.ink, self.frame.known_interval_s
        colour = ink.series[place % len(ink.series)]
        first = Line().cell(flow.kind, 11, colour)
        first.cell(flow.rate(seconds), 11, ink.strong, right=True)
        if baseline := self.view.baseline:
            first.cell(
                change_text(flow_change(baseline, self.frame, flow.kind)), 9, ink.accent, right=True
            )
        elif self.view.setup.simulated and (width >= 60 or (rows > 1 and width >= _FACTS)):
            first.add("  err", ink.muted).cell(*error_cell(flow.error, ink), right=True)
        sockets = [f"{name} {flow.rate(seconds, n)}" for n, name in enumerate(flow.sockets[:2])]
        if len(flow.bytes) > 2:
            sockets = [
                f"{len(flow.bytes)} sockets, busiest {flow.rate(seconds, int(flow.bytes.argmax()))}"
            ]
        raw, wrap = self._register(flow)
        event, socket = flow.first_to_wrap
        fill = (event.raw_at(socket) or 0) / (1 << event.bits)
        others = [
            Line().text("  " + "   ".join(sockets), ink.text),
            Line().add(f"  {raw}", ink.muted),
            Line()
            .add("  ", ink.muted)
            .extend(graphs.gauge(fill, 10 if width >= _FACTS else 3, colour, ink))
            .add(f" {wrap}", ink.muted),
        ]
        if event.raw is None:  # only a simulation can show its registers
            others = [Line(), Line(), others[0]] if rows < 4 else [others[0], Line(), Line()]
        return [first, *others[-(rows - 1) :][: rows - 1], *(Line() for _ in range(rows - 4))]

    def _register(self, flow: Flow) -> tuple[str, str]:
        """Of the counter that wraps first."""
        event, socket = flow.first_to_wrap
        if (value := event.raw_at(socket)) is None:
            return "", ""
        seconds = event.seconds_to_wrap(socket)
        raw = f"raw 0x{value:0{event.bits // 4}x}, {event.bits} bits"
        if seconds is None:
            return raw, "stands still" * (event.truth is not None)
        return raw, f"wraps in {span(seconds)}"

    def _graph(self, place: int, width: int, height: int) -> list[Line]:
        ink, colour = self.ink, self.ink.series[place % len(self.ink.series)]
        scale_width = _SCALE * (width >= 2 * _SCALE)
        if (points := 2 * (width - scale_width)) < 4 or self.view.is_one_frame:
            return [Line() for _ in range(height)]
        frames = self.view.history[-points:]
        kind = self.frame.flows[place].kind
        rates = np.array([frame.flow_rates.get(kind, np.nan) for frame in frames])
        top = graphs.round_up(graphs.peak(rates))
        # With no room beside it, the scale goes above.
        lines = [Line().cell(si(top), width, ink.muted, right=True)] * (
            height > 1 and not scale_width
        )
        for row, text in enumerate(
            graphs.braille(graphs.window(rates, points), top, height - len(lines))
        ):
            scale = si(top, "B/s") if row == 0 else "0" if row == height - 1 else ""
            lines.append(Line().add(text, colour).cell(f" {scale}", scale_width, ink.muted))
        return lines
