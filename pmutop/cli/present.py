"""Choosing the front end, and running it."""

import gc
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import islice

import click

from pmutop.base.errors import RunFailed
from pmutop.base.units import MS
from pmutop.cli.options import Presentation
from pmutop.cli.stream import write_out
from pmutop.cli.warnings import Warnings
from pmutop.frames.frame import Frame
from pmutop.monitor.cursor import Monitor
from pmutop.monitor.stream import Tap, frames
from pmutop.output.record import json_line
from pmutop.output.table import CsvFormat
from pmutop.output.text import text_block
from pmutop.palette import Palette, load_palette
from pmutop.readings.reading import Playback, Source
from pmutop.readings.setup import Note
from pmutop.readings.topology import Scope
from pmutop.readings.workbench import Launch, PicksMetrics


def present(
    launch: Launch,
    how: Presentation,
    workbench: PicksMetrics | None,
    text_speed: float | None = None,
    variant: str | None = None,
    warnings: Warnings | None = None,
) -> int:
    """Returns the exit status."""
    palette, warnings = load_palette(how.theme), warnings or Warnings()
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that all is closed on the way out
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    with ExitStack() as cleanup:
        exporter = None
        if how.prometheus:
            from pmutop.output.prometheus import Exporter

            exporter = cleanup.enter_context(closing(Exporter(*how.prometheus)))
        source, tap = launch.open(), None
        if how.record:
            from pmutop.history.recorder import Recorder

            recorder = Recorder(how.record, how.force, variant, durable=source.real_time)
            tap = cleanup.enter_context(closing(recorder)).add
        if how.wants_screen:
            monitor = Monitor(source, launch.speed or 1.0, how.scope, variant, tap)
            cleanup.callback(lambda: monitor.source.close())
            return _show(monitor, workbench, palette, how, warnings)
        cleanup.callback(source.close)
        gc.freeze()
        gc.set_threshold(20_000)
        chosen = _frames(
            source, how, text_speed or (1 if exporter else None), variant, tap, warnings
        )
        if exporter:
            click.echo(f"pmutop: serving {exporter.url}", err=True)
            chosen = _also(exporter.add, chosen)
        if how.wants_text:
            write_out(map(_format(how), chosen), how.output)
        for _ in chosen:
            pass
        if exporter and not how.frames and isinstance(source, Playback) and source.end_ns:
            click.echo("pmutop: the file has ended; its totals stay until Ctrl+C.", err=True)
            signal.pause()
    return 0


def _show(
    monitor: Monitor,
    workbench: PicksMetrics | None,
    palette: Palette,
    how: Presentation,
    warnings: Warnings,
) -> int:
    source = monitor.source
    setup = source.baseline().setup
    if source.real_time and setup.measures_nothing:
        raise RunFailed(
            "\n".join(["none of the events can be counted.", *(n.text for n in setup.warnings)])
        )
    for note in () if setup.can.tell_chip else setup.warnings:  # a guess has to be said
        warnings.add(note)
    # Textual takes longer to import than a short run without it takes altogether.
    from pmutop.ui.launch import run_screen

    status = run_screen(monitor, workbench, palette, how.ascii_only, how.frames)
    # Or they would vanish with the screen.
    if source.real_time and monitor.ended and (totals := monitor.whole_run()):
        write_out([text_block(totals)])
    return status


def _frames(
    source: Source,
    how: Presentation,
    speed: float | None,
    variant: str | None,
    tap: Tap | None,
    warnings: Warnings,
) -> Iterator[Frame]:
    setup, limit = source.baseline().variant(variant).setup, how.frames
    warnings.release()
    for note in setup.warnings:
        warnings.add(note)
    # -A is the finest that a file has.
    if not setup.can.split_by_any_scope and how.scope not in (*setup.topology.scopes, Scope.CPU):
        nearest = setup.topology.nearest(how.scope)
        warnings.add(
            Note("scope", f"the file has no rows by {how.scope}, so they are by {nearest}.")
        )
    failed = setup.measures_nothing and not isinstance(source, Playback)
    if failed:  # one frame says it all, and need not be waited for
        limit, source.interval_ns = (
            (1, MS) if source.real_time else (limit or 1, source.interval_ns)
        )
    yield from islice(frames(source, how.scope, speed, variant, tap), limit)
    if failed:
        raise RunFailed("none of the events can be counted, for the reasons above.")


def _also(take: Callable[[Frame], None], chosen: Iterable[Frame]) -> Iterator[Frame]:
    for frame in chosen:
        take(frame)
        yield frame


def _format(how: Presentation) -> Callable[[Frame], str]:
    if how.separator:
        return CsvFormat(how.separator)
    return json_line if how.json else text_block
