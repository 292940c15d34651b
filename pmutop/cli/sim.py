"""`pmutop sim`."""

from pathlib import Path
from typing import Any

import click

from pmutop.base.units import parse_interval
from pmutop.cli.completion import one_of
from pmutop.cli.options import (
    Presentation,
    catalog_option,
    chip_option,
    events_option,
    machine_options,
    metrics_option,
    presentation_options,
    speed_option,
    warn_of_catalog,
)
from pmutop.cli.present import Showing, present
from pmutop.sim.run import MAX_CPUS
from pmutop.sim.scenarios.loader import DEFAULT_SCENARIO, scenario_files
from pmutop.sim.workbench import Choices, SimWorkbench


@click.command()
@click.option(
    "--scenario",
    default=DEFAULT_SCENARIO,
    metavar="NAME|FILE",
    shell_complete=one_of(scenario_files),
    help="What to simulate.",
)
@chip_option("The CPU model, in place of the scenario's.")
@click.option("--cpus", type=click.IntRange(1, MAX_CPUS), metavar="N", help="How many CPUs.")
@events_option
@metrics_option
@catalog_option
@click.option("--variant", metavar="NAME", help="The driver to show, or all.")
@machine_options
@click.option("--seed", type=int, default=0, metavar="N", help="Equal seeds give equal output.")
@speed_option
@click.option("-I", "interval", metavar="TIME", help="Between reads: 250 (ms), 250ms, 2s, 5m.")
@presentation_options
def sim(
    scenario: str,
    chip: str | None,
    cpus: int | None,
    events: tuple[str, ...],
    metrics: tuple[str, ...],
    catalog: Path | None,
    variant: str | None,
    watchdog: bool,
    no_smt: bool,
    seed: int,
    speed: float | None,
    interval: str | None,
    **shared: Any,
) -> int:
    """Watch a simulated PMU beside its ground truth (the default)."""
    how = Presentation(**shared)
    choices = Choices(
        chip=chip,
        cpus=cpus,
        events=",".join(events) if events else None,
        interval_ns=None if interval is None else parse_interval(interval),
        watchdog=watchdog or None,
        smt=False if no_smt else None,
        speed=speed,
        seed=seed,
        catalog=catalog,
        metrics=metrics,
    )
    workbench = SimWorkbench(scenario, choices)
    warn_of_catalog(catalog, workbench.run.model)
    variants: tuple[str | None, ...] = workbench.run.variants
    if variant != "all":
        workbench.choose_variant(variant, alone=not how.wants_screen and not how.record)
        variants = (variant,)
    return present(workbench.start(), how, Showing(workbench, speed, variants))
