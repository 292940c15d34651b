"""Writing a recording, one transaction a frame."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pmutop import __version__
from pmutop.base.errors import InputError, RunFailed
from pmutop.base.text import clean
from pmutop.history.codec import pack_constants, pack_values
from pmutop.readings.reading import Reading

APPLICATION_ID = 0x504D5554  # "PMUT"
FORMAT_VERSION = 1
LOCK_PATIENCE_S = 30

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE about (key TEXT PRIMARY KEY, value);
CREATE TABLE segments (id INTEGER PRIMARY KEY, shift_ns INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE symbols (
    segment INTEGER, number INTEGER, name TEXT NOT NULL, PRIMARY KEY (segment, number)
) WITHOUT ROWID;
CREATE TABLE readings (
    id INTEGER PRIMARY KEY,
    segment INTEGER NOT NULL,
    position_ns INTEGER NOT NULL,
    is_start INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX by_position ON readings (position_ns);
"""


def check_new(path: Path, force: bool) -> None:
    name = clean(str(path))
    if path.exists() and not path.is_file():
        raise InputError(f"cannot record to {name}: it is not a regular file.")
    if path.exists() and not force:
        raise InputError(f"{name} exists already. Give another name, or --force to replace it.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot record to {name}: no such folder, or no permission.")


class Recorder:
    """With a rollback journal, so that the one file is whole between any two frames."""

    def __init__(self, path: Path, force: bool, variant: str | None, durable: bool) -> None:
        check_new(path, force)
        self._path = path
        self._latest: Reading | None = None
        self._segment = self._shift_ns = self._symbols = 0
        self._frames = 0
        with self._failing():
            for old in (path, Path(f"{path}-journal")):
                old.unlink(missing_ok=True)
            self._db = sqlite3.connect(
                path.absolute(), timeout=LOCK_PATIENCE_S, check_same_thread=False
            )
            self._db.execute(f"PRAGMA synchronous = {'NORMAL' if durable else 'OFF'}")
            self._db.executescript(_SCHEMA)
            me = psutil.Process()
            about = {
                "pmutop": __version__,
                "variant": variant,
                "pid": me.pid,
                "since": me.create_time(),
            }
            with self._db:
                self._db.executemany("INSERT INTO about VALUES (?, ?)", about.items())

    def add(self, before: Reading, after: Reading) -> None:
        with self._failing(), self._db:
            if before is not self._latest:
                self._start_segment(before)
            self._insert(after, is_start=False)
        self._latest = after
        self._frames += 1

    def close(self) -> None:
        with suppress(sqlite3.Error), self._db:  # a reader also notices that the process is gone
            self._db.execute("DELETE FROM about WHERE key IN ('pid', 'since')")
        self._db.close()

    def _start_segment(self, start: Reading) -> None:
        """Positions go on from the last segment's, whatever the new one's clock says."""
        if self._latest:
            self._shift_ns += self._latest.time_ns - start.time_ns
        self._segment, self._symbols = self._segment + 1, 0
        row = self._segment, self._shift_ns, pack_constants(start)
        self._db.execute("INSERT INTO segments VALUES (?, ?, ?)", row)
        self._insert(start, is_start=True)

    def _insert(self, reading: Reading, is_start: bool) -> None:
        new = enumerate(reading.samples.symbols[self._symbols :], self._symbols)
        self._db.executemany(
            "INSERT INTO symbols VALUES (?, ?, ?)", [(self._segment, *each) for each in new]
        )
        self._symbols = len(reading.samples.symbols)
        row = self._segment, reading.time_ns + self._shift_ns, is_start, pack_values(reading)
        self._db.execute("INSERT INTO readings VALUES (NULL, ?, ?, ?, ?)", row)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            kept = f" The {self._frames:,} frames before are kept." * bool(self._frames)
            cause = getattr(error, "strerror", None) or error
            raise RunFailed(f"cannot record to {clean(str(self._path))}: {cause}.{kept}") from None
