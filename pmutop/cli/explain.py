"""`pmutop explain`."""

from pathlib import Path

import click

from pmutop.chips import chip_names, load_chip
from pmutop.chips.host import host_chip
from pmutop.cli.completion import one_of
from pmutop.cli.options import catalog_option, events_option, machine_options, warn_of_catalog
from pmutop.cli.stream import write_out
from pmutop.explain.answer import explain
from pmutop.explain.target import Target
from pmutop.explain.text import answer_text
from pmutop.output.record import json_text
from pmutop.scheduling.settings import KernelSettings


@click.command("explain")
@click.option(
    "--chip",
    "name",
    metavar="CHIP",
    shell_complete=one_of(chip_names),
    help="The CPU model; this machine's by default.",
)
@events_option
@machine_options
@catalog_option
@click.option("-j", "json", is_flag=True, help="One JSON object.")
def explain_command(
    name: str | None,
    events: tuple[str, ...],
    watchdog: bool,
    no_smt: bool,
    catalog: Path | None,
    json: bool,
) -> None:
    """Will these events fit that CPU? If not: why, and what instead."""
    if not events:
        raise click.UsageError("explain needs events: -e cycles,instructions")
    chip = host_chip() if name is None else load_chip(name)
    warn_of_catalog(catalog, chip)
    target = Target(
        chip.without_smt() if no_smt else chip, KernelSettings(watchdog), not no_smt, catalog
    )
    answer = explain(target, ",".join(events))
    write_out([json_text(answer.as_json()) if json else answer_text(answer)])
