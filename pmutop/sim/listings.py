"""What there is to choose from."""

from collections.abc import Mapping
from pathlib import Path

from pmutop.base.errors import InputError
from pmutop.chips import chip_names, load_chip
from pmutop.chips.pmus import pmus_of
from pmutop.chips.spec import Chip
from pmutop.readings.workbench import Entry
from pmutop.sim.scenarios.loader import load_scenario


def scenario_entries(files: Mapping[str, Path]) -> list[Entry]:
    """A broken file is listed with its fault, and does not stop the others."""
    entries = []
    for name, path in files.items():
        try:
            entries.append(Entry(name, load_scenario(str(path)).description))
        except InputError as error:
            entries.append(Entry(name, f"Broken: {str(error).splitlines()[0]}"))
    return entries


def chip_entries() -> list[Entry]:
    return [Entry(name, load_chip(name).description) for name in chip_names()]


def event_entries(chip: Chip) -> list[Entry]:
    """Each as `-e` takes it."""
    entries: dict[str, Entry] = {}
    for pmu in pmus_of(chip):
        for event in pmu.events.values():
            name = f"{pmu.name}/{event.name}/" if pmu.kind == "uncore" else event.name
            remark = "" if event.signal else " (not modelled)"
            entries.setdefault(name, Entry(name, event.description + remark))
        if pmu.kind == "ibs":
            for event in pmu.unnamed:
                name = f"{pmu.name}/{'cnt_ctl=1' * bool(event.config)}/"
                entries[name] = Entry(name, event.description)
    return list(entries.values())
