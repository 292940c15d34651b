"""Telling which form of perf's output a line is in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pmutop.events.spelled import is_event_like
from pmutop.perfstat.csvform import csv_forms
from pmutop.perfstat.jsonform import JsonForm
from pmutop.perfstat.rows import LABEL, TIME, TIMESTAMP, Dialect, Row
from pmutop.perfstat.textform import TEXT_FORMS

_HAS_NUMBER = re.compile(r"\d|<not ")


class Parsed(NamedTuple):
    dialect: Dialect
    row: Row
    is_sure: bool  # to be perf's, and not the measured program's


def readings_of(line: str) -> Iterator[Parsed]:
    """Each way to read a line as a row, best first."""
    if not _HAS_NUMBER.search(line):
        return
    sure: list[Dialect] = [JsonForm()] if '"counter-value"' in line else [*csv_forms(line, False)]
    for dialect in (*sure, *TEXT_FORMS, *csv_forms(line, True)):
        if (row := dialect.row(line)) and (label := dialect.labels([row[LABEL]])[row[LABEL]]).event:
            timed = bool(TIMESTAMP.fullmatch(row[TIME]))
            if dialect in sure or timed or is_event_like(label.event):
                yield Parsed(dialect, row, dialect in sure or (timed and dialect in TEXT_FORMS))


def is_surely_a_row(line: str) -> bool:
    return any(each.is_sure for each in readings_of(line))
