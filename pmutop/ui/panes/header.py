"""The top two lines: what is shown, the clock, each CPU's load, and what to watch."""

import time
from collections import deque

import numpy as np
from rich.cells import cell_len

from pmutop.base.text import plural
from pmutop.base.units import format_interval, si
from pmutop.frames.counts import known
from pmutop.frames.lab import faults_in
from pmutop.monitor.view import View
from pmutop.ui.canvas import Canvas
from pmutop.ui.graphs import gauge, sparklines
from pmutop.ui.line import Line
from pmutop.ui.styles import PaneStyles


class Header(Canvas):
    def __init__(self, ink: PaneStyles, view: View) -> None:
        super().__init__(ink, view)
        self.achieved_speed: float | None = None  # set while the source cannot keep up
        self._memory_mib, self._memory_due = 0, time.monotonic() + 0.5
        self._clocks: deque[tuple[float, float]] = deque(maxlen=8)

    def draw(self, width: int, height: int) -> list[Line]:
        ink, setup = self.ink, self.view.setup
        clock = self._clock()
        line = (
            Line().add(" pmutop ", ink.title).add(f" {setup.label} ", ink.badge).add(" ", ink.text)
        )
        line.add("simulated " * (setup.simulated and self.view.playback), ink.alert)
        names = [setup.chip and setup.chip + " (invented)" * setup.invented, setup.variant]
        heat = self._heat(min(max(width // 5, 16), 64) if width >= 100 else 8)
        room = width - line.width - clock.width - heat.width - 2
        more = [
            *[plural(setup.topology.cpus, "CPU")] * setup.topology.has_cpus,
            *["watchdog"] * setup.watchdog,
        ]
        scenario = setup.scenario or ""
        if cell_len(" · ".join(filter(None, [scenario, *names, *more]))) <= room:
            names[1:1] = more
        tail = "".join(f" · {name}" for name in names if name)
        if cell_len(scenario + tail) > room:  # the names come before the bars
            room, heat = room + heat.width, Line()
        line.cell(scenario, min(cell_len(scenario), max(room - len(tail), 8)), ink.strong)
        line.text(tail if scenario else tail[3:], ink.text)
        right = clock
        for figure in self._figures():
            if line.width + right.width + figure.width + heat.width + 3 <= width:
                right.extend(figure)
        if line.width + right.width + heat.width + 2 <= width:
            right.extend(heat)
        line.resize(max(width - right.width - 1, line.width + 1), ink.text).extend(right)
        return [line, *self._system(), self._story(width - 2)]

    def _system(self) -> list[Line]:
        if not (use := self.view.history and self.view.history[-1].system):
            return []
        ink, line, used = self.ink, Line(), use.memory_used / (use.memory_total or 1)
        for name, share in (("user", use.user), ("system", use.system), ("iowait", use.iowait)):
            line.add(f" {name} ", ink.muted).add(
                "  – " if np.isnan(share) else f"{share:3.0%} ", ink.text
            )
        line.add(" load ", ink.muted).add(
            " ".join(f"{each:.2f}" for each in use.load_averages), ink.text
        )
        memory = f"{si(use.memory_used, 'B')} of {si(use.memory_total, 'B')}"
        line.add("  mem ", ink.muted).add(memory.replace(" GB of ", "/"), ink.text)
        if self.outer_size.width - line.width > 12:
            line.add(" ", ink.text).extend(gauge(used, 10, ink.heat_of(used), ink))
        return [line]

    def _clock(self) -> Line:
        ink, view = self.ink, self.view
        line = Line()
        if view.history and view.setup.timed:
            digits = 1 if view.interval_ns % 10**8 == 0 else 3
            line.add(f"{view.history[-1].time_s:.{digits}f} s ", ink.strong)
        if view.at_end:
            return line.add(" END ", ink.badge)
        if view.paused or (view.behind and not view.playback):
            state = "PAUSED" if view.paused else f"PLAYING {view.speed:g}x"
            return line.add(
                f" {state}{f' -{view.behind}' * (view.behind > 0 and not view.playback)} ",
                ink.badge,
            )
        return line.add(f"{view.speed:g}x" if view.speed else "", ink.accent)

    def _figures(self) -> list[Line]:
        """In the order in which they deserve room."""
        if not self.view.history:
            return []
        frame, figures = self.view.history[-1], []
        for each in frame.metrics:
            if each.metric.name == "ipc" and (ipc := known(each.values[0])) is not None:
                doubt = " (throttled)" * bool(frame.throttled_input(each))
                figures.append((f"{self.view.setup.short_tag(each.pmu)}IPC", f"{ipc:.2f}{doubt}"))
        if frame.setup.timed:  # a measured interval is never quite round
            figures.append(
                (
                    "every",
                    format_interval(
                        int(float(f"{self.view.interval_ns:.{2 if self.view.playback else 15}g}"))
                    ),
                )
            )
        if (ghz := known(frame.ghz.mean())) is not None and frame.setup.topology.has_cpus:
            figures.append(("mean", f"{ghz:.2f} GHz"))
        figures.append(("self", self._own_cost()))
        ink = self.ink
        return [Line().add(f"  {name} ", ink.muted).add(text, ink.text) for name, text in figures]

    def _own_cost(self) -> str:
        now = time.monotonic(), time.process_time()
        if not self._clocks or now[0] - self._clocks[-1][0] > 0.5:
            self._clocks.append(now)
        if now[0] > self._memory_due:
            import psutil  # after the first frame, which need not wait for it

            self._memory_mib, self._memory_due = (
                psutil.Process().memory_info().rss >> 20,
                now[0] + 5,
            )
        wall, cpu = (new - old for new, old in zip(now, self._clocks[0], strict=True))
        load = f"{cpu / wall:4.1%}" if wall > 0.5 else "   –"
        return f"{load} {self._memory_mib or ' –'} MiB"

    def _heat(self, cells: int) -> Line:
        """Each CPU's unhalted share. With more CPUs than cells, a cell is their mean."""
        line, ink = Line(), self.ink
        if (
            not self.view.history
            or not self.view.setup.can.tell_load
            or np.isnan(each := self.view.history[-1].load).all()
        ):
            return line
        starts = np.arange(0, len(each), -(-len(each) // cells))
        load = np.add.reduceat(each, starts) / np.add.reduceat(np.ones(len(each)), starts)
        line.add("  CPUs " if cells > 8 else " ", ink.muted)
        for glyph, fraction in zip(
            sparklines(load[None], 1)[0], np.fmax(load, 0).tolist(), strict=True
        ):
            line.add(glyph, ink.heat_of(fraction))
        return line

    def _story(self, width: int) -> Line:
        line, ink = Line().add(" ", self.ink.text), self.ink
        if self.achieved_speed is not None:
            pace = f"at {self.achieved_speed:.2g}x" if self.achieved_speed else "slowly"
            advice = "Longer periods, fewer CPUs or a lower speed help."
            return line.cell(f"Overloaded: time runs {pace}. {advice}", width, ink.alert)
        view = self.view
        if view.notice:
            return line.cell(view.notice, width, ink.alert)
        if view.hides_truth:
            return line.cell("The truth is hidden: guess, then press x.", width, ink.alert)
        if view.setup.departures and view.history:  # the scenario's own words no longer hold
            faults = faults_in(history[-1] for history in view.variants)
            state = faults[0].sentence if faults else "every figure is right"
            return line.cell(f"With {', '.join(view.setup.departures)}: {state}.", width, ink.text)
        story = view.history[-1].story if view.history else ""
        # The last sentence says what to watch, so it is the one to keep.
        if cell_len(story) > width and ". " in story:
            name, colon, _ = story[:24].partition(": ")
            story = (name + colon) * bool(colon) + story.rpartition(". ")[2]
        return line.cell(story, width, ink.text)
