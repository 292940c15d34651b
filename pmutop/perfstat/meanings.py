"""What a file's events count, and which chip's tables and formulas fit them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from pmutop.base.errors import InputError
from pmutop.chips import chip_names, load_chip
from pmutop.chips.pmus import Meanings, pmus_of
from pmutop.chips.spec import Chip, Core
from pmutop.events.generic import CACHE_NAMES, RAW, SIGNALS
from pmutop.events.pmu import NamedEvent
from pmutop.events.resolve import resolve_events
from pmutop.frames.formulas import METHODS
from pmutop.perfstat.names import Name
from pmutop.readings.setup import CorePmuInfo, EventInfo

_LEVEL1 = set(METHODS["metrics"].inputs)
_ZEN_SLOTS = set(METHODS["zen4"].inputs) - {"cycles", "slots.retiring"}
_WIDTH_TOLERANCE = 0.07


class Tables(Struct, frozen=True):
    """The chips that a file could be from: one, if it was given or the names single it out."""

    chips: tuple[Chip, ...]

    @property
    def chip(self) -> Chip | None:
        return self.chips[0] if len(self.chips) == 1 else None

    def meaning(self, name: Name) -> NamedEvent | None:
        """A name means the same on every chip that knows it; a code does not."""
        if not self.chips or (not self.chip and (is_code(name) or name.is_generic)):
            return None
        return _meaning(self.chips[0], name)


def is_code(name: Name) -> bool:
    return not name.alias or bool(RAW.fullmatch(name.alias))


def infer(names: Sequence[Name]) -> Tables:
    """The chips that know most of the names. A core code fits any chip, so it tells nothing."""
    hardware = {name for name in names if not name.is_generic and name.pmu != "software"}
    telling = [name for name in hardware if not (name.is_core and is_code(name))]
    if not telling:
        return Tables(())
    hybrid = any(name.pmu in ("cpu_core", "cpu_atom") for name in names)
    chips = [load_chip(name) for name in chip_names()]
    scores = {
        chip: sum(bool(_meaning(chip, name)) for name in telling)
        for chip in chips
        if not chip.invented and (len(chip.cores) > 1) == hybrid
    }
    best = max(scores.values())
    return Tables(tuple(chip for chip, score in scores.items() if score == best > 0))


def signal_of(name: Name, meaning: NamedEvent | None) -> str:
    if name.alias in CACHE_NAMES:  # the kernel picks their codes, and ours only resemble them
        return ""
    return (meaning.signal if meaning else "") or SIGNALS.get(name.alias, "") * name.is_core


def core_pmus(
    pmus: Sequence[str],
    events: Sequence[EventInfo],
    values: Sequence[float],
    tables: Tables,
    given: bool,
) -> Iterator[CorePmuInfo]:
    """Each with the TopDown method that its events allow."""
    for pmu in pmus:
        own = [
            (e, value)
            for e, value in zip(events, values, strict=True)
            if e.pmu == pmu and not e.status
        ]
        signals = {event.signal for event, _ in own}
        core = tables.chip and _core(tables.chip, pmu)
        width, method = (core.width, core.topdown) if core else (0, "")
        if pmu == "cpu_atom" and not given:
            width = _width(own, _LEVEL1) or width
            method = "" if not width else "skymont" if width >= 8 else "gracemont"
        elif method == "zen4" and not given:  # Zen 5 has the same names, and more slots
            width = _width(own, _ZEN_SLOTS) or width
        elif not (method and signals >= set(METHODS[method].inputs)):
            if signals >= _LEVEL1 | set(METHODS["icelake"].corrections) and not given:
                width, method = 5, "icelake"  # no later chip's formulas ask for the clears
            elif signals >= _LEVEL1:
                method = "metrics"
            elif signals >= set(METHODS["bubbles"].inputs):
                width, method = width or 4, "bubbles"
        yield CorePmuInfo(pmu, width, core.ghz if core else 0, method)


def _width(counted: Sequence[tuple[EventInfo, float]], parts: set[str]) -> int:
    """The slots of a cycle, from counts that share all slots among them; 0 if they do not tell."""
    cycles = {
        event.group: value for event, value in counted if event.signal == "cycles" and value > 0
    }
    if not cycles:
        return 0
    any_cycles = next(iter(cycles.values()))
    per_cycle = {
        e.signal: value / cycles.get(e.group, any_cycles)
        for e, value in counted
        if e.signal in parts
    }
    total = sum(per_cycle.values()) * (len(per_cycle) == len(parts))
    return next((width for width in (5, 6, 8, 9) if abs(total / width - 1) < _WIDTH_TOLERANCE), 0)


def _core(chip: Chip, pmu: str) -> Core:
    return next((core for core in chip.cores if core.pmu == pmu), chip.cores[0])


@lru_cache(maxsize=1 << 14)
def _meaning(chip: Chip, name: Name) -> NamedEvent | None:
    pmus = {pmu.name: pmu for pmu in pmus_of(chip)}
    pmu = _core(chip, name.pmu).pmu if name.pmu.startswith("cpu") else name.pmu
    if not is_code(name):
        boxes = (pmu, f"{pmu}_0", f"uncore_{pmu}", f"uncore_{pmu}_0")
        return next((pmus[box].events.get(name.alias) for box in boxes if box in pmus), None)
    with suppress(InputError):
        if any(pmu in each for each in pmus):
            attr = resolve_events(f"{pmu}/{name.terms}/", list(pmus.values()))[0].attr
            return Meanings(pmus[attr.pmu]).find(attr.config or 0, attr.config1)
    return None
