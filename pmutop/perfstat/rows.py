"""What every form of perf's output is read into."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from pmutop.base.units import SECOND

LONGEST_ROW = 4096  # no pattern is tried on a longer line

MARKER = r"<not counted>|<not supported>"
CPU = r"CPU\d{1,6}"
PLACE = r"S-?\d{1,9}(?:-[A-Z]{1,3}-?\d{1,9}){0,4}|N\d{1,6}"  # followed by its number of CPUs
THREAD = r"\S.{0,63}?-\d{1,10}"
TIMESTAMP = re.compile(r"(?<![\d.])\d{1,9}\.\d{9}(?!\d)", re.ASCII)

# A line with a count, as text: empty where perf printed nothing. A bare tuple, for speed.
Row: TypeAlias = tuple[str, ...]
TIME, SCOPE, VALUE, LABEL, VARIANCE, RUNTIME, PERCENT, COMMENT = range(8)


class Label(NamedTuple):
    unit: str
    event: str
    cgroup: str


class Remark(NamedTuple):
    """A line with no count: a further metric, or the heading of a group of them."""

    scope: str
    text: str
    percent: str = ""  # in text, a row's running share follows its last metric
    heading: bool = False


class Dialect(Protocol):
    """One form of output. It is decided once for a run, from its first row."""

    def row(self, line: str) -> Row | None: ...
    def remark(self, line: str) -> Remark | None: ...
    def resembles_row(self, line: str) -> bool: ...

    def is_whole(self, line: str) -> bool:
        """A row that no newline follows has surely lost nothing that matters."""

    def labels(self, texts: Sequence[str]) -> dict[str, Label]: ...


def nanoseconds(seconds: str) -> int:
    whole, _, fraction = seconds.replace(",", ".").partition(".")
    return int(whole) * SECOND + int(fraction.ljust(9, "0")[:9])
