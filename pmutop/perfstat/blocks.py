"""From lines to blocks of rows: one for each interval, or for each run without -I."""

import re
from collections import deque
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from pmutop.base.errors import InputError
from pmutop.base.text import clean
from pmutop.events.spelled import is_event_like
from pmutop.perfstat.complaints import Complaints
from pmutop.perfstat.csvform import csv_forms
from pmutop.perfstat.jsonform import JsonForm
from pmutop.perfstat.rows import (
    LABEL,
    LONGEST_ROW,
    PERCENT,
    TIME,
    TIMESTAMP,
    Dialect,
    Remark,
    Row,
    nanoseconds,
)
from pmutop.perfstat.textform import FOOTER, HEADER, TEXT_FORMS
from pmutop.readings.setup import Note

MAX_ROWS = 1 << 20  # of one block

_HAS_NUMBER = re.compile(r"\d|<not ")
_DATA_MARKS = re.compile(
    rf'{TIMESTAMP.pattern}|<not (?:counted|supported)>|"counter-value"|([,;\t])\d+\1\d+[.,]\d\d\1'
)
_AFTER_FOOTER = re.compile(r"seconds (?:user|sys)")


class Block(Struct):
    dialect: Dialect
    time_ns: int | None  # None without -I
    starts_run: bool
    title: str  # what was measured, if the text says it
    runs: int
    rows: list[Row] = field(default_factory=list)
    remarks: list[tuple[int, Remark]] = field(default_factory=list)  # each after so many rows
    elapsed_ns: int | None = None
    notes: list[Note] = field(default_factory=list)


def dialects_of(line: str) -> Iterator[tuple[Dialect, Row, bool]]:
    """Each way to read a line as a row, best first, and whether it is sure to be perf's."""
    if not _HAS_NUMBER.search(line):
        return
    sure: list[Dialect] = [JsonForm()] if '"counter-value"' in line else [*csv_forms(line, False)]
    for dialect in (*sure, *TEXT_FORMS, *csv_forms(line, True)):
        if (row := dialect.row(line)) and (label := dialect.labels([row[LABEL]])[row[LABEL]]).event:
            timed = bool(TIMESTAMP.fullmatch(row[TIME]))
            if dialect in sure or timed or is_event_like(label.event):
                yield dialect, row, dialect in sure or (timed and dialect in TEXT_FORMS)


