"""A page of text that scrolls."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from pmutop.ui.screens.dialog import Dialog


class Page(Dialog):
    KEYS = "↑↓ scroll · Esc back"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,question_mark,h,f1", "close"),
        Binding("q", "app.quit"),
    ]

    def __init__(self, title: str, text: Text) -> None:
        super().__init__()
        self._heading = title
        self._text = text

    def compose(self) -> ComposeResult:
        with self.box(self._heading, self.KEYS), VerticalScroll():
            yield Static(self._text, id="text")
