"""The options that every source shares."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from pmutop.base.text import quoted
from pmutop.chips.names import catalog_warning
from pmutop.chips.spec import Chip
from pmutop.frames.scopes import Scope
from pmutop.palette import DEFAULT_THEME

Command = TypeVar("Command", bound=Callable[..., Any])

MIN_SPEED, MAX_SPEED = 0.001, 1e9


@dataclass(frozen=True)
class Presentation:
    frames: int | None
    batch: bool
    json: bool
    separator: str | None
    output: Path | None
    per_cpu: bool
    per_core: bool
    per_socket: bool
    theme: str
    ascii_only: bool

    def __post_init__(self) -> None:
        if self.json and self.separator:
            raise click.UsageError("-j and -x are two formats; give one.")
        if self.per_cpu + self.per_core + self.per_socket > 1:
            raise click.UsageError("-A, --per-core and --per-socket are three scopes; give one.")

    @property
    def scope(self) -> Scope:
        asked = {Scope.CPU: self.per_cpu, Scope.CORE: self.per_core, Scope.SOCKET: self.per_socket}
        return next((scope for scope, given in asked.items() if given), Scope.ALL)

    @property
    def wants_text(self) -> bool:
        return bool(self.batch or self.json or self.separator or self.output) or not os.isatty(1)


def _separator(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value == r"\t" else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter(f"{quoted(value)} cannot separate CSV. Give one character.")
    return value


def check_speed(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not MIN_SPEED <= value <= MAX_SPEED):
        raise click.BadParameter(f"{value:g} is not between {MIN_SPEED:g} and {MAX_SPEED:g}.")
    return value


_OPTIONS = (
    click.option(
        "-n", "frames", type=click.IntRange(1, 10**15), metavar="N", help="Stop after N frames."
    ),
    click.option("-b", "batch", is_flag=True, help="Plain text, with no full screen."),
    click.option("-j", "json", is_flag=True, help="JSON, one frame a line."),
    click.option("-x", "separator", metavar="SEP", callback=_separator, help="CSV with a header."),
    click.option("-o", "output", type=Path, metavar="FILE", help="Write that output to a file."),
    click.option("-A", "per_cpu", is_flag=True, help="A row for each CPU."),
    click.option("--per-core", is_flag=True, help="A row for each core."),
    click.option("--per-socket", is_flag=True, help="A row for each socket."),
    click.option("--theme", default=DEFAULT_THEME, metavar="NAME|FILE", help="The colours."),
    click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII alone."),
)


def presentation_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


events_option = click.option(
    "-e", "--event", "events", multiple=True, metavar="EVENTS", help="As perf spells them."
)
catalog_option = click.option(
    "--catalog",
    type=Path,
    envvar="PMUTOP_CATALOG",
    metavar="PATH",
    help="More event names: a vendor's JSON table, or a folder of them.",
)


def machine_options(command: Command) -> Command:
    smt = click.option("--no-smt", is_flag=True, help="One thread a core.")
    watchdog = click.option(
        "--watchdog", is_flag=True, help="The NMI watchdog is on, and takes a counter."
    )
    return watchdog(smt(command))


def warn_of_catalog(catalog: Path | None, chip: Chip) -> None:
    if warning := catalog_warning(catalog, chip):
        click.echo(f"pmutop: warning: {warning}", err=True)
