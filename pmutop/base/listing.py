"""Things to choose from, for `list` and the pickers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pmutop.base.errors import InputError


class Entry(Struct, frozen=True):
    name: str
    description: str
    variants: tuple[str, ...] = ()


def entries_of(files: Mapping[str, Path], describe: Callable[[str, str], Entry]) -> list[Entry]:
    """A broken file is listed with its fault, and does not stop the others."""
    entries = []
    for name, path in files.items():
        try:
            entries.append(describe(name, str(path)))
        except InputError as error:
            entries.append(Entry(name, f"Broken: {str(error).splitlines()[0]}"))
    return entries


def search(entries: Sequence[Entry], words: str) -> list[Entry]:
    """Those that hold every word. Matches in the name come first, and the whole name before all."""
    wanted = words.lower().split()
    found = [
        e for e in entries if all(word in f"{e.name} {e.description}".lower() for word in wanted)
    ]
    return sorted(
        found,
        key=lambda e: (
            [e.name.lower()] != wanted,
            not all(word in e.name.lower() for word in wanted),
        ),
    )
