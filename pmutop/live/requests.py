"""From the command line's events to what is asked of the kernel, samplers included."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pmutop.base.errors import InputError
from pmutop.base.text import quoted
from pmutop.events.pmu import Request
from pmutop.events.resolve import resolve_events
from pmutop.events.syntax import parse_events
from pmutop.live.catalogue import Hardware
from pmutop.live.opening import Events
from pmutop.live.sysfs import read_text
from pmutop.live.targets import Target

DEFAULT_FREQ = 199

_TRACEFS = ("/sys/kernel/tracing", "/sys/kernel/debug/tracing")
_NOT_SAMPLED = ("slots", "mem-loads-aux")  # they only lead their groups


class Rate(Struct, frozen=True):
    """-F or -c; both 0 if neither was given."""

    freq: int = 0
    period: int = 0


def requests_for(text: str | None, hardware: Hardware, target: Target, rate: Rate) -> list[Request]:
    if text is not None:
        return _with_samplers(
            _resolve(text, hardware), hardware, rate, bool(rate.freq or rate.period)
        )
    counting = hardware.default_events(target.system_wide)
    requests = _resolve(f"{counting},{default_sampler(hardware, target, rate)}", hardware)
    first = next(place for place, each in enumerate(requests) if each.column > len(counting))
    return requests[:first] + _with_samplers(requests[first:], hardware, rate, True)


def default_sampler(hardware: Hardware, target: Target, rate: Rate) -> str:
    """The first that opens, or else the last."""
    for candidate in hardware.samplers(target.system_wide):
        trial = Events(hardware, replace(target, threads=target.threads[:8]))
        trial.open(_with_samplers(_resolve(candidate, hardware), hardware, rate, True))
        trial.close()
        if not trial.failures:
            break
    return candidate


def _resolve(text: str, hardware: Hardware) -> list[Request]:
    heads = {spec.column: spec.head for group in parse_events(text) for spec in group}
    requests = resolve_events(text, hardware.named)
    for place, each in enumerate(requests):
        if each.origin == "perf itself":
            raise InputError(
                f"{quoted(each.name)} is worked out by perf, and is no event of the kernel's."
            )
        if each.origin == "tracepoint":
            requests[place] = replace(
                each, attr=replace(each.attr, config=_tracepoint(heads[each.column]))
            )
    return requests


def _tracepoint(name: str) -> int:
    for root in _TRACEFS:
        if (number := read_text(Path(root, "events", *name.split(":"), "id"))).isdigit():
            return int(number)
    raise InputError(f"no tracepoint {quoted(name)} can be read under {_TRACEFS[0]}.")


def _with_samplers(
    requests: list[Request], hardware: Hardware, rate: Rate, must: bool
) -> list[Request]:
    """Precise and IBS events sample. If there is none and something must, the leaders do."""
    kinds = {name: each.pmu.kind for name, each in hardware.pmus.items()}
    chosen = [
        r
        for r in requests
        if r.attr.sampling or r.attr.precise or r.highest_precise or kinds[r.attr.pmu] == "ibs"
    ]
    if must and not chosen:
        leaders = {each.group: each for each in reversed(requests)}.values()
        chosen = [
            r
            for r in leaders
            if kinds[r.attr.pmu] != "uncore" and not any(name in r.name for name in _NOT_SAMPLED)
        ]
    freq = 0 if rate.period else rate.freq or DEFAULT_FREQ
    return [
        replace(each, attr=replace(each.attr, freq=freq, period=rate.period))
        if each in chosen and not each.attr.sampling
        else each
        for each in requests
    ]
