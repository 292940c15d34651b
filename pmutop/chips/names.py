"""A chip's PMUs with every source of names: a catalogue, the built-in table, then libpfm4."""

import re
from functools import lru_cache
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pmutop.base.text import clean
from pmutop.base.tomlfile import file_error
from pmutop.chips import chip_names, load_chip
from pmutop.chips.pmus import pmus_of
from pmutop.chips.spec import Chip, Core
from pmutop.events.catalog import entries_in, events_in
from pmutop.events.libpfm import Libpfm
from pmutop.events.pmu import Pmu

_MOST_ENTRIES = 20_000  # in a catalogue's folder


@lru_cache(maxsize=16)
def named_pmus(chip: Chip, catalog: Path | None = None) -> list[Pmu]:
    cores = {core.pmu: core for core in chip.cores}
    files = catalog_files(catalog, chip) if catalog else []
    return [
        _with_names(pmu, chip, cores[pmu.name], files) if pmu.name in cores else pmu
        for pmu in pmus_of(chip)
    ]


@lru_cache(maxsize=16)
def catalog_files(catalog: Path, chip: Chip) -> list[Path]:
    """The tables for this chip. Their names, and those of their folders, tell whose they are."""
    if catalog.is_dir():
        everything = list(islice(catalog.rglob("*"), _MOST_ENTRIES + 1))
        if len(everything) > _MOST_ENTRIES:
            raise file_error(catalog, f"holds more than the limit of {_MOST_ENTRIES:,} files")
        files = sorted(
            path for path in everything if path.suffix.lower() == ".json" and path.is_file()
        )
    else:
        files = [catalog]
    words = {path: _words(path, catalog) for path in files}
    if own := [path for path in files if words[path] & set(chip.catalog_names)]:
        return own
    others = {name for each in chip_names() for name in load_chip(each).catalog_names}
    unnamed = [
        path for path in files if catalog in (path, path.parent) and not words[path] & others
    ]
    if not any(map(entries_in, unnamed)) and not any(each & others for each in words.values()):
        raise file_error(
            catalog, "holds no events. Give Intel's perfmon JSON or the kernel's pmu-events"
        )
    return unnamed


def catalog_warning(catalog: Path | None, chip: Chip) -> str:
    if not catalog or catalog_files(catalog, chip):
        return ""
    return f"{clean(str(catalog))} is for other chips than {chip.name}, and is not used."


def _words(path: Path, catalog: Path) -> set[str]:
    base = catalog.absolute().parent if catalog != path else catalog.absolute().parent.parent
    return set(re.split(r"[^a-z0-9]+", str(path.absolute().relative_to(base)).lower()))


def _with_names(pmu: Pmu, chip: Chip, core: Core, files: list[Path]) -> Pmu:
    siblings = {each.catalog_name for each in chip.cores} - {core.catalog_name}
    events = dict(pmu.events)
    for path in files:
        if not _words(path, path) & siblings:
            events |= {event.name: event for event in events_in(path, pmu.name, pmu.formats)}
    last_resort = Libpfm(core.libpfm, pmu.config_mask) if core.libpfm else None
    return replace(pmu, events=events, last_resort=last_resort)
