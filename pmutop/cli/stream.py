"""Writing data to stdout or a file."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from pmutop.base.errors import InputError, RunFailed
from pmutop.base.text import clean


def check_writable(path: Path) -> None:
    """Refuses a path early, so that no command is started and no recording replaced in vain."""
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write to {clean(str(path))}: no such folder, or no permission.")


def write_out(chunks: Iterable[str], path: Path | None = None, ending: Iterable[str] = ()) -> None:
    """Writes each chunk as soon as it is ready, in UTF-8. A reader that leaves ends this quietly.

    The ending is written also when Ctrl+C cuts the chunks short.
    """
    name = clean(str(path or "the output"))
    try:
        file = path.open("wb") if path else os.fdopen(os.dup(1), "wb")
    except OSError as error:
        raise InputError(f"cannot write to {name}: {error.strerror}.") from None
    try:
        with file:
            try:
                _write(file, chunks)
            except KeyboardInterrupt:
                _write(file, ending)
                raise
            _write(file, ending)
    except BrokenPipeError:
        sys.exit(0)
    except OSError as error:
        raise RunFailed(f"cannot write to {name}: {error.strerror}.") from None


def _write(file: IO[bytes], chunks: Iterable[str]) -> None:
    for chunk in chunks:
        file.write(chunk.encode(errors="replace"))
        file.flush()
