"""The output of `perf stat`, from a file or a pipe, as a Source."""

import time
from collections.abc import Callable
from pathlib import PurePath

from msgspec.structs import replace

from pmutop.base.arrays import zeros
from pmutop.base.text import plural
from pmutop.base.units import SECOND
from pmutop.chips.spec import Chip
from pmutop.frames.scopes import scopes_of
from pmutop.perfstat.blocks import Blocks
from pmutop.perfstat.forms import readings_of
from pmutop.perfstat.ledger import Ledger
from pmutop.perfstat.lines import CHUNK, Lines
from pmutop.perfstat.printed import elapsed_ns
from pmutop.perfstat.rows import (
    LABEL,
    LONGEST_ROW,
    RUNTIME,
    SCOPE,
    TIME,
    TIMESTAMP,
    Block,
    Row,
    nanoseconds,
)
from pmutop.readings.reading import Reading
from pmutop.readings.setup import Note, Setup
from pmutop.readings.topology import Scope

_NAMED_IN_THE_STORY = frozenset({Scope.CGROUP, Scope.THREAD})
_POLL_S = 0.05
_SILENCE_S = 0.75  # after which an interval of unknown size is taken to be whole
_SMALL_FILE = 1 << 18  # is read again from its start for a jump, which keeps its totals


