"""The flame graph of the profile pane: what is selected and zoomed into, and how it is drawn."""

import zlib

from pmutop.frames.flame import Box, FlameGraph, Path
from pmutop.symbols.names import short_name
from pmutop.ui.line import Line, fit
from pmutop.ui.styles import PaneStyles


class FlameView:
    """The outermost frame is at the top."""

    def __init__(self) -> None:
        self.root: Path = ()
        self.selected: Path = ()
        self._levels: list[list[Box]] = []
        self._width = 1
        self._first_level = 0

    def draw(
        self, graph: FlameGraph, search: str, width: int, height: int, ink: PaneStyles
    ) -> list[Line]:
        depth = max(height, len(self.selected) - len(self.root) + 2)
        while not (levels := graph.levels(self.root, depth, width)) and self.root:
            self.root = self.root[:-1]
        self._levels, self._width = levels, width
        while self.selected and not self.selected_box:
            self.selected = self.selected[:-1]
        self.selected = self.selected or self.root
        self._first_level = max(len(self.selected) - len(self.root) + 2 - height, 0)
        return [
            self._level(boxes, search.lower(), ink)
            for boxes in levels[self._first_level :][:height]
        ]

    @property
    def selected_box(self) -> Box | None:
        return next(
            (box for box in self._boxes_at(self.selected) if box.path == self.selected), None
        )

    def move(self, down: int, right: int) -> None:
        if down < 0 and len(self.selected) > len(self.root):
            self.selected = self.selected[:-1]
        elif down > 0:
            below = [
                box
                for box in self._boxes_at((*self.selected, ""))
                if box.path[:-1] == self.selected
            ]
            self.selected = max(below, key=lambda box: box.period).path if below else self.selected
        elif right and self.selected in (
            paths := [box.path for box in self._boxes_at(self.selected)]
        ):
            self.selected = paths[max(min(paths.index(self.selected) + right, len(paths) - 1), 0)]

    def select_at(self, x: int, y: int) -> bool:
        for boxes in self._levels[self._first_level + y :][: int(y >= 0)]:
            for box in boxes:
                if x in range(*self._columns(box)):
                    self.selected = box.path
                    return True
        return False

    def _boxes_at(self, path: Path) -> list[Box]:
        level = len(path) - len(self.root)
        return self._levels[level] if 0 <= level < len(self._levels) else []

    def _columns(self, box: Box) -> tuple[int, int]:
        scale = self._width / self._levels[0][0].period
        return round(box.start * scale), round((box.start + box.period) * scale)

    def _level(self, boxes: list[Box], search: str, ink: PaneStyles) -> Line:
        line = Line()
        for box in boxes:
            start, end = self._columns(box)
            name = box.path[-1] if box.path else "all"
            is_match = bool(search) and search in name.lower()
            style = ink.flames[zlib.crc32(name.encode()) % len(ink.flames)]
            if box.path == self.selected:
                style = ink.chosen
            elif search:
                style = (
                    ink.found if is_match else ink.text + ink.selection if ink.colour else ink.text
                )
            elif box.is_kernel:
                style = ink.kernel_flame
            label = (
                "▶" * (box.path == self.selected)
                + "*" * (is_match and ink.patterns)
                + short_name(name, end - start - 1)
            )
            line.resize(start, ink.text)
            if end > start:
                line.text(fit(label, end - start - 1) + "▕", style)
        return line
