"""What the benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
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
    """Against the release. `start` is a run with next to no work, whose time is taken off."""
    old, new = (
        usage_of([*command, *arguments]).seconds - usage_of([*command, *start]).seconds
        for command in (release(), PMUTOP)
    )
    return report(
        f"{title}, against {RELEASE}", old / new, "x", f"{new:.2f} s and {old:.2f} s", least=least
    )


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
