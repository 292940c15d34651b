"""Pane 5 of a live run: the processes, with counters on the busiest."""

from collections.abc import Callable, Sequence
from typing import Any

from textual.message import Message

from pmutop.base.units import si
from pmutop.readings.processes import ProcessRow
from pmutop.ui import graphs
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane

_KEYS: dict[str, Callable[[ProcessRow], Any]] = {
    "CPU": lambda row: (-(row.cpu or 0), -row.memory),
    "memory": lambda row: -row.memory,
    "command": lambda row: row.command,
    "pid": lambda row: row.pid,
    "user": lambda row: row.user,
}


class Follow(Message):
    def __init__(self, pid: int) -> None:
        super().__init__()
        self.pid = pid


class ProcessesPane(Pane):
    TITLE = "Processes"
    SORT_KEYS = tuple(_KEYS)

    def is_offered(self) -> bool:
        return self.view.setup.can.list_processes

    def row_count(self) -> int:
        return len(self._matching())

    def subtitle(self) -> str:
        return str(self.row_count()) + f" · filter '{self.filter}'" * bool(self.filter)

    def footnote(self, width: int) -> Line:
        hint = "Enter follows a process, and on it again goes back"
        return Line().add(hint * (not self.view.playback), self.ink.muted)

    def action_explain(self) -> None:
        if self.view.history and (rows := self._rows()):
            self.post_message(Follow(rows[min(self.selected, len(rows) - 1)].pid))

    def body(self, width: int, height: int) -> list[Line]:
        ink, rows, has_pmu = self.ink, self._rows(), bool(self.view.setup.core_pmus)
        gauge = 11 * (width >= 100)
        columns = (
            ("pid", 7),
            ("user", 11),
            ("CPU", 8),
            ("", gauge),
            ("memory", 10),
            ("IPC" if has_pmu else "faults/s", 10),
            ("command", 10),
        )
        lines = [Line()]
        for title, cells in columns:
            lines[0].cell(*self.heading(title, cells), right=True)
        for place in self.rows_in_view(len(rows), height - 1):
            row = rows[place]
            line = (
                Line()
                .cell(str(row.pid), 7, ink.muted, right=True)
                .cell(f" {row.user}", 11, ink.muted, right=True)
            )
            line.cell(
                "–" if row.cpu is None else f"{row.cpu:.1%}",
                8,
                ink.strong if row.cpu else ink.muted,
                right=True,
            )
            if gauge:
                line.add(" ", ink.text).extend(
                    graphs.gauge(row.cpu or 0, 10, ink.heat_of(row.cpu or 0), ink)
                )
            line.cell(si(row.memory, "B"), 10, ink.text, right=True)
            counted = (
                f"{row.ipc:.2f}"
                if row.ipc is not None
                else ""
                if row.faults is None
                else si(row.faults)
            )
            line.cell(counted, 10, ink.accent, right=True)
            self.add_row(
                lines, place, line.cell(f"   {row.command}", width - line.width, ink.text), width
            )
        return lines

    def _rows(self) -> list[ProcessRow]:
        return sorted(self._matching(), key=_KEYS[self.sort_key], reverse=self.reverse)

    def _matching(self) -> Sequence[ProcessRow]:
        text, rows = self.filter.lower(), self.frame.processes
        if not text:
            return rows
        return [
            row for row in rows if text in f"{row.pid} {row.user} {row.name} {row.command}".lower()
        ]
