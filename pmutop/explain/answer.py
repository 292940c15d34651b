"""What `explain` says of each event."""

from msgspec import Struct

from pmutop.explain.regroup import Regrouping, regroup
from pmutop.explain.target import Target
from pmutop.readings.setup import EventInfo, Status
from pmutop.scheduling.assign import describe_mask
from pmutop.scheduling.rows import counter_names, describe_rows
from pmutop.scheduling.schedule import Outcome, Schedule

JSON_VERSION = 1


class Verdict(Struct, frozen=True):
    event: EventInfo
    outcome: Outcome

    @property
    def status(self) -> Status:
        """On real hardware, where no event is `not-modelled`."""
        if not self.outcome.share:
            return self.event.status or Status.NOT_COUNTED
        return Status.EXACT if self.outcome.share == 1 else Status.SCALED

    @property
    def uses(self) -> tuple[str, ...]:
        return counter_names(self.event.pmu, self.outcome.used)

    @property
    def reason(self) -> str:
        if self.outcome.reason:
            return self.outcome.reason
        if not self.outcome.claim:
            kind = "a software event" if self.event.pmu == "software" else "a free-running counter"
            return f"{kind} takes no counter from the others"
        where = "its IBS unit" if self.uses == ("IBS",) else describe_mask(self.outcome.used)
        return f"runs all the time, on {where}"


class Answer(Struct, frozen=True):
    target: Target
    schedule: Schedule
    verdicts: list[Verdict]
    regrouping: Regrouping | None

    def as_json(self) -> dict[str, object]:
        return {
            "version": JSON_VERSION,
            "chip": self.target.chip.name,
            "watchdog": self.target.settings.watchdog,
            "smt": self.target.smt,
            "events": [_as_json(each) for each in self.verdicts],
            "suggestion": self.regrouping and self.regrouping.events,
        }


def explain(target: Target, events: str) -> Answer:
    schedule = target.schedule(events)
    infos = describe_rows(target.chip, schedule)
    verdicts = [Verdict(info, boxes[0]) for info, boxes in zip(infos, schedule.rows, strict=True)]
    return Answer(target, schedule, verdicts, regroup(target, events, schedule))


def _as_json(verdict: Verdict) -> dict[str, object]:
    event = verdict.event
    return {
        "event": event.name,
        "pmu": event.pmu,
        "config": None if event.config is None else hex(event.config),
        "config1": hex(event.config1),
        "origin": event.origin,
        "group": event.group,
        "status": verdict.status.value,
        "running": None if event.errno else verdict.outcome.share,
        "counters": event.counters,
        "uses": verdict.uses,
        "errno": event.errno,
        "reason": verdict.reason,
    }
