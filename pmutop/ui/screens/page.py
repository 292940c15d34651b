"""A page of text that scrolls. It draws itself, since stock widgets take 50 ms to appear."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip

from pmutop.ui.canvas import Canvas
from pmutop.ui.ink import Ink
from pmutop.ui.line import Line
from pmutop.ui.painting import backdrop
from pmutop.ui.screens.dialog import Dialog
from pmutop.ui.strip import FinishedStrip

_WIDEST = 100
_ALL_THE_WAY = 1 << 20


class Page(Dialog):
    KEYS = "↑↓ scroll · Esc back"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,question_mark,h,f1", "close"),
        Binding("q", "app.quit"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown,space", "move(10)"),
        Binding("home", f"move({-_ALL_THE_WAY})"),
        Binding("end", f"move({_ALL_THE_WAY})"),
    ]

    def __init__(self, title: str, text: Text) -> None:
        super().__init__()
        self._heading = title
        self._first = 0
        self.show(text)

    def show(self, text: Text) -> None:
        self._text = text
        self._wrapped: tuple[int, list[Text]] = 0, []
        self.refresh()

    def action_move(self, lines: int) -> None:
        self._first = max(self._first + lines, 0)
        self.refresh()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def render_lines(self, crop: Region) -> list[Strip]:
        (width, height), behind = self.outer_size, self.app.screen_stack[0]
        ink = behind.query(Canvas).first().ink
        lines = (
            backdrop(behind, self.outer_size)
            or [Line().resize(width, ink.text).strip(False)] * height
        )
        box = (
            self._box(min(width, _WIDEST), height * 9 // 10, ink)
            if width > 8 and height > 3
            else []
        )
        for y, line in enumerate(box, (height - len(box)) // 2):
            left = (width - line.width) // 2
            sides = lines[y].between(0, left), lines[y].between(left + line.width, width)
            lines[y] = FinishedStrip.side_by_side([sides[0], line.strip(ink.ascii_only), sides[1]])
        return [each.crop(crop.x, crop.right) for each in lines[crop.y : crop.bottom]]

    def _box(self, width: int, height: int, ink: Ink) -> list[Line]:
        inner, edge = width - 4, ink.accent
        texts = self._lines(inner)
        self._first = max(min(self._first, len(texts) - height + 2), 0)
        shown = texts[self._first : self._first + height - 2]
        place = f"{self._first + len(shown)}/{len(texts)} · " * (len(shown) < len(texts))
        keys = f" {place}{self.KEYS} "
        top = Line().add("╭─", edge).text(f" {self._heading} ", ink.title)
        bottom = Line().add("╰", edge).add("─" * (width - 3 - len(keys)), edge).add(keys, ink.muted)
        return [
            top.resize(width - 1, edge, "─").add("╮", edge),
            *(
                Line()
                .add("│ ", edge)
                .extend(_styled(text, ink).resize(inner, ink.text))
                .add(" │", edge)
                for text in shown
            ),
            bottom.resize(width - 1, edge, "─").add("╯", edge),
        ]

    def _lines(self, width: int) -> list[Text]:
        if self._wrapped[0] != width:
            whole = self._text.split("\n")
            wrapped = (
                line.wrap(self.app.console, width) if line.cell_len > width else [line]
                for line in whole
            )
            self._wrapped = width, [line for each in wrapped for line in each]
        return self._wrapped[1]


def _styled(text: Text, ink: Ink) -> Line:
    line, at = Line(), 0
    for start, end, style in text.spans:
        line.text(text.plain[at:start], ink.text)
        line.text(text.plain[start:end], ink.strong if style == "bold" else ink.accent)
        at = end
    return line.text(text.plain[at:], ink.text)
