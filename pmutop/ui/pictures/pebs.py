"""Pictures of PEBS: a record's status bits, and the buffer of each CPU."""

from collections.abc import Sequence

from rich.style import Style

from pmutop.base.text import plural
from pmutop.base.units import span
from pmutop.frames.frame import Frame
from pmutop.readings.log import Action
from pmutop.ui.pictures.sheet import Sheet, logged, register_of

_GP_BITS = (1 << 32) - 1
_RECENT_FRAMES = 40
_MOST_CPUS = 32
_LONG = 1.5  # periods


def draw_status(sheet: Sheet) -> None:
    ink, variants = sheet.ink, list(sheet.variants())
    first = variants[0][2][-2:]
    statuses, scans = logged(first, Action.STATUS), logged(first, Action.SCAN)
    if not (statuses and scans):
        return sheet.say("No PEBS record has been drained, or this chip's driver needs no scan.")
    status, mask = statuses[-1].value & _GP_BITS, int(scans[-1].register, 16)
    bits = range(max(mask.bit_length(), 8))[::-1]
    wide = 4 if sheet.cells >= 4 * len(bits) + 26 else 2

    def add(label: str, value: int, glyph: str, style: Style, colour: Style | None = None) -> None:
        cells = (
            (
                f"{glyph if (value >> bit) & 1 else '·':^{wide}}",
                style if (value >> bit) & 1 else ink.border,
            )
            for bit in bits
        )
        sheet.strip(label, cells, colour)

    sheet.title("whose is this record? Its status bits, on CPU 0")
    sheet.strip(
        "counter", ((f"{f'GP{bit}' if wide > 2 else bit:^{wide}}", ink.muted) for bit in bits)
    )
    add("PEBS mask", mask, "1", ink.text)
    add("the record", status, "1", ink.alert)
    sheet.space(sheet.room - len(variants) - 1)
    for name, colour, frames in variants:
        scanned = next((each.value for each in logged(frames[-2:], Action.SCAN)), 0)
        add(name, scanned, "■", colour, colour)
        samples = plural(sum(each.value for each in logged(frames[-1:], Action.SAMPLE)), "sample")
        is_found = bool(scanned & status)
        sheet.lines[-1].add(
            f" {'finds' if is_found else 'misses'} it: {samples}", ink.good if is_found else ink.bad
        )
    return sheet.say("■ is a bit that the driver looks at.")


def draw_buffer(sheet: Sheet) -> None:
    ink = sheet.ink
    sheet.title("each CPU's PEBS buffer at the read")
    sampling = [each for each in sheet.variants() if each[2][-1].samples]
    has_details = sheet.room > 2 * len(sampling)
    cpus = min(sheet.frame.setup.topology.cpus, _MOST_CPUS, max(sheet.cells - 44, 4))
    for name, colour, frames in sampling:
        frame = frames[-1]
        indexes, thresholds = (
            register_of(frame, f"DS.pebs_{each}") for each in ("index", "threshold")
        )
        waiting = [
            index >= threshold > 0 for index, threshold in zip(indexes, thresholds, strict=True)
        ]
        line = sheet.strip(
            name, (("■", ink.bad) if each else ("·", ink.good) for each in waiting[:cpus]), colour
        )
        line.add(f" {sum(waiting):>2} wait", ink.bad if any(waiting) else ink.good).add(
            f"; {_blur(frames)}", ink.text
        )
        if has_details and indexes:
            cpu = waiting.index(True) if any(waiting) else 0
            state = f"CPU {cpu}: {indexes[cpu]} bytes, threshold {thresholds[cpu]}"
            sheet.line().add(state + _pending(frame, cpu) * waiting[cpu], ink.muted)
    sheet.say(
        "■ is at its threshold, and its interrupt has not come."
        if sampling
        else "No event samples."
    )


def _blur(frames: Sequence[Frame]) -> str:
    """Of the periods on CPU 0, and of the addresses on all CPUs."""
    recent, sampled = frames[-_RECENT_FRAMES:], frames[-1].samples[0]
    gaps = [each.value for each in logged(recent, Action.GAP, row=sampled.sampler.row)]
    long = sum(gap > _LONG * (sampled.period or gap) for gap in gaps)
    periods = f"{long / len(gaps):.0%} of periods long" if gaps else "no period yet"
    misplaced = sampled.misplaced_of(
        sum((each.samples[0].by_site for each in recent), 0 * sampled.by_site)
    )
    return periods + ("" if misplaced is None else f", {misplaced:.0%} misplaced")


def _pending(frame: Frame, cpu: int) -> str:
    """What the interrupt waits for: the counter's next overflow."""
    row, rotation = frame.samples[0].sampler.row, frame.rotations[0]
    holders = dict(zip(rotation.present.tolist(), rotation.counters, strict=True))
    name = holders.get(row, "").replace("GP", "PMC")
    bits = next((r.bits for bank in frame.registers for r in bank.registers if r.name == name), 0)
    if not (bits and (true_events := frame.samples[0].true_events)):
        return ""
    rate = true_events / frame.setup.topology.cpus / frame.interval_s
    seconds = ((1 << bits) - register_of(frame, name)[cpu]) / rate
    return f"; next overflow in {span(seconds) if seconds > 1 else f'{1000 * seconds:.0f} ms'}"
