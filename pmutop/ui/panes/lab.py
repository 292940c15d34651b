"""Pane 5: the truth and every driver variant side by side, and the lab's story."""

import textwrap
from weakref import WeakKeyDictionary

import numpy as np
from rich.text import Text

from pmutop.base.arrays import Floats
from pmutop.frames.frame import Frame
from pmutop.frames.lab import Compared, compare, comparisons_of
from pmutop.frames.samples import Sampled
from pmutop.readings.lab import Comparison, Lab
from pmutop.ui import graphs
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.panes.counters import error_cell
from pmutop.ui.prose import Prose

_STORY_BESIDE = 130
_NAME, _FIGURE, _SCALE = 18, 11, 8
_SMALLEST_SCALE = 0.01
_MOST_FRAMES = 120

# Weakly, since a frame holds its readings.
_COMPARED: WeakKeyDictionary[Frame, dict[Comparison, Compared]] = WeakKeyDictionary()


def _compare(frame: Frame, comparison: Comparison) -> Compared:
    known = _COMPARED.setdefault(frame, {})
    if comparison not in known:
        known[comparison] = compare(frame, comparison)
    return known[comparison]


class LabPane(Pane):
    TITLE = "Lab"

    @property
    def _lab(self) -> Lab:
        return self.view.setup.lab or Lab((), ())

    def is_offered(self) -> bool:
        return bool(self.view.setup.lab)

    def row_count(self) -> int:
        return 1

    def subtitle(self) -> str:
        return self._lab.caveat

    def footnote(self, width: int) -> Line:
        setup, ink = self.view.setup, self.ink
        line = Line()
        if len(self.view.variants) > 1:
            line.add(f"▶ {setup.variant}", ink.title).add(
                f": {setup.variant_description}  ", ink.muted
            )
        return line.add("Enter: the whole story" * (line.width + 22 <= width), ink.muted)

    def explanation(self) -> tuple[str, Text]:
        prose = Prose()
        for heading, text in self._lab.story:
            prose.section(heading, text)
        setups = [history[-1].setup for history in self.view.variants]
        prose.section(
            "Variants", *(f"{each.variant}: {each.variant_description}" for each in setups)
        )
        return f"Lab {self.view.setup.scenario}", prose.section(
            "Changed for the lab", self._lab.caveat
        ).text

    def body(self, width: int, height: int) -> list[Line]:
        if width >= _STORY_BESIDE and self._lab.story:
            left = width * 9 // 16
            table, story = self._table(left, height), self._story(width - left - 3, height)
            table += [Line() for _ in range(height - len(table))]
            for line, words in zip(table, story, strict=False):
                line.resize(left, self.ink.text).add("   ", self.ink.text).extend(words)
            return table
        table = self._table(width, max(height - 6, min(height, self._least_height())))
        return table + self._story(width, height - len(table))

    def _least_height(self) -> int:
        return 1 + len(comparisons_of(self.view.setup)) * (len(self.view.variants) + 1)

    def _story(self, width: int, height: int) -> list[Line]:
        """Whole paragraphs, as many as fit; what to watch is kept first."""
        wrapped = {heading: textwrap.wrap(text, width - 9) for heading, text in self._lab.story}
        kept, room = set[str](), height
        for heading in sorted(wrapped, key=lambda heading: heading != "Watch"):
            if len(wrapped[heading]) <= room or not kept:
                kept.add(heading)
                room -= len(wrapped[heading])
        lines: list[Line] = []
        for heading in filter(kept.__contains__, wrapped):
            lines += [Line()] * (bool(lines) and room >= len(kept) - 1)
            for place, text in enumerate(wrapped[heading]):
                lines.append(
                    Line().cell(heading * (not place), 9, self.ink.title).text(text, self.ink.text)
                )
        return lines

    def _table(self, width: int, height: int) -> list[Line]:
        comparisons = comparisons_of(self.view.setup)
        if comparisons[0].measure == "addresses" and self.frame.samples:
            return self._addresses(width, height)
        head = f"{'':<{_NAME}}{'measured':>{_FIGURE}}{'error':>8}"
        lines = [Line().add(head + "  size of the error over time" * (width >= 66), self.ink.muted)]
        rows_each = (height - 1 - len(comparisons)) // (len(comparisons) * len(self.view.variants))
        for comparison in comparisons:
            lines += self._block(comparison, width, min(max(rows_each, 1), 9))
        return lines

    def _block(self, comparison: Comparison, width: int, rows_each: int) -> list[Line]:
        ink, points = self.ink, max(width - _NAME - _FIGURE - 10 - _SCALE, 1)
        histories = [
            [_compare(frame, comparison) for frame in history[-min(points, _MOST_FRAMES) :]]
            for history in self.view.variants
        ]
        errors: Floats = abs(
            np.array([[each.error for each in history] for history in histories], float)
        )
        top = graphs.round_up(max(graphs.peak(errors.ravel()), _SMALLEST_SCALE))
        true = next(
            (each[-1] for each in histories if each[-1].truth is not None), histories[0][-1]
        )
        line = (
            Line()
            .cell("truth", _NAME, ink.strong)
            .cell(true.format(true.truth), _FIGURE, ink.strong, right=True)
        )
        lines = [
            line.add(" " * 10, ink.text).extend(self.rule(comparison.label, width - line.width))
        ]
        for place, (history, frames) in enumerate(zip(histories, self.view.variants, strict=True)):
            rows = self._variant(frames[-1], history[-1], place, rows_each, width)
            if history[-1].value is not None:
                chart = graphs.errors(graphs.window(errors[place], points), top, rows_each)
                for number, (row, text) in enumerate(zip(rows, chart, strict=True)):
                    row.resize(_NAME + _FIGURE + 10, ink.text).add(
                        text, ink.series[place % len(ink.series)]
                    )
                    unit = " pt" if true.unit == "%" else "%"
                    row.add(f" {100 * top:g}{unit}" * (not number), ink.muted)
            lines += rows
        return lines

    def _variant(
        self, frame: Frame, latest: Compared, place: int, rows: int, width: int
    ) -> list[Line]:
        ink, shown = self.ink, frame.setup is self.view.setup
        line = Line().add("▶ " if shown and len(self.view.variants) > 1 else "  ", ink.title)
        line.cell(frame.setup.variant or "", _NAME - 2, ink.series[place % len(ink.series)])
        lines = [line, *(Line() for _ in range(rows - 1))]
        if latest.value is None:
            texts = textwrap.wrap(latest.remark, width - _NAME, max_lines=rows, placeholder="…")
            for row, text in zip(lines, texts, strict=False):
                row.resize(_NAME, ink.text).text(text, ink.warning)
            return [*lines[len(texts) or 1 :], *lines[: len(texts) or 1]]
        line.cell(latest.format(latest.value), _FIGURE, ink.text, right=True)
        text, cells, style = error_cell(latest.error, ink)
        points = latest.unit == "%" and latest.error is not None
        line.cell(
            f"{100 * (latest.error or 0):+z.1f} pt" if points else text,
            cells + points,
            style,
            right=True,
        )
        # At the foot of its rows, where its graph has its baseline.
        words = [line, Line().add(f"    {latest.remark}", ink.muted)][
            : min(rows, 1 + bool(latest.remark))
        ]
        return lines[len(words) :] + words

    def _addresses(self, width: int, height: int) -> list[Line]:
        """Where the main symbol's samples landed in the latest frames, an instruction a column."""
        ink, samples = self.ink, self.frame.samples
        if (truth := samples[0].true_sites) is None:
            return []
        stretch = max((width - _NAME - 10) // len(truth), 1)
        rows_each = min(max((height - 1) // (len(samples) + 1), 1), 6)
        rows = [
            ("truth", "", truth),
            *(self._landed(place, each) for place, each in enumerate(samples)),
        ]
        title = f"{samples[0].main_symbol} by instruction, each row to its peak"
        lines = [
            Line()
            .add(f"{'misplaced':>{_NAME + 9}} ", ink.muted)
            .extend(self.rule(title, width - _NAME - 10))
        ]
        for place, (name, misplaced, shares) in enumerate(rows):
            style = ink.series[(place - 1) % len(ink.series)] if place else ink.strong
            for number, text in enumerate(
                graphs.errors(shares.repeat(stretch), shares.max() or 1, rows_each)
            ):
                last = number == rows_each - 1
                line = (
                    Line()
                    .cell(name * last, _NAME + 3, style)
                    .cell(misplaced * last, 6, ink.text, right=True)
                )
                lines.append(line.add(f" {text}", style))
        return lines

    def _landed(self, place: int, each: Sampled) -> tuple[str, str, Floats]:
        counts = np.sum([frame.samples[place].by_site for frame in self.view.history[-10:]], axis=0)
        misplaced = each.misplaced_of(counts)
        name = f"precise {each.sampler.precise}, {each.sampler.method}"
        return name, "–" if misplaced is None else f"{misplaced:.0%}", counts / max(counts.sum(), 1)
