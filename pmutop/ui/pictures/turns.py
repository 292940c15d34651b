"""Who held the counters while the workload did what, and who found none."""

from collections.abc import Sequence

from pmutop.base.text import key_of
from pmutop.base.units import MS
from pmutop.frames.frame import Frame
from pmutop.readings.log import Action
from pmutop.readings.registers import FREE, WATCHDOG, Rotation
from pmutop.readings.setup import Status
from pmutop.ui.line import Line, fit_ends
from pmutop.ui.panes.rotation import blocks_of
from pmutop.ui.pictures.sheet import LABEL, Cell, Sheet, logged

_TICK_CELLS = 3
_SHADES = "█░▒▚"


def draw_turns(sheet: Sheet) -> None:
    frame = sheet.frame
    if not frame.rotations:
        return sheet.say("No event here takes a counter.")
    rotation = frame.rotations[0]
    is_blocked = any(each.status is Status.NOT_COUNTED for each in frame.setup.events)
    if is_blocked or frame.setup.watchdog:
        _draw_claims(sheet, rotation)
    if sheet.room >= 4:
        _draw_ticks(sheet, rotation)
    if not (is_blocked or frame.setup.watchdog) and sheet.room >= len(frame.setup.events) + 2:
        _draw_claims(sheet, rotation)
    return None


def draw_work(
    sheet: Sheet, frames: Sequence[Frame], start_ns: int, cell_ns: float, cells: int
) -> Line:
    """A line of what the workload ran, from a time on. Returns its legend."""
    turns, ink = logged(frames, Action.RUNS), sheet.ink
    names = sorted({each.register for each in turns})
    looks: dict[str, Cell] = {
        name: (_SHADES[place % len(_SHADES)], ink.text) for place, name in enumerate(names)
    }
    drawn, place = [], 0
    for cell in range(cells):
        while (
            place + 1 < len(turns) and turns[place + 1].time_ns <= start_ns + (cell + 0.5) * cell_ns
        ):
            place += 1
        drawn.append(looks[turns[place].register] if turns else (" ", ink.text))
    sheet.strip("workload", drawn)
    legend = Line().cell("", LABEL, ink.text)
    for name, look in looks.items():
        if look in drawn:
            legend.add(look[0] * 2, look[1]).text(f" {name}  ", ink.muted)
    return legend


def _draw_ticks(sheet: Sheet, rotation: Rotation) -> None:
    frame, tick_ns = sheet.frame, rotation.tick_ns
    ticks = min(
        sheet.cells // _TICK_CELLS, rotation.holders.shape[1], -(-frame.interval_ns // tick_ns)
    )
    ticks_done = (frame.time_ns - frame.setup.start_ns - 1) // tick_ns + 1
    start_ns = frame.setup.start_ns + (ticks_done - ticks) * tick_ns
    sheet.title(f"CPU 0 over the last {ticks} ticks of {tick_ns / MS:g} ms")
    legend = draw_work(sheet, [frame], start_ns, tick_ns / _TICK_CELLS, ticks * _TICK_CELLS)
    groups = tuple(event.group for event in frame.setup.events)
    tracks = [
        (name, tuple(row[-ticks:]))
        for name, row in zip(rotation.counters, rotation.holders.tolist(), strict=True)
    ]
    tracks.sort(key=lambda track: len(set(track[1])) == 1)  # those that change hands come first
    for name, holders in tracks[: max(sheet.room - 2, 1)]:
        sheet.line(name).extend(blocks_of(holders, groups, sheet.ink))
    sheet.lines.append(legend)
    if sheet.rows:
        names = (f"{key_of(row)} is {frame.setup.events[row].name}" for row in sheet.rows)
        sheet.line().text(", ".join(names), sheet.ink.muted)


def _draw_claims(sheet: Sheet, rotation: Rotation) -> None:
    """Each event against the counters that it may use."""
    ink, events = sheet.ink, sheet.frame.setup.events
    holder_of = dict(zip(rotation.counters, rotation.holders[:, -1].tolist(), strict=True))
    counters = sorted(
        {*holder_of, *(name for each in events for name in each.counters)},
        key=lambda name: (name[0] != "G", name),
    )
    name_width = max(min(sheet.width - 4 * len(counters) - 14, 34), 8)
    head = Line().cell("● holds  o may use  × taken", name_width + 3, ink.muted)
    for name in counters:
        head.cell(
            "wd" if holder_of.get(name) == WATCHDOG else name,
            4,
            ink.alert if holder_of.get(name) == WATCHDOG else ink.muted,
        )
    sheet.lines.append(head)
    for row, event in enumerate(events):
        colour = ink.series[event.group % len(ink.series)]
        line = (
            Line()
            .cell(key_of(row), 3, colour)
            .cell(fit_ends(event.name, name_width - 1), name_width, colour)
        )
        for name in counters:
            holder = holder_of.get(name, FREE)
            glyph, style = (
                ("●", ink.strong)
                if holder == row
                else ("o", ink.text)
                if holder == FREE
                else ("×", ink.bad if holder == WATCHDOG else ink.muted)
            )
            line.cell(glyph * (name in event.counters), 4, style)
        sheet.lines.append(
            line.add("never fits" * (event.status is Status.NOT_COUNTED), ink.warning)
        )
    blocked = [each for each in events if each.status is Status.NOT_COUNTED]
    if blocked:
        usable = {
            name for each in blocked for name in each.counters if holder_of.get(name) != WATCHDOG
        }
        sheet.say(f"{len(blocked)} events wait, and {len(usable)} counters are open to them.")
