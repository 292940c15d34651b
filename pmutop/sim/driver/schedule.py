"""Opening a whole event list as perf does, and planning who runs when. Needs no hardware."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pmutop.base.text import quoted
from pmutop.base.units import SECOND
from pmutop.chips.spec import Chip, Core
from pmutop.events.pmu import Attr, Request
from pmutop.readings.registers import WATCHDOG
from pmutop.sim.driver.assign import assign, why_not
from pmutop.sim.driver.claims import Claim, is_slots, metric_number
from pmutop.sim.driver.rotation import Group, Plan, plan_rotation
from pmutop.sim.driver.rules import Accepted, Refusal, Rules
from pmutop.sim.settings import Settings

_WATCHDOG_SECONDS = 10


@dataclass(frozen=True)
class Event:
    """An open event."""

    request: Request | None  # None for the NMI watchdog
    attr: Attr
    claim: Claim | None
    leader: int  # its group's first event on this PMU

    @property
    def config(self) -> int:
        return self.attr.config or 0

    @property
    def row(self) -> int:
        return self.request.row if self.request else WATCHDOG


@dataclass(frozen=True)
class Outcome:
    """What became of a request."""

    request: Request
    attr: Attr
    claim: Claim | None = None
    errno: str | None = None
    share: float = 0.0  # of the time that it runs
    reason: str = ""


@dataclass
class PmuSchedule:
    events: list[Event] = field(default_factory=list)

    def groups(self) -> list[Group]:
        members: dict[int, list[int]] = {}
        for number, event in enumerate(self.events):
            members.setdefault(event.leader, []).append(number)
        return [
            Group(tuple(each), self.events[leader].attr.pinned, self.events[leader].attr.exclusive)
            for leader, each in members.items()
        ]

    @property
    def claims(self) -> list[Claim]:
        return [event.claim for event in self.events if event.claim]


class Schedule:
    """`outcomes` go by request. `pmus` holds the open events, and `plans` their rotation."""

    def __init__(
        self,
        chip: Chip,
        requests: Sequence[Request],
        settings: Settings,
        rules: type[Rules] = Rules,
    ) -> None:
        self._chip = chip
        self._rules = rules(chip, settings)
        self._outcomes: dict[int, Outcome] = {}
        self.pmus: dict[str, PmuSchedule] = {}
        if settings.watchdog:
            for core in chip.cores:
                self._add([None], [self._rules.open(_watchdog(chip, core), [])])
        groups: dict[int, list[Request]] = {}
        for request in requests:
            groups.setdefault(request.group, []).append(request)
        for members in groups.values():
            self._open_group(members)
        self.plans: dict[str, Plan] = {
            name: plan_rotation(pmu.groups(), pmu.claims)
            for name, pmu in self.pmus.items()
            if pmu.claims
        }
        for name, pmu in self.pmus.items():
            self._note_shares(pmu, self.plans.get(name))
        self.outcomes = [self._outcomes[id(request)] for request in requests]

    def _open_group(self, members: Sequence[Request], may_split: bool = True) -> None:
        accepted: list[Accepted] = []
        refusals: dict[int, Refusal] = {}
        for place, request in enumerate(members):
            try:
                accepted.append(self._open(request, accepted))
            except Refusal as refusal:
                refusals[place] = refusal
                if not place:
                    break
        splits = any(place and refusal.errno == "EINVAL" for place, refusal in refusals.items())
        if splits and may_split and members[0].weak:
            for part in self._weak_parts(members):
                self._open_group(part, may_split=False)
        elif refusals:
            culprit = members[min(refusals)].name
            blame = (
                f"{quoted(culprit)} in its group was refused, and a group runs whole or not at all"
            )
            for place, request in enumerate(members):
                own = refusals.get(place)
                errno, reason = (own.errno, own.reason) if own else (None, blame)
                self._outcomes[id(request)] = Outcome(request, request.attr, None, errno, 0, reason)
        else:
            self._add(members, accepted)

    def _open(self, request: Request, group: Sequence[Accepted]) -> Accepted:
        for level in (3, 2, 1) if request.highest_precise else ():
            try:
                return self._rules.open(replace(request.attr, precise=level), group)
            except Refusal:
                continue
        return self._rules.open(request.attr, group)

    def _weak_parts(self, members: Sequence[Request]) -> list[list[Request]]:
        """Every member by itself, but the TopDown metrics stay with their slots."""
        leader = members[0].attr
        core = next((core for core in self._chip.cores if core.pmu == leader.pmu), None)
        parts = [[members[0]]]
        for request in members[1:]:
            if (
                core
                and is_slots(core, leader.config or 0)
                and metric_number(core, request.attr.config or 0) is not None
            ):
                parts[0].append(request)
            else:
                parts.append([request])
        return parts

    def _add(self, requests: Sequence[Request | None], group: Sequence[Accepted]) -> None:
        leaders: dict[str, int] = {}
        flags = group[0].attr
        for request, event in zip(requests, group, strict=True):
            events = self.pmus.setdefault(event.attr.pmu, PmuSchedule()).events
            attr = replace(event.attr, pinned=flags.pinned, exclusive=flags.exclusive)
            events.append(
                Event(request, attr, event.claim, leaders.setdefault(attr.pmu, len(events)))
            )

    def _note_shares(self, pmu: PmuSchedule, plan: Plan | None) -> None:
        for group in pmu.groups():
            share = plan.share(group.events[0]) if plan else 1.0
            reason = _why_waiting(pmu, group, share)
            for event in (pmu.events[number] for number in group.events):
                if request := event.request:
                    outcome = Outcome(request, event.attr, event.claim, None, share, reason)
                    self._outcomes[id(request)] = outcome


def _watchdog(chip: Chip, core: Core) -> Attr:
    cycles = 0x3C if chip.vendor == "intel" else 0x76
    return Attr(core.pmu, cycles, period=int(_WATCHDOG_SECONDS * SECOND * core.ghz), pinned=True)


def _why_waiting(pmu: PmuSchedule, group: Group, share: float) -> str:
    if share == 1:
        return ""
    if share:
        return (
            f"the groups do not all fit at once, so they take turns; this one runs {share:.0%}"
            " of the time and its count is scaled up"
        )
    own = [pmu.claims[number] for number in group.events]
    end = group.events[0] if group.pinned else None
    ahead = [event for event in pmu.events[:end] if event.attr.pinned]
    watchdog = [event.claim for event in ahead if event.claim and not event.request]
    pinned = [event.claim for event in ahead if event.claim]
    if assign(watchdog + own) is None:
        cause = f"beside the NMI watchdog, which holds a counter: {why_not(watchdog + own)}"
    elif assign(pinned + own) is None:
        cause = f"beside the pinned events: {why_not(pinned + own)}"
    elif group.exclusive or any(event.attr.exclusive for event in ahead):
        cause = "because an exclusive group shares the PMU with no other"
    else:
        cause = "because a pinned group ahead of it does not, which ends the pass"
    return f"opens, but never fits {cause}"
