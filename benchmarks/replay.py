"""How fast `pmutop replay` reads perf stat CSV, starts on a huge file, and seeks in a recording."""

import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace
from tuicost import Terminal

from pmutop.base.units import SECOND
from pmutop.history.recorder import Recorder
from pmutop.sim.workbench import Choices, SimWorkbench

PMUTOP = [sys.executable, "-m", "pmutop"]
EVENTS = ("cycles", "instructions", "branches", "branch-misses", "cache-references")
EVENTS += ("cache-misses", "cs", "page-faults", "cpu/event=0xd1,umask=0x8/", "msr/tsc/")
DAY = 86_400


def write_csv(path: Path, lines: int, cpus: int) -> Path:
    """As `perf stat -I 1000 -x,` writes it, with -A if there are CPUs."""
    draw, scopes = random.Random(0), [f"CPU{n}," for n in range(cpus)] or [""]
    intervals = [
        "".join(
            f"@,{scope}{draw.randrange(10**9)},,{event},{draw.randrange(10**9)},50.00,1.234,M/sec\n"
            for event in EVENTS
            for scope in scopes
        )
        for _ in range(7)
    ]
    with path.open("w") as file:
        for n in range(lines // len(scopes) // len(EVENTS)):
            file.write(intervals[n % 7].replace("@", f"{n + 1:16.9f}"))
    return path


def whole_run(path: Path) -> tuple[float, float]:
    """Seconds and peak MiB of the process that turns a file into JSON."""
    started = time.monotonic()
    process = subprocess.Popen([*PMUTOP, "replay", path, "-j"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss / 1024


def reading(folder: Path, cpus: int, lines: int) -> bool:
    small, small_mib = whole_run(write_csv(folder / "f", lines // 10, cpus))
    large, large_mib = whole_run(write_csv(folder / "f", lines, cpus))
    started = time.monotonic()
    with (folder / "f").open(newline="") as file:
        sum(1 for _ in csv.reader(file))
    times = large / (time.monotonic() - started)
    print(
        f"{max(cpus, 1) * len(EVENTS)} lines an interval: {lines / large:,.0f} lines/s,"
        f" {times:.1f} times the csv module; a tenth of the file: {large / small:.1f} times as"
        f" fast, {small_mib:.0f} MiB against {large_mib:.0f}"
    )
    return (lines / large >= 200_000 or times <= 10) and large <= 11 * small


def first_frame(path: Path) -> float:
    with Terminal([*PMUTOP, "replay", str(path)]) as terminal:
        return terminal.wait_for("branch-misses", 30) - terminal.started


def write_day(path: Path) -> Path:
    """A minute of the tour, again and again: simulating a day would take a quarter of an hour."""
    source = SimWorkbench("tour", Choices()).start().open()
    before, minute = source.baseline(), [source.read() for _ in range(60)]
    with closing(Recorder(path, False, None, durable=False)) as recorder:
        for n in range(DAY):
            reading, laps = minute[n % 60], n // 60
            grown = {
                name: getattr(reading, name) + laps * getattr(minute[-1], name)
                for name in ("counts", "time_enabled", "time_running")
            }
            after = replace(reading, time_ns=(n + 1) * SECOND, **grown)
            after = replace(after, samples=minute[-1].samples, truth=minute[-1].truth)
            recorder.add(before, after)
            before = after
    return path


def seeks(path: Path, last_s: int) -> list[float]:
    """From Enter in the Go to dialog to the repaint that shows the new time."""
    found = []
    with Terminal([*PMUTOP, "replay", str(path), "--speed", "0.001"]) as terminal:
        terminal.wait_for("q quit", 30)
        terminal.idle(1)
        for goal in random.Random(0).sample(range(100, last_s), 20):
            terminal.press("g", "Go to")
            terminal.send(str(goal))
            terminal.idle(0.3)
            found.append(terminal.press("\r", f" {goal}.0 s"))
            terminal.idle(0.2)
    return found


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        passed = reading(folder, 64, 2_000_000)
        reading(folder, 0, 200_000)
        small, huge = write_csv(folder / "s", 6400, 64), write_csv(folder / "f", 14_500_000, 64)
        pairs = [(first_frame(small), first_frame(huge)) for _ in range(5)]
        quick, slow = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"first frame: {slow:.2f} s for {huge.stat().st_size / 1e9:.1f} GB,"
            f" {quick:.2f} s for 10 intervals"
        )
        for title, path, last_s in (
            ("CSV", huge, 22_000),
            ("day's recording", write_day(folder / "d"), DAY),
        ):
            times = seeks(path, last_s)
            print(
                f"seek in the {title} ({path.stat().st_size / 1e6:,.0f} MB): median"
                f" {1000 * statistics.median(times):.0f} ms, worst {1000 * max(times):.0f} ms"
            )
    return int(not passed or slow > 1.25 * quick or statistics.median(times) > 0.1)


if __name__ == "__main__":
    sys.exit(main())
