"""`pmutop replay`."""

from pathlib import Path
from typing import Any

import click

from pmutop.base.errors import unknown_variant
from pmutop.chips import load_chip
from pmutop.cli.options import (
    Presentation,
    catalog_option,
    chip_option,
    metrics_option,
    presentation_options,
    speed_option,
)
from pmutop.cli.present import present
from pmutop.cli.warnings import Warnings
from pmutop.readings.workbench import Launch
from pmutop.replay.opening import ReplayedFile


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False), metavar="FILE|-")
@chip_option("Where perf ran, if the file does not tell.")
@metrics_option
@catalog_option
@click.option("--variant", metavar="NAME", help="The driver to show, in a recorded lab.")
@speed_option
@presentation_options
@click.option("--per-die", is_flag=True, help="A row for each die.")
@click.option("--per-node", is_flag=True, help="A row for each NUMA node.")
@click.option("--per-thread", is_flag=True, help="A row for each thread.")
@click.option("--per-cgroup", is_flag=True, help="A row for each cgroup.")
def replay(
    file: str,
    chip: str | None,
    metrics: tuple[str, ...],
    catalog: Path | None,
    variant: str | None,
    speed: float | None,
    **shared: Any,
) -> int:
    """Show a recording, or the output of perf stat; - is stdin."""
    how = Presentation(**shared)
    warnings = Warnings(hold=True)  # if it cannot be opened, the error says it all
    model = None if chip is None else load_chip(chip)
    outputs = [path for path in (how.output, how.record) if path]
    replayed = ReplayedFile(file, model, catalog, metrics, warnings.add, outputs)
    with warnings:
        names = [each.setup.variant for each in replayed.source.baseline().variants]
        if variant is not None and variant not in names:
            raise unknown_variant(variant, [name for name in names if name], replayed.name)
        launch = Launch(lambda: replayed.source, speed)
        return present(launch, how, replayed, speed, variant or replayed.recorded_variant, warnings)