class PerfStat:
    real_time = False

    def __init__(self, lines: Lines, chip: Chip | None, warn: Callable[[Note], None]) -> None:
        """It waits for the first interval. It closes `lines`, also if it refuses them."""
        self.interval_ns = SECOND
        self._lines = lines
        self._file_name = PurePath(lines.name).name
        self._chip = chip
        self._warn_user = warn
        self._skipped: set[Note] = set()
        self._many_runs = False
        self._end = 0, 0  # the size of the file, and its last time
        self._first: Reading | None = None
        try:
            self._baseline = self._begin(0)
        except BaseException:
            self.close()
            raise

    @property
    def end_ns(self) -> int | None:
        if not self._lines.is_file:
            return None
        if (size := self._lines.size) != self._end[0]:
            offsets = (max(size - n * CHUNK // 8, 0) for n in range(1, 65))  # back past a summary
            self._end = size, next((max(t) for at in offsets if (t := self._times_at(at))), 0)
        self._end = size, max(self._end[1], self._now_ns)
        return self._end[1]

    def baseline(self) -> Reading:
        return self._baseline

    def has_ended(self) -> bool:
        return self._lines.ended and not self._blocks.ready and not self._first

    def close(self) -> None:
        self._lines.close()

    def read(self, keep_going: Callable[[], bool] = lambda: True) -> Reading | None:
        if first := self._first:
            self._first = None
            return first
        while self._wait(1, keep_going):
            block = self._blocks.ready.popleft()
            if not (
                block.may_be_summary
                and self._ledger
                and self._ledger.is_repeated_by(block, self._sums_at_start)
            ):
                return self._reading(block)
        return None

    def seek(self, position_ns: int) -> Reading:
        """A large file is bisected by its times, and its totals start again there."""
        low, high = 0, self._lines.size
        while self._lines.size > _SMALL_FILE and not self._many_runs and high - low > CHUNK // 8:
            middle = (low + high) // 2
            times = self._times_at(middle)
            low, high = (middle, high) if times and times[0] < position_ns else (low, middle)
        return self._begin(low)

    def _times_at(self, offset: int) -> list[int]:
        lines = [line for line in self._lines.around(offset) if len(line) < LONGEST_ROW]
        timed = [line for line in lines if TIMESTAMP.search(line)]
        rows = (row for line in timed[:3] + timed[-20:] for _, row, _ in readings_of(line))
        return [nanoseconds(row[TIME]) for row in rows if TIMESTAMP.fullmatch(row[TIME])]

    def _begin(self, offset: int) -> Reading:
        if self._lines.is_file:
            self._lines.go_to(offset)
        self._blocks = Blocks(self._lines.name, self._warn, from_start=not offset)
        self._first = None
        self._latest: Reading | None = None
        self._ledger: Ledger | None = None
        self._rows_before = self._now_ns = self._run_start_ns = self._previous_ns = 0
        self._run_shape: object = None
        self._sums_at_start = None if offset else zeros(0)  # of the present run
        self._runs_before = self._runtime_before = 0
        self._heard_at = time.monotonic()
        if offset:
            if not self._wait(2):
                return self._begin(max(offset - 2 * (self._lines.bytes_read - offset) - CHUNK, 0))
            # The first interval has lost its first rows, and tells only when the next began.
            self._now_ns = self._blocks.ready.popleft().time_ns or 0
        elif self._wait(1):
            self._now_ns = self._start_of_excerpt()
        reading = self._reading(self._blocks.ready.popleft())
        assert reading.start
        self._first = replace(reading, start=None)
        return replace(reading.start, number=int(offset > 0))

    def _start_of_excerpt(self) -> int:
        """A file that was cut from a longer one does not begin at 0."""
        ready, first = self._blocks.ready, self._blocks.ready[0].time_ns
        second = ready[1] if len(ready) > 1 else self._blocks.open
        if not first or not second or second.starts_run or not second.time_ns:
            return 0
        gap = second.time_ns - first
        # A short second interval may just be the last of its run.
        return first - gap if first > 1.5 * gap > 0 and self._wait(3) else 0

    def _wait(self, blocks: int, keep_going: Callable[[], bool] = lambda: True) -> bool:
        while len(self._blocks.ready) < blocks:
            if self._lines.ended or not keep_going():
                return False
            if (lines := self._lines.take(_POLL_S)) is None:
                self._close_if_whole()
                continue
            self._heard_at = time.monotonic()
            self._blocks.feed(lines)
            if self._lines.ended:
                self._blocks.finish(self._lines.unfinished)
        return True

    def _close_if_whole(self) -> None:
        """In a silent pipe, so that an interval is shown before the next one begins."""
        block, latest = self._blocks.open, self._latest
        if not block or TIMESTAMP.search(self._lines.unfinished):
            return
        if block.time_ns is None:  # the program may still be printing, unless a footer has come
            whole = (
                bool(block.elapsed_ns or self._lines.is_followed)
                and time.monotonic() - self._heard_at > _SILENCE_S
            )
        elif (
            block.rows
            and latest
            and Scope.THREAD not in latest.setup.topology.scopes
            and not block.starts_run
        ):
            whole = len(block.rows) >= self._rows_before
        else:
            whole = time.monotonic() - self._heard_at > _SILENCE_S
        if whole:
            self._blocks.close_block()

    def _reading(self, block: Block) -> Reading:
        latest = self._latest
        block.starts_run |= self._has_started_anew(block)
        if block.starts_run and latest:
            self._many_runs, self._run_start_ns = True, self._now_ns
            self._runs_before += 1
        if not block.rows:
            block.rows = self._rows_of_time(block)
        if block.starts_run or not self._ledger:
            shape = (
                {(row[LABEL].strip(), row[SCOPE][:1]) for row in block.rows},
                type(block.dialect),
                block.title,
            )
            if shape != self._run_shape or not self._ledger:
                self._ledger, self._run_shape = (
                    Ledger(self._chip, self._now_ns, self._warn, block.title),
                    shape,
                )
            self._sums_at_start = self._ledger.sums if latest else self._sums_at_start
        start_ns, timed, end_ns = self._now_ns, True, self._run_start_ns + (block.time_ns or 0)
        if block.time_ns is None:
            self._ledger.learn_labels(block)
            elapsed, estimated = elapsed_ns(block, self._ledger.labels)
            timed, end_ns = bool(elapsed), start_ns + (elapsed or SECOND)
            if estimated:
                text = "The length of the run is worked out from perf's CPUs utilized."
                block.notes.append(Note("estimated-duration", text))
        elif end_ns <= start_ns:  # the rest of an interval that was taken to be whole
            start_ns = min(self._previous_ns, end_ns - 1)
        else:
            self.interval_ns = end_ns - start_ns
        reading = self._ledger.add(block, start_ns, end_ns, timed)
        start = reading.start
        if latest and not start and start_ns != latest.time_ns:
            start = replace(latest, time_ns=start_ns, start=None)
        if start and latest and start.setup.warnings == latest.setup.warnings:
            start = replace(start, number=1)  # they have been said
        self._latest = replace(
            reading,
            start=start,
            number=1,
            story=self._story(block, reading.setup),
            run=self._runs_before,
        )
        self._rows_before, self._previous_ns, self._now_ns = len(block.rows), start_ns, end_ns
        return self._latest

    def _has_started_anew(self, block: Block) -> bool:
        """An appended run may begin later than the last one ended. Its running time shows that."""
        runtime = int(text) if block.rows and (text := block.rows[0][RUNTIME]).isdigit() else 0
        before, self._runtime_before = self._runtime_before, runtime
        if not (block.time_ns and runtime and before and self._latest) or block.starts_run:
            return False
        cpus = before / self.interval_ns
        gap_ns = self._run_start_ns + block.time_ns - self._now_ns
        if (
            cpus < 0.98
            or abs(cpus - round(cpus)) > 0.02 * cpus
            or abs(gap_ns / self.interval_ns - 1) < 0.5
        ):
            return False
        return (
            abs(runtime / block.time_ns / cpus - 1)
            < 0.02
            < 0.1
            < runtime / max(gap_ns, 1) / cpus - 1
        )

    def _rows_of_time(self, block: Block) -> list[Row]:
        """A run with no counts still has its length, which stands in the first of its scopes."""
        length_ns = block.elapsed_ns
        if block.time_ns is not None:
            length_ns = max(self._run_start_ns + block.time_ns - self._now_ns, 0)
        scopes = [*dict.fromkeys(each.scope for _, each in block.remarks if each.scope)] or [""]
        values = (
            [str(length_ns)] + ["0"] * len(scopes) if length_ns else ["<not counted>"] * len(scopes)
        )
        return [
            ("", scope, value, "duration_time", "", "", "100", "")
            for scope, value in zip(scopes, values, strict=False)
        ]

    def _story(self, block: Block, setup: Setup) -> str:
        story = "perf stat" + f" for {block.title}," * bool(block.title)
        story += f" from {self._file_name}"
        story += f", the mean of {block.runs:,} runs" if block.runs else ""
        for scope in _NAMED_IN_THE_STORY.intersection(setup.topology.scopes):
            names = scopes_of(setup.topology, scope).names
            story += f", {plural(len(names), scope)}" if names[1:] else f", {scope} {names[0]}"
        if self._skipped:
            story += f". {plural(len(self._skipped), 'line')} could not be read"
        return story + "."

    def _warn(self, note: Note) -> None:
        if note.code.endswith("-line") and len(self._skipped) < 10_000:
            self._skipped.add(note)
        self._warn_user(note)
