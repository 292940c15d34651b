#!/usr/bin/env python3
"""Run a terminal program under a pty and measure what it costs (Linux; needs psutil, pyte).

    tuicost.py --size 160x50 --ready PID --seconds 15 --quit q -- htop -d 10
    tuicost.py --ready Counters --step '?' 'Key bindings' --quit '\\x03' --screen -- myapp

    with Terminal(["htop"]) as s:
        first_frame = s.wait_for("PID") - s.started
        cost = s.measure(15)
        latency = s.press("h", "Released under")
        s.press(" ", "F10Quit")
        s.send("q")
        print(s.wait_exit(), s.unrestored())

Output is timestamped on arrival and emulated later, so pyte's slowness neither throttles
the program nor inflates latencies. The flip side: this is an infinitely fast terminal, it
answers no capability queries, and a real emulator's drawing cost is not included.
A Terminal is single-threaded: it reads the pty only while one of its methods runs.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import re
import signal
import struct
import subprocess
import sys
import termios
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

import psutil
import pyte

from pmutop.base.waiting import readable

_SLICE = 256  # bytes emulated between two polls of the pty (a fraction of a millisecond)
_PARTIAL_CSI = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*)?\Z")
# pyte prints or chokes on these: kitty keyboard, xterm modifiers, mode queries.
_UNSUPPORTED = re.compile(rb"\x1b\[(?:[<=>][0-9;]*[a-zA-Z]|\?[0-9;]*(?:\$p|[mu]))")
_DEC_MODE = re.compile(rb"\x1b\[\?([0-9;]+)([hl])")
_KITTY = re.compile(rb"\x1b\[([<>])[0-9]*u")
_MUST_BE_OFF = {
    1049: "alternate screen",
    1000: "mouse clicks",
    1002: "mouse drags",
    1003: "mouse motion",
    1004: "focus reports",
    2004: "bracketed paste",
}
_MUST_BE_ON = {7: "line wrap off", 25: "cursor hidden"}


class _Screen(pyte.Screen):
    """pyte's screen plus the xterm sequences ncurses relies on: REP, SU and SD."""

    _last = " "

    def draw(self, data: str) -> None:
        self._last = data[-1:]
        super().draw(data)

    def repeat(self, count: int = 1, *_: int, **__: bool) -> None:
        self.draw(self._last * max(count, 1))

    def scroll_up(self, count: int = 1, *_: int, **__: bool) -> None:
        self._at_top(self.delete_lines, count)

    def scroll_down(self, count: int = 1, *_: int, **__: bool) -> None:
        self._at_top(self.insert_lines, count)

    def _at_top(self, edit: Callable[[int], None], count: int) -> None:
        x, y = self.cursor.x, self.cursor.y
        self.cursor.y = self.margins.top if self.margins else 0
        edit(count)
        self.cursor.x, self.cursor.y = x, y


