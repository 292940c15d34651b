"""Telling the kinds of file apart, and opening one again with other metrics."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from pmutop.base.errors import InputError
from pmutop.base.listing import Entry
from pmutop.base.text import clean
from pmutop.chips.spec import Chip
from pmutop.history.recording import MAGIC, Recording
from pmutop.perfstat.lines import Lines
from pmutop.perfstat.source import PerfStat
from pmutop.planning.replayed import WithMetrics
from pmutop.readings.reading import PlaybackSource
from pmutop.readings.setup import Note
from pmutop.readings.workbench import Launch


class ReplayedFile:
    """`file` may be `-`. `outputs` are the files that the run will write."""

    def __init__(
        self,
        file: str,
        chip: Chip | None,
        catalog: Path | None,
        metrics: tuple[str, ...],
        warn: Callable[[Note], None],
        outputs: Sequence[Path] = (),
    ) -> None:
        self.name = "stdin" if file == "-" else clean(file)
        self.metric_words = metrics
        self.recorded_variant: str | None = None
        self._file = file
        self._chip = chip
        self._catalog = catalog
        self._warn = warn
        self._outputs = outputs
        self.source = WithMetrics(self._open(), metrics, chip, catalog)

    def metric_names(self) -> list[Entry]:
        return self.source.machine(self.source.baseline().setup).entries()

    def pick_metrics(self, words: tuple[str, ...], now_ns: int) -> Launch:
        if not (self._file != "-" and Path(self._file).is_file()):
            raise InputError("a pipe cannot be read again. Give the metrics with -M.")
        self.source = source = WithMetrics(self._open(), words, self._chip, self._catalog)
        self.metric_words = words
        return Launch(lambda: source, same_timeline=True)

    def _open(self) -> PlaybackSource:
        descriptor, start = self._descriptor()
        if not start.startswith(MAGIC):
            return PerfStat(Lines(descriptor, self.name), self._chip, self._warn)
        os.close(descriptor)
        recording = Recording(Path(self._file))
        if self._chip and self._chip.name != recording.baseline().setup.chip:
            raise InputError("--chip is for perf's files; a recording keeps its own meanings.")
        self.recorded_variant = recording.variant
        return recording

    def _descriptor(self) -> tuple[int, bytes]:
        """Also its first bytes, if it is a file with a name."""
        try:
            # A copy of stdin, which the screen replaces with the terminal.
            descriptor = os.dup(0) if self._file == "-" else os.open(self._file, os.O_RDONLY)
            status = os.fstat(descriptor)
            is_file = stat.S_ISREG(status.st_mode)
            start = os.pread(descriptor, len(MAGIC), 0) if is_file and self._file != "-" else b""
        except OSError as error:
            raise InputError(f"{self.name}: cannot be read: {error.strerror}.") from None
        if os.isatty(descriptor):
            raise InputError(
                "nothing is piped in. Try: perf stat -a -I 1000 -x, 2>&1 | pmutop replay -"
            )
        for output in self._outputs:
            if is_file and output.exists() and os.path.samestat(status, output.stat()):
                raise InputError(
                    f"{clean(str(output))} is the file being replayed; write to another."
                )
        return descriptor, start
