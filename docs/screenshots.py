"""Draws the pictures in docs/images from the real app in a pseudo-terminal: `make screenshots`.

Needs the DejaVu Sans Mono font (Debian: fonts-dejavu-core).
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont
from tuicost import Terminal

from pmutop.sim.scenarios.loader import load_scenario, scenario_files

IMAGES = Path(__file__).parent / "images"
CELL_WIDTH, CELL_HEIGHT = 9, 19
FONTS = {
    False: ImageFont.truetype("DejaVuSansMono.ttf", 15),
    True: ImageFont.truetype("DejaVuSansMono-Bold.ttf", 15),
}
# Column and row of each braille dot, in the order of its bit.
DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def draw_cell(draw: ImageDraw.ImageDraw, x: int, y: int, cell: pyte.screens.Char) -> None:
    """Blocks and braille are drawn as shapes, as terminals do, so that neighbours join."""
    ink = "#d0d0d0" if cell.fg == "default" else f"#{cell.fg}"
    paper = "#000000" if cell.bg == "default" else f"#{cell.bg}"
    if cell.reverse:
        ink, paper = paper, ink
    right, bottom = x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1
    draw.rectangle((x, y, right, bottom), paper)
    code = ord(cell.data[:1] or " ")
    if 0x2581 <= code <= 0x2588:
        draw.rectangle((x, bottom + 1 - CELL_HEIGHT * (code - 0x2580) // 8, right, bottom), ink)
    elif 0x2589 <= code <= 0x258F:
        draw.rectangle((x, y, x + CELL_WIDTH * (0x2590 - code) // 8 - 1, bottom), ink)
    elif 0x2800 <= code <= 0x28FF:
        for bit, (column, row) in enumerate(DOTS):
            if code >> bit & 1:
                left, top = x + 1 + 4 * column, y + 1 + round(4.75 * row)
                draw.rectangle((left, top, left + 2, top + 2), ink)
    elif cell.data == "│":
        draw.line((x + 4, y, x + 4, bottom), ink)
    else:
        draw.text((x, y), cell.data, ink, FONTS[cell.bold])


def save(terminal: Terminal, path: Path) -> None:
    terminal.text()
    screen = terminal.screen
    image = Image.new("RGB", (screen.columns * CELL_WIDTH, screen.lines * CELL_HEIGHT))
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            draw_cell(draw, column * CELL_WIDTH, row * CELL_HEIGHT, screen.buffer[row][column])
    image.quantize(256, dither=Image.Dither.NONE).save(path, optimize=True)


def shoot(name: str, size: tuple[int, int], seconds: float, *arguments: str) -> None:
    with Terminal([sys.executable, "-m", "pmutop", *arguments], *size) as terminal:
        terminal.wait_for("q quit", timeout=30)
        terminal.idle(seconds)
        save(terminal, IMAGES / f"{name}.png")


def shoot_replay() -> None:
    """A recording, rewound."""
    with tempfile.TemporaryDirectory() as folder:
        path, pmutop = f"{folder}/tour.pmutop", [sys.executable, "-m", "pmutop"]
        subprocess.run(
            [*pmutop, "-n", "96", "--record", path], stdout=subprocess.DEVNULL, check=True
        )
        with Terminal([*pmutop, "replay", path], 160, 46) as terminal:
            terminal.wait_for("q quit", timeout=30)
            terminal.press("g", "Go to")
            terminal.press("68\r", "PAUSED")
            terminal.idle(1)
            save(terminal, IMAGES / "replay.png")


if __name__ == "__main__":
    shoot_replay()
    shoot("tour", (160, 50), 54.4)
    for lab in scenario_files():
        if load_scenario(lab).run.lab:
            shoot(lab, (160, 46), 9.6 if lab != "multiplexing" else 4.2, "--scenario", lab)
