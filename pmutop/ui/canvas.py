"""The base of every live widget: it hands Textual finished strips."""

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from pmutop.monitor.view import View
from pmutop.ui.ink import Ink
from pmutop.ui.line import Line


class Canvas(Widget):
    """Overriding `render_lines` costs a tenth of what stock widgets do for the same picture."""

    DEFAULT_CSS = "Canvas { position: absolute; }"
    ALLOW_SELECT = False

    def __init__(self, ink: Ink, view: View) -> None:
        super().__init__()
        self.ink = ink
        self.view = view
        self._strips: list[Strip] = []

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        if self._strips:  # or else a repaint is on its way already
            self._strips = []
            self.refresh(self.outer_size.region)

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.outer_size
        if len(self._strips) != height or (height and self._strips[0].cell_length != width):
            lines = self.draw(width, height)[:height]
            lines += [Line() for _ in range(height - len(lines))]
            ink = self.ink
            self._strips = [line.resize(width, ink.text).strip(ink.ascii_only) for line in lines]
        strips = self._strips[crop.y : crop.bottom]
        return strips if crop.width == width else [s.crop(crop.x, crop.right) for s in strips]
