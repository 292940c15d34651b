"""The knobs of a simulation, under the panes that show what they do."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import Binding, BindingType
from textual.message import Message

from pmutop.monitor.view import View
from pmutop.readings.workbench import KnobState
from pmutop.ui.line import Line
from pmutop.ui.pane import Pane
from pmutop.ui.styles import PaneStyles

_NAME, _VALUE, _TRACK = 17, 15, 16


class Turn(Message):
    """With no value, the user is asked for one."""

    def __init__(self, knob: KnobState, value: str | None) -> None:
        super().__init__()
        self.knob = knob
        self.value = value


class KnobsPane(Pane):
    TITLE = "Knobs"
    KEY = "o"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", "Among the knobs, turn one", key_display="← →"),
        Binding("right", "turn(1)"),
    ]

    def __init__(self, ink: PaneStyles, view: View) -> None:
        super().__init__(0, ink, view)
        self.knobs: Sequence[KnobState] = ()

    def why_empty(self) -> str:
        return "" if self.knobs else "No knob is at hand."

    def row_count(self) -> int:
        return len(self.knobs)

    def subtitle(self) -> str:
        return f"{self.selected + 1}/{len(self.knobs)}"

    def footnote(self, width: int) -> Line:
        line = Line()
        for key, action in (
            ("↑↓", "choose"),
            ("←→", "turn"),
            ("Enter", "type a value"),
            ("Esc", "close"),
        ):
            line.add(key, self.ink.title).add(f" {action}  ", self.ink.muted)
        return line

    def body(self, width: int, height: int) -> list[Line]:
        ink, lines = self.ink, list[Line]()
        for place in self.rows_in_view(len(self.knobs), height):
            knob = self.knobs[place]
            line = Line().cell(knob.name, _NAME, ink.text)
            line.cell(
                f"{knob.stops[knob.place]} ",
                _VALUE,
                ink.alert if knob.is_changed else ink.strong,
                right=True,
            )
            track = _TRACK if width >= 100 else _TRACK // 2
            at = round(knob.place / (len(knob.stops) - 1) * (track - 1))
            line.add("─" * at, ink.border).add("●", ink.accent).add(
                "─" * (track - 1 - at), ink.border
            )
            self.add_row(
                lines,
                place,
                line.cell(f"  {knob.description}", width - line.width, ink.muted),
                width,
            )
        return lines

    def action_turn(self, direction: int) -> None:
        if not self.knobs:
            return
        self.find_selection()
        knob = self.knobs[self.selected]
        if 0 <= (place := knob.place + direction) < len(knob.stops):
            # At once, since the next key may come before the answer does.
            turned = replace(knob, place=place)
            self.knobs = [turned if each is knob else each for each in self.knobs]
            self.post_message(Turn(knob, knob.stops[place]))

    def action_explain(self) -> None:
        if self.knobs:
            self.find_selection()
            self.post_message(Turn(self.knobs[self.selected], None))
