"""The Setup of a live run: what each row is, and what the kernel granted."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from pmutop.base.arrays import zeros
from pmutop.chips.describe import Fate, describe_event
from pmutop.chips.pmus import IBS_SKEW, Meanings
from pmutop.events.generic import SIGNALS
from pmutop.events.pmu import NamedEvent, Request
from pmutop.live.catalogue import Hardware
from pmutop.live.opening import Events
from pmutop.live.permissions import lower_paranoid
from pmutop.live.sysfs import topology_of
from pmutop.live.targets import Target
from pmutop.readings.capabilities import THIS_MACHINE
from pmutop.readings.setup import EventInfo, Note, SamplerInfo, Setup, failures
from pmutop.readings.topology import Topology

_CLOCKS = (0, 1)  # cpu-clock and task-clock count nanoseconds


def describe(hardware: Hardware, target: Target, asked: Sequence[Request], events: Events) -> Setup:
    rows: dict[int, list[Request]] = {request.row: [] for request in asked}
    topology = (
        topology_of(target.cpus) if target.system_wide else Topology(zeros(1), zeros(1), (), True)
    )
    present = np.zeros((len(rows), topology.cpus), bool)
    for group in events.groups:
        columns = [topology.column(instance.cpu) for instance in group.instances]
        for request in group.requests:
            rows[request.row].append(request)
            present[request.row, columns] = True
    present[~present.any(1)] = True
    for request in asked:
        rows[request.row] = rows[request.row] or [request]
    meanings = {
        name: Meanings(hardware.pmus[name].pmu) for name in {each.attr.pmu for each in asked}
    }
    infos = tuple(_event(boxes, meanings, events.failures.get(row)) for row, boxes in rows.items())
    samplers = [
        boxes[0]
        for row, boxes in rows.items()
        if boxes[0].attr.sampling and row not in events.failures
    ]
    return Setup(
        source="live",
        scenario=None,
        chip=hardware.chip.name if hardware.chip else None,
        variant=None,
        chip_title="This machine",
        topology=topology,
        core_pmus=hardware.core_infos(),
        events=infos,
        present=present,
        samplers=tuple(_sampler(each, hardware) for each in samplers),
        warnings=(*failures(infos), *_notes(target, events, samplers, hardware)),
        can=THIS_MACHINE,
        bandwidth_event=next(iter(hardware.bandwidth_events()), ""),
    )


def _event(boxes: list[Request], meanings: dict[str, Meanings], fate: Fate | None) -> EventInfo:
    request, attr = boxes[0], boxes[0].attr
    meaning = NamedEvent("", 0, "")
    if _is_clock(request):
        meaning = replace(meaning, unit="msec", scale=1e-6)
    elif attr.pmu != "software" and attr.config is not None:
        meaning = meanings[attr.pmu].find(attr.config, attr.config1) or meaning
    meaning = replace(meaning, signal=meaning.signal or SIGNALS.get(attr.generic, ""))
    return describe_event(request, meaning, fate or Fate(), [each.attr.pmu for each in boxes])


def _is_clock(request: Request) -> bool:
    attr = request.attr
    return attr.pmu == "software" and attr.config in _CLOCKS and request.origin == "generic"


def _sampler(request: Request, hardware: Hardware) -> SamplerInfo:
    attr = request.attr
    method = "interrupt"
    if attr.pmu == "software":
        method = "timer" if _is_clock(request) else "software"
    if attr.pmu.startswith("ibs_") or attr.precise:
        method = "IBS" if "ibs_op" in hardware.pmus else "PEBS"
    return SamplerInfo(
        request.row, method, f"precise level {attr.precise}", attr.precise, attr.period, attr.freq
    )


def _notes(
    target: Target, events: Events, samplers: list[Request], hardware: Hardware
) -> Iterator[Note]:
    if target.best_effort:
        yield Note("own-processes", target.description)
    if events.user_only:
        yield Note(
            "user-only", f"Only user mode is counted. For the kernel too, {lower_paranoid(1)}."
        )
    if hardware.hybrid and not target.system_wide:
        yield Note(
            "unscaled",
            "A task moves between kinds of core, so its counts are not scaled for multiplexing.",
        )
    for attr in (each.attr for each in samplers):
        if (field := hardware.pmus[attr.pmu].pmu.formats.get("l3missonly")) and field.unpack(
            attr.config or 0
        ):
            yield IBS_SKEW
            return
