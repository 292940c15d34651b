"""What there is to choose from."""

from collections.abc import Mapping
from pathlib import Path

from pmutop.base.listing import Entry, entries_of
from pmutop.chips import chip_names, load_chip
from pmutop.chips.pmus import pmus_of
from pmutop.chips.spec import Chip
from pmutop.sim.scenarios.loader import load_scenario


def scenario_entries(files: Mapping[str, Path]) -> list[Entry]:
    def describe(name: str, path: str) -> Entry:
        scenario = load_scenario(path)
        return Entry(name, scenario.description, scenario.run.variants)

    return entries_of(files, describe)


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
