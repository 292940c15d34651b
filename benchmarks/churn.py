"""The memory of `live` on a machine that starts ever new programs, over six minutes.

Each is a copy of Python's own binary, or of the shell, under a new name, so each has new symbols.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil
from harness import PMUTOP, report
from tuicost import Terminal

SECONDS = 360
MOST_GROWTH_MIB = 3  # in the second half
PROGRAMS = (
    (sys.executable, "-S", "-c", "sum(range(3000000))"),
    ("/bin/bash", "-c", "for ((n = 0; n < 20000; n++)); do :; done"),
)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, Terminal([*PMUTOP, "live"]) as terminal:
        terminal.wait_for("q quit", 30)
        process, started, sizes = psutil.Process(terminal.process.pid), time.monotonic(), []
        for number in count():
            if time.monotonic() - started > SECONDS:
                break
            binary, *arguments = PROGRAMS[number % len(PROGRAMS)]
            copy = shutil.copy(binary, Path(folder) / f"program-{number}")
            subprocess.run([copy, *arguments], env={"PYTHONHOME": sys.base_prefix}, check=True)
            Path(folder, f"program-{number - 30}").unlink(missing_ok=True)
            terminal.idle(0.2)
            sizes.append(process.memory_info().rss / 2**20)
    half = max(sizes[: len(sizes) // 2])
    details = f"{sizes[0]:.0f} MiB at the start, {half:.0f} by half time; {number:,} programs"
    print("MiB after each minute:", *(f"{each:.0f}" for each in sizes[:: len(sizes) // 6][1:]))
    kept = report("Memory of live among new programs", max(sizes), " MiB", details, most=100)
    return int(not kept or max(sizes) > half + MOST_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
