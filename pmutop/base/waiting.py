"""Waiting for input."""

import selectors
import sys

# select() fails on a descriptor above 1023, and macOS cannot poll() a terminal.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.SelectSelector


def readable(descriptors: list[int], timeout_s: float | None) -> list[int]:
    """Those that have input or have ended. It waits until one does, or until the timeout."""
    with _Selector() as selector:
        for descriptor in descriptors:
            selector.register(descriptor, selectors.EVENT_READ)
        return [key.fd for key, _ in selector.select(timeout_s)]
