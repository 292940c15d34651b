"""Textual's terminal driver, less its ten wake-ups a second while no key is pressed."""

import codecs
import os
import threading
from typing import Any

from textual import constants
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

from pmutop.base.waiting import readable


class _Alarm(threading.Event):
    """An event that can be waited for beside other descriptors."""

    def __init__(self) -> None:
        super().__init__()
        self.rung, self._bell = os.pipe()

    def set(self) -> None:
        super().set()
        os.write(self._bell, b".")


class IdleQuietDriver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exit_event = self._alarm = _Alarm()

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace")
        wait = None
        while not self._alarm.is_set():
            ready = readable([self.fileno, self._alarm.rung], wait)
            if self._alarm.rung in ready:
                os.read(self._alarm.rung, 64)
            text = decoder.decode(os.read(self.fileno, 4096)) if self.fileno in ready else ""
            for message in parser.feed(text) if text else parser.tick():
                self.process_message(message)
            # Only the silence after it tells Esc from the start of an escape sequence.
            wait = constants.ESCAPE_DELAY * 1.05 if ready else None
