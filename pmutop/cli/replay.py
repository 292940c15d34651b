"""`pmutop replay`."""

import os
import stat
from pathlib import Path
from typing import Any

import click

from pmutop.base.errors import InputError, unknown_variant
from pmutop.base.text import clean
from pmutop.chips import chip_names, load_chip
from pmutop.cli.completion import one_of
from pmutop.cli.options import Presentation, presentation_options, speed_option
from pmutop.cli.present import present
from pmutop.cli.warnings import Warnings
from pmutop.history.recording import MAGIC, Recording
from pmutop.perfstat.lines import Lines
from pmutop.perfstat.source import PerfStat
from pmutop.readings.reading import Source
from pmutop.readings.workbench import Launch


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False), metavar="FILE|-")
@click.option(
    "--chip",
    metavar="CHIP",
    shell_complete=one_of(chip_names),
    help="Where perf stat ran, if its events do not tell.",
)
@click.option("--variant", metavar="NAME", help="The driver to show, in a recorded lab.")
@speed_option
@presentation_options
@click.option("--per-die", is_flag=True, help="A row for each die.")
@click.option("--per-node", is_flag=True, help="A row for each NUMA node.")
@click.option("--per-thread", is_flag=True, help="A row for each thread.")
@click.option("--per-cgroup", is_flag=True, help="A row for each cgroup.")
def replay(
    file: str, chip: str | None, variant: str | None, speed: float | None, **shared: Any
) -> int:
    """Show a recording, or the output of perf stat; - is stdin."""
    how = Presentation(**shared)
    warnings = Warnings(hold=True)  # if it cannot be opened, the error says it all
    source, recorded_variant = _open(file, chip, how, warnings)
    with warnings:
        names = [each.setup.variant for each in source.baseline().variants]
        if variant is not None and variant not in names:
            raise unknown_variant(variant, [name for name in names if name], clean(file))
        launch = Launch(lambda: source, speed)
        return present(launch, how, None, speed, variant or recorded_variant, warnings)


def _open(
    file: str, chip: str | None, how: Presentation, warnings: Warnings
) -> tuple[Source, str | None]:
    name, model = "stdin" if file == "-" else clean(file), None if chip is None else load_chip(chip)
    try:
        # A copy of stdin, which the screen replaces with the terminal.
        descriptor = os.dup(0) if file == "-" else os.open(file, os.O_RDONLY)
        status = os.fstat(descriptor)
        is_file = stat.S_ISREG(status.st_mode)
        is_recording = is_file and file != "-" and os.pread(descriptor, len(MAGIC), 0) == MAGIC
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}.") from None
    if os.isatty(descriptor):
        raise InputError(
            "nothing is piped in. Try: perf stat -a -I 1000 -x, 2>&1 | pmutop replay -"
        )
    for written in (how.output, how.record):
        if written and is_file and written.exists() and os.path.samestat(status, written.stat()):
            raise InputError(f"{clean(str(written))} is the file being replayed; write to another.")
    if not is_recording:
        return PerfStat(Lines(descriptor, name), model, warnings.add), None
    os.close(descriptor)
    recording = Recording(Path(file))
    if model and model.name != recording.baseline().setup.chip:
        raise InputError(
            "--chip is for the output of perf stat; a recording keeps its own meanings."
        )
    return recording, recording.variant
