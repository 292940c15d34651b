"""What an event needs from a core PMU: counters that it may use, and any extra register."""

from dataclasses import dataclass

from pmutop.chips.spec import FIXED_BASE, METRIC_BASE, METRIC_CODE, SLOTS_CODE, Core, ExtraRegister
from pmutop.events.formats import Field
from pmutop.events.pmu import Attr

_EVEN_COUNTERS = 0x5555
_EDGE_INV_CMASK = 1 << 18 | 1 << 23 | 0xFF << 24


@dataclass(frozen=True)
class Claim:
    mask: int  # of counter indices
    pair: bool = False  # it also takes the next counter
    extra: ExtraRegister | None = None
    extra_value: int = 0


def is_slots(core: Core, config: int) -> bool:
    return bool(core.metrics) and config & 0xFFFF == SLOTS_CODE


def metric_number(core: Core, config: int) -> int | None:
    """Which byte of PERF_METRICS an event reads, if any."""
    number, event = divmod((config & 0xFFFF) - METRIC_CODE, 0x100)
    return number if event == 0 and 0 <= number < core.metrics else None


def claim_of(core: Core, attr: Attr) -> Claim:
    assert attr.config is not None
    config = attr.config
    if (metric := metric_number(core, config)) is not None:
        return Claim(1 << METRIC_BASE + metric)
    if Field.parse(core.formats["event"]).unpack(config) in core.pair_events:
        return Claim(core.gp_mask & _EVEN_COUNTERS, pair=True)
    extra = next((each for each in core.extra_registers if config & 0xFFFF in each.codes), None)
    mask = _allowed_counters(core, config, attr.precise) & core.counter_mask
    return Claim(mask, extra=extra, extra_value=attr.config1 if extra else 0)


def _allowed_counters(core: Core, config: int, precise: int) -> int:
    if precise and core.pebs:
        level3 = core.pebs.level3_constraints if precise == 3 else ()
        for constraint in (*level3, *core.pebs.constraints):
            if constraint.matches(config):
                return constraint.mask
    for number, codes in core.fixed.items():
        if config & 0xFFFF in codes and not config & _EDGE_INV_CMASK:
            # An event byte of 0 is a pseudo-encoding, which only the fixed counter understands.
            return 1 << FIXED_BASE + number | (core.gp_mask if config & 0xFF else 0)
    return next((each.mask for each in core.constraints if each.matches(config)), core.gp_mask)
