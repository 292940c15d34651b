"""Pane 5: the truth and every driver variant side by side, a picture, and the lab's story."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rich.style import Style
from rich.text import Text

from pmutop.base.arrays import Floats
from pmutop.frames.frame import Frame
from pmutop.frames.lab import Compared, compare, comparisons_of
from pmutop.readings.lab import Comparison, Lab
from pmutop.ui import graphs
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.prose import Prose

_SIDE_BY_SIDE = 130
_NAME, _FIGURE, _ERROR, _BAR, _SCALE = 16, 11, 9, 10, 8
_SMALLEST_SCALE = 0.05
_MOST_FRAMES = 120
_ROOM_FOR_A_PICTURE = 8
_WRITTEN_FOR = "The story is of the lab as it opens. Now it has"


@lru_cache(maxsize=16)
def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width)


class LabPane(Pane):
    TITLE = "Lab"

    @property
    def _lab(self) -> Lab:
        return self.view.setup.lab or Lab((), ())

    @property
    def _comparisons(self) -> list[Comparison]:
        return comparisons_of(self.view.setup)

    def is_offered(self) -> bool:
        return bool(self.view.setup.lab)

    def row_count(self) -> int:
        return len(self._comparisons)

    def subtitle(self) -> str:
        return self._lab.caveat

    def footnote(self, width: int) -> Line:
        setup, ink = self.view.setup, self.ink
        line = Line()
        if len(self.view.variants) > 1:
            line.add(f"▶ {setup.variant}", ink.title)
            line.add(f": {setup.variant_description}  ", ink.muted)
        return line.add("Enter: the whole story" * (line.width + 22 <= width), ink.muted)

    def explanation(self) -> tuple[str, Text]:
        prose = Prose()
        for heading, text in self._paragraphs():
            prose.section(heading, text)
        setups = [history[-1].setup for history in self.view.variants]
        prose.section("Variants", *(f"{s.variant}: {s.variant_description}" for s in setups))
        prose.section("Changed for the lab", self._lab.caveat)
        return f"Lab {self.view.setup.scenario}", prose.text

    def body(self, width: int, height: int) -> list[Line]:
        if width >= _SIDE_BY_SIDE and self._lab.picture:
            left = width // 2
            table = self._table(left, max(height // 2, min(self._least_height(), height)))
            column = [*table, Line(), *self._story(left, height - len(table) - 1)]
            column += [Line() for _ in range(height - len(column))]
            for line, drawn in zip(column, self._picture(width - left - 3, height), strict=False):
                line.resize(left + 3, self.ink.text).extend(drawn)
            return column
        room = _ROOM_FOR_A_PICTURE if self._lab.picture else 6
        lines = self._table(
            width,
            min(self._least_height(), max(height - room, 2 + len(self.view.variants)))
            if self._lab.picture
            else max(height - room, min(height, self._least_height())),
        )
        lines += self._picture(width, height - len(lines))
        return lines + self._story(width, height - len(lines))

    def _picture(self, width: int, height: int) -> list[Line]:
        from pmutop.ui.pictures import picture_of  # which the first frame of the tour does without

        if height < 3 or self.view.hides_truth:
            return []
        return picture_of(self.view, self._comparisons[self.selected], width, height, self.ink)

    def _least_height(self) -> int:
        return 1 + len(self._comparisons) * (len(self.view.variants) + 1)

    def _paragraphs(self) -> list[tuple[str, str]]:
        """What to watch would give the answer away while the truth is hidden."""
        told = [each for each in self._lab.story if each[0] != "Watch" or not self.view.hides_truth]
        departures = ", ".join(self.view.setup.departures)
        return [("Changed", f"{_WRITTEN_FOR} {departures}.")] * bool(departures and told) + told

    def _story(self, width: int, height: int) -> list[Line]:
        """Whole paragraphs, as many as fit; what to watch is kept first."""
        wrapped = {heading: _wrapped(text, width - 9) for heading, text in self._paragraphs()}
        kept, room = set[str](), height
        for heading in sorted(wrapped, key=lambda heading: heading not in ("Changed", "Watch")):
            if len(wrapped[heading]) <= room:
                kept.add(heading)
                room -= len(wrapped[heading])
        lines: list[Line] = []
        for heading in filter(kept.__contains__, wrapped):
            lines += [Line()] * (bool(lines) and room >= len(kept) - 1)
            for place, text in enumerate(wrapped[heading]):
                label = Line().cell(heading * (not place), 9, self.ink.title)
                lines.append(label.text(text, self.ink.text))
        return lines

    def _table(self, width: int, height: int) -> list[Line]:
        ink, variants = self.ink, len(self.view.variants)
        head = Line().cell("", _NAME, ink.muted).cell("measured", _FIGURE, ink.muted, right=True)
        for name in ("error", "in all"):
            head.cell(name, _ERROR, ink.muted, right=True)
        head.cell("  true│" if width >= 100 else "", (_BAR + 3) * (width >= 100), ink.muted)
        points = max(width - head.width - 2 - _SCALE, 1)
        head.add("  ", ink.muted).extend(
            graphs.changes(self.view.history[-_MOST_FRAMES:], points, "error over time", ink)
        )
        shown = self.rows_in_view(len(self._comparisons), max((height - 1) // (variants + 1), 1))
        rows_each = (height - 1 - len(shown)) // (len(shown) * variants)
        lines = [head]
        for place in shown:
            title, *block = self._block(
                self._comparisons[place],
                width,
                points,
                1 if rows_each < 2 else min(rows_each // 2 * 2, 4),
            )
            if len(shown) < len(self._comparisons):
                title.resize(width - 9, ink.border).add(
                    f" ↑↓ {place + 1}/{len(self._comparisons)}", ink.muted
                )
            if len(self._comparisons) > 1:
                self.add_row(lines, place, title, width)
            else:
                lines.append(title)
            lines += block
        return lines

    def _block(self, comparison: Comparison, width: int, points: int, rows: int) -> list[Line]:
        ink = self.ink
        histories = [
            [compare(frame, comparison) for frame in history[-min(points, _MOST_FRAMES) :]]
            for history in self.view.variants
        ]
        errors: Floats = np.array(
            [[each.error for each in history] for history in histories], float
        )
        top = graphs.round_up(max(graphs.peak(abs(errors).ravel()), _SMALLEST_SCALE))
        latest = [history[-1] for history in histories]
        true = next((each for each in latest if each.truth is not None), latest[0])
        title = Line().cell("truth", _NAME, ink.strong)
        title.cell(
            "hidden" if self.view.hides_truth else true.format(true.truth),
            _FIGURE,
            ink.strong,
            right=True,
        )
        lines = [title.add("  ", ink.text).extend(self.rule(comparison.label, width - title.width))]
        scale = f" ±{100 * top:g}{' pt' if true.unit == '%' else '%'}"
        for place, whole in enumerate(self.view.wholes):
            own = self._figures(
                whole, place, latest[place], compare(whole, comparison), rows, width
            )
            if latest[place].error is not None:
                chart = graphs.signed(graphs.window(errors[place], points), top, rows)
                for number, (line, text) in enumerate(zip(own, chart, strict=True)):
                    line.resize(width - points - _SCALE, ink.text).add(text, self._colour(place))
                    line.add(scale * (not number), ink.muted)
            lines += own
        return lines

    def _figures(
        self, whole: Frame, place: int, now: Compared, in_all: Compared, rows: int, width: int
    ) -> Sequence[Line]:
        """Its line lies on the middle line of its graph."""
        ink, is_shown = self.ink, whole.setup is self.view.setup and len(self.view.variants) > 1
        lines = [Line() for _ in range(rows)]
        line, *below = lines[max(rows // 2 - 1, 0) :]
        line.add("▶ " if is_shown else "  ", ink.title)
        line.cell(whole.setup.variant or "", _NAME - 2, self._colour(place))
        if now.value is None:
            texts = textwrap.wrap(
                now.remark, width - _NAME, max_lines=1 + len(below), placeholder="…"
            )
            for row, text in zip([line, *below], texts, strict=False):
                row.resize(_NAME, ink.text).text(text, ink.warning)
            return lines
        line.cell(now.format(now.value), _FIGURE, ink.text, right=True)
        for each in (now, in_all):
            style = ink.muted if each.error is None else ink.bad if each.is_wrong else ink.good
            line.cell(each.error_text, _ERROR, style, right=True)
        if width >= 100 and now.truth:
            line.add(" ", ink.text).extend(
                graphs.against(now.value, now.truth, _BAR, self._colour(place), ink)
            )
        for row in below[:1]:
            row.text(f"    {now.remark}", ink.muted)
        return lines

    def _colour(self, variant: int) -> Style:
        return self.ink.series[variant % len(self.ink.series)]
