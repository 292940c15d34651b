"""Choosing the front end, and running it."""

from collections.abc import Callable
from contextlib import closing
from itertools import islice

import click

from pmutop.base.errors import RunFailed
from pmutop.base.units import MS
from pmutop.cli.options import Presentation
from pmutop.cli.stream import write_out
from pmutop.frames.frame import Frame
from pmutop.monitor import Monitor, frames
from pmutop.output.record import json_line
from pmutop.output.table import CsvFormat
from pmutop.output.text import text_block
from pmutop.palette import load_palette
from pmutop.readings.reading import Source
from pmutop.readings.workbench import Workbench


def present(
    workbench: Workbench, how: Presentation, text_speed: float | None = None, variant: int = 0
) -> int:
    """Returns the exit status."""
    palette = load_palette(how.theme)
    launch = workbench.start()
    source = launch.open()
    if how.wants_text:
        with closing(source):
            _print(source, how, text_speed)
        return 0
    if source.real_time and (setup := source.baseline().setup).measures_nothing:
        source.close()
        raise RunFailed(
            "\n".join(["none of the events can be counted.", *(n.text for n in setup.warnings)])
        )
    # Textual takes longer to import than a short run without it takes altogether.
    from pmutop.ui.launch import run_screen

    monitor = Monitor(source, launch.speed or 1.0, how.scope)
    monitor.variant = variant
    try:
        status = run_screen(monitor, workbench, palette, how.ascii_only, how.frames)
    finally:
        monitor.source.close()
    if monitor.ended and (totals := monitor.whole_run()):  # or they would vanish with the screen
        write_out([text_block(totals)])
    return status


def _print(source: Source, how: Presentation, speed: float | None) -> None:
    setup = source.baseline().setup
    for note in setup.warnings:
        click.echo(f"pmutop: warning: {note.text}", err=True)
    limit = how.frames
    if setup.measures_nothing:
        # One frame says it all, and need not be waited for.
        limit, source.interval_ns = (
            (1, MS) if source.real_time else (limit or 1, source.interval_ns)
        )
    chosen = islice(frames(source, how.scope, speed), limit)
    write_out(map(_format(how), chosen), how.output)
    if setup.measures_nothing:
        raise RunFailed("none of the events can be counted, for the reasons above.")


def _format(how: Presentation) -> Callable[[Frame], str]:
    if how.separator:
        return CsvFormat(how.separator)
    return json_line if how.json else text_block