class Blocks:
    """It is fed lines, and leaves finished blocks in `ready`."""

    def __init__(self, name: str, warn: Callable[[Note], None], from_start: bool = True) -> None:
        self.ready: deque[Block] = deque()
        self.open: Block | None = None
        self._last: Block | None = None
        self._complaints = Complaints(name, warn, numbered=from_start)
        self._from_start = from_start
        self._line = 0
        self._first_unsure = "", 0
        self._was_sure = False
        self._has_rows = False
        self._end_run()

    def feed(self, lines: list[str]) -> None:
        first, time, rows = self._line + 1, None, list[Row]()
        read = self._dialect.row if self._dialect else None
        for number, line in enumerate(lines, first):
            row = read(line) if read and len(line) < LONGEST_ROW else None
            if row and row[TIME] == time:  # nearly every line
                rows.append(row)
                continue
            self._line = number
            self._take(line, row)
            read = self._dialect.row if self._dialect else None
            time, rows = (self._time, self.open.rows) if self._sure and self.open else (None, [])
        self._line = first + len(lines) - 1
        if self.open and len(self.open.rows) > MAX_ROWS:
            raise InputError(
                f"{self._complaints.name}: an interval has more than {MAX_ROWS:,} rows."
            )

    def finish(self, last_line: str) -> None:
        """At the end of the input. `last_line` is one that has no newline."""
        if self._is_cut(last_line[:LONGEST_ROW]):
            self._report("cut-line", "is cut short, and was left out", last_line, self._line + 1)
        else:
            self.feed([last_line])
        self.close_block()
        if not self._has_rows and self._from_start:
            raise self._complaints.no_counts()

    def close_block(self) -> None:
        if self.open:
            self.open.notes = self._complaints.take_notes()
            self.ready.append(self.open)
            self._has_rows, self._sure = True, True
            self._last, self.open = self.open, None

    def _end_run(self) -> None:
        self.close_block()
        self._dialect: Dialect | None = None
        self._sure = self._in_body = self._run_is_timed = False
        self._time: str | None = None
        self._last = None
        self._stray: tuple[int, str] | None = None  # the first row without a time, in a run with -I
        self._title, self._runs, self._shares_follow = "", 1, 0

    def _take(self, line: str, row: Row | None) -> None:
        if not self._has_rows and not self.open and not row:
            self._complaints.before_any_count(line[:LONGEST_ROW], self._line)
        if len(line) >= LONGEST_ROW:
            if _DATA_MARKS.search(line[:LONGEST_ROW]):
                self._report("unreadable-line", "is too long to be a row", line)
            return
        if (not row or not self._sure or "seconds" in line) and self._is_framing(line):
            return
        if not self._sure or not self._dialect or not row:
            row = self._reconsider(line, row)
        if row:
            self._add(row, line)
        elif not self._add_remark(line):
            self._pass_over(line)

    def _is_framing(self, line: str) -> bool:
        if "# started on " in line:
            self._end_run()
        elif "Performance counter stats" in line and (header := HEADER.search(line)):
            if self._run_is_timed:  # --summary
                self.close_block()
                self._stray, self._time = (0, ""), None
                return True
            self._drop_unsure()
            self._end_run()
            self._title, self._runs, self._in_body = clean(header[1]), int(header[2] or 1), True
        elif footer := FOOTER.match(line):
            if self.open and not self._run_is_timed:
                self.open.elapsed_ns = nanoseconds(footer[1]) or None
            self._end_run()
        else:
            return bool(_AFTER_FOOTER.search(line))
        return True

    def _detect(self, line: str) -> tuple[Dialect | None, Row | None, bool]:
        for form in TEXT_FORMS if self._in_body else ():
            if row := form.row(line):
                return form, row, True
        return next(dialects_of(line[:LONGEST_ROW]), (None, None, False))

    def _reconsider(self, line: str, row: Row | None) -> Row | None:
        """Lines that only might be perf's give way to one that surely is."""
        if self._dialect and self._sure:
            return self._salvage(line)
        dialect, found, sure = self._detect(line)
        self._was_sure |= sure
        if dialect and (sure or not (self._dialect or self._was_sure)):
            self._drop_unsure()
            self._dialect, self._sure, self._first_unsure = dialect, sure, (line, self._line)
            return found
        return row or self._salvage(line)

    def _drop_unsure(self) -> None:
        if self.open and not self._sure:
            self._report("unreadable-line", "was taken for the program's own", *self._first_unsure)
            self.open = None

    def _salvage(self, line: str) -> Row | None:
        """A row that follows the program's own output, which had no newline."""
        start = TIMESTAMP.search(line)
        if not start or not line[: start.start()].strip() or not self._dialect:
            return None
        row = self._dialect.row(line[start.start() :])
        return row if row and row[TIME] and line[start.start() - 1].isspace() else None

    def _add(self, row: Row, line: str) -> None:
        assert self._dialect
        timed = row[TIME] not in ("", "summary")
        if self._run_is_timed and not timed:  # --summary repeats the counts
            self._stray = self._stray or (self._line, line)
            self._time = None
            return
        time_ns = nanoseconds(row[TIME]) if timed else None
        if self.open and self.open.time_ns != time_ns:
            self.close_block()
        last = self.open or self._last
        goes_on = bool(last and last.time_ns is not None and (time_ns or 0) >= last.time_ns)
        if self._stray and goes_on:
            self._report("unreadable-line", "has no time", self._stray[1], self._stray[0])
        self._stray, self._time, self._run_is_timed = None, row[TIME], timed
        if not self.open:
            self.open = Block(self._dialect, time_ns, not goes_on, self._title, self._runs)
            self._shares_follow = 0
        self.open.rows.append(row)

    def _add_remark(self, line: str) -> bool:
        if not (remark := self._dialect and self._dialect.remark(line)):
            return False
        if self.open and not self._stray:
            rows = self.open.rows
            self.open.remarks.append((len(rows), remark))
            if remark.heading:  # what follows is the group's, not the last row's
                self._shares_follow = len(rows)
            if remark.percent and self._shares_follow != len(rows):
                rows[-1] = (*rows[-1][:PERCENT], remark.percent, *rows[-1][PERCENT + 1 :])
        return True

    def _pass_over(self, line: str) -> None:
        """The measured program's output is passed over in silence; what looks like data is not."""
        dialect = self._dialect or (TEXT_FORMS[0] if self._in_body else None)
        if dialect in TEXT_FORMS and self._run_is_timed:
            dialect = None  # its rows begin with a time, and a program's lines often with a number
        if _DATA_MARKS.search(line) or (dialect and dialect.resembles_row(line)):
            self._report("unreadable-line", "looks like data but cannot be read", line)

    def _is_cut(self, line: str) -> bool:
        found = self._dialect and self._dialect.row(line)
        dialect, row, _ = (self._dialect, found, True) if found else self._detect(line)
        if self._dialect and self._sure and not found:
            begun = line.lstrip()[:1] in tuple("0123456789{<") and not self._stray
            return begun and "seconds" not in line and not self._dialect.remark(line)
        if not dialect or not row:
            return False
        # Where nothing marks the end of a row: is its name new, or its running share missing?
        if not dialect.is_whole(line) and self._last and self._run_is_timed:
            same = [each for each in self._last.rows if each[LABEL] == row[LABEL]]
            if not same or same[-1][PERCENT] != row[PERCENT]:
                return True
        if not line.rstrip().endswith(("}", ")", "]")):
            self._complaints.no_newline(self._line + 1)
        return False

    def _report(self, code: str, problem: str, line: str, number: int = 0) -> None:
        self._complaints.report(code, problem, line, number or self._line)
