"""The Setup of a live run: what each row is, and what the kernel granted."""

from collections.abc import Iterator, Sequence

import numpy as np

from pmutop.base.arrays import zeros
from pmutop.chips.pmus import IBS_SKEW, MIB, Meanings
from pmutop.events.generic import SIGNALS
from pmutop.events.pmu import Request
from pmutop.live.catalogue import Hardware
from pmutop.live.opening import Events, Failure
from pmutop.live.permissions import lower_paranoid
from pmutop.live.sysfs import topology_of
from pmutop.live.targets import Target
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
        bandwidth_event=next(iter(hardware.bandwidth_events()), ""),
    )


def _event(
    boxes: list[Request], meanings: dict[str, Meanings], failure: Failure | None
) -> EventInfo:
    request, attr = boxes[0], boxes[0].attr
    software = attr.pmu == "software"
    meaning = (
        None
        if software or attr.config is None
        else meanings[attr.pmu].find(attr.config, attr.config1)
    )
    unit, scale = (meaning.unit, meaning.scale) if meaning else ("", 1.0)
    if _is_clock(request):
        unit, scale = "msec", 1e-6
    signal = (meaning.signal if meaning else "") or SIGNALS.get(attr.generic, "")
    return EventInfo(
        name=request.name,
        pmu=attr.pmu,
        group=request.group,
        description=request.description,
        origin=request.origin,
        signal=signal,
        generic=attr.generic,
        rings=attr.rings,
        config=attr.config,
        config1=attr.config1,
        unit=unit,
        scale=scale,
        bytes_per_count=round(scale * MIB) if unit == "MiB" and signal else 0,
        boxes=tuple(each.attr.pmu for each in boxes),
        samples=attr.sampling,
        status=failure.status if failure else None,
        errno=failure.errno if failure else None,
        reason=failure.reason if failure else "",
    )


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
