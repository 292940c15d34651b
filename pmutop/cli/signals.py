"""Ending in order when a signal asks for it."""

import signal
import sys


def exit_on_termination() -> None:
    """Makes SIGTERM and SIGHUP raise SystemExit, so that all that is open is closed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
