"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

PMUTOP = [sys.executable, "-m", "pmutop"]
RELEASE = "36337f7"
QUICK = bool(os.environ.get("QUICK"))


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


@cache
def release() -> list[str]:
    """The command of the release that figures are set against. It is installed once."""
    venv = Path(sys.prefix) / f"release-{RELEASE}"
    if not (venv / "bin" / "pmutop").exists():
        with tempfile.TemporaryDirectory() as folder:
            source = subprocess.run(["git", "archive", RELEASE], check=True, stdout=subprocess.PIPE)
            subprocess.run(["tar", "-xC", folder], input=source.stdout, check=True)
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            subprocess.run([venv / "bin" / "pip", "install", "--quiet", folder], check=True)
    return [str(venv / "bin" / "pmutop")]


def usage_of(command: Sequence[str | Path]) -> Usage:
    """Of a whole process, whose output is thrown away."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Usage(time.monotonic() - started, cpu_seconds, usage.ru_maxrss / 1024)


def speed_up(
    title: str, arguments: Sequence[str | Path], start: Sequence[str | Path], least: float
) -> bool:
    """In CPU time. `start` is a run with next to no work, whose time is taken off."""
    (old, new), (old_start, new_start) = side_by_side(arguments), side_by_side(start)
    old, new = old - old_start, new - new_start
    details = f"{new:.2f} s and {old:.2f} s"
    return report(f"{title}, against {RELEASE}", old / new, "x", details, least=least)


def side_by_side(arguments: Sequence[str | Path]) -> list[float]:
    """The mean CPU seconds of the release and of this checkout.

    They share one CPU, and run again and again until each has run twice, so that a machine whose
    speed drifts slows both alike.
    """
    commands, cpu = (release(), PMUTOP), min(os.sched_getaffinity(0))
    runs: list[list[float]] = [[] for _ in commands]

    def repeat(command: list[str], own: list[float]) -> None:
        os.sched_setaffinity(0, {cpu})  # of this thread, and so of what it starts
        while min(map(len, runs)) < 2:
            own.append(usage_of([*command, *arguments]).cpu_seconds)

    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(repeat, commands, runs))
    return [statistics.fmean(own) for own in runs]


def report(
    title: str,
    value: float,
    unit: str,
    details: str = "",
    most: float | None = None,
    least: float | None = None,
) -> bool:
    """Prints one row, and returns whether it keeps to its limit."""
    kept = (most is None or value <= most) and (least is None or value >= least)
    limit = "" if most is least is None else f"{'<=' if least is None else '>='} {least or most:g}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(
        f"{title:<54}{figure + unit:>14} {limit:<10}{'' if kept else 'MISSED':<7}{details}",
        flush=True,
    )
    return kept
