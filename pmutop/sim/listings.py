"""What there is to choose from."""

from collections.abc import Mapping
from pathlib import Path

from pmutop.base.listing import Entry, entries_of
from pmutop.chips import chip_names, load_chip
from pmutop.chips.names import named_pmus
from pmutop.chips.pmus import Meanings, pmus_of
from pmutop.chips.spec import Chip
from pmutop.sim.scenarios.loader import load_scenario


def scenario_entries(files: Mapping[str, Path], catalog: Path | None = None) -> list[Entry]:
    def describe(name: str, path: str) -> Entry:
        scenario = load_scenario(path, catalog)
        return Entry(name, scenario.description, scenario.run.variants)

    return entries_of(files, describe)


def chip_entries() -> list[Entry]:
    return [Entry(name, load_chip(name).description) for name in chip_names()]


def event_entries(chip: Chip, catalog: Path | None, with_libpfm: bool) -> list[Entry]:
    """Each as `-e` takes it."""
    entries: dict[str, Entry] = {}
    for pmu, builtin in zip(named_pmus(chip, catalog), pmus_of(chip), strict=True):
        meanings = Meanings(builtin)
        more = pmu.last_resort.events() if pmu.last_resort and with_libpfm else ()
        for event in (*pmu.events.values(), *more):
            name = pmu.spell(event)
            meaning = meanings.find(event.config, event.config1)
            remarks = [event.origin] * (event.name not in builtin.events)
            remarks += ["not modelled"] * (not (meaning and meaning.signal))
            text = f"{event.description} ({', '.join(remarks)})" if remarks else event.description
            entries.setdefault(name, Entry(name, text))
        if pmu.kind == "ibs":
            for event in pmu.unnamed:
                name = f"{pmu.name}/{'cnt_ctl=1' * bool(event.config)}/"
                entries[name] = Entry(name, event.description)
    return list(entries.values())
