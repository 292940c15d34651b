"""What a lab tells, and which figures it sets against the truth."""

from typing import Literal

from msgspec import Struct

Measure = Literal["count", "share", "samples", "addresses"]


class Comparison(Struct, frozen=True):
    label: str
    measure: Measure
    of: str  # a part of the names of the events that are added up, or a TopDown node


class Lab(Struct, frozen=True):
    story: tuple[tuple[str, str], ...]  # headings and paragraphs
    comparisons: tuple[Comparison, ...]
    caveat: str = ""  # what was changed from the real machine to make the point visible
