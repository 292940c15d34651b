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
    def __init__(self, separator: str, with_summary: bool = False) -> None:
        self._columns = [*COLUMNS, "summary"] if with_summary else [*COLUMNS]
        self._separator = separator
        self._started = False

    def __call__(self, frame: Frame) -> str:
        text = io.StringIO()
        if frame.repetition and not self._started:
            self._columns += ["spread", "runs"]
        writer = csv.DictWriter(
            text,
            self._columns,
            extrasaction="ignore",
            delimiter=self._separator,
            lineterminator="\n",
        )
        if not self._started:
            writer.writeheader()
            self._started = True
        record = record_of(frame)
        for row in _rows(record):
            # A spreadsheet would run a name that looks like a formula.
            inert = {
                key: f"'{value}"
                for key, value in row.items()
                if isinstance(value, str) and value.startswith(_FORMULA_STARTS)
            }
            of_frame = {key: record[key] for key in ("time_s", "source", "runs")}
            writer.writerow(row | inert | of_frame | {"summary": str(frame.is_summary).lower()})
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
