"""pmutop's CPU and memory beside btop's, at 160x50 and one frame a second: `make bench`.

Both run at the same time, so that they meet the same machine. Arguments go to pmutop.
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tuicost import Cost, Terminal

SECONDS = 48  # one pass of the tour
WARM_UP_SECONDS = 3
MOST_TIMES_BTOP = 3
MOST_TIMES_BTOP_LIVE = 4
MOST_MIB = 100


def measure(terminal: Terminal, ready: str) -> Cost:
    terminal.wait_for(ready, timeout=30)
    terminal.idle(WARM_UP_SECONDS)
    return terminal.measure(SECONDS)


def main(arguments: list[str]) -> int:
    if not shutil.which("btop"):
        sys.exit("The benchmark needs btop on PATH (Debian: apt-get install btop).")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "btop").mkdir()
        (Path(folder) / "btop" / "btop.conf").write_text("update_ms = 1000\n")
        env = {"XDG_CONFIG_HOME": folder}
        with (
            Terminal([sys.executable, "-m", "pmutop", *arguments], env=env) as ours,
            Terminal(["btop", "--utf-force"], env=env) as theirs,
            ThreadPoolExecutor() as pool,
        ):
            pmutop, btop = pool.map(measure, (ours, theirs), ("q quit", "cpu"))
    times = pmutop.cpu_percent / btop.cpu_percent
    print(f"{os.cpu_count()} CPUs, {SECONDS} s, pmutop {' '.join(arguments)}")
    for name, cost in (("pmutop", pmutop), ("btop", btop)):
        print(f"{name:<7}{cost.cpu_percent:6.2f}% of a CPU {cost.rss_mib:6.1f} MiB")
    limit = MOST_TIMES_BTOP_LIVE if arguments[:1] == ["live"] else MOST_TIMES_BTOP
    print(f"{times:.2f} times btop's CPU; the limits are {limit} and {MOST_MIB} MiB")
    return int(times > limit or pmutop.rss_mib >= MOST_MIB)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
