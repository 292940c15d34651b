"""The Setup of a simulation: what each row is, and what became of it."""

from collections.abc import Sequence

import numpy as np

from pmutop.base.arrays import Bools, bits_of
from pmutop.chips.pmus import IBS_FORMATS, IBS_SKEW, MIB, Meanings, pmus_of
from pmutop.chips.spec import Chip, counter_name
from pmutop.readings.setup import CorePmuInfo, EventInfo, SamplerInfo, Setup, Status, failures
from pmutop.sim.driver.pebs import Pebs
from pmutop.sim.driver.schedule import Outcome, Schedule
from pmutop.sim.port import IBS_CONTROLS
from pmutop.sim.run import Run
from pmutop.sim.variants import VARIANTS


def describe(run: Run, schedule: Schedule, variant: str) -> Setup:
    outcomes = [boxes[0] for boxes in schedule.rows]
    events = describe_events(run.chip, schedule)
    samplers = tuple(
        _sampler(run, outcome, outcomes, VARIANTS[variant].parts.pebs)
        for outcome, event in zip(outcomes, events, strict=True)
        if outcome.attr.sampling and not event.status
    )
    skewed = any(
        outcome.share and (outcome.attr.config or 0) & IBS_CONTROLS[outcome.attr.pmu].l3_only
        for outcome in outcomes
        if outcome.attr.pmu in IBS_CONTROLS
    )
    return Setup(
        source="sim",
        scenario=run.scenario,
        chip=run.chip.name,
        variant=variant,
        variant_description=VARIANTS[variant].description,
        lab=run.lab,
        chip_title=run.chip.title,
        topology=run.topology,
        core_pmus=tuple(CorePmuInfo(c.pmu, c.width, c.ghz, c.topdown) for c in run.chip.cores),
        events=events,
        present=np.array([_present(run, event.pmu) for event in events]),
        samplers=samplers,
        warnings=(*run.warnings, *failures(events), *(IBS_SKEW,) * skewed),
        start_ns=run.start_ns,
        invented=run.chip.invented,
        watchdog=run.settings.watchdog,
        bandwidth_event=next(iter(run.chip.default_uncore_events), ""),
    )


def describe_events(chip: Chip, schedule: Schedule) -> tuple[EventInfo, ...]:
    pmus, used = (
        {pmu.name: pmu for pmu in pmus_of(chip)},
        {each.attr.pmu for each in schedule.outcomes},
    )
    meanings = {name: Meanings(pmus[name]) for name in used}
    return tuple(_event(boxes, meanings[boxes[0].attr.pmu]) for boxes in schedule.rows)


def counter_names(pmu: str, mask: int) -> tuple[str, ...]:
    return tuple("IBS" if pmu in IBS_FORMATS else counter_name(index) for index in bits_of(mask))


def _event(boxes: Sequence[Outcome], meanings: Meanings) -> EventInfo:
    outcome = boxes[0]
    attr, claim = outcome.attr, outcome.claim
    meaning = None if attr.config is None else meanings.find(attr.config, attr.config1)
    status, reason = None, outcome.reason
    if not outcome.share:
        status = Status.NOT_SUPPORTED if outcome.errno else Status.NOT_COUNTED
    elif not (meaning and meaning.signal):
        status = Status.NOT_MODELLED
        reason = "it is scheduled like any other, but the simulated workload has no rate for it"
    return EventInfo(
        name=outcome.request.name,
        pmu=attr.pmu,
        group=outcome.request.group,
        description=outcome.request.description or (meaning.description if meaning else ""),
        origin=outcome.request.origin,
        signal=meaning.signal if meaning else "",
        generic=attr.generic,
        rings=attr.rings,
        config=attr.config,
        config1=attr.config1,
        unit=meaning.unit if meaning else "",
        scale=meaning.scale if meaning else 1.0,
        bytes_per_count=round(meaning.scale * MIB) if meaning and meaning.unit == "MiB" else 0,
        samples=attr.sampling,
        boxes=tuple(each.attr.pmu for each in boxes),
        counters=counter_names(attr.pmu, claim.mask if claim else 0),
        status=status,
        errno=outcome.errno,
        reason=reason,
    )


def _sampler(
    run: Run, outcome: Outcome, everyone: Sequence[Outcome], pebs: type[Pebs]
) -> SamplerInfo:
    attr = outcome.attr
    method, mode = "interrupt", "one NMI a sample"
    if attr.pmu in IBS_CONTROLS:
        method = attr.pmu.replace("ibs_", "IBS ")
        mode = (
            "L3 misses only" if (attr.config or 0) & IBS_CONTROLS[attr.pmu].l3_only else "all tags"
        )
    elif attr.precise:
        core = next(core for core in run.chip.cores if core.pmu == attr.pmu)
        fellows = [each.attr for each in everyone if each.share and each.attr.pmu == attr.pmu]
        method, mode = "PEBS", pebs.mode(attr, core, [each for each in fellows if each.precise])
    return SamplerInfo(outcome.request.row, method, mode, attr.precise, attr.period, attr.freq)


def _present(run: Run, pmu: str) -> Bools:
    present = np.full(run.cpus, not pmu.startswith("uncore"))
    present[run.topology.first_cpus] = True
    for core in run.chip.cores:
        if core.pmu == pmu:
            return np.bincount(run.cpus_of(core), minlength=run.cpus) > 0
    return present