class _Stream(pyte.ByteStream):
    csi: ClassVar = {**pyte.ByteStream.csi, "b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"repeat", "scroll_up", "scroll_down"}


@dataclass(frozen=True)
class Cost:
    """Steady-state cost of a whole process tree."""

    seconds: float
    cpu_percent: float  # user + system; 100 is one core
    root_cpu_percent: float  # the launched process alone
    rss_mib: float  # summed, so pages shared between processes count twice
    pss_mib: float  # shared pages apportioned
    bytes_per_s: float
    processes: int


def _pattern(want: str | re.Pattern[str]) -> re.Pattern[str]:
    return re.compile(re.escape(want)) if isinstance(want, str) else want


def _own_cpu_seconds(pid: int) -> float:
    # The clock id of clock_getcpuclockid(3): nanoseconds, where /proc has 10 ms ticks.
    return time.clock_gettime((~pid << 3) | 2)


class Terminal:
    """A command running under its own pty. Times are time.monotonic() seconds.

    `env` is laid over the current environment; a value of None removes a variable.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cols: int = 160,
        rows: int = 50,
        env: Mapping[str, str | None] | None = None,
        cwd: str | None = None,
    ) -> None:
        self.screen = _Screen(cols, rows)
        self.raw = bytearray()  # everything the program has written
        self.first_byte: float | None = None
        self._stream = _Stream(self.screen)
        self._pending: deque[tuple[float, bytes]] = deque()
        self._carry = b""
        self._lines: dict[int, str] = {}
        self._shown_at = 0.0
        self._eof = False
        self._seen: set[psutil.Process] = set()

        terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LC_ALL": "C.UTF-8"}
        cleared = {"COLUMNS": None, "LINES": None, "NO_COLOR": None}
        merged = {**os.environ, **terminal, **cleared, **(env or {})}
        self._fd, slave = os.openpty()
        try:
            self.resize(cols, rows)
            self._termios = termios.tcgetattr(self._fd)
            self.started = time.monotonic()
            self.process = subprocess.Popen(
                argv,
                stdin=slave,
                stdout=slave,
                stderr=slave,
                cwd=cwd,
                env={k: v for k, v in merged.items() if v is not None},
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            )
        except BaseException:
            os.close(self._fd)
            raise
        finally:
            os.close(slave)
        self._root = psutil.Process(self.process.pid)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Driving the program

    def send(self, keys: str | bytes) -> float:
        """Type `keys`; return when they were sent."""
        now = time.monotonic()
        os.write(self._fd, keys.encode() if isinstance(keys, str) else keys)
        return now

    def resize(self, cols: int, rows: int) -> None:
        self.text()  # output so far belongs to the old size
        self.screen.resize(rows, cols)
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))

    def idle(self, seconds: float) -> None:
        """Let the program run, collecting its output without emulating it."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def wait_for(self, want: str | re.Pattern[str], timeout: float = 10) -> float:
        """Wait until `want` is on screen; return when the bytes that drew it arrived."""
        pattern = _pattern(want)
        deadline = time.monotonic() + timeout
        while not pattern.search(self._render()):
            left = deadline - time.monotonic()
            if left <= 0 or (self._eof and not self._pending):
                why = "program closed the terminal" if self._eof else f"waited {timeout} s"
                raise TimeoutError(f"{want!r} not on screen ({why}):\n{self._render()}")
            if self._pending:
                self._emulate_chunk()
            else:
                self._read(left)
        return self._shown_at

    def press(self, keys: str | bytes, want: str | re.Pattern[str], timeout: float = 10) -> float:
        """Key-to-repaint latency in seconds. `want` must be text that the key brings up."""
        if _pattern(want).search(self.text()):
            raise ValueError(f"{want!r} is on screen before {keys!r} is sent")
        sent = self.send(keys)
        return self.wait_for(want, timeout) - sent

    def wait_exit(self, timeout: float = 5) -> int | None:
        """The exit status (negative for a signal), or None if it is still running."""
        self.tree()
        deadline = time.monotonic() + timeout
        while self.process.poll() is None and time.monotonic() < deadline:
            self._read(0.005)
        while self._read(0) and time.monotonic() < deadline:
            pass
        return self.process.returncode

    def hang_up(self) -> None:
        """Close the terminal under the program, as a dropped ssh connection does."""
        if self._fd >= 0:
            self.tree()
            os.close(self._fd)
            self._fd, self._eof = -1, True

    def close(self) -> None:
        """Kill, by pid, whatever is left of the tree this terminal started."""
        for process in self.tree():
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        self.process.wait()
        self.hang_up()

    # Looking at it

    def text(self) -> str:
        """The screen, after emulating the output received so far."""
        self._read(0)
        for _ in range(len(self._pending)):
            self._emulate_chunk()
        return self._render()

    def tree(self) -> list[psutil.Process]:
        """Live processes of the tree, including orphans that an earlier call saw."""
        live = []
        with contextlib.suppress(psutil.Error):
            self._seen.update([self._root, *self._root.children(recursive=True)])
        for process in self._seen:
            with contextlib.suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    live.append(process)
        return live

    def cpu_seconds(self) -> float:
        """CPU time of the live tree and of the children it has reaped."""
        total = 0.0
        for process in self.tree():
            with contextlib.suppress(psutil.Error, OSError):
                times = process.cpu_times()
                total += _own_cpu_seconds(process.pid) + times.children_user + times.children_system
        return total

    def measure(self, seconds: float) -> Cost:
        """Cost over the next `seconds`: choose a multiple of the refresh period."""
        self._require_running()
        cpu, root = self.cpu_seconds(), _own_cpu_seconds(self.process.pid)
        size, start = len(self.raw), time.monotonic()
        self.idle(seconds)
        wall = time.monotonic() - start
        self._require_running()
        cpu, root = self.cpu_seconds() - cpu, _own_cpu_seconds(self.process.pid) - root
        memory = []
        for process in self.tree():
            with contextlib.suppress(psutil.Error):
                memory.append(process.memory_full_info())
        return Cost(
            seconds=round(wall, 3),
            cpu_percent=round(100 * cpu / wall, 3),
            root_cpu_percent=round(100 * root / wall, 3),
            rss_mib=round(sum(m.rss for m in memory) / 2**20, 1),
            pss_mib=round(sum(m.pss for m in memory) / 2**20, 1),
            bytes_per_s=round((len(self.raw) - size) / wall, 1),
            processes=len(memory),
        )

    def unrestored(self) -> list[str]:
        """Terminal state the program has left changed; empty after a clean exit."""
        modes = {
            int(number): state == b"h"
            for numbers, state in _DEC_MODE.findall(self.raw)
            for number in numbers.split(b";")
            if number
        }
        left = [name for mode, name in _MUST_BE_OFF.items() if modes.get(mode, False)]
        left += [name for mode, name in _MUST_BE_ON.items() if not modes.get(mode, True)]
        if _KITTY.findall(self.raw)[-1:] == [b">"]:
            left.append("kitty keyboard")
        if self._fd >= 0 and termios.tcgetattr(self._fd)[:4] != self._termios[:4]:
            left.append("termios")
        return left

    # Internals

    def _require_running(self) -> None:
        if self.process.poll() is not None:
            raise ProcessLookupError(f"program exited with status {self.process.returncode}")

    def _read(self, timeout: float) -> bool:
        if self._eof:
            time.sleep(timeout)
            return False
        if not readable([self._fd], timeout):
            return False
        try:
            data = os.read(self._fd, 1 << 16)
        except OSError:  # EIO: nobody holds the other end any more
            data = b""
        if not data:
            self._eof = True
            return False
        now = time.monotonic()
        self.first_byte = self.first_byte or now
        self.raw += data
        self._pending.append((now, data))
        return True

    def _emulate_chunk(self) -> None:
        self._shown_at, data = self._pending.popleft()
        data = self._carry + data
        partial = _PARTIAL_CSI.search(data)
        cut = partial.start() if partial else len(data)
        data, self._carry = _UNSUPPORTED.sub(b"", data[:cut]), data[cut:]
        for offset in range(0, len(data), _SLICE):
            self._stream.feed(data[offset : offset + _SLICE])
            self._read(0)

    def _render(self) -> str:
        screen = self.screen
        for y in screen.dirty:
            row = screen.buffer[y]
            self._lines[y] = "".join([row[x].data for x in range(screen.columns)])
            self._read(0)
        screen.dirty.clear()
        return "\n".join(self._lines.get(y, "") for y in range(screen.lines))


def _keys(text: str) -> bytes:
    """Decode \\r, \\t, \\x03 and \\e in a command-line argument."""
    return text.replace("\\e", "\\x1b").encode().decode("unicode_escape").encode("latin-1")


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})", text)):
        raise argparse.ArgumentTypeError("expected COLSxROWS, such as 160x50")
    return int(match[1]), int(match[2])


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--size", type=_size, default=(160, 50), help="COLSxROWS (default 160x50)")
    add("--ready", metavar="TEXT", help="text that marks the first frame (default: any text)")
    add("--warmup", type=float, default=2, help="seconds to skip before measuring (default 2)")
    add("--seconds", type=float, default=15, help="length of the measurement (default 15)")
    add("--timeout", type=float, default=10, help="limit for each wait (default 10)")
    add("--step", nargs=2, action="append", default=[], metavar=("KEYS", "TEXT"),
        help="before measuring, send KEYS and time until TEXT appears; repeatable")  # fmt: skip
    add("--quit", metavar="KEYS", help="finally send KEYS and check how the program exits")
    add("--screen", action="store_true", help="print the last screen on stderr")
    add("command", nargs="+", help="the program and its arguments, after --")
    args = parser.parse_args(argv)

    def ms(seconds: float) -> float:
        return round(1000 * seconds, 1)

    try:
        with Terminal(args.command, *args.size) as s:
            ready = s.wait_for(args.ready or re.compile(r"\S"), args.timeout)
            report: dict[str, object] = {"command": args.command}
            report["first_frame_ms"] = ms(ready - s.started)
            report["step_ms"] = [ms(s.press(_keys(k), t, args.timeout)) for k, t in args.step]
            s.idle(args.warmup)
            if args.seconds > 0:
                report.update(asdict(s.measure(args.seconds)))
            if args.screen:
                print(s.text(), file=sys.stderr)
            if args.quit:
                s.send(_keys(args.quit))
                report["exit_status"] = s.wait_exit(args.timeout)
                report["unrestored"] = s.unrestored()
                report["survivors"] = len(s.tree())
    except (OSError, ValueError) as error:  # includes TimeoutError and ProcessLookupError
        print(f"tuicost: {error}", file=sys.stderr)
        return 1
    print(json.dumps(report, indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
