"""Choosing the front end, and running it."""

from collections.abc import Callable
from itertools import islice

import click

from pmutop.cli.options import Presentation
from pmutop.cli.stream import RunFailed, write_out
from pmutop.frames.frame import Frame
from pmutop.monitor import Monitor, frames
from pmutop.output.record import json_line
from pmutop.output.table import CsvFormat
from pmutop.output.text import text_block
from pmutop.palette import load_palette
from pmutop.readings.reading import Source
from pmutop.readings.workbench import Workbench


def present(workbench: Workbench, how: Presentation, text_speed: float | None, variant: int) -> int:
    """Returns the exit status."""
    palette = load_palette(how.theme)
    launch = workbench.start()
    source = launch.open()
    if how.wants_text:
        _print(source, how, text_speed)
        return 0
    # Textual takes longer to import than a short run without it takes altogether.
    from pmutop.ui.launch import run_screen

    monitor = Monitor(source, launch.speed or 1.0, how.scope)
    monitor.variant = variant
    return run_screen(monitor, workbench, palette, how.ascii_only, how.frames)


def _print(source: Source, how: Presentation, speed: float | None) -> None:
    setup = source.baseline().setup
    for note in setup.warnings:
        click.echo(f"pmutop: warning: {note.text}", err=True)
    limit = how.frames or (1 if setup.measures_nothing else None)
    chosen = islice(frames(source, how.scope, speed), limit)
    write_out(map(_format(how), chosen), how.output)
    if setup.measures_nothing:
        raise RunFailed("none of the events can be counted, for the reasons above.")


def _format(how: Presentation) -> Callable[[Frame], str]:
    if how.separator:
        return CsvFormat(how.separator)
    return json_line if how.json else text_block
