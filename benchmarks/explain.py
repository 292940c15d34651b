"""How long `pmutop explain` takes for 200 events against one, as whole processes."""

import statistics
import subprocess
import sys
import time

RUNS = 9
MOST_TIMES_ONE = 2

CODES = [f"r{umask:02x}{event:02x}" for umask in range(1, 51) for event in (0xC4, 0xD1, 0x24, 0xA6)]
LISTS = {
    "1 event": CODES[0],
    "200 events": ",".join(CODES),
    "200 events in groups that do not fit": ",".join(
        f"{{{','.join(CODES[start : start + 20])}}}" for start in range(0, 200, 20)
    ),
}


def seconds(events: str) -> float:
    command = [sys.executable, "-m", "pmutop", "explain", "--chip", "icelake-sp", "-e", events]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> int:
    rounds = [[seconds(events) for events in LISTS.values()] for _ in range(RUNS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, median in zip(LISTS, medians, strict=True):
        print(f"explain, {name}: {1000 * median:.0f} ms, {median / medians[0]:.2f} times one")
    return int(max(medians) > MOST_TIMES_ONE * medians[0])


if __name__ == "__main__":
    sys.exit(main())
