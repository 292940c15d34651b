"""What perf 6.12 does to a command's events before it opens them."""

from collections.abc import Sequence

from msgspec.structs import replace

from pmutop.events.syntax import EventSpec, parse_events
from pmutop.explain.machine import ConfiguredChip
from pmutop.planning.grouping import Bundle
from pmutop.planning.needs import Need
from pmutop.scheduling.claims import is_slots, metric_number

DEFAULT_EVENTS = (
    "task-clock,context-switches,cpu-migrations,page-faults,"
    "cycles,instructions,branches,branch-misses"
)
# What the first, the second and the third -d add.
DETAILED_EVENTS = (
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
)

SpecGroup = list[EventSpec]


def regrouped_by_perf(target: ConfiguredChip, events: str) -> list[SpecGroup]:
    """Loose TopDown events join slots in a group, slots leads, and a group keeps to one PMU."""
    ranks: dict[int, int] = {}
    pmus: dict[int, tuple[str, ...]] = {}
    for request in target.requests(events):
        attr, core = request.attr, target.chip.core_named(request.attr.pmu)
        if attr.pmu == core.pmu and is_slots(core, attr.config or 0):
            ranks[request.column] = 0
        elif attr.pmu == core.pmu and metric_number(core, attr.config or 0) is not None:
            ranks[request.column] = 1
        if attr.pmu != "software":
            pmus[request.column] = (*pmus.get(request.column, ()), attr.pmu)
    groups: list[SpecGroup] = []
    loose: SpecGroup = []
    has_slots = False
    for group in parse_events(events):
        rank = ranks.get(group[0].column) if len(group) == 1 else None
        if rank == 1 or (rank == 0 and not has_slots):
            groups += [] if loose else [loose]
            loose += group
            has_slots |= rank == 0
        else:
            groups += _by_pmu(group, pmus)
    for group in groups:
        if any(ranks.get(spec.column) == 1 for spec in group):
            _move_first(group, [spec for spec in group if ranks.get(spec.column) == 0][:1])
    return groups


def metric_groups(
    needs: Sequence[Need], grouped: bool, thresholds: bool, nmi: bool, smt: bool
) -> list[Bundle]:
    """A group for each metric, unless a larger one has all its events or its table forbids it."""
    forbidden = {"NO_GROUP_EVENTS", *["NO_GROUP_EVENTS_NMI"] * nmi, *["NO_GROUP_EVENTS_SMT"] * smt}
    wanted = [
        (need, {e.identity: e for each in (need, *need.compared * thresholds) for e in each.events})
        for need in needs
    ]
    groups: list[Bundle] = []
    loose: Bundle = {}
    for need, events in sorted(wanted, key=lambda each: -len(each[1])):
        if not grouped or need.metric.constraint in forbidden:
            loose |= events
        elif not any(events.keys() <= each.keys() for each in groups):
            groups.append(events)
    topdown = {key: each for key, each in loose.items() if each.rank < 2}
    singles = [{key: each} for key, each in loose.items() if key not in topdown]
    return [*groups, *filter(None, [topdown]), *singles]


def _by_pmu(group: SpecGroup, pmus: dict[int, tuple[str, ...]]) -> list[SpecGroup]:
    """Software events stay with the first. An event of several PMUs is split when it is opened."""
    parts: dict[tuple[str, ...], SpecGroup] = {}
    first = next((pmus[spec.column] for spec in group if spec.column in pmus), ())
    for spec in group:
        own = pmus.get(spec.column, first)
        parts.setdefault(first if set(own) & set(first) else own, []).append(spec)
    return list(parts.values())


def _move_first(group: SpecGroup, leaders: SpecGroup) -> None:
    """The group's own modifiers, which only its leader holds in full, go with the place."""
    for leader in leaders:
        shared, for_members = group[0].shared, leader.shared
        group[0] = replace(group[0], shared=for_members)
        group[:] = [
            replace(leader, shared=shared),
            *(s for s in group if s.column != leader.column),
        ]
