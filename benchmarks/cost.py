"""pmutop's CPU and memory beside btop's and htop's, at 160x50 and one frame a second.

All three run at the same time, so that they meet the same machine. Arguments go to pmutop;
without any, the tour, the tour on 256 CPUs and `live` are measured in turn.
"""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PMUTOP, report
from tuicost import Cost, Terminal

SECONDS = 48  # one pass of the tour
WARM_UP_SECONDS = 3
MOST_TIMES_BTOP = {"sim": 3, "--cpus 256": 5, "live": 4}


def measure(terminal: Terminal, ready: str) -> Cost:
    terminal.wait_for(ready, timeout=30)
    terminal.idle(WARM_UP_SECONDS)
    return terminal.measure(SECONDS)


def compare(arguments: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "btop").mkdir()
        (Path(folder) / "btop" / "btop.conf").write_text("update_ms = 1000\n")
        env = {"XDG_CONFIG_HOME": folder}
        with (
            Terminal([*PMUTOP, *arguments.split()], env=env) as ours,
            Terminal(["btop", "--utf-force"], env=env) as btop,
            Terminal(["htop", "-d", "10"], env=env) as htop,
            ThreadPoolExecutor() as pool,
        ):
            costs = list(pool.map(measure, (ours, btop, htop), ("q quit", "cpu", "PID")))
    details = ", ".join(
        f"{name} {cost.cpu_percent:.2f}% and {cost.rss_mib:.0f} MiB"
        for name, cost in zip(("pmutop", "btop", "htop"), costs, strict=True)
    )
    times = costs[0].cpu_percent / costs[1].cpu_percent
    return report(
        f"CPU against btop, {arguments}", times, "x", details, most=MOST_TIMES_BTOP.get(arguments)
    )


def paused() -> bool:
    with Terminal(PMUTOP) as terminal:
        terminal.wait_for("q quit", timeout=30)
        terminal.press(" ", "PAUSED")
        terminal.idle(WARM_UP_SECONDS)
        cost = terminal.measure(10)
    return report(
        "Output while paused", cost.bytes_per_s, " B/s", f"{cost.cpu_percent:.3f}% of a CPU", most=0
    )


def main(arguments: list[str]) -> int:
    if not (shutil.which("btop") and shutil.which("htop")):
        sys.exit("The benchmark needs btop and htop on PATH (Debian: apt-get install btop htop).")
    if arguments:
        return int(not compare(" ".join(arguments)))
    return int(not all([*map(compare, MOST_TIMES_BTOP), paused()]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
