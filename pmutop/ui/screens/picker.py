"""A list to choose from, narrowed by typing."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from pmutop.base.listing import Entry, search
from pmutop.ui.screens.dialog import Dialog


def option_of(entry: Entry, width: int) -> Content:
    return Content.assemble((f"{entry.name:<{width}}  ", "bold"), entry.description)


class Picker(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(
        self,
        title: str,
        entries: Sequence[Entry],
        current: str | None,
        accept: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._heading = title
        self._entries = self._shown = entries
        self._current = current
        self._accept = accept

    def compose(self) -> ComposeResult:
        with self.box(self._heading, "type to search · ↑↓ · Enter pick · Esc cancel"):
            yield Input(placeholder="Search", max_length=200, compact=True)
            yield OptionList(compact=True)
            yield Static(id="error")

    def on_mount(self) -> None:
        self.query_one(OptionList).can_focus = False
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.submit(self._accept, self._shown[event.option_index].name)

    def action_move(self, rows: int) -> None:
        options = self.query_one(OptionList)
        options.action_cursor_down() if rows > 0 else options.action_cursor_up()

    def _narrow(self, words: str) -> None:
        self._shown = search(self._entries, words)
        names = [entry.name for entry in self._shown]
        width = min(max(map(len, names), default=0), 24)
        options = self.query_one(OptionList).set_options(option_of(e, width) for e in self._shown)
        if names:
            options.highlighted = (
                names.index(self._current) if self._current in names and not words else 0
            )
