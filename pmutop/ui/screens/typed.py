"""A dialog with one line to type in."""

import textwrap
from collections.abc import Callable

from textual import events

from pmutop.base.errors import InputError
from pmutop.base.text import printable
from pmutop.ui.line import Line
from pmutop.ui.screens.dialog import DrawnDialog
from pmutop.ui.styles import PaneStyles

_LONGEST = 200


class TypedDialog(DrawnDialog):
    """The text that it opens with is selected, so that typing replaces it."""

    def __init__(self, title: str, text: str, accept: Callable[[str], None]) -> None:
        super().__init__(title)
        self.text = text
        self._cursor = len(text)
        self._is_selected = bool(text)
        self._accept = accept
        self._error = ""

    def answer(self) -> str | None:
        """What Enter gives; None if there is nothing to give."""
        raise NotImplementedError

    def text_changed(self) -> None:
        """The text has changed."""

    def on_key(self, event: events.Key) -> None:
        places = {"left": self._cursor - 1, "right": self._cursor + 1, "home": 0, "end": _LONGEST}
        if event.key == "enter":
            self.accept_answer()
        elif event.is_printable and event.character:
            self._replace(0, 0, event.character)
        elif event.key in ("backspace", "delete", "ctrl+u"):
            self._replace(
                {"backspace": 1, "ctrl+u": _LONGEST}.get(event.key, 0), event.key == "delete"
            )
        elif event.key in places:
            self._cursor, self._is_selected = min(max(places[event.key], 0), len(self.text)), False
        else:
            return
        event.stop()
        event.prevent_default()
        self.refresh()

    def on_paste(self, event: events.Paste) -> None:
        self._replace(0, 0, printable(" ".join(event.text.split())))
        self.refresh()

    def accept_answer(self) -> None:
        """A refused answer is shown, and the dialog stays open."""
        if not self.is_active or (answer := self.answer()) is None:
            return
        try:
            self._accept(answer)
        except InputError as error:
            self._error = str(error)
            self.refresh()
        else:
            self.action_close()

    def typed_line(self, width: int, placeholder: str, ink: PaneStyles) -> Line:
        first = max(self._cursor - width + 1, 0)
        before, under, after = (
            self.text[first : self._cursor],
            self.text[self._cursor : self._cursor + 1],
            self.text[self._cursor + 1 :],
        )
        line = Line().text(before, ink.chosen if self._is_selected else ink.text + ink.field)
        line.text(under or " ", ink.chosen).text(after, ink.text + ink.field)
        return line.text(placeholder * (not self.text), ink.muted + ink.field).resize(
            width, ink.text + ink.field
        )

    def error_lines(self, width: int, ink: PaneStyles) -> list[Line]:
        wrapped = (each for line in self._error.splitlines() for each in textwrap.wrap(line, width))
        return [Line().text(each, ink.bad) for each in wrapped]

    def _replace(self, before: int, after: int, new: str = "") -> None:
        """So many characters on either side of the cursor."""
        start, end = max(self._cursor - before, 0), self._cursor + after
        if self._is_selected:
            start, end = 0, len(self.text)
        self.text = (self.text[:start] + new + self.text[end:])[:_LONGEST]
        self._cursor, self._is_selected = min(start + len(new), len(self.text)), False
        self.text_changed()
