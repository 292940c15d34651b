"""Frames as CSV: one row a figure."""

import csv
import io
from collections.abc import Iterator

from pmutop.frames.frame import Frame
from pmutop.output.record import Record, record_of

COLUMNS = (
    *("time_s", "scope", "event", "value", "unit", "status", "running", "truth"),
    *("kind", "pmu", "source", "reason"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


class CsvFormat:
    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._started = False

    def __call__(self, frame: Frame) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(
            text, COLUMNS, extrasaction="ignore", delimiter=self._separator, lineterminator="\n"
        )
        if not self._started:
            writer.writeheader()
            self._started = True
        for row in _rows(record_of(frame)):
            # A spreadsheet would run a name that looks like a formula.
            event = "'" * row["event"].startswith(_FORMULA_STARTS) + row["event"]
            writer.writerow(
                row | {"time_s": frame.time_s, "source": frame.setup.source, "event": event}
            )
        return text.getvalue()


def _rows(record: Record) -> Iterator[Record]:
    for row in record["counters"]:
        yield row | {"kind": "counter"}
    for row in record["metrics"]:
        yield row | {"kind": "metric", "event": row["name"]}
    for row in record["topdown"]:
        for name, share in row["shares"].items():
            truth = (row["truth"] or {}).get(name)
            yield row | {"kind": "topdown", "event": name, "value": share, "truth": truth}
    for row in record["bandwidth"]:
        yield row | {"kind": "bandwidth", "value": row["bytes"], "unit": "bytes"}
    for row in record["samples"]:
        common = {"scope": "all", "event": row["event"], "unit": "samples"}
        expected = (row["truth"] or {}).get("expected")
        yield common | {"kind": "samples", "value": row["count"], "truth": expected}
        yield common | {"kind": "lost", "value": row["lost"]}
