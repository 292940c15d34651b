"""What a lab tells, and which figures it sets against the truth."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal["count", "share", "samples", "addresses"]


@dataclass(frozen=True)
class Comparison:
    label: str
    measure: Measure
    of: str  # a part of the names of the events that are added up, or a TopDown node


@dataclass(frozen=True)
class Lab:
    story: tuple[tuple[str, str], ...]  # headings and paragraphs
    comparisons: tuple[Comparison, ...]
    caveat: str = ""  # what was changed from the real machine to make the point visible
