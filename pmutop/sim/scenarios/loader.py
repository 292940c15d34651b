"""Finding and reading scenarios: the built-in ones and the user's go the same way."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from pmutop.base.errors import InputError, did_you_mean
from pmutop.base.text import clean, quoted
from pmutop.base.tomlfile import find_file, named_files, read_toml
from pmutop.base.units import SECOND, parse_interval
from pmutop.metrics.tree import STORED_NODES
from pmutop.readings.lab import Comparison, Lab
from pmutop.sim.chips import simulated_chip
from pmutop.sim.run import MAX_CPUS, Run
from pmutop.sim.scenarios.phases import BUILTIN, program_of
from pmutop.sim.scenarios.schema import LabTable, ScenarioFile
from pmutop.sim.settings import Settings
from pmutop.sim.variants import VARIANTS

DEFAULT_SCENARIO = "tour"
_DEFAULT_CPUS = 16

_ORDER = (
    *("tour", "compute", "pointer-chase", "stream", "branchy", "frontend", "nic-flood", "host"),
    "hybrid",
    *("ibs", "multiplexing", "watchdog", "topdown-race", "topdown-precision", "uncore-wrap"),
    *("uncore-restart", "skid", "throttle", "pebs-mask", "pebs-aj68", "ibs-l3miss"),
)


class Scenario(Struct, frozen=True):
    description: str
    speed: float
    run: Run


def scenario_files() -> dict[str, Path]:
    files = named_files(BUILTIN, "scenario")
    return {name: files[name] for name in (*_ORDER, *files)}


def load_scenario(name_or_path: str, catalog: Path | None = None) -> Scenario:
    path = find_file(name_or_path, scenario_files(), "scenario")
    file = read_toml(path, ScenarioFile)
    try:
        return Scenario(clean(file.description), file.speed, _run(clean(path.stem), file, catalog))
    except InputError as error:
        raise InputError(f"{clean(str(path))}: {error}") from None


def _run(name: str, file: ScenarioFile, catalog: Path | None) -> Run:
    for variant in file.variants:
        _check_known("variants", "variant", variant, VARIANTS)
    kernel, duty = file.kernel, file.uncore_duty
    with _under("chip"):
        chip = simulated_chip(file.chip)
    with _under("interval"):
        interval_ns = parse_interval(str(file.interval))
    run = Run(
        scenario=name,
        program=program_of(file),
        model=chip,
        cpus=file.cpus
        or (min(os.cpu_count() or 1, MAX_CPUS) if file.follow_host else _DEFAULT_CPUS),
        sockets=file.sockets,
        events=",".join(file.events) if isinstance(file.events, list) else file.events,
        interval_ns=interval_ns,
        settings=Settings(
            watchdog=file.watchdog,
            max_sample_rate=kernel.max_sample_rate,
            race_window_ns=1000 * kernel.race_window_us,
        ),
        smt=file.smt,
        catalog=catalog,
        variants=tuple(dict.fromkeys(file.variants)),
        lab=_lab(file),
        uncore_duty=(round(duty.on * SECOND), round(duty.off * SECOND)) if duty else None,
    )
    if run.events is not None:
        with _under("events"):
            run.requests()
    return run


def _lab(file: ScenarioFile) -> Lab | None:
    """A scenario with several variants is a lab even if it has no story."""
    window = file.kernel.race_window_us
    if not (file.lab or window or len(set(file.variants)) > 1):
        return None
    table = file.lab or LabTable()
    comparisons = []
    for number, each in enumerate(table.compare):
        if each.measure == "share":
            _check_known(f"lab.compare[{number}].of", "TopDown node", each.of, STORED_NODES)
        comparisons.append(
            Comparison(clean(each.label or each.of or each.measure), each.measure, each.of)
        )
    parts = {
        "Hardware": table.hardware,
        "Driver": table.driver,
        "Watch": table.watch,
        "Linux": table.linux,
    }
    return Lab(
        tuple((heading, clean(text)) for heading, text in parts.items() if text),
        tuple(comparisons),
        f"race window widened to {window} us" if window else "",
    )


def _check_known(key: str, kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(
            f"{key}: unknown {kind} {quoted(name)}.{did_you_mean(name, known)}\n"
            f"There are {', '.join(known)}."
        )


@contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
