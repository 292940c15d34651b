"""The schema of a chip's data file."""

from typing import Literal

from msgspec import Struct, field

# Counter indices, as in the global control register: GP n is n.
FIXED_BASE = 32
SLOTS_COUNTER = FIXED_BASE + 3
METRIC_BASE = 48

SLOTS_CODE = 0x0400
METRIC_CODE = 0x8000  # metric n is METRIC_CODE + (n << 8)


def counter_name(index: int) -> str:
    if index >= METRIC_BASE:
        return f"M{index - METRIC_BASE}"
    return f"F{index - FIXED_BASE}" if index >= FIXED_BASE else f"GP{index}"


class _Data(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Constraint(_Data, frozen=True):
    """The counters that some events may use."""

    mask: int
    codes: tuple[int, ...] = ()  # event byte and umask
    events: str = ""  # event bytes whatever the umask, in hex: "03-0a 32"

    def matches(self, config: int) -> bool:
        spans = ([int(end, 16) for end in span.split("-")] for span in self.events.split())
        return config & 0xFFFF in self.codes or any(
            span[0] <= config & 0xFF <= span[-1] for span in spans
        )


class ExtraRegister(_Data, frozen=True):
    """Registers beside the counters that hold the config1 of some events."""

    name: str
    codes: tuple[int, ...]
    bits: int = 64
    copies: int = 1


class Pebs(_Data, frozen=True):
    format: int
    sources: dict[str, int]  # data source codes by memory level
    constraints: tuple[Constraint, ...] = ()  # consulted first for precise events
    level3_constraints: tuple[Constraint, ...] = ()  # and before those for :ppp
    shadowless_mask: int = 0  # counters that arm without a shadow


class Ibs(_Data, frozen=True):
    l3_filter: bool
    sources: dict[str, int]


class Core(_Data, frozen=True):
    """One kind of core and its PMU."""

    pmu: str
    table: str  # its tag in the vendor's table of event names
    width: int  # slots a cycle
    ghz: float
    ref_ghz: float
    gp_mask: int
    formats: dict[str, str]
    topdown: str  # the name of its formulas; empty if it has none
    default_events: tuple[str, ...]
    bits: int = 48
    max_period_bits: int = 47
    max_precise: int = 0
    fixed: dict[int, tuple[int, ...]] = field(default_factory=dict)  # the codes that each counts
    metrics: int = 0  # bytes of PERF_METRICS
    smt_contention: bool = False  # TopDown has a share for slots given to the sibling
    constraints: tuple[Constraint, ...] = ()
    pair_events: tuple[int, ...] = ()  # these also take the next odd counter
    extra_registers: tuple[ExtraRegister, ...] = ()
    pebs: Pebs | None = None
    ibs: Ibs | None = None

    @property
    def fixed_mask(self) -> int:
        return sum(1 << number for number in self.fixed)

    @property
    def counter_mask(self) -> int:
        return self.gp_mask | self.fixed_mask << FIXED_BASE

    @property
    def global_mask(self) -> int:
        """The global control register with everything on."""
        return self.counter_mask | bool(self.metrics) << METRIC_BASE


class UncoreEvent(_Data, frozen=True):
    name: str
    config: int
    signal: str
    description: str
    bytes: int = 0  # that one count stands for


class Uncore(_Data, frozen=True):
    """A kind of box, of which each socket has several."""

    pmu: str
    boxes: int
    bits: int
    clock_ghz: float
    events: tuple[UncoreEvent, ...]

    @property
    def pmu_names(self) -> list[str]:
        return [f"{self.pmu}_{box}" for box in range(self.boxes)]

    @property
    def mask(self) -> int:
        """Of a counter's value, as an int64 holds it."""
        return (1 << self.bits) - 1 if self.bits < 64 else -1

    def event(self, config: int) -> UncoreEvent | None:
        return next((event for event in self.events if event.config == config), None)


class Chip(_Data, frozen=True):
    name: str
    title: str
    description: str
    vendor: Literal["intel", "amd"]
    cores: tuple[Core, ...]
    uncore: tuple[Uncore, ...] = ()
    default_uncore_events: tuple[str, ...] = ()

    def uncore_box(self, pmu: str) -> tuple[Uncore, int]:
        kind, _, box = pmu.rpartition("_")
        return next(uncore for uncore in self.uncore if uncore.pmu == kind), int(box)
