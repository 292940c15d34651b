"""Pane 5 of a live run: the processes or threads, with counters on those in sight."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from textual.message import Message

from pmutop.base.units import si
from pmutop.monitor.view import View
from pmutop.readings.processes import ProcessRow
from pmutop.ui import graphs
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.styles import PaneStyles

_KEYS: dict[str, Callable[[ProcessRow], Any]] = {
    "CPU": lambda row: (-(row.cpu or 0), -row.memory),
    "memory": lambda row: -row.memory,
    "command": lambda row: row.command,
    "pid": lambda row: row.pid,
    "user": lambda row: row.user,
}


class Follow(Message):
    def __init__(self, pid: int | None) -> None:
        """None leads back."""
        super().__init__()
        self.pid = pid


class InSight(Message):
    def __init__(self, ids: Sequence[int], threads: bool) -> None:
        super().__init__()
        self.ids, self.threads = ids, threads


class ProcessesPane(Pane):
    TITLE = "Processes"
    SORT_KEYS = tuple(_KEYS)

    def __init__(self, number: int, ink: PaneStyles, view: View) -> None:
        super().__init__(number, ink, view)
        self.wants_threads = False
        self._told: object = None
        self._drawn_selection: int | None = None
        self._sorted: tuple[object, list[ProcessRow]] = None, []

    def is_offered(self) -> bool:
        return self.view.setup.can.list_processes

    def row_count(self) -> int:
        return len(self._rows())

    def row_keys(self) -> Sequence[Hashable]:
        return [row.pid for row in self._rows()]

    def subtitle(self) -> str:
        has_threads = any(row.is_thread for row in self.frame.processes[:1])
        count = f"{self.row_count()}{' threads' * has_threads}"
        return count + f" · filter '{self.filter}'" * bool(self.filter)

    def footnote(self, width: int) -> Line:
        other = "processes" if self.wants_threads else "threads"
        hint = f"Enter follows a process · Esc leads back · H {other}"
        return Line().add(hint * (not self.view.playback), self.ink.muted)

    def action_explain(self) -> None:
        if self.view.history and self._rows():
            # The one that was drawn as selected, even if the rows have been sorted anew since.
            self._selected_key = self._selected_key or self._drawn_selection
            self.action_move(0)
            row = self._rows()[self.selected]
            self.post_message(Follow(row.pid if row.is_main else row.parent))

    def body(self, width: int, height: int) -> list[Line]:
        ink, rows, has_pmu = self.ink, self._rows(), bool(self.view.setup.core_pmus)
        gauge = 11 * (width >= 100)
        columns = (
            ("pid", 7),
            ("user", 10),
            ("S", 2),
            ("CPU", 8),
            ("", gauge),
            ("memory", 9),
            ("IPC", 6) if has_pmu else ("faults/s", 9),
            ("command", 9),
        )
        lines = [Line()]
        for title, cells in columns:
            lines[0].cell(*self.heading(title, cells), right=True)
        shown = self.rows_in_view(len(rows), height - 1)
        for place in shown:
            row = rows[place]
            line = Line().cell(str(row.pid), 7, ink.muted, right=True)
            line.cell(f" {row.user}", 10, ink.muted, right=True)
            line.cell(
                row.state,
                2,
                {"R": ink.good, "D": ink.warning}.get(row.state, ink.muted),
                right=True,
            )
            cpu = "–" if row.cpu is None else f"{row.cpu:.1%}"
            line.cell(cpu, 8, ink.strong if row.cpu else ink.muted, right=True)
            if gauge:
                line.add(" ", ink.text).extend(
                    graphs.gauge(row.cpu or 0, 10, ink.heat_of(row.cpu or 0), ink)
                )
            line.cell(si(row.memory, "B"), 9, ink.text, right=True)
            counted = (
                f"{row.ipc:.2f}"
                if row.ipc is not None
                else ""
                if row.faults is None
                else si(row.faults)
            )
            line.cell(counted, columns[-2][1], ink.accent, right=True)
            name = (
                f"{row.name} · {row.command}"
                if row.is_thread and row.name != row.command
                else row.command
            )
            self.add_row(lines, place, line.cell(f"  {name}", width - line.width, ink.text), width)
        self._drawn_selection = rows[self.selected].pid if rows else None
        self.tell_what_is_in_sight([rows[place].pid for place in shown])
        return lines

    def tell_what_is_in_sight(self, ids: Sequence[int]) -> None:
        news = frozenset(ids), self.wants_threads, self.view.setup
        if news != self._told and not self.view.playback:
            self._told = news
            self.post_message(InSight(ids, self.wants_threads))

    def _rows(self) -> list[ProcessRow]:
        occasion = self.view.setup, self.frame.time_ns, self.filter, self.sort_key, self.reverse
        if self._sorted[0] != occasion:
            text, rows = self.filter.lower(), self.frame.processes
            if text:
                rows = tuple(
                    r for r in rows if text in f"{r.pid} {r.user} {r.name} {r.command}".lower()
                )
            self._sorted = occasion, sorted(rows, key=_KEYS[self.sort_key], reverse=self.reverse)
        return self._sorted[1]
