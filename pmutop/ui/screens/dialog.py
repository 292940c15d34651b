"""What every dialog shares: a titled box over the panes, which Esc closes."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Static

from pmutop.base.errors import InputError
from pmutop.ui.painting import backdrop


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    def render_lines(self, crop: Region) -> list[Strip]:
        """The panes behind it, in a fifth of the time that Textual takes to show them through."""
        if not (lines := backdrop(self.app.screen_stack[0], self.outer_size)):
            return super().render_lines(crop)
        return [each.crop(crop.x, crop.right) for each in lines[crop.y : crop.bottom]]

    def box(self, title: str, keys: str) -> Vertical:
        box = Vertical(classes="box")
        box.border_title, box.border_subtitle = Content(title), Content(keys)
        return box

    def submit(self, accept: Callable[[str], None], answer: str) -> None:
        """A refused answer shows in the widget with the id `error`, and the dialog stays open."""
        try:
            accept(answer)
        except InputError as error:
            label = self.query_one("#error", Static)
            label.update(Content(str(error)))
            label.display = True
        else:
            self.action_close()

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()
