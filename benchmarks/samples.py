"""Whether `pmutop live` keeps up with 50,000 samples a second from one busy process."""

import json
import subprocess
import sys

RATE = 50_000
SECONDS = 5
BUSY = f"import time\nend = time.time() + {SECONDS}\nwhile time.time() < end: pass"


def main() -> int:
    live = [sys.executable, "-m", "pmutop", "live", "-j", "-e", "cpu-clock", "-F", str(RATE)]
    output = subprocess.run(
        [*live, "--", sys.executable, "-c", BUSY], check=True, stdout=subprocess.PIPE
    )
    frames = [json.loads(line) for line in output.stdout.splitlines()]
    count, lost = (sum(frame["samples"][0][key] for frame in frames) for key in ("count", "lost"))
    print(f"live, -F {RATE}: {count / frames[-1]['time_s']:,.0f} samples a second, {lost} lost")
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
