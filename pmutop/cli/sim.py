"""`pmutop sim`."""

from typing import Any

import click

from pmutop.base.units import parse_interval
from pmutop.cli.options import Presentation, check_speed, presentation_options
from pmutop.cli.present import present
from pmutop.sim.run import MAX_CPUS
from pmutop.sim.scenarios.loader import DEFAULT_SCENARIO
from pmutop.sim.workbench import Choices, SimWorkbench


@click.command()
@click.option("--scenario", default=DEFAULT_SCENARIO, metavar="NAME|FILE", help="What to simulate.")
@click.option("--chip", metavar="CHIP", help="The CPU model, in place of the scenario's.")
@click.option("--cpus", type=click.IntRange(1, MAX_CPUS), metavar="N", help="How many CPUs.")
@click.option(
    "-e", "--event", "events", multiple=True, metavar="EVENTS", help="As perf spells them."
)
@click.option("--variant", metavar="NAME", help="The driver to show.")
@click.option("--watchdog", is_flag=True, help="Turn the NMI watchdog on; it takes a counter.")
@click.option("--no-smt", is_flag=True, help="One thread a core.")
@click.option("--seed", type=int, default=0, metavar="N", help="Equal seeds give equal output.")
@click.option(
    "--speed", type=float, callback=check_speed, metavar="X", help="Simulated seconds a second."
)
@click.option("-I", "interval", metavar="TIME", help="Between reads: 250 (ms), 250ms, 2s, 5m.")
@presentation_options
def sim(
    scenario: str,
    chip: str | None,
    cpus: int | None,
    events: tuple[str, ...],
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
    )
    workbench = SimWorkbench(scenario, choices)
    shown = 0 if variant is None else workbench.variant_number(variant)
    if how.wants_text:
        workbench.keep_only_variant(shown)
    return present(workbench, how, speed, shown)
