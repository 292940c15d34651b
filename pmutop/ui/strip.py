"""A Strip that costs little until Textual wants more of it than to print it."""

from collections.abc import Iterable, Sequence

from rich.console import COLOR_SYSTEMS, Console
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

Part = tuple[str, Style]

# By the style's id, which is much faster to look up than its hash. The entry keeps it alive.
_CODES: dict[int, tuple[str, Style]] = {}


class FinishedStrip(Strip):
    """A stock Strip builds seven caches and a Segment a part: a quarter of a repaint's cost."""

    __slots__ = ("_parts", "_width")

    def __init__(self, parts: list[Part], width: int) -> None:
        self._parts = parts
        self._width = width

    def __getattr__(self, name: str) -> object:
        """Reached only for what Strip.__init__ would have set."""
        super().__init__([Segment(*part) for part in self._parts], self._width)
        return object.__getattribute__(self, name)

    @property
    def cell_length(self) -> int:
        return self._width

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        cuts = list(cuts)
        return [self] if cuts == [self._width] else super().divide(cuts)

    def render(self, console: Console) -> str:
        known = _CODES.get
        painted = [
            (known(id(style)) or _code(style, console))[0] + text for text, style in self._parts
        ]
        return "".join(painted) + "\x1b[0m"


def _code(style: Style, console: Console) -> tuple[str, Style]:
    attributes = Strip.render_ansi(style, COLOR_SYSTEMS[console.color_system or "truecolor"])
    _CODES[id(style)] = entry = f"\x1b[0;{attributes}m" if attributes else "\x1b[0m", style
    return entry
