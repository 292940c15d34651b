"""Textual's terminal driver, less its ten wake-ups a second while no key is pressed."""

import os
import select
import threading
import time
from typing import Any

from textual.drivers.linux_driver import LinuxDriver

_AWAKE_S = 1.0  # after a key; the parser needs its ticks to tell Esc from an escape sequence


class _Doze(threading.Event):
    """The input thread asks `is_set` between polls. It gets its answer when there is work."""

    def __init__(self, terminal: int) -> None:
        super().__init__()
        self._terminal = terminal
        self._alarm, self._bell = os.pipe()
        self._awake_until = 0.0

    def is_set(self) -> bool:
        in_background = threading.current_thread() is not threading.main_thread()
        if in_background and not super().is_set():
            wait = 0.001 if time.monotonic() < self._awake_until else None
            ready = select.select([self._terminal, self._alarm], [], [], wait)[0]
            if self._alarm in ready:
                os.read(self._alarm, 64)
            if ready:
                self._awake_until = time.monotonic() + _AWAKE_S
        return super().is_set()

    def set(self) -> None:
        super().set()
        os.write(self._bell, b".")


class DozingDriver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exit_event = _Doze(self.fileno)
