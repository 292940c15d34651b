"""Pane 2: where the pipeline's slots go."""

import numpy as np
from rich.text import Text

from pmutop.base.units import si
from pmutop.frames.counts import known
from pmutop.frames.formulas import METHODS, PRINTED, Method
from pmutop.frames.nodes import NODES
from pmutop.frames.topdown import TopDown
from pmutop.readings.topology import Scope
from pmutop.ui import graphs
from pmutop.ui.explain import explain_node
from pmutop.ui.ink import LEVEL1
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane

_SHORT_LABELS = dict(zip(LEVEL1, ("ret", "bad", "fe", "be", "smt"), strict=True))
_AXIS = 5

Shares = dict[str, float]
Row = tuple[int, int, str]  # PMU, scope and node; a row of a scope has no node


class TopDownPane(Pane):
    TITLE = "TopDown"

    @property
    def _topdown(self) -> TopDown:
        """On a hybrid chip, that of the selected row."""
        return self.frame.topdown[self._rows(self.inner_height)[self.selected][0]]

    def why_empty(self) -> str:
        setup = self.view.setup
        if self.frame.topdown:
            return ""
        if self.view.playback:
            return "No TopDown events in this file." + " perf stat -M TopdownL1 counts them." * (
                not setup.can.tell_encodings
            )
        if not setup.core_pmus:
            return "No hardware PMU here: see pmutop doctor."
        if method := METHODS.get(setup.core_pmus[0].topdown):
            return f"TopDown needs {method.events}. Press e."
        return f"{setup.chip_title} has no events for TopDown."

    def row_count(self) -> int:
        return len(self._rows(self.inner_height))

    def subtitle(self) -> str:
        slots = known(self._topdown.slots[0])
        rate = "" if slots is None else si(slots / self.frame.interval_s) + " slots/s"
        if self._topdown.method is PRINTED or not self.view.setup.timed:
            rate = "as perf printed it" * (self._topdown.method is PRINTED)
        return self.view.setup.tag(self._topdown.pmu) + rate

    def footnote(self, width: int) -> Line:
        ink, line = self.ink, Line()
        for bank in self.frame.registers:
            for register, values in zip(bank.registers, bank.values, strict=True):
                if register.name == "PERF_METRICS" and bank.pmu == self._topdown.pmu:
                    line.add(
                        f"CPU{bank.cpus[0]} " * (width > 22 + 3 * len(register.fields))
                        + "PERF_METRICS",
                        ink.muted,
                    )
                    for place in reversed(range(len(register.fields))):
                        byte = int(values[0]) >> 8 * place & 0xFF
                        line.add(f" {byte:02x}", ink.node[LEVEL1[place % 4]])
                    return line
        return line.add(
            "thresholds borrowed from Intel" * self._topdown.method.borrowed_thresholds, ink.muted
        )

    def explanation(self) -> tuple[str, Text]:
        pmu, scope, name = self._rows(self.inner_height)[self.selected]
        frame = self.view.scoped[-1]
        shares = frame.topdown[pmu].at(scope)
        name = name or max(LEVEL1, key=lambda name: shares.get(name, -1))
        return explain_node(frame, frame.topdown[pmu], name, scope)

    def body(self, width: int, height: int) -> list[Line]:
        rows, topdowns = self._rows(height), self.frame.topdown
        if self._a_line_each(height):
            return self._by_scope(rows, width, height)
        spare = height - len(rows) - len(topdowns)
        lines: list[Line] = []
        for _ in range(
            2 if spare >= 8 and len(topdowns) == 1 else 1 if spare >= 0 or len(topdowns) > 1 else 0
        ):
            lines += [self._bar(each, width) for each in topdowns]
        # The history, which needs three lines, comes before the column heads.
        if headed := width >= 50 and height - len(lines) - len(rows) not in (0, 3) and spare > 0:
            true = f"{'true':>9}" if self.view.setup.simulated else "  "
            lines.append(Line().add(f"{'share':>29}{true}{'! above':>9}", self.ink.muted))
        figures = [(each.at(0), each.truth_at(0) or {}) for each in topdowns]
        for place in self.rows_in_view(len(rows), height - len(lines)):
            pmu, _, name = rows[place]
            last = place + 1 == len(rows) or not NODES[rows[place + 1][2]].parent
            line = self._label(topdowns[pmu], name, last, min(20, width - 22))
            self._add_figures(line, topdowns[pmu].method, name, *figures[pmu], width, headed)
            self.add_row(lines, place, line, width)
        if height - len(lines) >= 3 and not self.view.is_one_frame:
            lines += self._history(width, height - len(lines))
        return lines

    def _a_line_each(self, height: int) -> bool:
        """For each scope, or on a small screen for each kind of core."""
        kinds = len(self.frame.topdown)
        return self.view.scope is not Scope.ALL or (kinds > 1 and height < 5 * kinds)

    def _rows(self, height: int) -> list[Row]:
        """Level 2 is shown whole if there is room, else only its flagged nodes, else not."""
        frame = self.view.scoped[-1]
        if self._a_line_each(height):
            present = [each.present for each in frame.topdown]
            return [(pmu, scope, "") for scope, pmu in np.argwhere(np.array(present).T).tolist()]
        room = height - len(frame.topdown)
        rows = [
            (pmu, 0, name)
            for pmu, each in enumerate(frame.topdown)
            for name in NODES
            if name in each.shares
        ]
        if len(rows) > room:
            shares = [each.at(0) for each in frame.topdown]
            rows = [
                (pmu, 0, name)
                for pmu, _, name in rows
                if name in LEVEL1
                or (name in shares[pmu] and frame.topdown[pmu].method.flags(name, shares[pmu]))
            ]
        return rows if len(rows) <= room else [row for row in rows if row[2] in LEVEL1]

    def _bar(self, topdown: TopDown, width: int) -> Line:
        line = Line().add(self.view.setup.tag(topdown.pmu), self.ink.muted)
        return line.extend(graphs.stacked_bar(topdown.at(0), width - line.width, self.ink))

    def _label(self, topdown: TopDown, name: str, last: bool, width: int) -> Line:
        ink, node = self.ink, NODES[name]
        if node.parent:
            return (
                Line().add(" └ " if last else " ├ ", ink.border).cell(node.label, width, ink.text)
            )
        line = Line().add(f"{ink.fill[name] if ink.patterns else '■'} ", ink.node[name])
        line.add(self.view.setup.short_tag(topdown.pmu), ink.muted)
        return line.cell(node.label, width + 3 - line.width, ink.strong)

    def _add_figures(
        self,
        line: Line,
        method: Method,
        name: str,
        shares: Shares,
        truth: Shares,
        width: int,
        headed: bool,
    ) -> None:
        ink, node = self.ink, NODES[name]
        if name not in shares:
            line.add("     – no slots were counted", ink.muted)
            return
        line.cell(f"{shares[name]:.1%}", 6, ink.text if node.parent else ink.strong, right=True)
        line.add(" !" if method.flags(name, shares) else "  ", ink.alert)
        true = f"{truth[name]:6.1%}" if name in truth else "     –"
        if headed:
            limit = method.threshold(name)
            true = f" {true}" * self.view.setup.simulated
            line.add(f"{true}{f'{limit:.0%}' if limit else '':>9}", ink.muted)
        elif truth:
            line.add(f" true{true}", ink.muted)
        if (room := width - line.width - 2) >= 4:
            gauge = graphs.gauge(shares[name], room, ink.node[node.parent or name], ink)
            line.add("  ", ink.muted).extend(gauge)

    def _history(self, width: int, height: int) -> list[Line]:
        ink, points = self.ink, width - _AXIS
        frames = self.view.history[-points:]
        pmu = self.frame.topdown.index(self._topdown)
        names = [name for name in LEVEL1 if name in self.frame.topdown[pmu].shares]
        shares = np.array(
            [[frame.topdown[pmu].shares[name].item(0) for frame in frames] for name in names]
        )
        shown = graphs.time_shown(frames, points)
        lines = [self.rule(f"{self.view.setup.tag(self._topdown.pmu)}level 1 over {shown}", width)]
        for place, row in enumerate(
            graphs.stacked_history(graphs.window(shares, points), names, height - 1, ink)
        ):
            scale = "100%" if place == 0 else "0" if place == height - 2 else ""
            lines.append(Line().add(f"{scale:>4} ", ink.muted).extend(row))
        return lines

    def _by_scope(self, rows: list[Row], width: int, height: int) -> list[Line]:
        ink, frame = self.ink, self.view.scoped[-1]
        scopes, tags = (
            frame.counts.scopes.names,
            [frame.setup.short_tag(each.pmu) for each in frame.topdown],
        )
        names = [name for name in LEVEL1 if name in frame.topdown[0].shares]
        label_width = (
            min(frame.counts.scopes.width, width // 3) + 1 + len(tags[0]) - 4 * (scopes == ("all",))
        )
        bar_width = max(width - label_width - 5 * len(names), 0)
        lines = [Line().add(" " * (label_width + bar_width), ink.text)]
        for name in names:
            lines[0].add(f"{_SHORT_LABELS[name]:>5}", ink.node[name])
        for place in self.rows_in_view(len(rows), height - 1):
            pmu, scope, _ = rows[place]
            shares = frame.topdown[pmu].at(scope)
            line = Line().cell(
                f"{scopes[scope]} {tags[pmu]}".removeprefix("all "), label_width, ink.muted
            )
            line.extend(graphs.stacked_bar(shares, bar_width, ink))
            figures = (f"{shares[name]:5.0%}" if name in shares else "    –" for name in names)
            self.add_row(lines, place, line.add("".join(figures), ink.text), width)
        return lines
