"""The memory of `live` on a machine that starts ever new programs.

Each is a copy of Python's own binary, or of the shell, under a new name, so each has new symbols.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import PMUTOP, report
from tuicost import Terminal

STARTS = 3000  # a number and not a time, so that a slow machine fills the same caches
MOST_GROWTH_MIB = 3
PROGRAMS = (
    (sys.executable, "-S", "-c", "sum(range(3000000))"),
    ("/bin/bash", "-c", "for ((n = 0; n < 20000; n++)); do :; done"),
)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, Terminal([*PMUTOP, "live"]) as terminal:
        terminal.wait_for("q quit", 30)
        process, started, sizes = psutil.Process(terminal.process.pid), time.monotonic(), []
        for number in range(STARTS):
            binary, *arguments = PROGRAMS[number % len(PROGRAMS)]
            copy = shutil.copy(binary, Path(folder) / f"program-{number}")
            subprocess.run([copy, *arguments], env={"PYTHONHOME": sys.base_prefix}, check=True)
            Path(folder, f"program-{number - 30}").unlink(missing_ok=True)
            terminal.idle(0.2)
            sizes.append(process.memory_info().rss / 2**20)
    minutes, peak = (time.monotonic() - started) / 60, max(sizes)
    growth = peak - max(sizes[: STARTS // 2])
    details = f"{sizes[0]:.0f} MiB at the start; {STARTS:,} programs in {minutes:.0f} minutes"
    tenths = " ".join(f"{each:.0f}" for each in sizes[STARTS // 10 - 1 :: STARTS // 10])
    kept = [
        report("Memory of live among new programs", peak, " MiB", details, most=100),
        report(
            "Growth of its peak in the second half",
            growth,
            " MiB",
            f"after each tenth: {tenths}",
            most=MOST_GROWTH_MIB,
        ),
    ]
    return int(not all(kept))


if __name__ == "__main__":
    sys.exit(main())
