"""The mechanism of a fault: one CPU's steps through one interval, for each driver variant."""

from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import Struct

from pmutop.readings.log import Action, Origin


class TraceStep(Struct, frozen=True):
    time_ns: int
    origin: Origin
    action: Action
    register: str | None
    value: int | None
    text: str
    depth: int  # how many reads, timers and NMIs it lies inside
    count: float | None  # the driver's, of the watched figure, since the interval began
    truth: float | None
    event: str  # whose count or samples it adds to, if any

    @property
    def summary(self) -> str:
        """`read SLOTS 0x36041b5a0`"""
        if self.action in (Action.BEGIN, Action.END):
            what = {Origin.TASK: "read()", Origin.NMI: "NMI"}.get(self.origin, "timer")
            return f"{what} {self.action}s"
        value = ""
        if self.value is not None:
            is_amount = self.action in (Action.COUNT, Action.SAMPLE)
            value = f"+{self.value:,}" if is_amount else hex(self.value)
        return " ".join(filter(None, (self.action, self.register, value)))

    @property
    def kind(self) -> tuple[str, str, str | None]:
        return self.origin, self.action, self.register


class Side(Struct, frozen=True):
    name: str  # of a variant, or of the lab's remedy
    description: str
    steps: tuple[TraceStep, ...]
    is_wrong: bool
    is_variant: bool = True


Pair = tuple[TraceStep | None, TraceStep | None]


class Trace(Struct, frozen=True):
    scenario: str
    cpu: int
    start_ns: int
    end_ns: int
    watched: str  # what the steps' counts are of
    finding: str
    sides: tuple[Side, ...]  # the variants in the scenario's order, and then the remedy
    shown: int  # the faulty side, if there is one
    against: int | None  # the sound side

    @property
    def has_fault(self) -> bool:
        return self.sides[self.shown].is_wrong

    @property
    def compared(self) -> list[Side]:
        """The side that is shown, and the one that it is set against if there is one."""
        return [self.sides[place] for place in (self.shown, self.against) if place is not None]

    def pairs(self) -> list[Pair]:
        """The two sides, with steps of the same kind in the same row."""
        left = self.sides[self.shown].steps
        if self.against is None:
            return [(step, None) for step in left]
        right = self.sides[self.against].steps
        kinds = [step.kind for step in left], [step.kind for step in right]
        pairs: list[Pair] = []
        stretches = SequenceMatcher(None, *kinds, autojunk=False).get_opcodes()
        for _, left_start, left_end, right_start, right_end in stretches:
            pairs += zip_longest(left[left_start:left_end], right[right_start:right_end])
        return pairs

    def parting(self, pairs: list[Pair]) -> int | None:
        """The first row in which the two do another thing, or else get another value."""
        if self.against is None:
            return None
        for place, (left, right) in enumerate(pairs):
            if not left or not right or left.kind != right.kind:
                return place
        for place, (left, right) in enumerate(pairs):
            if left and right and left.value != right.value:
                return place
        return None
