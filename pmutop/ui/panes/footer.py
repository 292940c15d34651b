"""The bottom line: the keys that work now, as many as fit."""

from collections.abc import Iterator

from pmutop.monitor import View
from pmutop.ui.canvas import Canvas
from pmutop.ui.ink import Ink
from pmutop.ui.line import Line


class Footer(Canvas):
    def __init__(self, ink: Ink, view: View) -> None:
        super().__init__(ink, view)
        self.zoomed = False
        self._drawn: object = None

    def redraw(self) -> None:
        if (state := (list(self.keys()), self.ink)) != self._drawn:
            self._drawn = state
            super().redraw()

    def keys(self) -> Iterator[tuple[str, str]]:
        view = self.view
        yield from (("q", "quit"), ("?", "help"))
        if self.zoomed:
            yield "f", "all panes"
        if len(view.variants) > 1:
            yield "v", "variant"
        if view.behind:
            yield from (("t", "forward"), ("End", "present"))
        simulated = view.setup.scenario is not None
        yield from (("n", "next"), ("s", "scenarios")) * simulated
        yield "space", "resume" if view.paused else "pause"
        if view.paused:
            yield ".", "step"
        yield from (("e", "events"), ("Enter", "explain" if simulated else "follow, explain"))
        yield from (("r", "registers"),) if simulated else (("/", "filter"), ("<>", "sort"))
        if view.earlier:
            yield "T", "back"
        yield "a", "scope"
        yield from (("+-", "speed"), ("c", "chip"), ("w", "watchdog")) * simulated
        if not self.zoomed:
            yield "f", "zoom"
        yield from (("d", "interval"), *(("/", "filter"),) * simulated, ("^P", "themes"))

    def draw(self, width: int, height: int) -> list[Line]:
        line = Line()
        for key, action in self.keys():
            if line.width + len(key) + len(action) + 2 > width:
                break
            line.add(f" {key}", self.ink.title).add(f" {action} ", self.ink.muted)
        return [line]
