"""The answer as a table, a picture of the rotation and a command to paste."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from pmutop.base.arrays import ints
from pmutop.base.text import key_of, plural
from pmutop.base.units import MS
from pmutop.explain.answer import Answer, Verdict
from pmutop.readings.registers import FREE, WATCHDOG
from pmutop.scheduling.assign import counter_spans
from pmutop.scheduling.rows import counter_names

_WIDTH = 96
_MOST_TICKS = 24
_WIDEST_NAME = 48


def answer_text(answer: Answer) -> str:
    target = answer.question.target
    on_off = ("off", "on")
    title = (
        f"{target.chip.name}{' (an invented chip)' * target.chip.invented},"
        f" SMT {on_off[target.smt]}, NMI watchdog {on_off[target.settings.watchdog]}."
        " Worked out from the scheduling rules, not measured."
    )
    sections = [
        [title],
        _table(answer.verdicts),
        _reasons(answer.verdicts),
        _rotation(answer),
        (line for note in answer.notes for line in textwrap.wrap(note, _WIDTH)),
        _passes(answer) if answer.passes else _advice(answer),
    ]
    blocks = ("\n".join(line.rstrip() for line in section) for section in sections)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(verdicts: Sequence[Verdict]) -> Iterator[str]:
    rows: list[tuple[str, ...]] = [
        ("", "event", "group", "pmu", "config", "name from", "may use", "uses", "runs", "status")
    ]
    for row, verdict in enumerate(verdicts):
        event, outcome = verdict.event, verdict.outcome
        config = "-" if event.config is None else hex(event.config)
        masks = (
            outcome.claim.mask
            if outcome.claim
            else outcome.request.counters * (not outcome.checked),
            outcome.used,
        )
        rows.append(
            (
                key_of(row),
                event.name,
                str(event.group + 1),
                event.pmu + f" +{len(event.boxes) - 1}" * (len(event.boxes) > 1),
                config + f":{event.config1:#x}" * bool(event.config1),
                event.origin,
                *(
                    "IBS" if mask and event.counters == ("IBS",) else counter_spans(mask) or "-"
                    for mask in masks
                ),
                "-" if event.errno or not outcome.checked else f"{outcome.share:.1%}",
                f"{verdict.status} {event.errno or ''}",
            )
        )
    widths = [min(max(map(len, column)), _WIDEST_NAME) for column in zip(*rows, strict=True)]
    for cells in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))


def _reasons(verdicts: Sequence[Verdict]) -> Iterator[str]:
    keys: dict[str, list[str]] = {}
    for row, verdict in enumerate(verdicts):
        if verdict.outcome.reason:
            keys.setdefault(verdict.outcome.reason, []).append(key_of(row))
    for reason, own in keys.items():
        yield from textwrap.wrap(f"{', '.join(own)}: {reason}.", _WIDTH, subsequent_indent="    ")


def _rotation(answer: Answer) -> Iterator[str]:
    drawn = set()
    for pmu, plan in answer.schedule.plans.items():
        rows = ints([*(event.row for event in answer.schedule.pmus[pmu].events), FREE])
        holders = rows[plan.holders]
        if not holders.size or holders.tobytes() in drawn:  # the boxes of one PMU are all alike
            continue
        drawn.add(holders.tobytes())
        cycle = len(holders) - plan.loop_start
        ticks = min(max(len(holders), 8), _MOST_TICKS) if plan.rotates else 1
        pace = (
            f"ticks of {answer.question.target.settings.tick_ns / MS:g} ms, repeating every {cycle}"
        )
        yield f"{pmu}: {pace if plan.rotates else 'no rotation'}"
        if plan.rotates:
            yield "  tick  " + "".join(f"{tick:<3}" for tick in range(ticks))
        steps = holders[plan.step_at(ints(range(ticks)))].T.tolist()
        for counter, turns in zip(plan.counters.tolist(), steps, strict=True):
            names = ({FREE: ".", WATCHDOG: "wd"}.get(row) or key_of(row) for row in turns)
            yield f"  {counter_names(pmu, 1 << counter)[0]:<6}" + "".join(
                f"{name:<3}" for name in names
            )


def _advice(answer: Answer) -> Iterator[str]:
    question, better = answer.question, answer.regrouping
    if better:
        least = min(each.share for each in better.schedule.outcomes if each.share)
        how_long = f"at least {least:.1%} of the time" if least < 1 else "all the time"
        alone = not (question.needs or question.implied_events)
        yield f"Regrouped like this, every event runs{f' {how_long}' * alone}:"
    elif answer.ungroups_metrics:
        yield "Some of perf's groups for these metrics never fit. Without groups they take turns:"
    else:
        yield _summary(answer)
    if better or answer.ungroups_metrics or question.pasted or question.metrics or question.detail:
        yield f"  {answer.command}"
    if better and better.left_out:
        left_out = f"It leaves out {plural(len(better.left_out), 'event')} that no group can count"
        yield f"{left_out}: {', '.join(better.left_out)}"


def _summary(answer: Answer) -> str:
    checked = [each.outcome for each in answer.verdicts if each.outcome.checked]
    if not all(each.share for each in checked):
        return "No regrouping counts more of these events."
    unchecked = len(answer.verdicts) - len(checked)
    text = f"Every event{' that was checked' * bool(unchecked)} is counted"
    if any(each.share < 1 for each in checked):
        return f"{text}, some by turns. --passes splits them into runs without."
    return f"{text}."


def _passes(answer: Answer) -> Iterator[str]:
    assert answer.passes
    lists, target = answer.passes.event_lists, answer.question.target
    yield f"In {plural(len(lists), 'run')}, no event takes turns:"
    for events in lists:
        yield f"  {answer.command_for(events, (), target.schedule(events))}"
    if answer.question.metrics:
        metrics = shlex.quote(",".join(answer.question.metrics))
        yield f"`pmutop replay --chip {target.chip.name} -M {metrics} FILE` works them out."
