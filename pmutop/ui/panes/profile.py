"""The profile, which fills the screen: a table, a symbol's callers and callees, or flames."""

import textwrap
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from pmutop.base.text import plural
from pmutop.base.units import span
from pmutop.frames.flame import FlameGraph
from pmutop.frames.frame import Frame
from pmutop.frames.profile import Grouping, Profile, ProfileRow
from pmutop.frames.samples import Sampled
from pmutop.monitor.view import View
from pmutop.symbols.names import short_name
from pmutop.ui import graphs
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.panes.flame import FlameView
from pmutop.ui.prose import Prose
from pmutop.ui.styles import PaneStyles

_KEYS: dict[str, Callable[[ProfileRow], Any]] = {
    "self": lambda row: -row.period,
    "total": lambda row: -row.total,
    "samples": lambda row: -row.samples,
    "latency": lambda row: -(row.latency or 0),
    "name": lambda row: row.name.lower(),
}
_CALLER, _CALLEE = "called by", "calls"


class ProfilePane(Pane):
    TITLE = "Profile"
    KEY = "p"
    SORT_KEYS = tuple(_KEYS)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "next_grouping", "In the profile: by symbol, object, thread and so on"),
        Binding("i", "toggle_span", "In the profile: the whole run, or the interval"),
        Binding("E", "next_event", "In the profile: the next sampling event"),
        Binding("G", "toggle_flames", "In the profile: the flame graph; Enter zooms, / searches"),
        Binding("left", "sideways(-1)"),
        Binding("right", "sideways(1)"),
    ]

    def __init__(self, number: int, ink: PaneStyles, view: View) -> None:
        super().__init__(number, ink, view)
        self.of_whole_run = True
        self._grouping = Grouping.SYMBOL
        self._event: int | None = None  # None: the first that has samples
        self._visited: list[tuple[str, str]] = []  # the symbols whose calls were opened
        self._flames: FlameView | None = None
        self._made: dict[str, tuple[object, Any]] = {}

    def is_offered(self) -> bool:
        return False  # it has a key of its own

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "sideways" or bool(self._flames)

    def why_empty(self) -> str:
        if not self.view.setup.samplers:
            return "No event samples here, so there is no profile. Esc leads back."
        return ""

    def row_count(self) -> int:
        return len(self._rows())

    def row_keys(self) -> Sequence[Hashable]:
        rows = self._rows()
        keys: list[Hashable] = self._once(
            "keys", rows, lambda: [(kind, *r[:2]) for kind, r in rows]
        )
        return keys

    def subtitle(self) -> str:
        sampled, frame = self._sampled, self._shown_frame
        time = "whole run" if self.of_whole_run else "this interval"
        time += f", {span(frame.interval_s)}" * frame.setup.timed
        parts = [frame.setup.label_of(sampled.event), plural(sampled.count, "sample"), time]
        parts += [f"{sampled.lost:,} lost"] * bool(sampled.lost)
        parts += [f"{'search' if self._flames else 'filter'} '{self.filter}'"] * bool(self.filter)
        return " · ".join(parts)

    def footnote(self, width: int) -> Line:
        keys = [("G", "table" if self._flames else "flame graph")]
        keys += (
            [("Enter", "zoom"), ("/", "search")]
            if self._flames
            else [("Enter", "calls"), ("u", "group by"), ("/", "filter")]
        )
        keys += [("i", "interval" if self.of_whole_run else "whole run"), ("Esc", "back")]
        keys += [("E", "event")] * (len(self.view.setup.samplers) > 1)
        line = Line()
        for key, action in keys:
            line.add(f"{key} ", self.ink.title).add(f"{action}  ", self.ink.muted)
        return line.resize(min(line.width - 2, width), self.ink.muted)

    def body(self, width: int, height: int) -> list[Line]:
        profile = self._profile
        wants_stacks = self._flames or self._visited or self._sampled.sampler.has_stacks
        advice = textwrap.wrap(profile.stack_advice, width) if wants_stacks else []
        lines = [Line().text(each, self.ink.warning) for each in advice]
        if not profile.count:
            when = "so far" if self.of_whole_run else "in this interval"
            return [Line().add(f"No sample {when}.", self.ink.muted)]
        if self._flames:
            return [*self._flame_lines(self._flames, width, height - len(lines)), *lines]
        self._table(lines, width, height)
        return lines

    def explanation(self) -> tuple[str, Text]:
        _, row = self._rows()[self.selected]
        of_periods = row.period / (self._profile.period or 1)
        share = f"{plural(row.samples, 'sample')}, {of_periods:.2%} of the periods"
        prose = Prose().section("Name", row.name, row.detail).section("Self", share)
        return short_name(row.name), prose.section("Callers", self._profile.stack_advice).text

    def go_back(self) -> bool:
        """One step out. False if there is none left."""
        if self.filter:
            self.filter = ""
        elif self._flames and self._flames.root:
            self._flames.root = self._flames.root[:-1]
        elif self._flames:
            self._flames = None
        elif self._visited:
            self._selected_key = ("", *self._visited.pop())
        else:
            return False
        self.redraw()
        return True

    def action_explain(self) -> None:
        if self._placeholder():
            return
        self.action_move(0)
        if self._flames:
            self._flames.root = self._flames.selected
        elif (
            self._profile.has_stacks
            and self._rows()
            and (row := self._rows()[self.selected][1]).symbol >= 0
        ):
            self._visited.append((row.name, row.detail))
            self.selected, self._selected_key, self.filter = 0, None, ""
        else:
            super().action_explain()
        self.redraw()

    def action_move(self, rows: int) -> None:
        if self._flames:
            self._flames.move(rows, 0)
            self.redraw()
        else:
            super().action_move(rows)

    def action_sideways(self, step: int) -> None:
        if self._flames:
            self._flames.move(0, step)
            self.redraw()

    def action_next_grouping(self) -> None:
        if not self._placeholder():
            groupings = [*self._profile.groupings, Grouping.SYMBOL]
            place = groupings.index(self._grouping) if self._grouping in groupings else -1
            self._grouping, self._visited, self._flames = groupings[place + 1], [], None
            self.selected, self._selected_key = 0, None
            self.redraw()

    def action_toggle_span(self) -> None:
        self.of_whole_run = not self.of_whole_run
        self.redraw()

    def action_next_event(self) -> None:
        if not self._placeholder():
            self._event = self._shown_frame.samples.index(self._sampled) + 1
            self.redraw()

    def action_toggle_flames(self) -> None:
        self._flames = None if self._flames else FlameView()
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if self._flames:
            event.prevent_default()
            was_selected = self._flames.selected
            if (
                self._flames.select_at(event.x - 2, event.y - 2)
                and self._flames.selected == was_selected
            ):
                at_top = self._flames.root == was_selected
                self._flames.root = was_selected[:-1] if at_top else was_selected
            self.redraw()

    @property
    def _shown_frame(self) -> Frame:
        return self.view.whole if self.of_whole_run else self.frame

    @property
    def _sampled(self) -> Sampled:
        samples = self._shown_frame.samples
        if self._event is None:
            return next((each for each in samples if each.count), samples[0])
        return samples[self._event % len(samples)]

    @property
    def _profile(self) -> Profile:
        return self._sampled.profile

    def _once(self, what: str, occasion: object, make: Callable[[], Any]) -> Any:
        """A large profile takes a while, and a key asks for it several times."""
        if what not in self._made or self._made[what][0] != occasion:
            self._made[what] = occasion, make()
        return self._made[what][1]

    def _rows(self) -> list[tuple[str, ProfileRow]]:
        """Each with what it is to the symbol that was opened, if one was."""
        occasion = (
            self._profile,
            self._grouping,
            self._visited[-1:],
            self.filter,
            self.sort_key,
            self.reverse,
        )
        rows: list[tuple[str, ProfileRow]] = self._once("rows", occasion, self._make_rows)
        return rows

    def _make_rows(self) -> list[tuple[str, ProfileRow]]:
        rows, text = self._profile.rows(self._grouping), self.filter.lower()
        opened = [row for row in rows if [(row.name, row.detail)] == self._visited[-1:]]
        if not opened:
            rows = [row for row in rows if text in f"{row.name} {row.detail}".lower()]
            return [
                ("", row) for row in sorted(rows, key=_KEYS[self.sort_key], reverse=self.reverse)
            ]
        by_symbol = {row.symbol: row for row in rows}
        callers, callees = (
            [
                (kind, by_symbol[n]._replace(total=periods[n]))
                for n in sorted(periods, key=lambda n: -periods[n])
            ]
            for kind, periods in zip(
                (_CALLER, _CALLEE), self._profile.neighbours(opened[0].symbol), strict=True
            )
        )
        return [
            ("", opened[0]),
            *(each for each in callers + callees if text in each[1].name.lower()),
        ]

    def _table(self, lines: list[Line], width: int, height: int) -> None:
        ink, sampled, profile, rows = self.ink, self._sampled, self._profile, self._rows()
        whole, of_symbols = profile.period or 1, self._grouping is Grouping.SYMBOL
        columns = {
            "self": 8,
            "total": 8
            * (profile.has_stacks and self._grouping in (Grouping.SYMBOL, Grouping.OBJECT)),
            "true": 8 * (of_symbols and sampled.top[0].truth is not None),
            "samples": 10 * (width >= 70),
            "latency": 9 * bool(sampled.weight_sum),
        }
        gauge, detail = 12 * (width >= 110), min(width // 5, 26)
        head = Line()
        for title, cells in columns.items():
            head.cell(*self.heading(title, cells), right=True)
        title = (
            "total: through this call"
            if self._visited
            else f"{self._grouping}{'↓' * (self.sort_key == 'name')}"
        )
        lines.append(head.add(" " * (gauge + 2) + title, ink.muted))
        for place in self.rows_in_view(len(rows), height - len(lines)):
            kind, row = rows[place]
            truth = sampled.true_share(row.symbol) if columns["true"] else None
            texts = (
                f"{row.period / whole:.2%}",
                f"{row.total / whole:.2%}",
                "" if truth is None else f"{truth:.2%}",
                f"{row.samples:,}",
                f"{row.latency:,.0f}" if row.latency else "–",
            )
            line = Line()
            for text, (title, cells) in zip(texts, columns.items(), strict=True):
                line.cell(
                    text, cells, ink.strong if title == self.sort_key else ink.text, right=True
                )
            if gauge:
                share = (row.total if kind or self.sort_key == "total" else row.period) / whole
                line.add("  ", ink.text).extend(graphs.gauge(share, gauge - 2, ink.accent, ink))
            line.add(f"  {kind:<9} " if kind else "  ", ink.muted).add(
                "[k] " * row.is_kernel, ink.series[0]
            )
            room = width - line.width - detail * bool(row.detail)
            line.cell(
                short_name(row.name, room - 1),
                room,
                ink.strong if self._visited and not kind else ink.text,
            )
            self.add_row(lines, place, line.cell(f" {row.detail}", detail, ink.muted), width)

    def _flame_lines(self, flames: FlameView, width: int, height: int) -> list[Line]:
        profile = self._profile
        graph: FlameGraph = self._once("flames", profile, lambda: FlameGraph(profile))
        lines = flames.draw(graph, self.filter, width, height - 1, self.ink)
        status = Line()
        if box := flames.selected_box:
            status.add(f"{box.period / profile.period:.2%} ", self.ink.strong)
            if self.filter:
                status.add(f"({graph.share_with(self.filter):.2%} match) ", self.ink.good)
            status.cell(box.path[-1] if box.path else "all", width - status.width, self.ink.text)
        return [status, *lines]
