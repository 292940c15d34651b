"""A question with a one-line answer."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.widgets import Input, Static

from pmutop.base.text import clean
from pmutop.ui.screens.dialog import Dialog


class Prompt(Dialog):
    """`accept` may raise InputError, which is then shown in place."""

    def __init__(self, title: str, hint: str, value: str, accept: Callable[[str], None]) -> None:
        super().__init__()
        self._heading = title
        self._hint = hint
        self._value = value
        self._accept = accept

    def compose(self) -> ComposeResult:
        with self.box(self._heading, "Enter apply · Esc cancel"):
            yield Static(self._hint, markup=False, classes="hint")
            yield Input(self._value, max_length=200, compact=True)
            yield Static(id="error")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.submit(self._accept, clean(event.value))
