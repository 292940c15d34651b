"""The tour's memory on the screen, at the start and over 100,000 frames. It takes 20 minutes."""

import re
import sys

import psutil
from harness import PMUTOP, report
from tuicost import Terminal

FRAMES = 100_000
HISTORY_IS_FULL = 10_000


def main() -> int:
    with Terminal(PMUTOP) as terminal:
        terminal.wait_for("q quit", 30)
        process, sizes, frame = psutil.Process(terminal.process.pid), {}, 0
        start = process.memory_info().rss / 2**20
        terminal.send("+" * 10)
        while frame < FRAMES:
            terminal.idle(5)
            assert terminal.process.poll() is None, terminal.raw[-500:]
            # Emulating every repaint would cost more than making it.
            frame = max(
                [frame, *map(int, re.findall(rb"(\d+)\.0 s (?:\x1b\S*m)+5000x", terminal.raw))]
            )
            terminal.raw.clear()
            terminal._pending.clear()
            sizes[frame] = process.memory_info().rss / 2**20
    full = next(size for at, size in sizes.items() if at >= HISTORY_IS_FULL)
    details = f"{start:.0f} MiB at the start, {full:.1f} after {HISTORY_IS_FULL:,} frames"
    kept = report(f"Memory after {FRAMES:,} frames", sizes[frame], " MiB", details, most=100)
    return int(not kept or sizes[frame] > full + 2)


if __name__ == "__main__":
    sys.exit(main())
