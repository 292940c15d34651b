"""A recording as a Source. One that is still being written is followed."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
from msgspec.structs import replace

from pmutop.base.errors import InputError
from pmutop.base.text import clean, printable
from pmutop.base.units import SECOND
from pmutop.history.codec import Constants, unpack_constants, unpack_reading
from pmutop.history.recorder import APPLICATION_ID, FORMAT_VERSION, LOCK_PATIENCE_S
from pmutop.readings.reading import Reading

MAGIC = b"SQLite format 3\0"

_POLL_S = 0.1
_NEXT = "SELECT id, segment, is_start, data FROM readings WHERE id > ? ORDER BY id LIMIT 1"


class Recording:
    real_time = False

    def __init__(self, path: Path) -> None:
        self._name = clean(str(path))
        self._constants = lru_cache(maxsize=16)(self._load_constants)
        self._symbols: tuple[int, tuple[str, ...]] = 0, ()
        self._id = 0
        with self._reading_file():
            # Not read-only: the half-written frame of a killed run has to be rolled back.
            uri = f"{path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(
                uri, timeout=LOCK_PATIENCE_S, uri=True, check_same_thread=False
            )
            self._db.execute("PRAGMA trusted_schema = OFF")
            self._check_format()
            self.variant: str | None = self._about().get("variant")
        if not (baseline := self._next(lambda: True)):
            raise InputError(f"{self._name} has no frame: the run ended before its first.")
        self._baseline = self._latest = baseline[0]
        second = self._query("SELECT position_ns FROM readings WHERE id > ? LIMIT 1", self._id)
        self.interval_ns = max(second[0][0] - self._baseline.position_ns, 1) if second else SECOND

    @property
    def end_ns(self) -> int | None:
        return int(self._query("SELECT max(position_ns) FROM readings")[0][0])

    def baseline(self) -> Reading:
        return self._baseline

    def has_ended(self) -> bool:
        more = "SELECT 1 FROM readings WHERE id > ? LIMIT 1"
        # In this order: the writer may add its last frame between the first two questions.
        return not (
            self._query(more, self._id) or self._is_being_written() or self._query(more, self._id)
        )

    def close(self) -> None:
        self._db.close()

    def read(self, keep_going: Callable[[], bool] = lambda: True) -> Reading | None:
        start = None
        while (found := self._next(keep_going)) and found[1]:
            start = found[0]  # it was written together with the reading after it
        if not found:
            return None
        reading = replace(found[0], start=start) if start else found[0]
        self.interval_ns = max(reading.position_ns - self._latest.position_ns, 1)
        self._latest = reading
        return reading

    def seek(self, position_ns: int) -> Reading:
        before = "SELECT id FROM readings WHERE position_ns < ? ORDER BY position_ns DESC LIMIT 1"
        found = self._query(before, position_ns)
        self._id = found[0][0] - 1 if found else 0
        reading = self._next(lambda: False)
        assert reading
        self._latest = reading[0]
        return self._latest

    def _check_format(self) -> None:
        if self._db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{self._name} is an SQLite database, but not a recording of pmutop.")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(
                f"{self._name} is a recording in format version {version}, which needs a newer"
                f" pmutop; this one reads version {FORMAT_VERSION}."
            )

    def _next(self, keep_going: Callable[[], bool]) -> tuple[Reading, bool] | None:
        """Also whether it starts a segment."""
        while not (found := self._query(_NEXT, self._id)):
            if self.has_ended() or not keep_going():
                return None
            time.sleep(_POLL_S)
        self._id, segment, is_start, data = found[0]
        with self._reading_file():
            return unpack_reading(
                data, self._constants(segment), self._symbols_of(segment)
            ), is_start

    def _load_constants(self, segment: int) -> list[Constants]:
        [(shift_ns, data)] = self._query(
            "SELECT shift_ns, data FROM segments WHERE id = ?", segment
        )
        return [
            Constants(replace(each.setup, source="replay", shift_ns=shift_ns), each.banks)
            for each in unpack_constants(data)
        ]

    def _symbols_of(self, segment: int) -> tuple[str, ...]:
        known = self._symbols[1] if self._symbols[0] == segment else ()
        more = "SELECT name FROM symbols WHERE segment = ? AND number >= ? ORDER BY number"
        new = tuple(printable(str(name)) for (name,) in self._query(more, segment, len(known)))
        self._symbols = segment, known + new
        return self._symbols[1]

    def _about(self) -> dict[str, Any]:
        return dict(self._query("SELECT key, value FROM about"))

    def _is_being_written(self) -> bool:
        about = self._about()
        with suppress(psutil.Error, KeyError, TypeError, ValueError):
            writer = psutil.Process(about["pid"])
            same = abs(writer.create_time() - about["since"]) < 2  # the clock may be adjusted
            return bool(same and writer.status() != psutil.STATUS_ZOMBIE)
        return False

    def _query(self, sql: str, *arguments: int) -> list[Any]:
        with self._reading_file():
            return self._db.execute(sql, arguments).fetchall()

    @contextmanager
    def _reading_file(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError) as error:
            raise InputError(
                f"{self._name} is damaged or unreadable: {clean(str(error))[:200]}."
            ) from None
