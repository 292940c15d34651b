"""Runs the faulty interval again with its log on, and turns the log into steps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from pmutop.base.errors import InputError
from pmutop.base.units import SECOND
from pmutop.frames.lab import compare, comparisons_of, rows_behind
from pmutop.readings.lab import Comparison
from pmutop.readings.log import Action, LogEntry, Origin
from pmutop.readings.setup import Setup, Status
from pmutop.readings.trace import Side, Trace, TraceStep
from pmutop.sim.logs.book import STEPS, Logbook
from pmutop.sim.run import Run
from pmutop.sim.scenarios.loader import Remedy
from pmutop.sim.source import Simulation
from pmutop.sim.tracing.search import FirstFault, Stopped, first_fault
from pmutop.sim.tracing.wording import sentence_of

MOST_STEPS = 400  # before the final read; more would only repeat them
_MOST_ENTRIES = 4000
_UNSEEN = "unseen"  # in place of a register: the entry is counted, but is no step
_REPEATING = (Action.RECORD, Action.DROP, Action.DISCARD)
_SIGNS_OF_A_FAULT = (Action.LATE, Action.DROP, Action.THROTTLE, Action.WRAP)


def trace_of(
    run: Run,
    remedy: Remedy | None,
    variant: str | None,
    keep_going: Callable[[], bool],
    insist: bool = False,
) -> Trace | None:
    """None if `keep_going` said stop."""
    if run.program.follows_host:
        raise InputError(f"{run.scenario} follows this machine's load, so it cannot be run again.")
    try:
        return _trace(run, remedy, first_fault(run, variant, insist, keep_going), keep_going)
    except Stopped:
        return None


def _trace(
    run: Run, remedy: Remedy | None, found: FirstFault, keep_going: Callable[[], bool]
) -> Trace:
    frames, fault = found.frames, found.fault
    comparison = fault.comparison if fault else comparisons_of(frames[0].setup)[0]
    figures = [compare(frame, comparison) for frame in frames]
    sides = [
        Side(
            name,
            frame.setup.variant_description,
            _steps(replace(run, variants=(name,)), found, comparison, keep_going),
            figure.is_wrong,
        )
        for name, frame, figure in zip(run.variants, frames, figures, strict=True)
    ]
    shown = frames.index(fault.frame) if fault else 0
    sound = [
        place
        for place, figure in enumerate(figures)
        if place != shown and figure.value is not None and not figure.is_wrong
    ]
    if not sound and fault and remedy:
        mended = replace(remedy.applied_to(run), variants=(run.variants[shown],))
        steps = _steps(mended, found, comparison, keep_going)
        sides.append(Side(remedy.name, "the same driver, with the remedy", steps, False, False))
        sound = [len(sides) - 1]
    refusing = [n for n, figure in enumerate(figures) if n != shown and not figure.is_wrong]
    end_ns = frames[0].time_ns
    finding = f"No variant goes wrong in the first {found.searched} intervals. This is the first."
    if fault:
        finding = f"At {end_ns / SECOND:g} s, {fault.sentence}."
    rows = rows_behind(frames[0].setup, comparison)
    return Trace(
        scenario=run.scenario,
        cpu=found.cpu,
        start_ns=end_ns - frames[0].interval_ns,
        end_ns=end_ns,
        watched=_watched(frames[0].setup, comparison, rows),
        finding=finding,
        sides=tuple(sides),
        shown=shown,
        against=next(iter(sound or refusing), None),
    )


def _watched(setup: Setup, comparison: Comparison, rows: Sequence[int]) -> str:
    names = " + ".join(setup.events[row].name for row in rows)
    return f"samples of {names}" if _counts_samples(comparison) else names


def _counts_samples(comparison: Comparison) -> bool:
    return comparison.measure in ("samples", "symbol", "addresses")


def _steps(
    run: Run, found: FirstFault, comparison: Comparison, keep_going: Callable[[], bool]
) -> tuple[TraceStep, ...]:
    simulation = Simulation(replace(run, lab=None))
    for _ in range(found.intervals_before):
        if not simulation.read(keep_going):
            raise Stopped
    setup = simulation.baseline().setup
    start_ns = run.start_ns + found.intervals_before * run.interval_ns
    rows = rows_behind(setup, comparison) or [0]
    refused = (n for n, each in enumerate(setup.events) if each.status is Status.NOT_SUPPORTED)
    entries = [LogEntry(start_ns, Origin.TASK, Action.REFUSE, row) for row in refused]
    is_remedy = run.events != found.run.events or run.tuning != found.run.tuning
    entries += _logged_interval(simulation, found.cpu, keep_going, to_the_end=not is_remedy)
    period = next((each.period for each in setup.samplers if each.row == rows[0]), 0)
    adds = Action.SAMPLE if _counts_samples(comparison) else Action.COUNT
    ground = simulation.truth_of(0)
    at_start = ground.at(start_ns).counts[rows, found.cpu].sum()
    steps, count, depth = [], 0, 0
    for entry, is_shown in _marked(list(_collapsed(entries))):
        count += entry.value * (entry.action is adds and entry.row in rows)
        depth -= entry.action is Action.END and depth > 0
        if is_shown:
            time_ns = max(entry.time_ns, start_ns)
            true_events = float(ground.at(time_ns).counts[rows, found.cpu].sum() - at_start)
            truth = true_events if adds is Action.COUNT else period and true_events / period
            is_known = not setup.truthless[rows].any() and bool(adds is Action.COUNT or period)
            steps.append(_step(entry, setup, depth, count, truth if is_known else None))
        depth += entry.action is Action.BEGIN
    return tuple(steps)


def _step(entry: LogEntry, setup: Setup, depth: int, count: int, truth: float | None) -> TraceStep:
    is_access = entry.action in (Action.READ, Action.WRITE)
    has_value = is_access or entry.action in (
        Action.COUNT,
        Action.SAMPLE,
        Action.STATUS,
        Action.SCAN,
    )
    has_register = is_access or (
        entry.origin is Origin.HARDWARE and entry.action is not Action.RUNS
    )
    return TraceStep(
        entry.time_ns,
        entry.origin,
        entry.action,
        entry.register if has_register else None,
        entry.value % (1 << 64) if has_value else None,
        sentence_of(entry, setup),
        depth,
        count,
        truth,
    )


def _logged_interval(
    simulation: Simulation, cpu: int, keep_going: Callable[[], bool], to_the_end: bool
) -> list[LogEntry]:
    """Once the log is full, sweeps are allowed again, and only the final read is logged."""
    [machine], book = simulation.machines, Logbook(cpu, STEPS, 100 * _MOST_ENTRIES)
    machine.watch(book)
    machine.allow_sweeps(False)
    if not simulation.run_interval(lambda: keep_going() and len(book.entries) < _MOST_ENTRIES):
        early = list(machine.take_log(early=True))
        early.append(LogEntry(early[-1].time_ns if early else 0, Origin.TASK, Action.OMITTED))
        if not to_the_end and keep_going():
            return early
        machine.allow_sweeps(True)
        book.wanted = frozenset({Action.COUNT, Action.SAMPLE})
        if not simulation.run_interval(keep_going):
            raise Stopped
        book.wanted, unlogged = STEPS, machine.take_log(early=True)
        # What was counted meanwhile still belongs to the running count.
        early[-1:-1] = (replace(each, register=_UNSEEN) for each in unlogged)
    else:
        early = []
    reading = simulation.read()
    assert reading
    return [*early, *reading.log]


def _collapsed(entries: Sequence[LogEntry]) -> Iterator[LogEntry]:
    """A run of records or of discarded tags is one step, at the time of the last."""

    def kind(entry: LogEntry) -> object:
        repeats = entry.action in _REPEATING
        return (entry.action, entry.row, entry.value) if repeats else id(entry)

    for _, alike in groupby(entries, kind):
        *earlier, last = alike
        if last.action is Action.DISCARD and not last.value:
            yield from (*earlier, last)
        else:
            yield replace(last, value=len(earlier) + 1) if last.action in _REPEATING else last


def _marked(entries: Sequence[LogEntry]) -> Iterator[tuple[LogEntry, bool]]:
    """Shown are the first steps, those around the first sign of a fault, and the final read."""
    sign = next((n for n, each in enumerate(entries) if each.action in _SIGNS_OF_A_FAULT), 0)
    begins = (
        n
        for n, each in enumerate(entries)
        if each.origin is Origin.TASK and each.action is Action.BEGIN
    )
    read = max(begins, default=len(entries) - MOST_STEPS // 4)
    part, follows_a_gap = MOST_STEPS // 2, False
    for place, entry in enumerate(entries):
        is_near = place < part or sign - part // 2 <= place < sign + part // 2 or place >= read
        is_shown = (is_near or read <= MOST_STEPS) and entry.register != _UNSEEN
        if is_shown and follows_a_gap and entry.action is not Action.OMITTED:
            yield LogEntry(entry.time_ns, Origin.TASK, Action.OMITTED), True
        follows_a_gap = not is_shown
        yield entry, is_shown
