"""Pane 2: where the pipeline's slots go."""

import numpy as np
from rich.text import Text

from pmutop.base.units import si, span
from pmutop.frames.counts import known
from pmutop.frames.formulas import METHODS
from pmutop.frames.nodes import NODES, is_flagged
from pmutop.frames.scopes import Scope
from pmutop.frames.topdown import TopDown
from pmutop.ui import graphs
from pmutop.ui.explain import explain_node
from pmutop.ui.ink import LEVEL1
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane

_SHORT_LABELS = dict(zip(LEVEL1, ("ret", "bad", "fe", "be", "smt"), strict=True))
_AXIS = 5

Shares = dict[str, float]


class TopDownPane(Pane):
    TITLE = "TopDown"

    @property
    def _topdown(self) -> TopDown:
        return self.frame.topdown[0]

    def why_empty(self) -> str:
        setup = self.view.setup
        if self.frame.topdown:
            return ""
        if method := METHODS.get(setup.core_pmus[0].topdown):
            return f"TopDown needs {method.events}. Press e."
        return f"{setup.chip_title} has no events for TopDown."

    def row_count(self) -> int:
        if self.view.scope is not Scope.ALL:
            return len(self.view.scoped[-1].counts.scopes.names)
        return len(self._shown_nodes(self.outer_size.height - 2))

    def subtitle(self) -> str:
        slots = known(self._topdown.slots[0])
        return "" if slots is None else si(slots / self.frame.interval_s) + " slots/s"

    def footnote(self, width: int) -> Line:
        ink, line = self.ink, Line()
        for bank in self.frame.registers:
            for register, values in zip(bank.registers, bank.values, strict=True):
                if register.name == "PERF_METRICS":
                    line.add(f"CPU{bank.cpus[0]} " * (width > 34) + "PERF_METRICS", ink.muted)
                    for place in reversed(range(len(register.fields))):
                        byte = int(values[0]) >> 8 * place & 0xFF
                        line.add(f" {byte:02x}", ink.node[LEVEL1[place % 4]])
                    return line
        return line.add(
            "thresholds borrowed from Intel" * self._topdown.method.borrowed_thresholds, ink.muted
        )

    def explanation(self) -> tuple[str, Text]:
        if self.view.scope is Scope.ALL:
            return explain_node(
                self.frame,
                self._topdown,
                self._shown_nodes(self.outer_size.height - 2)[self.selected],
                0,
            )
        frame = self.view.scoped[-1]
        shares = frame.topdown[0].at(self.selected)
        largest = max(LEVEL1, key=lambda name: shares.get(name, -1))
        return explain_node(frame, frame.topdown[0], largest, self.selected)

    def body(self, width: int, height: int) -> list[Line]:
        if self.view.scope is not Scope.ALL:
            return self._by_scope(width, height)
        shares, names = self._topdown.at(0), self._shown_nodes(height)
        if not shares:
            return [Line().cell("No slots were counted in this interval.", width, self.ink.muted)]
        spare = height - len(names)
        bars = 2 if spare >= 9 else 1 if spare >= 1 else 0
        lines = [graphs.stacked_bar(shares, width, self.ink) for _ in range(bars)]
        # The history, which needs three lines, comes before the column heads.
        if headed := width >= 50 and spare - bars not in (0, 3):
            lines.append(Line().add(f"{'share':>29}{'true':>9}{'! above':>9}", self.ink.muted))
        truth = self._topdown.truth_at(0) or {}
        for place in self.rows_in_view(len(names), height - len(lines)):
            line = self._node(names, place, shares, min(20, width - 22))
            if names[place] in shares:
                self._add_details(line, names[place], shares, truth, width, headed)
            self.add_row(lines, place, line, width)
        if height - len(lines) >= 3:
            lines += self._history(width, height - len(lines))
        return lines

    def _shown_nodes(self, height: int) -> list[str]:
        """Level 2 is shown whole if there is room, else only its flagged nodes, else not."""
        names, shares = (
            [name for name in NODES if name in self._topdown.shares],
            self._topdown.at(0),
        )
        flagged = [n for n in names if n in LEVEL1 or (n in shares and is_flagged(n, shares))]
        fitting = (each for each in (names, flagged) if len(each) < height)
        return next(fitting, [name for name in names if name in LEVEL1])

    def _node(self, names: list[str], place: int, shares: Shares, label_width: int) -> Line:
        ink, node = self.ink, NODES[names[place]]
        family = node.parent or node.name
        if node.parent:
            has_sibling = place + 1 < len(names) and NODES[names[place + 1]].parent
            line = Line().add(" ├ " if has_sibling else " └ ", ink.border)
            line.cell(node.label, label_width, ink.text)
        else:
            line = Line().add(f"{'■' if not ink.patterns else ink.fill[family]} ", ink.node[family])
            line.cell(node.label, label_width + 1, ink.strong)
        if node.name not in shares:
            return line.add("     –", ink.muted)
        flagged = is_flagged(node.name, shares)
        line.cell(
            f"{shares[node.name]:.1%}", 6, ink.text if node.parent else ink.strong, right=True
        )
        return line.add(" !" if flagged else "  ", ink.alert)

    def _add_details(
        self, line: Line, name: str, shares: Shares, truth: Shares, width: int, headed: bool
    ) -> None:
        ink, node = self.ink, NODES[name]
        true = f"{truth[name]:6.1%}" if name in truth else "     –"
        if headed:
            limit = f"{node.threshold:.0%}" if node.threshold else ""
            line.add(f" {true}{limit:>9}", ink.muted)
        else:
            line.add(f" true{true}", ink.muted)
        if (room := width - line.width - 2) >= 4:
            gauge = graphs.gauge(shares[name], room, ink.node[node.parent or name], ink)
            line.add("  ", ink.muted).extend(gauge)

    def _history(self, width: int, height: int) -> list[Line]:
        ink, points = self.ink, width - _AXIS
        frames = self.view.history[-points:]
        names = [name for name in LEVEL1 if name in self._topdown.shares]
        shares = np.array(
            [[frame.topdown[0].shares[name].item(0) for frame in frames] for name in names]
        )
        seconds = points / graphs.stretch_of(len(frames), points) * self.frame.interval_s
        lines = [self.rule(f"level 1 over {span(seconds)}", width)]
        for place, row in enumerate(
            graphs.stacked_history(graphs.window(shares, points), names, height - 1, ink)
        ):
            scale = "100%" if place == 0 else "0" if place == height - 2 else ""
            lines.append(Line().add(f"{scale:>4} ", ink.muted).extend(row))
        return lines

    def _by_scope(self, width: int, height: int) -> list[Line]:
        ink, frame = self.ink, self.view.scoped[-1]
        scopes, topdown = frame.counts.scopes.names, frame.topdown[0]
        names = [name for name in LEVEL1 if name in topdown.shares]
        label_width = len(scopes[-1]) + 1
        bar_width = max(width - label_width - 5 * len(names), 0)
        lines = [Line().add(" " * (label_width + bar_width), ink.text)]
        for name in names:
            lines[0].add(f"{_SHORT_LABELS[name]:>5}", ink.node[name])
        for place in self.rows_in_view(len(scopes), height - 1):
            shares = topdown.at(place)
            line = Line().cell(scopes[place], label_width, ink.muted)
            line.extend(graphs.stacked_bar(shares, bar_width, ink))
            figures = (f"{shares[name]:5.0%}" if name in shares else "    –" for name in names)
            self.add_row(lines, place, line.add("".join(figures), ink.text), width)
        return lines
