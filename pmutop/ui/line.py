"""One line of a pane, built left to right."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from pmutop.ui.plain import to_ascii


def fit(text: str, width: int, right: bool = False) -> str:
    """Exactly `width` cells of any text, wide characters included."""
    length = len(text) if text.isascii() else cell_len(text)
    if length > width:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * (width - length) + text if right else text + " " * (width - length)


def fit_ends(text: str, width: int) -> str:
    """As `fit`, but cuts the middle: event names often differ only at their ends."""
    if len(text) <= width or not text.isascii() or width < 8:
        return fit(text, width)
    return f"{text[: (width - 1) // 2]}…{text[-(width // 2) :]}"


class Line:
    __slots__ = ("segments", "width")

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.width = 0

    def add(self, text: str, style: Style) -> "Line":
        """The program's own text, whose every character takes one cell."""
        return self._append(text, style, len(text))

    def text(self, text: str, style: Style) -> "Line":
        """Outside text, which has to be measured."""
        return self._append(text, style, cell_len(text))

    def cell(self, text: str, width: int, style: Style, right: bool = False) -> "Line":
        return self._append(fit(text, width, right), style, max(width, 0))

    def extend(self, other: "Line") -> "Line":
        self.segments += other.segments
        self.width += other.width
        return self

    def resize(self, width: int, style: Style, fill: str = " ") -> "Line":
        """Pad or crop."""
        if self.width < width:
            return self.add(fill * (width - self.width), style)
        if self.width > width:
            self.segments = Segment.adjust_line_length(self.segments, max(width, 0))
            self.width = max(width, 0)
        return self

    def overlay(self, style: Style) -> "Line":
        self.segments = list(Segment.apply_style(self.segments, post_style=style))
        return self

    def strip(self, ascii_only: bool) -> Strip:
        if ascii_only:
            return Strip(
                [Segment(to_ascii(text), style) for text, style, _ in self.segments], self.width
            )
        return Strip(self.segments, self.width)

    def _append(self, text: str, style: Style, width: int) -> "Line":
        segments = self.segments
        # Fewer segments are less for Textual to render and for the terminal to parse.
        if segments and segments[-1][1] is style:
            segments[-1] = Segment(segments[-1][0] + text, style)
        elif text:
            segments.append(Segment(text, style))
        self.width += width
        return self
